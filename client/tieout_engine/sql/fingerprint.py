"""Tells transform versions apart. Approvals are stored by the fingerprint, so a new rule needs a migration."""

from collections.abc import Iterable, Mapping
from itertools import accumulate
from threading import Lock

import sqlglot
from cachetools import LRUCache, cached
from sqlglot.errors import SqlglotError
from sqlglot.tokenizer_core import Token, TokenType

from tieout_engine.digests import digest_of
from tieout_engine.sql.exact_text import exact_parts, is_quoted
from tieout_engine.sql.parser import MAX_SQL_LENGTH, dialect_named, sqlglot_dialect
from tieout_engine.tags import STATED_RULE

PERIOD = "reporting_date"
ENTITY = "entity"
# Earlier clients said nothing of a session in UTC, so saying it must not make another version.
_IN_UTC = ("session_time_zone", "UTC")
_CASE_MATTERS = {"bigquery", "clickhouse", "mysql"}


def fixed_parameters(parameters: Mapping[str, str]) -> dict[str, str]:
    """Returns the parameters that are part of the logic: all but the period, the entity and a session in UTC."""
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
    states_rule: bool = False,
    workbook: str = "",
) -> str:
    """Returns the digest that names a version. Without a `script` of SQL and dialect, the next two stand in.

    Where the script `states_rule` for some code, the code's `declared_version` counts as well. The digest of a
    `workbook`'s logic is all that counts if that is the only output, and is otherwise added to the code that wrote it.
    """
    period = parameters.get(PERIOD)
    logic: object = _digests(*script, period)[0] if script else [declared_version, stated_lineage]
    logic = [STATED_RULE, logic, declared_version] if script and states_rule else logic
    outputs = sorted(outputs)
    if workbook:
        logic = {"workbook": workbook, "code": logic if outputs[1:] else None}
    digest = digest_of(logic, sorted(inputs), outputs, fixed_parameters(parameters))
    return with_spelling(digest, *script, period) if script else digest


def with_spelling(digest: str, sql: str, dialect: str, period: str | None) -> str:
    """Adds the parts of the SQL whose exact spelling matters, if it has any.

    Release 1.0.0 left this step out, so it also brings a fingerprint from that release up to date.
    """
    return digest_of(digest, spelling) if (spelling := _digests(sql, dialect, period)[1]) else digest


def with_strings_replaced(sql: str, dialect: str, replacements: Mapping[str, str]) -> str:
    """Returns the SQL with whole string literals replaced. Comments, names and parts of strings stay as they are."""
    for token in reversed(_tokens(sql, dialect) or ()):
        if token.token_type is TokenType.STRING and token.text in replacements:
            written = sql[token.start : token.end + 1].replace(token.text, replacements[token.text])
            sql = sql[: token.start] + written + sql[token.end + 1 :]
    return sql


@cached(LRUCache(512), key=digest_of, lock=Lock())  # by digest, so that it keeps no SQL
def _digests(sql: str, dialect: str, period: str | None) -> tuple[str, str]:
    """Returns a digest of the SQL without its layout, comments and case, and one of its exact parts, or "".

    Tokens, not a syntax tree: a parser may read two different queries as one, or fail to read a query at all.
    """
    named = dialect_named(dialect)
    if (tokens := _tokens(sql, named)) is None:
        return digest_of([named, sql]), ""
    words = [_words(token, named, period) for token in tokens]
    # Counted in words, since the period is two of them whether it is a literal or a parameter.
    positions = [0, *accumulate(map(len, words))]
    exact = [(positions[index], _without_period(text, period)) for index, text in exact_parts(sql, dialect, tokens)]
    while tokens and tokens[-1].token_type is TokenType.SEMICOLON:
        del tokens[-1], words[-1]
    return digest_of([named, *(word for each in words for word in each)]), digest_of(exact) if exact else ""


def _without_period(text: str, period: str | None) -> str:
    for quote in "'\"" if period else "":
        text = text.replace(f"{quote}{period}{quote}", f"{quote}${PERIOD}{quote}")
    return text


def _tokens(sql: str, dialect: str) -> list[Token] | None:
    try:
        return sqlglot.tokenize(sql, sqlglot_dialect(dialect)) if len(sql) <= MAX_SQL_LENGTH else None
    except SqlglotError:
        return None


def _words(token: Token, dialect: str, period: str | None) -> list[str]:
    kind = token.token_type
    if kind is TokenType.STRING and token.text == period:
        return ["$", PERIOD.upper()]
    if is_quoted(token):
        return [f"{kind.name}:{token.text}"]
    return [token.text if kind is TokenType.VAR and dialect in _CASE_MATTERS else token.text.upper()]
