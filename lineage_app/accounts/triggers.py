"""A trigger that keeps every person, so that a name in the journal is never anyone else's."""

from typing import Any

from django.db import DEFAULT_DB_ALIAS, connections

PEOPLE_ARE_KEPT = "people_are_kept"
_TABLE = "accounts_user"
_REFUSAL = "people are deactivated, never deleted"
_STATEMENTS = {
    "sqlite": [
        f"CREATE TRIGGER IF NOT EXISTS {PEOPLE_ARE_KEPT} BEFORE DELETE ON {_TABLE} "
        f"BEGIN SELECT RAISE(ABORT, '{_REFUSAL}'); END"
    ],
    # TRUNCATE has to take the journal along, which refuses it.
    "postgresql": [
        "CREATE OR REPLACE FUNCTION refuse_to_delete_people() RETURNS trigger LANGUAGE plpgsql AS "
        f"$$ BEGIN RAISE integrity_constraint_violation USING MESSAGE = '{_REFUSAL}'; END $$",
        f"CREATE OR REPLACE TRIGGER {PEOPLE_ARE_KEPT} BEFORE DELETE ON {_TABLE} "
        "EXECUTE FUNCTION refuse_to_delete_people()",
    ],
}


def keep_people(using: str = DEFAULT_DB_ALIAS, **signal_arguments: Any) -> None:
    """Runs after every migration, because SQLite drops a table's triggers when it rebuilds the table."""
    connection = connections[using]
    if _TABLE in connection.introspection.table_names():
        with connection.cursor() as cursor:
            for statement in _STATEMENTS[connection.vendor]:
                cursor.execute(statement)
