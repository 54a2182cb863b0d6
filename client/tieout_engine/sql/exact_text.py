"""Finds the places where the exact spelling of SQL can change its result: case, escapes and comments that run.

SQL alone does not say whether `j.Fee` is a column or a JSON key, so wherever there is doubt the spelling counts.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import pairwise, zip_longest
from operator import attrgetter

from sqlglot.parser import Parser
from sqlglot.tokenizer_core import Token, TokenType
from sqlglot.tokens import Tokenizer

from tieout_engine.sql.parser import dialect_named, folded, sqlglot_dialect

# These fold every unquoted name before they use it, and a dot between two names never reads a key.
_FOLDING = {"postgres", "snowflake"}
# In these, and in a dialect that is not known, two names can differ in case alone.
_CASE_SENSITIVE = {"clickhouse", "doris", "druid", "fabric", "mysql", "singlestore", "starrocks", ""}
_MAKES_DATA_OF_NAMES = re.compile(r"JSON|XML|(^|_)(STRUCT|VARIANT|CSV)(_|$)|^((UN)?PIVOT\w*|COLUMNS|ALIAS|\{|->>?)$")
# Hints, MySQL's and MariaDB's executable comments, BigQuery's choice of dialect and the cells of a notebook.
_COMMENT_THAT_RUNS = re.compile(r"/\*(\+|M?!)|--\+\s*\w|#legacySQL|--\s*MAGIC\b", re.IGNORECASE)
# Not every dialect takes `a--1` for a comment, or lets comments nest.
_DOUBTFUL_COMMENT = re.compile(r"^--[\d(.]|/\*((?!\*/).)*/\*", re.DOTALL)
# What is left of BigQuery's triple quotes, and a closing quote that may have been escaped.
_DOUBTFUL_QUOTE = re.compile(r"""\A['"].|\\\Z""", re.DOTALL)
# One that ends at the same quote whatever its prefix means. Oracle's `q` has to have its brackets.
_PREFIXED_STRING = re.compile(r"""(?!n?q')\w+(['"])[^'"\\]*\1|n?q'(\[[^']*]|\([^']*\)|\{[^']*}|<[^']*>)'""", re.I)
_PYFORMAT = re.compile(r"%\([^()]*\)[a-z]\b", re.IGNORECASE)
_LINE_END = re.compile(r"\r?\n")
_SETS_TEXT = {"databricks", "duckdb", "hive", "spark", "spark2", ""}
_VARIABLE_FROM_QUERY = re.compile(r"VAR(IABLE)?\s+\w+\s*=\s*\(", re.IGNORECASE)
_BEFORE_NAME = {TokenType.SELECT, TokenType.FROM, TokenType.JOIN, TokenType.INTO, TokenType.TABLE}
_NEVER_A_NAME = {
    None,
    *(TokenType.SEMICOLON, TokenType.R_PAREN, TokenType.COMMA, TokenType.ALIAS, TokenType.AND, TokenType.ON),
    *(TokenType.SELECT, TokenType.FROM, TokenType.JOIN, TokenType.INNER, TokenType.WHERE, TokenType.UNION),
    *(TokenType.GROUP_BY, TokenType.ORDER_BY),
}
_NAMES = {TokenType.VAR, TokenType.IDENTIFIER, *Parser.ID_VAR_TOKENS}


def exact_parts(sql: str, dialect: str, tokens: Sequence[Token]) -> Iterator[tuple[int, str]]:
    """Yields the index of a token, and text at or before it that has to stay exactly as it is written.

    Names in lower case and plain strings yield nothing, so most SQL has no such part.

    `SELECT j.Fee /*! + 1 */ FROM t` gives `(3, "Fee")` and `(4, "/*! + 1 */")`.
    """
    starts, ends = [0, *(token.end + 1 for token in tokens)], [*(token.start for token in tokens), len(sql)]
    gaps = [sql[start:end] for start, end in zip(starts, ends, strict=True)]
    if not (dialect.strip() and sqlglot_dialect(dialect)):
        yield from _doubtful_rest(sql, tokens, gaps)
        yield from _possible_comments(sql, tokens)
    if sqlglot_dialect(dialect) in _SETS_TEXT:
        yield from _settings(sql, tokens)
    yield from _split_literals(sql, tokens)
    yield from _named_parameters(sql, tokens)
    yield from ((index, gap.strip()) for index, gap in enumerate(gaps) if _COMMENT_THAT_RUNS.search(gap))
    for index in _case_sensitive(tokens, dialect):
        if (word := _written(sql, tokens[index])) != folded(word):
            yield index, word
    for index, token in enumerate(tokens):
        is_command = index and tokens[index - 1].token_type in Tokenizer.COMMANDS  # its text is as written already
        if not is_command and not _is_plain(token, word := _written(sql, token)):
            yield index, word


def is_quoted(token: Token) -> bool:
    return token.token_type is TokenType.IDENTIFIER or token.token_type.name.endswith("STRING")


def _written(sql: str, token: Token) -> str:
    return sql[token.start : token.end + 1]


def _is_plain(token: Token, written: str) -> bool:
    """Returns whether a token says all that was written. The tokenizer and the engine may decode escapes apart."""
    if token.token_type is TokenType.IDENTIFIER:
        return "\\" not in written
    if is_quoted(token):
        return "\\" not in written and written == "'" + token.text.replace("'", "''") + "'"
    is_path = token.token_type in (TokenType.STAGE_PATH, TokenType.URI_START)
    return written.isascii() and not is_path and not _COMMENT_THAT_RUNS.search(written)


def _split_literals(sql: str, tokens: Sequence[Token]) -> Iterator[tuple[int, str]]:
    """Yields the literals that were split in two, as `10L` or `r'a'` is in a dialect that is not known to have them."""
    for index, (first, second) in enumerate(pairwise(tokens)):
        kinds, written = (first.token_type, second.token_type), sql[first.start : second.end + 1]
        if first.end + 1 != second.start:
            continue
        if kinds == (TokenType.NUMBER, TokenType.VAR):
            yield index, written
        elif kinds == (TokenType.VAR, TokenType.STRING):
            if not _PREFIXED_STRING.fullmatch(written):
                yield index, sql[first.start :].strip()
                return
            yield index, first.text


def _doubtful_rest(sql: str, tokens: Sequence[Token], gaps: Sequence[str]) -> Iterator[tuple[int, str]]:
    """Yields all of the SQL from the first string or comment that another dialect could end elsewhere."""
    for index, (gap, token) in enumerate(zip_longest(gaps, tokens)):
        start = token.start if token else len(sql)
        if _DOUBTFUL_COMMENT.search(gap) or gap.count("`") % 2:
            yield index, sql[start - len(gap) :].strip()
            return
        if token and is_quoted(token) and _DOUBTFUL_QUOTE.search(token.text):
            yield index, sql[start:].strip()
            return


def _possible_comments(sql: str, tokens: Sequence[Token]) -> list[tuple[int, str]]:
    """Returns the end of each line with a `#` or a `//`, since those start a comment in some dialects."""
    found: list[tuple[int, str, str]] = []
    kinds, signs, ends = [*(token.token_type for token in tokens), None], {"#", "//"}, dict[str, int]()
    for index, token in enumerate(tokens):
        if (sign := token.text) not in signs or is_quoted(token) or token.start < ends.get(sign, 0):
            continue
        end = ends[sign] = line.start() if (line := _LINE_END.search(sql, token.end)) else len(sql)
        following = bisect_right(tokens, end, key=attrgetter("start"))
        last = tokens[following - 1]
        if last.end >= end or "/*" in sql[last.end + 1 : end] or "\r" in sql[token.end : end]:
            found.append((index, sql[token.start :].strip(), ""))
            break
        needs_name = kinds[index - 1] in _BEFORE_NAME and kinds[index - 2] is not TokenType.DOT
        if sign == "#" and needs_name and kinds[following] in _NEVER_A_NAME:
            # Without this line the statement would not be valid. So `#tmp` is a name, and no `#` is a comment.
            signs.remove(sign)
        found.append((following, "\n", sign))
    return [(index, text) for index, text, sign in found if not sign or sign in signs]


def _settings(sql: str, tokens: Sequence[Token]) -> Iterator[tuple[int, str]]:
    """Yields what follows SET in each such statement. Spark and Hive take it as text, and DuckDB a bare word."""
    ends = [index for index, token in enumerate(tokens) if token.token_type is TokenType.SEMICOLON]
    for before, end in pairwise([-1, *ends, len(tokens)]):
        if end - before > 2 and tokens[before + 1].token_type is TokenType.SET:
            written = sql[tokens[before + 2].start : tokens[end].start if end < len(tokens) else None]
            if not _VARIABLE_FROM_QUERY.match(written):
                yield before + 1, "=".join(side.strip() for side in written.split("=", 1))


def _named_parameters(sql: str, tokens: Sequence[Token]) -> Iterator[tuple[int, str]]:
    """Yields the parameters like `%(Rate)s`, which the driver looks up exactly as they are written."""
    for index, token in enumerate(tokens):
        named = token.token_type is TokenType.MOD and _PYFORMAT.match(sql, token.start)
        if named and not re.fullmatch(r"%\([a-z\d_]+\)s", named[0]):
            yield index, named[0]


def _case_sensitive(tokens: Sequence[Token], dialect: str) -> Iterator[int]:
    """Yields the indexes of the unquoted words that may be keys, parameters, or names whose case matters."""
    folds = dialect_named(dialect) in _FOLDING
    keeps_case = sqlglot_dialect(dialect) in _CASE_SENSITIVE or (
        not folds and any(_MAKES_DATA_OF_NAMES.search(each.text.upper()) for each in tokens if not is_quoted(each))
    )
    kinds, keys = [token.token_type for token in tokens] + [None, None], set[int]()
    for index, token in enumerate(tokens):
        before = kinds[index - 1]
        if before is TokenType.DOT:
            is_key = not folds or index - 2 in keys or kinds[index - 2] not in _NAMES
        else:
            is_key = before in (TokenType.COLON, TokenType.PARAMETER, TokenType.L_BRACE)
        if is_key:
            keys.add(index)
        is_name = kinds[index] in _NAMES and before is not TokenType.DCOLON and kinds[index + 1] != TokenType.L_PAREN
        if (is_key or (keeps_case and is_name)) and not is_quoted(token):
            yield index
