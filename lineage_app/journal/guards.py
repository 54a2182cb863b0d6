"""Triggers that keep evidence as it was written, whichever code or person holds the connection."""

from typing import Any

from django.apps import apps
from django.db import DEFAULT_DB_ALIAS, connections

from lineage_app.journal.models import Evidence, Freezable

REFUSAL = "evidence cannot be changed or deleted"


def install_guards(using: str = DEFAULT_DB_ALIAS, **signal_arguments: Any) -> None:
    """Runs after every migration, because SQLite drops a table's triggers when it rebuilds the table."""
    connection = connections[using]
    existing = set(connection.introspection.table_names())
    evidence, freezable = (
        [model._meta.db_table for model in apps.get_models() if issubclass(model, kind)]
        for kind in (Evidence, Freezable)
    )
    statements = _postgresql if connection.vendor == "postgresql" else _sqlite
    with connection.cursor() as cursor:
        for statement in statements(existing.intersection(evidence), existing.intersection(freezable)):
            cursor.execute(statement)


def _sqlite(evidence: set[str], freezable: set[str]) -> list[str]:
    return [
        f"CREATE TRIGGER IF NOT EXISTS {table}_no_{verb} BEFORE {verb} ON {table} "
        f"{'WHEN OLD.is_frozen ' if table in freezable else ''}BEGIN SELECT RAISE(ABORT, '{REFUSAL}'); END"
        for table in evidence | freezable
        for verb in ("update", "delete")
    ]


def _postgresql(evidence: set[str], freezable: set[str]) -> list[str]:
    function = (
        "CREATE OR REPLACE FUNCTION refuse_to_change_evidence() RETURNS trigger LANGUAGE plpgsql AS "
        f"$$ BEGIN RAISE integrity_constraint_violation USING MESSAGE = '{REFUSAL}'; END $$"
    )
    triggers = [
        *(f"{table}_is_evidence BEFORE UPDATE OR DELETE OR TRUNCATE ON {table}" for table in evidence),
        *(f"{table}_is_kept BEFORE TRUNCATE ON {table}" for table in freezable),
        *(
            f"{table}_is_frozen BEFORE UPDATE OR DELETE ON {table} FOR EACH ROW WHEN (OLD.is_frozen)"
            for table in freezable
        ),
    ]
    return [
        function,
        *(f"CREATE OR REPLACE TRIGGER {each} EXECUTE FUNCTION refuse_to_change_evidence()" for each in triggers),
    ]
