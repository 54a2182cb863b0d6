import sqlite3
from contextlib import closing

import pytest
from django.core.management import CommandError
from django.db import OperationalError, connection
from django.db.migrations.recorder import MigrationRecorder

from lineage_app.config.operations.shortcut import METRICS, PROBES
from lineage_app.core.database.outages import is_outage
from lineage_app.core.database.schema_check import open_database
from tests.support.live import Live


@pytest.mark.many_cases
@pytest.mark.parametrize(
    ("arguments", "variables", "message"),
    [
        (["worker", "seal"], {}, "Run `tieout migrate` first"),
        (["add-token", "nobody"], {}, "There is no journal in the SQLite database at"),
        (["scheduler"], {"REDIS_URL": "http://127.0.0.1"}, "must start with redis://"),
        (["serve"], {"TIEOUT_PULSE_FILE": "missing/pulse"}, "missing is not a folder"),
        (["worker", "ingest", "replay"], {}, "a worker of its own"),
        (["web"], {"TIEOUT_LOG_FORMAT": "xml"}, "must be plain or json"),
        (["web"], {"TIEOUT_REPLICA_URL": "postgresql:///bank"}, "needs DATABASE_URL"),
    ],
)
def test_a_part_that_cannot_start_says_why(tmp_path, arguments, variables, message):
    refused = Live(tmp_path, **variables).run(*arguments)
    assert (refused.returncode, message in refused.stderr, "Traceback" in refused.stderr) == (1, True, False)


@pytest.mark.slow
def test_a_database_of_a_later_release_is_refused(db):
    MigrationRecorder(connection).record_applied("graph", "9999_later")
    with pytest.raises(CommandError, match="A later release"):
        open_database()


@pytest.mark.needs_postgresql
def test_a_passing_command_does_not_update_a_database_that_others_use(db):
    MigrationRecorder(connection).migration_qs.filter(app="evidence").delete()
    with pytest.raises(CommandError, match="Run `tieout migrate` first: the PostgreSQL database"):
        open_database()


def test_probes_and_scrapes_can_name_the_machine_by_its_address(people, client):
    assert [client.get(path, HTTP_HOST="10.1.2.3").status_code for path in (*PROBES, "/")] == [200, 200, 400]
    assert people.auditor.api("GET", "/metrics", Host="10.1.2.3").status_code == 200
    assert client.get(METRICS, HTTP_HOST="10.1.2.3", HTTP_AUTHORIZATION="Bearer wrong").status_code == 401


def test_a_locked_sqlite_is_an_outage_and_a_mistake_in_the_sql_is_not(tmp_path):
    holder, waiter = (sqlite3.connect(tmp_path / "db", timeout=0) for _ in range(2))
    holder.execute("BEGIN EXCLUSIVE")
    for sql, expected in (("BEGIN EXCLUSIVE", True), ("SELEKT", False)):
        with pytest.raises(sqlite3.OperationalError) as raised:
            waiter.execute(sql)
        (wrapped := OperationalError()).__cause__ = raised.value
        assert is_outage(wrapped) == expected


@pytest.mark.slow
def test_a_first_command_sets_up_the_tables_and_guards_that_migrate_does(tmp_path):
    def schema_after(*command):
        live = Live(tmp_path / command[0])
        assert live.run(*command).returncode == 0
        with closing(sqlite3.connect(live.folder / "home/tieout.sqlite3")) as database:
            return dict(database.execute("SELECT name, sql FROM sqlite_master"))

    assert schema_after("add-user", "first", "--role=auditor") == schema_after("migrate")
