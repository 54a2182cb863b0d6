"""Runs the two statements that every event needs without building or planning them again.

This relies on Django's internals. `benchmarks.fast_paths` measures what it saves.
"""

from collections.abc import Callable
from typing import Any

from django.db import DEFAULT_DB_ALIAS, connections, transaction
from django.db.models import QuerySet

_PLACE = "\x00"


def compiled(rows_for: Callable[[str], QuerySet[Any, Any]]) -> Callable[[str], list[tuple[Any, ...]]]:
    """Compiles a `values_list` query with one text parameter, and returns a function that runs it on the primary."""
    compiler = rows_for(_PLACE).query.get_compiler(DEFAULT_DB_ALIAS)
    sql, parameters = compiler.as_sql()
    converters = compiler.get_converters([column for column, *_ in compiler.select])

    def look_up(text: str) -> list[tuple[Any, ...]]:
        rows = fetch_prepared(sql, [text if each == _PLACE else each for each in parameters])
        return list(map(tuple, compiler.apply_converters(rows, converters)))

    return look_up


def fetch_prepared(sql: str, parameters: list[Any]) -> list[tuple[Any, ...]]:
    """Returns a statement's rows. PostgreSQL gets psycopg's cursor, since Django's sends hex and keeps no plan."""
    connection = connections[DEFAULT_DB_ALIAS]  # once, since the proxy looks it up for every attribute
    if connection.vendor != "postgresql":
        with connection.cursor() as cursor:
            return list(cursor.execute(sql, parameters).fetchall())
    import psycopg  # here, since it is slow to load and SQLite does without

    connection.ensure_connection()
    connection.validate_no_broken_transaction()
    with transaction.mark_for_rollback_on_error(), connection.wrap_database_errors:
        return psycopg.Cursor(connection.connection).execute(sql.encode(), parameters, prepare=True).fetchall()
