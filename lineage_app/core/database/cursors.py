"""Streams large query results in constant memory."""

from collections.abc import Iterator
from typing import Any

from django.db import connections, transaction
from django.db.models import QuerySet

AT_ONCE = 100


def stream_rows(rows: QuerySet[Any, Any]) -> Iterator[tuple[Any, ...]]:
    """Yields the rows of a `values_list` whose fields need no converting. Read them all before the next query.

    With `iterator()`, PostgreSQL would find every row before sending the first, and spell bytes out in hex.
    """
    connection = connections[rows.db]
    if connection.vendor != "postgresql":
        yield from rows.iterator(AT_ONCE)
        return
    sql, parameters = rows.query.get_compiler(connection=connection).as_sql()
    connection.ensure_connection()
    connection.validate_no_broken_transaction()
    import psycopg  # here, since it is slow to load and SQLite does without

    size = AT_ONCE if psycopg.capabilities.has_stream_chunked() else 1
    with transaction.mark_for_rollback_on_error(connection.alias), connection.wrap_database_errors:
        yield from psycopg.Cursor(connection.connection).stream(sql.encode(), parameters, binary=True, size=size)
