"""Copies the database to a file and back: SQLite with its backup API, PostgreSQL with pg_dump and pg_restore."""

import os
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

from django.db import connection

from lineage_app.core.database.schema_check import describe_database
from lineage_app.core.errors import WrongState
from lineage_app.journal.sealing.models import Checkpoint
from reviews.evidence.integrity.checks.facts import consistent_read
from tieout_engine.text import shortened

# The name in a backup, by Django's name for the database.
FILE_NAMES = {"sqlite": "tieout.sqlite3", "postgresql": "tieout.dump"}
_NOT_FOR_LIBPQ = ("pool", "prepare_threshold")


def dump(folder: Path) -> Checkpoint | None:
    """Writes the database as it stood at one moment, and returns its last checkpoint at that moment."""
    file = folder / FILE_NAMES[connection.vendor]
    if connection.vendor == "sqlite":
        connection.ensure_connection()
        with closing(sqlite3.connect(file)) as copy:
            connection.connection.backup(copy)  # in one step, which is one moment
            last = copy.execute(f"SELECT size, note FROM {Checkpoint._meta.db_table} ORDER BY size DESC").fetchone()
        return Checkpoint(*last) if last else None
    with consistent_read(), connection.cursor() as cursor:
        cursor.execute("SET LOCAL idle_in_transaction_session_timeout = 0")  # it is idle for as long as the dump takes
        cursor.execute("SELECT pg_export_snapshot()")
        # The archive is compressed as a whole.
        _run("pg_dump", "--format=custom", "--compress=0", f"--snapshot={cursor.fetchone()[0]}", f"--file={file}")
        return Checkpoint.objects.order_by("size").last()


def require_empty_database() -> None:
    if connection.vendor == "postgresql" and connection.introspection.table_names():
        raise WrongState(f"Nothing was restored: {describe_database()} has tables. Restore into a new, empty one.")


def load(folder: Path) -> None:
    """Loads PostgreSQL's dump, wholly or not at all, and deletes it. SQLite's file is the database already."""
    if connection.vendor == "postgresql":
        file = folder / FILE_NAMES[connection.vendor]
        _run("pg_restore", "--no-owner", "--no-privileges", "--single-transaction", str(file))
        file.unlink()


def _run(program: str, *arguments: str) -> None:
    from psycopg.conninfo import make_conninfo  # here, since it is slow to load and SQLite does without

    given = connection.settings_dict
    where = {"dbname": given["NAME"], "user": given["USER"], "host": given["HOST"], "port": given["PORT"]}
    options = {name: value for name, value in (where | given["OPTIONS"]).items() if name not in _NOT_FOR_LIBPQ}
    # In the environment, since other users of the machine can read a command line.
    password = options.pop("password", given["PASSWORD"])
    environment = os.environ | ({"PGPASSWORD": password} if password else {})
    address = make_conninfo(**{name: value for name, value in options.items() if value != ""})
    command = [program, "--no-password", f"--dbname={address}", *arguments]
    try:
        done = subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    except FileNotFoundError:
        raise OSError(f"{program} is not on the PATH. Install PostgreSQL's client, no older than its server") from None
    if done.returncode:
        raise OSError(shortened(" ".join(done.stderr.split()), 600).rstrip(".") or f"{program} was killed")
