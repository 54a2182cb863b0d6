from collections.abc import Iterable, Mapping

import sqlglot
from sqlglot.errors import SqlglotError
from sqlglot.tokenizer_core import Token, TokenType

from lineage_app.common.digests import digest_of
from lineage_app.sql.parsing import MAX_SQL_LENGTH, dialect_named, sqlglot_dialect

PERIOD = "reporting_date"
ENTITY = "entity"
_CASE_MATTERS = {"bigquery", "clickhouse", "mysql"}


def fixed_parameters(parameters: Mapping[str, str]) -> dict[str, str]:
    """Those that are part of the logic: all but the period and the entity."""
    return {name: value for name, value in parameters.items() if name not in (PERIOD, ENTITY)}


def fingerprint(
    logic: object, inputs: Iterable[tuple[str, str]], outputs: Iterable[tuple[str, str]], parameters: Mapping[str, str]
) -> str:
    """`logic` is `normalised` SQL or, for a job without any, its declared version and stated column lineage."""
    return digest_of(logic, sorted(inputs), sorted(outputs), fixed_parameters(parameters))


def normalised(sql: str, dialect: str, period: str | None) -> list[str]:
    """The SQL without its layout and comments.

    Tokens, not a syntax tree: a parser may read two different queries as one, or fail to read a query at all.
    """
    dialect = dialect_named(dialect)
    try:
        tokens = sqlglot.tokenize(sql, sqlglot_dialect(dialect)) if len(sql) <= MAX_SQL_LENGTH else None
    except SqlglotError:
        tokens = None
    if tokens is None:
        return [dialect, sql]
    while tokens and tokens[-1].token_type is TokenType.SEMICOLON:
        tokens.pop()
    return [dialect, *(word for token in tokens for word in _words(token, dialect, period))]


def _words(token: Token, dialect: str, period: str | None) -> list[str]:
    kind = token.token_type
    if kind is TokenType.STRING and token.text == period:
        return ["$", PERIOD.upper()]
    if kind is TokenType.IDENTIFIER or kind.name.endswith("STRING"):
        return [f"{kind.name}:{token.text}"]
    return [token.text if kind is TokenType.VAR and dialect in _CASE_MATTERS else token.text.upper()]
