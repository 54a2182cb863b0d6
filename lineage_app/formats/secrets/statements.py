"""Tells the parts of SQL that can give credentials from those that compute with data.

    COPY INTO t FROM (SELECT a FROM s WHERE password = 'x') CREDENTIALS = (AWS_SECRET_KEY = 'y')

Here `password` is a column in a query, and `AWS_SECRET_KEY` is an option. The SQL can be of any dialect, or cut short,
so this looks at quotes, brackets and a few keywords, and does not parse it.
"""

import re
from collections.abc import Iterator
from enum import Enum, auto

_TOKEN = re.compile(
    r"""
      (?P<comment> (?<![^\s;)]) -- (?!---(?:BEGIN|END)) [^\n]* | /\* (?![!+]) (?s:.*?) (?:\*/|\Z)
                | (?m:^) [ \t]*+ (?:\#\ |//) [^\n]* )  # as in MySQL and Snowflake
    | (?P<quoted> '\\'(?=[\s),;]|\Z) | '(?:[^'\\]++|\\(?s:.)|'')*'? | "[^"]*+"? | `[^`]*+`? )
    | (?P<options> \b (?: credentials? | encryption | options | dblink\w* | read_\w+ | \w+_(?:scan|attach)
                        | openrowset | opendatasource | files | mysql | postgresql | s3 ) \s*+ =? \s*+ \( )
    | (?P<query> (?<![\w./=-]) (?: select | where | update | merge | values | joins? | case | check | having | qualify
                                   | pivot )
                 (?=[\s(*]) )
    | (?P<open> \( ) | (?P<close> \) ) | (?P<end> ; | (?m:^GO\r?$) )
    """,
    re.VERBOSE | re.IGNORECASE,
)
_QUOTED_QUERY = re.compile(r"""['"]\s*(?:select|with|insert|update|delete|merge)\s""", re.IGNORECASE)


class Part(Enum):
    OPTIONS = auto()
    QUERY = auto()
    # A string or a quoted name in a query, with its quotes.
    LITERAL = auto()


def parts_of(sql: str, *, is_expression: bool = False) -> Iterator[tuple[Part, str]]:
    """Splits SQL into its options, queries and literals, and yields them in order. A comment counts as options."""
    outside = Part.QUERY if is_expression else Part.OPTIONS
    levels, start = [outside], 0
    for token in _TOKEN.finditer(sql):
        kind, before = token.lastgroup, levels[-1]
        if kind in ("open", "options"):
            levels.append(before if kind == "open" else Part.OPTIONS)
        elif kind == "close" and len(levels) > 1:
            levels.pop()
        elif kind == "end":
            levels = [outside]
        elif kind == "query":
            levels[-1] = Part.QUERY
        elif kind == "comment":
            end = token.end() - 2 * (token[0].startswith("/*") and token[0].endswith("*/"))
            yield before, sql[start : token.start()]
            yield Part.OPTIONS, sql[token.start() : end]
            start = end
        elif kind == "quoted" and (before is Part.QUERY or _QUOTED_QUERY.match(token[0])):
            yield before, sql[start : token.start()]
            yield Part.LITERAL, token[0]
            start = token.end()
        if levels[-1] is not before:
            yield before, sql[start : token.start()]
            start = token.start()
    yield levels[-1], sql[start:]
