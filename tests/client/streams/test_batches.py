import errno
import os
import sys
import uuid
from argparse import Namespace
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, date, datetime
from decimal import Decimal
from enum import Enum
from pathlib import Path

import pytest

from tests.client.conftest import spooled
from tests.client.streams.support import POSTINGS, ROWS, TABLE, TOPIC, batches, keys, kill, snapshots
from tests.support import tables
from tests.support.services import eventually
from tieout_client import Client, Snapshot, flush
from tieout_client.api import ServerUnreachable
from tieout_client.emit.batches import Batch
from tieout_client.emit.record_lines import fields_of, line_of

A, B, C = ROWS[:3]


def tags(dataset):
    return {(tag["key"], tag.get("field")) for tag in dataset["facets"]["tags"]["tags"]}


@pytest.mark.parametrize(
    ("limit", "sizes"), [({"max_rows": 2}, [2, 2, 1]), ({"max_mb": 30 / 2**20}, [3, 2]), ({}, [5])]
)
def test_a_batch_ends_at_a_count_or_a_size(offline, start, limit, sizes):
    with start(**limit) as stream:
        for row in ROWS[:5]:
            stream.add(row)
    assert list(map(len, batches(offline))) == sizes


def test_an_idle_stream_ends_its_batch_at_an_age(offline, start):
    start(max_seconds=0.05).add(A)
    eventually(lambda: len(spooled(offline)) == 2, "the batch")
    assert keys(offline) == [["001"]]


def test_a_batch_is_a_run_on_datasets_that_only_grow(offline, start):
    with start(reads=POSTINGS, writes=TOPIC) as producer, start() as consumer, start("idle"):
        for stream in (producer, consumer):
            stream.add(A | {"other": 1})
            stream.cut()
    began, sent, _, consumed = spooled(offline)
    assert (began["eventType"], began["inputs"], began["outputs"]) == ("START", sent["inputs"], [])
    assert datetime.fromisoformat(began["eventTime"]) < datetime.fromisoformat(sent["eventTime"])
    assert ("append_only", None) not in tags(sent["inputs"][0])
    for dataset in (*sent["outputs"], *consumed["inputs"], *consumed["outputs"]):
        assert tags(dataset) == {("append_only", None), ("row_key", "id")}
    assert list(snapshots(offline).values()) == [b'"id","amount"\n"001",1.38\n']


def test_what_is_written_can_differ_from_what_was_read(offline, start):
    with start(writes=replace(TABLE, carries={"entry_id": "ledger.id"})) as stream:
        stream.add(A)
        stream.add(B, {"entry_id": "002", "amount": 9})
    assert batches(offline, "inputs") == [['"001",1.38', '"002",2.75']]
    assert batches(offline) == [['"001",1.38', '"002",9']]
    [written] = spooled(offline)[1]["outputs"]
    assert ("row_key", "entry_id") in tags(written)
    assert written["facets"]["columnLineage"]["fields"].keys() == {"entry_id", "amount"}


def test_values_are_spelled_exactly():
    side = Enum("Side", {"DEBIT": "debit"}, type=str).DEBIT
    numbers = [Decimal("12345678901234567.89"), Decimal("1E+3"), Decimal("1E-8"), 1e22, 0.1, -7, True]
    assert line_of(numbers) == b"12345678901234567.89,1000,0.00000001,10000000000000000000000,0.1,-7,true\n"
    others = [None, "", 'a,"b"\n', "\0\ud800", side, uuid.UUID(int=1), date(2026, 9, 30), {"é": Decimal("1.10")}]
    texts = ["", "", 'a,"b"\n', r"\u0000\ud800", "debit", str(uuid.UUID(int=1)), "2026-09-30", '{"é":"1.10"}']
    assert (fields_of(line_of(others)), line_of(others)[:4]) == (texts, b',"",')


@pytest.mark.one_database
def test_the_server_reads_the_values_that_were_given(bank, offline, start):
    texts = ["007", "", None, " a ", "1E5", "NULL", 'é,"\r\n;', "=1+1"]
    fields = {"id": "BIGINT", "note": "VARCHAR", "amount": "DECIMAL(38,2)", "at": "TIMESTAMPTZ", "ok": "BOOLEAN"}
    rows = [(n, text, Decimal("12345678901234567.89") + n, datetime.now(UTC), n > 2) for n, text in enumerate(texts)]
    with start(reads=replace(TOPIC, fields=fields)) as stream:
        for row in rows:
            stream.add(dict(zip(fields, row, strict=True)))
    [(name, content)] = snapshots(offline).items()
    bank.people.engineer.api("PUT", f"/snapshots/{name}", content)
    bank.send(*spooled(offline))
    columns = ", ".join(f'"{column}" {kind}' for column, kind in fields.items())
    expected = bank.upload(tables.from_rows(bank.folder, "expected", columns, rows))
    assert bank.reconcile(name, expected.snapshot)["state"] == "matched"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"reads": Snapshot("kafka", "ledger", row_key="id")}, "`fields` of ledger"),
        ({"reads": replace(TOPIC, row_key="")}, "`row_key`"),
        ({"writes": replace(TABLE, fields={"amount": "INT"})}, "of entries, and a `row_key`"),
        ({"writes": replace(TABLE, source="entries.csv")}, "no source"),
        ({"writes": replace(TABLE, carries={"id": "other.id"})}, "not input.column"),
        ({"max_seconds": 0}, "above zero"),
        ({"job": " "}, "needs a namespace and a name"),
    ],
)
def test_a_stream_that_could_not_be_proven_is_refused_at_once(start, options, words):
    with pytest.raises(ValueError, match=words):
        start(**options)


