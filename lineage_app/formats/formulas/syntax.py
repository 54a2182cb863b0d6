"""Parses a formula, and writes the items and values in one."""

import re
from collections.abc import Iterable
from fractions import Fraction
from functools import cache
from threading import Lock
from typing import Any

from cachetools import LRUCache, cached
from lark import Lark, Token, Transformer, UnexpectedInput, UnexpectedToken, v_args

from lineage_app.formats.formulas.functions import ANY, ARGUMENTS, ENTITY, IS_PARENT, OVER_SUBSIDIARIES, PERIOD_END
from lineage_app.formats.formulas.trees import Call, Formula, Item, Literal, Node, Period, calls_in, items_in
from tieout_engine.errors import BadInput
from tieout_engine.text import counted, quoted

MAX_DEPTH = 100
# Of all a report's formulas together. So many are also kept parsed.
MAX_CHARACTERS = 2_000_000
THIS_REPORT = "cc"

_QUOTED = r'"(?:[^"]|"")*+"'
_CODE = r"\w++(?:\.\w++)*+"
# A hyphen is part of a report's name only after a letter, so that 1-cc:A is a subtraction.
_REPORT = rf"(?:[^\W\d][\w-]{{0,99}}+|\w{{1,100}}+|{_QUOTED})"
_NAME = rf"(?:{_CODE}|{_QUOTED})"
_ITEM = rf"{_REPORT}:{_NAME}(?:\s*+\[[^\[\]]*+\])?(?:@{_NAME})?"
_PARTS = re.compile(rf"({_QUOTED}|[^:]+):({_NAME})\s*(?:\[([^\]]*)\])?(?:@({_NAME}))?")
_PERIOD = re.compile(r"(?:P0[MQY]?|[-−–]P([0-9]{1,3})([MQY]))(?:/-{0,2}(0?[1-9]|1[0-2])[-−–]END)?")
_MONTHS = {"M": 1, "Q": 3, "Y": 12, None: 0}
_GRAMMAR = rf"""
?start: either
?either: differs (OR differs)*
?differs: both (XOR both)*
?both: negation (AND negation)*
?negation: comparison | NOT negation -> prefixed
?comparison: joined (COMPARE joined)?
?joined: sum (JOIN sum)*
?sum: product (SIGN product)*
?product: power (TIMES power)*
?power: signed | power RAISE signed
?signed: atom | SIGN signed -> prefixed
?atom: ITEM -> item
    | NUMBER -> number
    | TEXT -> text
    | NAME -> name
    | (NAME | AND | OR | XOR) "(" (either ("," either)*)? ")" -> call
    | "(" either ")"

ITEM.3: /{_ITEM}/
OR.2: /or\b/i
XOR.2: /xor\b/i
AND.2: /and\b/i
NOT.2: /not\b/i
NAME: /[^\W\d][\w.]*/
NUMBER: /([0-9]{{1,60}}(\.[0-9]{{0,60}})?|\.[0-9]{{1,60}})(e[-+]?[0-9]{{1,2}})?/i
TEXT: /{_QUOTED}|'(?:[^']|'')*+'/
COMPARE: /<>|<=|>=|[<>=]/
SIGN: /[-+−–]/
TIMES: /[*\/]/
RAISE: "^"
JOIN: "&"
%ignore /\s+/
"""


class BadFormula(BadInput):
    """Raised for a formula that cannot be used. Its message gives the position, counting characters from 1."""

    def __init__(self, offset: int | None, problem: str) -> None:
        super().__init__(f"at position {(offset or 0) + 1}: {problem}")


@cached(LRUCache(2 * MAX_CHARACTERS, getsizeof=lambda formula: len(formula.text)), lock=Lock())
def parse(text: str) -> Formula:
    """Returns a formula's tree. Raises BadFormula."""
    try:
        root: Any = _parser().parse(text)
    except UnexpectedInput as error:
        if isinstance(error, UnexpectedToken) and error.token.type == "$END":
            raise BadFormula(len(text), "the formula ends before it is complete.") from None
        found = error.token if isinstance(error, UnexpectedToken) else text[error.pos_in_stream or 0]
        problem = "is never closed" if found in ('"', "'") else "is not expected here"
        raise BadFormula(error.pos_in_stream, f"{quoted(str(found))} {problem}.") from None
    return Formula(text, root, tuple(items_in(root)), calls_in(root))


