"""What makes two runs the same transform version. Approvals are stored by it, so it cannot change."""

from collections.abc import Iterable, Mapping
from functools import lru_cache

import sqlglot
from sqlglot.errors import SqlglotError
from sqlglot.tokenizer_core import Token, TokenType

from tieout_engine.digests import digest_of
from tieout_engine.sql.parsing import MAX_SQL_LENGTH, dialect_named, sqlglot_dialect

PERIOD = "reporting_date"
ENTITY = "entity"
# Earlier clients said nothing of a session in UTC, so saying it must not make another version.
_IN_UTC = ("session_time_zone", "UTC")
_CASE_MATTERS = {"bigquery", "clickhouse", "mysql"}


def fixed_parameters(parameters: Mapping[str, str]) -> dict[str, str]:
    """Returns those that are part of the logic: all but the period, the entity and a session's being in UTC."""
    return {
        name: value for name, value in parameters.items() if name not in (PERIOD, ENTITY) and (name, value) != _IN_UTC
    }


def fingerprint(
    script: tuple[str, str] | None,
    inputs: Iterable[tuple[str, str]],
    outputs: Iterable[tuple[str, str]],
    parameters: Mapping[str, str],
    *,
    declared_version: str = "",
    stated_lineage: str = "",
) -> str:
    """`script` is the SQL and its dialect. For a job without any, the last two stand in."""
    logic = sql_digest(*script, parameters.get(PERIOD)) if script else [declared_version, stated_lineage]
    return digest_of(logic, sorted(inputs), sorted(outputs), fixed_parameters(parameters))


@lru_cache(maxsize=512)
def sql_digest(sql: str, dialect: str, period: str | None) -> str:
    return digest_of(normalised(sql, dialect, period))


def with_strings_replaced(sql: str, dialect: str, replacements: Mapping[str, str]) -> str:
    """Whole string literals alone: not comments, names or parts of longer strings."""
    for token in reversed(_tokens(sql, dialect) or ()):
        if token.token_type is TokenType.STRING and token.text in replacements:
            written = sql[token.start : token.end + 1].replace(token.text, replacements[token.text])
            sql = sql[: token.start] + written + sql[token.end + 1 :]
    return sql


def normalised(sql: str, dialect: str, period: str | None) -> list[str]:
    """The SQL without its layout and comments.

    Tokens, not a syntax tree: a parser may read two different queries as one, or fail to read a query at all.
    """
    dialect = dialect_named(dialect)
    if (tokens := _tokens(sql, dialect)) is None:
        return [dialect, sql]
    while tokens and tokens[-1].token_type is TokenType.SEMICOLON:
        tokens.pop()
    return [dialect, *(word for token in tokens for word in _words(token, dialect, period))]


def _tokens(sql: str, dialect: str) -> list[Token] | None:
    try:
        return sqlglot.tokenize(sql, sqlglot_dialect(dialect)) if len(sql) <= MAX_SQL_LENGTH else None
    except SqlglotError:
        return None


def _words(token: Token, dialect: str, period: str | None) -> list[str]:
    kind = token.token_type
    if kind is TokenType.STRING and token.text == period:
        return ["$", PERIOD.upper()]
    if kind is TokenType.IDENTIFIER or kind.name.endswith("STRING"):
        return [f"{kind.name}:{token.text}"]
    return [token.text if kind is TokenType.VAR and dialect in _CASE_MATTERS else token.text.upper()]
