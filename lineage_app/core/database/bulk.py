"""Writes of many rows, where a model instance for each would be most of the cost."""

from collections.abc import Iterable, Sequence
from typing import Any

import msgspec
from django.db import connection
from django.db.models import Model

from lineage_app.core.batches import batches

Row = dict[str, Any]


def insert_rows(model: type[Model], columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Inserts rows of numbers, text, bytes and booleans, with COPY on PostgreSQL."""
    table = f"{model._meta.db_table} ({_listed(columns)})"
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            with connection.wrap_database_errors, cursor.copy(f"COPY {table} FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)
        else:
            cursor.executemany(f"INSERT INTO {table} VALUES ({', '.join(['%s'] * len(columns))})", list(rows))


def save_rows(model: type[Model], rows: Iterable[Row], *, replacing: Sequence[str] = ()) -> list[Any]:
    """Saves rows and returns their ids, in order. All have the same columns, including those that cannot be null.

    A stored row with the same values of the unique columns `replacing` is updated instead.
    """
    return [pk for some in batches(rows) for pk in _save(model, some, replacing)]


def _save(model: type[Model], rows: list[Row], unique: Sequence[str]) -> list[Any]:
    changed = [name for name in rows[0] if name not in unique]
    if connection.vendor != "postgresql":
        how: Row = {"update_conflicts": True, "unique_fields": unique, "update_fields": changed} if unique else {}
        return [each.pk for each in model._default_manager.bulk_create([model(**row) for row in rows], **how)]
    table, columns = model._meta.db_table, _listed(rows[0])
    statement = f"INSERT INTO {table} ({columns}) SELECT {columns} FROM json_populate_recordset(NULL::{table}, %s)"
    if unique:
        settings = ", ".join(f"{name} = excluded.{name}" for name in map(connection.ops.quote_name, changed))
        statement += f" ON CONFLICT ({_listed(unique)}) DO UPDATE SET {settings}"
    with connection.cursor() as cursor:
        cursor.execute(f"{statement} RETURNING {model._meta.pk.column}", [msgspec.json.encode(rows).decode()])
        return [pk for (pk,) in cursor.fetchall()]


def _listed(columns: Iterable[str]) -> str:
    return ", ".join(map(connection.ops.quote_name, columns))
