"""The manual's consumer, against librdkafka's built-in cluster."""

import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from itertools import count
from pathlib import Path

import pytest
from confluent_kafka import Producer

from tests.client.streams.support import POSTINGS, ROWS, TOPIC, keys, line_on
from tests.support.manual import commands

pytestmark = pytest.mark.one_database


def test_a_consumer_that_is_killed_at_every_step_ends_in_a_proven_line(bank, offline, tmp_path):
    producer = Producer({"test.mock.num.brokers": 1, "enable.metrics.push": False})
    [broker] = producer.list_topics(timeout=60).brokers.values()
    with offline.stream("finance", "send", reads=POSTINGS, writes=TOPIC, max_rows=25, version="1") as stream:
        for row in ROWS:
            stream.add(row)
    sent = [*ROWS[:30], ROWS[4], *ROWS[30:]]  # as when a producer tries again
    for row in sent:
        producer.produce("ledger", f'{{"id": "{row["id"]}", "amount": {row["amount"]}}}', partition=0)
    assert producer.flush(60) == 0
    (example := tmp_path / "code/consumer.py").parent.mkdir()
    example.write_text(commands("client.md", "Record a stream", "python"))

    def consume(fatal_step):
        program = [sys.executable, Path(__file__).with_name("killed_consumer.py"), example]
        settings = os.environ | {"KAFKA": f"{broker.host}:{broker.port}"}
        done = subprocess.run([*program, str(fatal_step), str(len(sent) - 1)], cwd=tmp_path, env=settings, timeout=120)
        assert done.returncode in (0, -signal.SIGKILL)
        return done.returncode

    assert next(step for step in count(1) if not consume(step)) > 12
    assert consume(fatal_step=0) == 0

    with closing(sqlite3.connect(tmp_path / "warehouse.db")) as db:
        stored = db.execute("SELECT * FROM entries").fetchall()
    produced, consumed = keys(offline)[:3], keys(offline)[3:]
    assert [len(batch) for batch in produced] == [25, 25, 10]
    assert [key for batch in consumed for key in batch] == [row["id"] for row in ROWS] == [row[0] for row in stored]
    line = line_on(bank, offline, stored)
    assert (line["status"], line.rows) == ("proven", {("postings", row["id"]): row["amount"] for row in ROWS})
    assert bank.findings() == []
