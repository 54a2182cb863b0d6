"""Rewrites SQL so that a nudge passes through: amounts are not rounded, and comparisons see them as they were.

Without the second, every balance of exactly zero would cross a `> 0` when it was nudged. Amounts are recognised by
name alone. A wrong guess can make the check disagree, and cannot make it agree with wrong rows.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import sqlglot
from sqlglot import exp

SCALE = 14
WIDE = f"DECIMAL(38, {SCALE})"
UNNUDGE = "_tieout_as_it_was"
_COMPARISONS = (exp.EQ, exp.NEQ, exp.LT, exp.LTE, exp.GT, exp.GTE, exp.NullSafeEQ, exp.NullSafeNEQ, exp.Between, exp.In)
_STEPS = (exp.Floor, exp.Ceil, exp.Trunc, exp.IntDiv, exp.Mod, exp.Sign)
_NO_AMOUNTS = (exp.Predicate, exp.Connector, exp.Count, exp.CountIf, *_STEPS)
_HOLDS_AMOUNT = "holds an amount"


class Strategy(NamedTuple):
    """Describes one way to rewrite the SQL. The check tries several in turn."""

    # The type that amounts are widened to.
    wide: str = WIDE
    # Whether comparisons see amounts as they were.
    steadies: bool = True
    widens_whole_numbers: bool = True


@dataclass(frozen=True)
class Rewritten:
    sql: str
    # The columns and aliases that may hold an amount, in lower case.
    names: frozenset[str]
    # Whether it can give other values even without a nudge, and whether an amount's size decides anything.
    is_unrounded: bool
    compares_amounts: bool
    # How many times it names a table.
    tables: int


def unnudge_macro(decimals: int) -> str:
    """Returns the statement that defines the function that takes a nudge off a value, and leaves other types alone."""
    # Off centre, so that a value halfway between two others does not fall on the edge.
    rounded = f"round(TRY_CAST(x AS DECIMAL(38, 12)) + 0.{'0' * decimals}137, {decimals})"
    is_nudged = "typeof(x) LIKE 'DECIMAL%' OR typeof(x) = 'DOUBLE'"
    body = f"CASE WHEN {is_nudged} THEN coalesce(cast_to_type({rounded}, x), x) ELSE x END"
    return f"CREATE OR REPLACE TEMP MACRO {UNNUDGE}(x) AS {body}"


def rewrite(sql: str, amounts: Iterable[str], strategy: Strategy, *, holds_ratios: bool) -> Rewritten:
    """Returns the SQL rewritten for a nudge of the columns named `amounts`. `holds_ratios` keeps their ratios still."""
    statements = [each for each in sqlglot.parse(sql, "duckdb") if each and not isinstance(each, exp.Semicolon)]
    rewriter = _Rewriter({name.lower() for name in amounts}, strategy, holds_ratios)
    rewriter.find_names(statements)
    for statement in statements:
        nodes = list(statement.walk())
        for node in nodes:
            node.meta[_HOLDS_AMOUNT] = rewriter.holds_amount(node)
        for node in reversed(nodes):
            rewriter.rewrite(node)
    if rewriter.is_changed:
        sql = ";\n".join(each.sql("duckdb", comments=False) for each in statements)
    tables = sum(1 for each in statements for _ in each.find_all(exp.Table))
    return Rewritten(sql, frozenset(rewriter.names), rewriter.is_unrounded, rewriter.compares_amounts, tables)


@dataclass
class _Rewriter:
    names: set[str]
    strategy: Strategy
    holds_ratios: bool
    is_changed: bool = False
    is_unrounded: bool = False
    compares_amounts: bool = False

    def find_names(self, statements: list[exp.Expr]) -> None:
        named = [(name.lower(), value) for each in statements for name, value in _named_values(each, statements)]
        while more := {name for name, value in named if name not in self.names and self.holds_amount(value)}:
            self.names |= more

    def holds_amount(self, node: exp.Expr) -> bool:
        if _HOLDS_AMOUNT in node.meta:
            return bool(node.meta[_HOLDS_AMOUNT])
        match node:
            case exp.Column():
                return node.name.lower() in self.names
            case exp.Query():
                parts = node.selects
            case exp.Case() | exp.If():
                parts = [each for each in node.iter_expressions() if each.arg_key != "this"]
            case exp.Cast() if not node.to.is_type(*exp.DataType.NUMERIC_TYPES, *exp.DataType.TEXT_TYPES):
                parts = []
            case exp.Window() | exp.Filter() | exp.Nullif() | exp.Round():
                parts = [node.this]
            case _:
                parts = [] if isinstance(node, _NO_AMOUNTS) else list(node.iter_expressions())
        return any(map(self.holds_amount, parts))

    def rewrite(self, node: exp.Expr) -> None:
        if isinstance(node, exp.ColumnDef) and node.kind:
            if node.kind.is_type("DECIMAL") or (_is_number(node.kind) and node.name.lower() in self.names):
                self._widen(node, "kind")
        elif isinstance(node, exp.Cast) and node.to.is_type("DECIMAL") and isinstance(node.this, exp.Null):
            self._widen(node, "to")  # or it would take the amounts that it is put with down to its own scale
        elif any(each.meta.get(_HOLDS_AMOUNT) for each in node.iter_expressions()):
            self._rewrite_use(node)

    def _rewrite_use(self, node: exp.Expr) -> None:
        """Rewrites a node that has an amount among its parts."""
        decider = node.find_ancestor(exp.Predicate, exp.Query)
        is_compared = isinstance(decider, exp.Predicate) and not _is_assignment(decider)
        match node:
            case exp.Round() | exp.Cast() if is_compared or not node.meta[_HOLDS_AMOUNT]:
                self._unnudge(node.this)
            case exp.Round():
                self._replace(node, exp.Paren(this=node.this))
                self.is_unrounded = True
            case exp.Cast() if node.to.is_type(*exp.DataType.INTEGER_TYPES) and not self.strategy.widens_whole_numbers:
                self._unnudge(node.this)
            case exp.Cast() if _is_number(node.to):
                self._widen(node, "to")
            case exp.Anonymous() if node.name.lower() == "decimal_division":
                top, bottom = (exp.Paren(this=each) for each in node.expressions[:2])
                self._replace(node, exp.Paren(this=exp.Div(this=top, expression=bottom)))
                self._hold_ratio(top.this, bottom.this)
                self.is_unrounded = True
            case exp.Div():
                self._hold_ratio(node.left, node.right)
            case exp.Abs() if self.strategy.steadies:
                is_negative = self._unnudged(node.this) < 0
                self._replace(node, exp.case().when(is_negative, -exp.paren(node.this)).else_(node.this))
            case exp.Nullif() if self.strategy.steadies:
                is_same = self._unnudged(node.this).eq(self._unnudged(node.expression))
                self._replace(node, exp.case().when(is_same, exp.null()).else_(node.this))
            case exp.Greatest() | exp.Least() if self.strategy.steadies:
                self._choose_unnudged(node)
            case exp.Case() | exp.If() | exp.Where() | exp.Having():
                self._unnudge(node.this)
            case exp.Window():
                self._unnudge(*(node.args.get("partition_by") or ()))
            case exp.Ordered():
                self._unnudge_order(node)
            case exp.Min() | exp.Max() | exp.Median() | exp.Group():
                self.compares_amounts = True
            case _ if isinstance(node, (*_COMPARISONS, *_STEPS)) and not _is_assignment(node):
                self.compares_amounts = True
                if not (node.args.get("query") or isinstance(node.args.get("expression"), exp.Any | exp.All)):
                    self._unnudge(*node.iter_expressions())

    def _widen(self, node: exp.Expr, key: str) -> None:
        is_float = node.args[key].is_type("FLOAT", "DOUBLE")
        node.set(key, exp.DataType.build("DOUBLE" if is_float else self.strategy.wide, dialect="duckdb"))
        self.is_changed = self.is_unrounded = True

    def _hold_ratio(self, *sides: exp.Expr) -> None:
        if self.holds_ratios and all(each.meta.get(_HOLDS_AMOUNT) for each in sides):
            self._unnudge(*sides)

    def _choose_unnudged(self, node: exp.Expr) -> None:
        *earlier, last = given = [node.this, *node.expressions]
        chosen = node.copy()
        chosen.set("this", self._unnudged(given[0]))
        chosen.set("expressions", list(map(self._unnudged, given[1:])))
        choice = exp.case()
        for each in earlier:
            choice = choice.when(self._unnudged(each).eq(chosen), each)
        self._replace(node, choice.else_(last))

    def _unnudge_order(self, key: exp.Ordered) -> None:
        query = key.parent and key.parent.parent
        if not isinstance(query, exp.Query):
            self._unnudge(key.this)
        elif isinstance(query, exp.Select) and not query.args.get("distinct") and query.args.get("limit"):
            # Alone, a name here is an alias first. Within a call it would be a column first.
            is_bare = isinstance(key.this, exp.Column) and not key.this.table
            for output in (each for each in query.selects if is_bare and each.alias.lower() == key.name.lower()):
                key.set("this", output.unalias().copy())
            self._unnudge(key.this)

    def _unnudge(self, *nodes: exp.Expr | None) -> None:
        for node in (each for each in nodes if each is not None and each.meta.get(_HOLDS_AMOUNT)):
            self.compares_amounts = True
            if self.strategy.steadies:
                node.replace(self._unnudged(node))

    def _unnudged(self, node: exp.Expr) -> exp.Expr:
        if not node.meta.get(_HOLDS_AMOUNT):
            return exp.paren(node)
        self.is_changed = self.compares_amounts = True
        return exp.Anonymous(this=UNNUDGE, expressions=[node.copy()])

    def _replace(self, node: exp.Expr, other: exp.Expr) -> None:
        other.meta[_HOLDS_AMOUNT], self.is_changed = node.meta[_HOLDS_AMOUNT], True
        node.replace(other)


def _is_number(kind: exp.DataType) -> bool:
    return kind.is_type(*exp.DataType.NUMERIC_TYPES)


def _is_assignment(node: exp.Expr) -> bool:
    return isinstance(node, exp.EQ) and isinstance(node.parent, exp.Update) and node.arg_key == "expressions"


def _named_values(statement: exp.Expr, script: list[exp.Expr]) -> Iterator[tuple[str, exp.Expr]]:
    """Yields each name that the SQL gives to a value, by an alias or by its position."""
    for node in statement.walk():
        names: list[str] = []
        source = None
        if isinstance(node, exp.Alias):
            yield node.alias, node.this
        elif _is_assignment(node):
            yield node.this.name, node.expression
        elif isinstance(node, exp.SetOperation):
            names, source = node.named_selects, node.expression
        elif isinstance(node, exp.CTE | exp.Subquery):
            names, source = node.alias_column_names, node.this
        elif isinstance(node, exp.Insert | exp.Create) and node.this:
            names, source = _columns_filled(node.this, script), node.expression
        if isinstance(source, exp.Query | exp.Tuple):
            yield from zip(names, source.selects if isinstance(source, exp.Query) else source.expressions, strict=False)


def _columns_filled(target: exp.Expr, script: list[exp.Expr]) -> list[str]:
    created = (each.this for each in script if isinstance(each, exp.Create) and isinstance(each.this, exp.Schema))
    listed = target.expressions or next((each.expressions for each in created if each.this == target), [])
    return [each.name for each in listed]
