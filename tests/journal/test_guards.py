import pytest
from django.apps import apps
from django.core.management.sql import emit_post_migrate_signal
from django.db import IntegrityError, connection, transaction

from lineage_app.journal.models import Evidence
from tests.support.sharing import shared


def is_refused(statement):
    with pytest.raises(IntegrityError, match="cannot be changed"), transaction.atomic(), connection.cursor() as cursor:
        cursor.execute(statement)
    return True


def test_the_database_refuses_to_change_or_delete_evidence(bank):
    shared(bank.simple_line)
    models = [model for model in apps.get_models() if issubclass(model, Evidence)]
    assert {"Entry", "Payload", "Snapshot", "Document", "Signature"} <= {model.__name__ for model in models}
    for model in models:
        table, key = model._meta.db_table, connection.ops.quote_name(model._meta.pk.column)
        if model.objects.exists() or connection.vendor == "postgresql":
            assert is_refused(f"UPDATE {table} SET {key} = {key}")
            assert is_refused(f"DELETE FROM {table}")
        else:  # SQLite's triggers fire for each row
            triggers = "SELECT name FROM sqlite_master WHERE type = 'trigger' AND tbl_name = %s"
            found = connection.cursor().execute(triggers, [table]).fetchall()
            assert sorted(found) == [(f"{table}_no_delete",), (f"{table}_no_update",)]


def test_a_table_cannot_be_emptied_or_overwritten_another_way(people):
    assert people.auditor
    if connection.vendor == "postgresql":
        connection.check_constraints()
        assert is_refused("TRUNCATE journal_payload")
    else:
        assert is_refused("INSERT OR REPLACE INTO journal_payload SELECT entry_id, x'00' FROM journal_payload")


def test_a_migration_puts_back_a_guard_that_was_lost(people):
    assert people.auditor
    connection.check_constraints()
    guard = (
        "journal_payload_no_delete"
        if connection.vendor == "sqlite"
        else "journal_payload_is_evidence ON journal_payload"
    )
    connection.cursor().execute(f"DROP TRIGGER {guard}")
    emit_post_migrate_signal(0, False, "default")
    assert is_refused("DELETE FROM journal_payload")
