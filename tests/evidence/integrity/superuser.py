"""What someone who owns the test's database and store can do to them, and what `tieout verify` then says."""

import io
from contextlib import contextmanager

from django.core.management import call_command
from django.db import connection, transaction

from lineage_app.journal.sealing.actions import seal_entries, sign_checkpoint
from lineage_app.journal.triggers import PEOPLE_ARE_KEPT

ALL_IS_WELL = "Nothing was found altered."


def verdict():
    """The last thing that the command says, having checked its exit status."""
    output = io.StringIO()
    try:
        call_command("verify", stdout=output, stderr=output)
        status = 0
    except SystemExit as ended:
        status = ended.code
    said = output.getvalue().splitlines()[-1]
    assert status == (0 if said == ALL_IS_WELL else 1)
    return said


def seal():
    seal_entries()
    return sign_checkpoint()


def drop_triggers():
    connection.check_constraints()  # PostgreSQL alters no table that has checks pending
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            cursor.execute("DROP FUNCTION refuse_to_change_evidence, refuse_unless_expired CASCADE")
        else:
            for (name,) in cursor.execute("SELECT name FROM sqlite_master WHERE type = 'trigger'").fetchall():
                if name != PEOPLE_ARE_KEPT:
                    cursor.execute(f"DROP TRIGGER {name}")


def erase(*querysets):
    """In SQL, where nothing protects what other rows point at."""
    for rows in querysets:
        assert rows._raw_delete("default")


def copy(row, **changes):
    fields = {field.attname: getattr(row, field.attname) for field in row._meta.fields if not field.primary_key}
    return type(row).objects.create(**fields | changes)


@contextmanager
def undone_afterwards():
    with transaction.atomic():
        yield
        transaction.set_rollback(True)


def misnamed(cases):
    """Makes each alteration alone. Returns what the command said of those that it did not name in the words given."""
    wrong = []
    for alter, words in cases:
        with undone_afterwards():
            assert alter() != 0, f"Nothing was altered for: {words}"
            if words not in (said := verdict()):
                wrong.append((words, said))
    return wrong


@contextmanager
def replaced(path, content):
    """The file has other bytes for a while, or is gone if there are none."""
    kept = path.read_bytes()
    path.unlink()
    if content is not None:
        path.write_bytes(content)
    yield
    path.unlink(missing_ok=True)
    path.write_bytes(kept)