def item_text(code: str) -> str:
    """Returns how a formula names one of its own report's lines."""
    return f"{THIS_REPORT}:{code_text(code)}"


def code_text(code: str) -> str:
    """Returns how a formula writes the code of a line or of an entity."""
    return code if re.fullmatch(_CODE, code) else in_quotes(code)


def in_quotes(text: str) -> str:
    return '"{}"'.format(text.replace('"', '""'))


def unquoted(text: str) -> str:
    return text[1:-1].replace(text[0] * 2, text[0]) if text[0] in "\"'" else text


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr", lexer="basic", transformer=_Builder())


def _call(token: Token, arguments: Iterable[Node], name: str = "") -> Call:
    arguments = tuple(arguments)
    depth = 1 + max((each.depth for each in arguments if isinstance(each, Call)), default=0)
    if depth > MAX_DEPTH:
        raise BadFormula(token.start_pos, f"it is nested more than {MAX_DEPTH} deep.")
    return Call(name or token.lower(), arguments, depth)


@v_args(inline=True)
class _Builder(Transformer[Token, Node]):
    """Builds the tree as the parser goes. A run of one operator is one call, so that a long sum is not a deep one."""

    def _run(self, *parts: Any) -> Call:
        return _call(parts[1], parts[::2])

    either = differs = both = comparison = joined = power = _run

    def sum(self, first: Node, *rest: Any) -> Call:
        return _call(rest[0], [first, *map(self.prefixed, rest[::2], rest[1::2])], "+")

    def product(self, first: Node, *rest: Any) -> Call:
        return _call(rest[0], [first, *map(self.prefixed, rest[::2], rest[1::2])], "*")

    def prefixed(self, sign: Token, operand: Node) -> Node:
        return operand if sign in ("+", "*") else _call(sign, [operand], "-" if sign.type == "SIGN" else "")

    def number(self, token: Token) -> Literal:
        return Literal(Fraction(str(token)))

    def text(self, token: Token) -> Literal:
        return Literal(unquoted(token))

    def name(self, token: Token) -> Node:
        if (name := token.lower()) in ("true", "false"):
            return Literal(name == "true")
        if name in (PERIOD_END, "context.period.enddate"):
            return _call(token, [], PERIOD_END)
        if name in (ENTITY, IS_PARENT):
            return _call(token, [])
        raise BadFormula(token.start_pos, f"{quoted(str(token))} is not known. Write an item as in cc:RCON2170.")

    def call(self, token: Token, *arguments: Node) -> Node:
        if token.lower() in ("true", "false") and not arguments:
            return self.name(token)
        if token.lower() not in ARGUMENTS:
            raise BadFormula(token.start_pos, f"there is no function {quoted(str(token))}.")
        least, most = ARGUMENTS[token.lower()]
        if not least <= len(arguments) <= most:
            takes = counted(least, "argument") if most in (least, ANY) else f"{least} or {most} arguments"
            takes += " or more" if most == ANY else ""
            raise BadFormula(token.start_pos, f"{token} takes {takes}, and has {len(arguments)}.")
        if token.lower() == OVER_SUBSIDIARIES and OVER_SUBSIDIARIES in calls_in(arguments[0]):
            raise BadFormula(token.start_pos, f"{token} cannot hold another. A subsidiary's filing covers its own.")
        return _call(token, arguments)

    def item(self, token: Token) -> Item:
        parts, start = _PARTS.fullmatch(token), token.start_pos or 0
        assert parts
        if not (period := _PERIOD.fullmatch("".join(("P0" if parts[3] is None else parts[3]).upper().split()))):
            problem = f"{quoted(parts[3])} is not a period. Write one as in [P0], [-P1Q], [-P1Y] or [-P1Y/12-end]."
            raise BadFormula(start + parts.start(3), problem)
        report = "" if parts[1].lower() == THIS_REPORT else unquoted(parts[1])
        when = Period(int(period[1] or 0) * _MONTHS[period[2]], int(period[3] or 0))
        if parts[4] == '""':
            raise BadFormula(start + parts.start(4), "an entity's code cannot be empty.")
        return Item(report, unquoted(parts[2]), when, start, start + len(token), unquoted(parts[4] or '""'))
