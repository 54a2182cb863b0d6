"""Triggers that keep evidence as it was written, whichever code or person holds the connection."""

from typing import Any

from django.apps import apps
from django.db import DEFAULT_DB_ALIAS, connections

from lineage_app.journal.models import Evidence

REFUSAL = "evidence cannot be changed or deleted"


def install_guards(using: str = DEFAULT_DB_ALIAS, **signal_arguments: Any) -> None:
    """Runs after every migration, because SQLite drops a table's triggers when it rebuilds the table."""
    connection = connections[using]
    existing = set(connection.introspection.table_names())
    tables = [model._meta.db_table for model in apps.get_models() if issubclass(model, Evidence)]
    statements = _postgresql if connection.vendor == "postgresql" else _sqlite
    with connection.cursor() as cursor:
        for statement in statements([table for table in tables if table in existing]):
            cursor.execute(statement)


def _sqlite(tables: list[str]) -> list[str]:
    return [
        f"CREATE TRIGGER IF NOT EXISTS {table}_no_{verb} BEFORE {verb} ON {table} "
        f"BEGIN SELECT RAISE(ABORT, '{REFUSAL}'); END"
        for table in tables
        for verb in ("update", "delete")
    ]


def _postgresql(tables: list[str]) -> list[str]:
    function = (
        "CREATE OR REPLACE FUNCTION refuse_to_change_evidence() RETURNS trigger LANGUAGE plpgsql AS "
        f"$$ BEGIN RAISE integrity_constraint_violation USING MESSAGE = '{REFUSAL}'; END $$"
    )
    return [function] + [
        f"CREATE OR REPLACE TRIGGER {table}_is_evidence BEFORE UPDATE OR DELETE OR TRUNCATE ON {table} "
        "FOR EACH STATEMENT EXECUTE FUNCTION refuse_to_change_evidence()"
        for table in tables
    ]
