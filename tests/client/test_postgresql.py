import os
import uuid
from datetime import UTC, datetime
from decimal import Decimal

import psycopg
import psycopg2
import pytest

from tests.client.test_runs import rows_of
from tieout_client import Query, Snapshot

pytestmark = pytest.mark.needs_postgresql


@pytest.fixture(params=["psycopg", "psycopg, autocommit", "psycopg2"])
def connection(request):
    connection = (psycopg2 if request.param == "psycopg2" else psycopg).connect(os.environ["TEST_DATABASE_URL"])
    connection.autocommit = "autocommit" in request.param
    yield connection
    connection.close()


def test_values_are_kept_exactly_and_empty_text_is_not_null(offline, connection):
    sql = r"""SELECT * FROM (VALUES (12417893123456.415, '', timestamptz '2026-09-30 19:00-05', 'NaN'::numeric),
        (NULL, E'\\N', NULL, 1), (1, NULL, NULL, 2), (2, E'a,"b"\r\nc%', NULL, 3)) AS t(amount, "Note", at, odd)"""
    with offline.run("finance", "job", inputs=[Snapshot("n", "t", Query(connection, sql))]) as run:
        assert rows_of(run.inputs["t"]) == [
            (Decimal(1), None, None, "2"),
            (Decimal(2), 'a,"b"\r\nc%', None, "3"),
            (Decimal("12417893123456.415"), "", datetime(2026, 10, 1, tzinfo=UTC), "NaN"),
            (None, "\\N", None, "1"),
        ]
    assert connection.info.transaction_status == 0


def test_all_tables_come_from_one_read(offline, connection):
    table = f"t_{uuid.uuid4().hex}"
    with psycopg.connect(os.environ["TEST_DATABASE_URL"], autocommit=True) as other:
        other.execute(f"CREATE TABLE {table} AS SELECT 1 AS n")

        class WhileSomeoneWrites(Query):
            @property
            def _subquery(self):
                other.execute(f"INSERT INTO {table} VALUES (2)")
                return super()._subquery

        sql = f"SELECT n FROM {table}"
        inputs = [Snapshot("n", "a", Query(connection, sql)), Snapshot("n", "b", WhileSomeoneWrites(connection, sql))]
        with offline.run("finance", "job", inputs=inputs) as run:
            assert rows_of(run.inputs["a"]) == rows_of(run.inputs["b"]) == [(1,)]
        connection.cursor().execute("BEGIN" if connection.autocommit else "SELECT 1")
        with pytest.raises(ValueError, match="READ COMMITTED"), offline.run("finance", "job", inputs=inputs):
            pass
