"""What streams record, as far as a filed line."""

import sqlite3
from contextlib import closing

import pytest

from tests.client.streams.support import POSTINGS, ROWS, TABLE, TOPIC, keys, kill, line_on
from tieout_client import Client

pytestmark = pytest.mark.one_database
A, B = ROWS[:2]


def test_a_producer_and_a_consumer_that_run_side_by_side_are_proven(bank, offline, start):
    with start(max_rows=25) as consumer, start("send", reads=POSTINGS, writes=TOPIC, max_rows=7) as producer:
        for row in ROWS:
            producer.add(row)
            consumer.add(row)
    line = line_on(bank, offline, [(row["id"], row["amount"], "") for row in ROWS])
    assert (line["status"], line.rows) == ("proven", {("postings", row["id"]): row["amount"] for row in ROWS})


@pytest.mark.parametrize(
    ("constraint", "is_committed", "copies", "status"),
    [("PRIMARY KEY", True, 1, "proven"), ("PRIMARY KEY", False, 1, "proven"), ("", True, 2, "broken")],
)
def test_a_row_is_recorded_as_often_as_it_is_stored_though_another_machine_takes_over(
    bank, offline, start, tmp_path, constraint, is_committed, copies, status
):
    def is_stored(key, run_id):
        return db.execute("SELECT 1 FROM entries WHERE id = ? AND run_id = ?", (key["id"], run_id)).fetchone()

    def store(stream, row, run_id):
        values = row["id"], str(row["amount"]), run_id
        if db.execute("INSERT INTO entries VALUES (?, ?, ?) ON CONFLICT DO NOTHING", values).rowcount:
            stream.add(row)

    with start("send", reads=POSTINGS, writes=TOPIC) as producer:
        producer.add(A)
        producer.add(B)
    other_machine = Client(spool=tmp_path / "other")
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute(f"CREATE TABLE entries (id TEXT {constraint}, amount TEXT, run_id TEXT)")
        store(killed := start(is_stored=is_stored), A, killed.transaction().__enter__())
        db.commit() if is_committed else db.rollback()
        kill(killed)
        options = {"reads": TOPIC, "writes": TABLE, "is_stored": is_stored, "version": "1"}
        with other_machine.stream("finance", "consume", **options) as stream:
            for row in (A, B):
                with stream.transaction() as run_id, db:
                    store(stream, row, run_id)
        start(is_stored=is_stored)
        stored = db.execute("SELECT * FROM entries").fetchall()
    for entry in other_machine._destination.outbox.spool.entries():
        entry.rename(offline._destination.outbox.spool.queue / entry.name)
    assert sorted(key for batch in keys(offline)[1:] for key in batch) == ["001"] * copies + ["002"]
    assert line_on(bank, offline, stored)["status"] == status