def test_misuse_is_named_and_loses_nothing(offline, start):
    with pytest.raises(ValueError, match="is_stored"):
        start().transaction()
    with start(is_stored=pytest.fail) as stream, stream.transaction():
        stream.add(A)
        with pytest.raises(ValueError, match="lacks 'id'"):
            stream.add({"ID": "002"})
        with pytest.raises(RuntimeError, match="inside a transaction"):
            stream.cut()
        with pytest.raises(RuntimeError, match="one transaction"), stream.transaction():
            pass
    with pytest.raises(RuntimeError, match="closed"):
        stream.add(B)
    assert keys(offline) == [["001"]]


def test_a_batch_never_ends_inside_a_transaction(offline, start):
    with start(is_stored=pytest.fail, max_rows=1) as stream, stream.transaction() as run_id:
        stream.add(A)
        stream.add(B)
        assert spooled(offline) == []
    assert (keys(offline), spooled(offline)[0]["run"]["runId"]) == ([["001", "002"]], run_id)


def test_the_next_process_recovers_a_batch_as_the_version_that_wrote_it(offline, start):
    (killed := start()).add(A)
    killed._batch.write(b'"002",2.')
    (living := start()).add(C)
    kill(killed)
    start("another")
    assert spooled(offline) == []
    start(version="2")
    assert keys(offline) == [["001"]]
    assert spooled(offline)[1]["job"]["facets"]["sourceCodeLocation"]["version"] == "1"
    living.close()
    assert keys(offline) == [["001"], ["003"]]


def test_a_kill_while_a_batch_is_spooled_gives_the_same_run_again(offline, start, monkeypatch):
    (stream := start()).add(A)
    with monkeypatch.context() as patch, suppress(SystemExit):
        patch.setattr(Path, "unlink", lambda path: sys.exit())
        stream.cut()
    start()
    events = spooled(offline)
    for event in events:
        del event["run"]["facets"]["tieout_sequence"]
    assert (len(events), events[:2]) == (4, events[2:])


@pytest.mark.parametrize(("was_committed", "recorded"), [(True, ["001", "002", "003"]), (False, ["001"])])
def test_the_store_says_what_became_of_a_transaction_that_raised(offline, start, was_committed, recorded):
    asked = []
    with start(is_stored=lambda *question: asked.append(question) or was_committed) as stream:
        stream.add(A)
        with suppress(ConnectionError), stream.transaction() as run_id:
            stream.add(B)
            stream.add(C)
            raise ConnectionError
    assert (keys(offline), asked) == ([recorded], [({"id": "002"}, run_id), ({"id": "003"}, run_id)])


def test_a_batch_in_doubt_waits_until_the_store_can_answer(offline, start, caplog, capsys):
    with suppress(KeyError), start(is_stored=lambda key, run_id: {}[key["id"]]) as stream, stream.transaction():
        stream.add(A)
        raise KeyError
    assert ("after a KeyError" in caplog.text, "'001'" in caplog.text) == (True, False)
    assert (flush.run(Namespace(wait=0)), "starting the stream again" in capsys.readouterr().err) == (1, True)
    start(is_stored=lambda key, run_id: True)
    assert keys(offline) == [["001"]]


def test_flush_takes_a_batch_that_is_not_in_doubt(offline, start):
    (stream := start()).add(A)
    kill(stream)
    with pytest.raises(ServerUnreachable):
        flush.run(Namespace(wait=0))
    assert keys(offline) == [["001"]]


def test_a_full_disk_costs_a_record_and_shows_a_gap(offline, start, monkeypatch, caplog):
    def fill(batch, content):
        os.write(batch._descriptor, content[:4])
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with start() as stream:
        stream.add(A)
        with monkeypatch.context() as patch:
            patch.setattr(Batch, "write", fill)
            stream.add(B)
        stream.add(C)
    assert (keys(offline), "Lineage is being lost" in caplog.text) == ([["001"], ["003"]], True)
    assert spooled(offline)[0]["run"]["facets"]["tieout_sequence"]["number"] == 2


def test_a_spool_that_cannot_be_written_raises_nothing(tmp_path, caplog):
    (tmp_path / "file").touch()
    client = Client(spool=tmp_path / "file/spool")
    with client.stream("n", "job", reads=TOPIC, writes=TABLE, is_stored=pytest.fail) as stream, stream.transaction():
        stream.add(A)
    assert "Lineage is being lost" in caplog.text


def test_a_damaged_batch_is_set_aside(offline, start, caplog):
    (stream := start()).add(A)
    stream._batch.path.write_bytes(bytes(100))
    kill(stream)
    start()
    assert len(list(offline._destination.outbox.spool.refused.glob("*.batch"))) == 1
    assert "is damaged" in caplog.text
