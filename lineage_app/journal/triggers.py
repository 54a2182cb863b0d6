"""Triggers that keep evidence as it was written, whichever code or person holds the connection."""

from collections.abc import Iterator
from typing import Any

from django.apps import apps
from django.contrib.auth import get_user_model
from django.db import DEFAULT_DB_ALIAS, connections
from django.db.backends.base.base import BaseDatabaseWrapper

from lineage_app.journal.models import Evidence, Expired, Freezable, Payload

REFUSAL = "evidence cannot be changed or deleted"
PEOPLE_ARE_KEPT, _PEOPLE_REFUSAL = "people_are_kept", "people are deactivated, never deleted"
_IS_KEPT = f"NOT EXISTS (SELECT 1 FROM {Expired._meta.db_table} WHERE entry_id = OLD.entry_id)"
_REFUSE = f"RAISE integrity_constraint_violation USING MESSAGE = '{REFUSAL}'"
_FUNCTIONS = {
    "refuse_to_change_evidence": f"{_REFUSE};",
    "refuse_unless_expired": f"IF {_IS_KEPT} THEN {_REFUSE}; END IF; RETURN OLD;",
    "refuse_to_delete_people": f"RAISE integrity_constraint_violation USING MESSAGE = '{_PEOPLE_REFUSAL}';",
}


def install_triggers(using: str = DEFAULT_DB_ALIAS, **signal_arguments: Any) -> None:
    """Creates the triggers. It runs after every migration, since SQLite drops those of a table that it rebuilds."""
    connection = connections[using]
    is_postgresql = connection.vendor == "postgresql"
    with connection.cursor() as cursor:
        for name, body in _FUNCTIONS.items() if is_postgresql else ():
            cursor.execute(
                f"CREATE OR REPLACE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {body} END $$"
            )
        create = "CREATE OR REPLACE TRIGGER" if is_postgresql else "CREATE TRIGGER IF NOT EXISTS"
        for name, definition in _triggers(connection):
            cursor.execute(f"{create} {name} {definition}")


def missing_triggers() -> list[str]:
    """Returns the names of the triggers that have been dropped or disabled."""
    connection = connections[DEFAULT_DB_ALIAS]
    listing = {
        "postgresql": "SELECT tgname FROM pg_trigger WHERE tgenabled IN ('O', 'A')",
        "sqlite": "SELECT name FROM sqlite_master WHERE type = 'trigger'",
    }
    with connection.cursor() as cursor:
        cursor.execute(listing[connection.vendor])
        present = {name for (name,) in cursor.fetchall()}
    return sorted(dict(_triggers(connection)).keys() - present)


def _triggers(connection: BaseDatabaseWrapper) -> Iterator[tuple[str, str]]:
    existing = set(connection.introspection.table_names())
    for model in apps.get_models():
        if issubclass(model, Evidence | Freezable) and (table := model._meta.db_table) in existing:
            can_expire = model is Payload and Expired._meta.db_table in existing
            make = _postgresql if connection.vendor == "postgresql" else _sqlite
            yield from make(table, issubclass(model, Freezable), can_expire)
    # So that a name in the journal is never anyone else's. TRUNCATE would have to take the journal along.
    if (people := get_user_model()._meta.db_table) in existing:
        refuse = {
            "postgresql": "EXECUTE FUNCTION refuse_to_delete_people()",
            "sqlite": f"BEGIN SELECT RAISE(ABORT, '{_PEOPLE_REFUSAL}'); END",
        }
        yield PEOPLE_ARE_KEPT, f"BEFORE DELETE ON {people} {refuse[connection.vendor]}"


def _sqlite(table: str, is_freezable: bool, can_expire: bool) -> Iterator[tuple[str, str]]:
    for verb in ("update", "delete"):
        when = "WHEN OLD.is_frozen" if is_freezable else f"WHEN {_IS_KEPT}" if can_expire and verb == "delete" else ""
        yield f"{table}_no_{verb}", f"BEFORE {verb} ON {table} {when} BEGIN SELECT RAISE(ABORT, '{REFUSAL}'); END"


def _postgresql(table: str, is_freezable: bool, can_expire: bool) -> Iterator[tuple[str, str]]:
    refuse = "EXECUTE FUNCTION refuse_to_change_evidence()"
    if is_freezable:
        yield f"{table}_is_kept", f"BEFORE TRUNCATE ON {table} {refuse}"
        yield f"{table}_is_frozen", f"BEFORE UPDATE OR DELETE ON {table} FOR EACH ROW WHEN (OLD.is_frozen) {refuse}"
        return
    yield f"{table}_is_evidence", f"BEFORE UPDATE {'' if can_expire else 'OR DELETE'} OR TRUNCATE ON {table} {refuse}"
    if can_expire:
        yield f"{table}_is_kept", f"BEFORE DELETE ON {table} FOR EACH ROW EXECUTE FUNCTION refuse_unless_expired()"
