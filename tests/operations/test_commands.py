import sqlite3

import pytest
from django.db import OperationalError

from lineage_app.database.outages import is_outage
from tests.support.live import Live


@pytest.mark.parametrize(
    ("arguments", "variables", "message"),
    [
        (["worker", "seal"], {}, "Run `tieout migrate` first"),
        (["worker", "ingest", "replay"], {}, "a worker of its own"),
        (["web"], {"TIEOUT_LOG_FORMAT": "xml"}, "must be plain or json"),
        (["web"], {"TIEOUT_REPLICA_URL": "postgresql:///bank"}, "needs DATABASE_URL"),
    ],
)
def test_a_part_that_cannot_start_says_why(tmp_path, arguments, variables, message):
    refused = Live(tmp_path, **variables).run(*arguments)
    assert (refused.returncode, message in refused.stderr, "Traceback" in refused.stderr) == (1, True, False)


def test_a_locked_sqlite_is_an_outage_and_a_mistake_in_the_sql_is_not(tmp_path):
    holder, waiter = (sqlite3.connect(tmp_path / "db", timeout=0) for _ in range(2))
    holder.execute("BEGIN EXCLUSIVE")
    for sql, expected in (("BEGIN EXCLUSIVE", True), ("SELEKT", False)):
        with pytest.raises(sqlite3.OperationalError) as raised:
            waiter.execute(sql)
        (wrapped := OperationalError()).__cause__ = raised.value
        assert is_outage(wrapped) == expected
