"""The client cuts a table into parts, and spools and uploads only those that are new."""

import hashlib
from decimal import Decimal
from pathlib import Path

import duckdb
import pyarrow.parquet
import pytest

from tests.client.conftest import spooled
from tests.support.bank import PERIOD
from tests.support.parts import send_spool
from tieout_client import Client, Query, Snapshot
from tieout_client.emit import cutting, snapshots
from tieout_client.emit.snapshots import freeze
from tieout_engine.formats.part_lists import expand, read_list

pytestmark = pytest.mark.many_cases


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(cutting, "FEWEST_ROWS", 16)
    monkeypatch.setattr(snapshots, "LARGE_ROWS", 100)


@pytest.fixture
def database():
    with duckdb.connect() as connection:
        yield connection


def ledger(database, count, **options):
    """The last ten rows have yet to get their final amount."""
    amount = f"CAST(range + (range < {count - 10})::INT AS DECIMAL(18,2))"
    rows = f"SELECT {amount} AS amount, range AS id FROM range({count})"
    return Snapshot("warehouse", "entries", Query(database, rows), **{"in_parts": "id"} | options)


def rows_in(frozen):
    def read(part):
        return read_list(frozen.parts / part.name.removeprefix("sha256:"))

    leaves = expand(read_list(frozen.parts / frozen.sha256), read).leaves
    return [pyarrow.parquet.read_table(frozen.parts / each.part.name[7:]).to_pylist() for each in leaves]


def test_a_reader_gets_the_writers_name_whatever_its_source_order_and_tags(database, tmp_path):
    written = ledger(database, 300, row_key="id")
    shuffled = database.sql(f"{written.source.sql} ORDER BY hash(range)")
    shuffled.write_parquet(str(file := tmp_path / "entries.parquet"))
    readers = [
        Snapshot("warehouse", "entries", each, in_parts=["ID"]) for each in (file, pyarrow.parquet.read_table(file))
    ]
    frozen = freeze([written, *readers], tmp_path)
    assert len({each.sha256 for each in frozen}) == 1
    assert [row["id"] for part in rows_in(frozen[0]) for row in part] == list(range(300))
    assert frozen[1].path.read_bytes() == file.read_bytes()


@pytest.mark.parametrize(
    ("sql", "count"),
    [("SELECT 1 AS id LIMIT 0", 0), ("SELECT NULL::INT AS rowid, [1] AS c0 FROM range(400)", 400)],
    ids=["empty", "equal rows"],
)
def test_any_table_is_cut_into_parts_of_a_bounded_size(database, tmp_path, sql, count):
    [frozen] = freeze([Snapshot("warehouse", "t", Query(database, sql), in_parts=True)], tmp_path)
    sizes = list(map(len, rows_in(frozen)))
    assert (sum(sizes), max(sizes)) == (count, min(count, 8 * cutting.FEWEST_ROWS))


def test_a_larger_table_gets_larger_parts(database, tmp_path, monkeypatch):
    monkeypatch.setattr(cutting, "MOST_PARTS", 10)
    [frozen] = freeze([ledger(database, 3000)], tmp_path)
    assert 1 < len(rows_in(frozen)) <= 12


@pytest.mark.parametrize(
    ("setting", "count", "options", "is_cut"),
    [
        ("", 100, {}, False),
        ("", 100, {"append_only": True, "row_key": "id"}, True),
        ("true", 100, {}, True),
        ("true", 99, {}, False),
        ("true", 100, {"in_parts": False}, False),
    ],
)
def test_a_name_changes_unasked_only_where_no_link_rests_on_it(
    database, tmp_path, monkeypatch, setting, count, options, is_cut
):
    monkeypatch.setenv("TIEOUT_PARTS", setting)
    [frozen] = freeze([ledger(database, count, **{"in_parts": None} | options)], tmp_path)
    [file] = freeze([Snapshot("warehouse", "entries", frozen.path, **options)], tmp_path)
    assert file.sha256 == hashlib.sha256(frozen.path.read_bytes()).hexdigest()
    assert (frozen.sha256 != file.sha256) == is_cut


def test_what_cannot_be_cut_is_refused_with_the_reason(database, tmp_path):
    (csv := tmp_path / "entries.csv").write_text("id\n1\n")
    with pytest.raises(ValueError, match="not Parquet"):
        freeze([Snapshot("warehouse", "entries", csv, in_parts=True)], tmp_path)
    with pytest.raises(ValueError, match="'booked_on', which is not one of its columns"):
        freeze([ledger(database, 1, in_parts="booked_on")], tmp_path)


def build(client, table):
    with client.run("finance", "total", inputs=[table], version="1"):
        pass


def test_the_spool_holds_a_part_once_and_mends_one_that_is_cut_short(offline, database):
    spool = offline._destination.outbox.spool
    build(offline, ledger(database, 500))
    damaged = max(spool.parts.iterdir(), key=lambda file: file.read_bytes().startswith(b"PAR1"))
    damaged.write_bytes(b"")
    build(offline, ledger(database, 500))
    build(offline, ledger(database, 520))
    _, *whole = (each for each in spool.entries() if each.suffix == ".parts")
    files = [file for entry in whole for file in entry.iterdir()]
    assert all(hashlib.sha256(file.read_bytes()).hexdigest() == file.name for file in files)
    assert len({file.stat().st_ino for file in files}) < 0.7 * len(files)


@pytest.mark.parametrize("has_hard_links", [True, False])
def test_only_the_room_that_parts_take_counts_against_the_spools_limit(database, monkeypatch, has_hard_links):
    def refuse(*paths):
        raise PermissionError

    if not has_hard_links:
        monkeypatch.setattr(Path, "hardlink_to", refuse)
    spool = (client := Client(spool_limit_mb=0.2))._destination.outbox.spool
    for _ in range(3):
        spool._measured_at = -1
        build(client, ledger(database, 500))
    assert len([each for each in spool.entries() if each.suffix == ".parts"]) == (3 if has_hard_links else 1)


def test_a_server_that_knows_no_lists_leaves_the_table_in_the_spool(faulty_server, database):
    client = Client(faulty_server(lambda path, body: (200, b'{"snapshot": "", "failed_events": []}')), "token")
    build(client, ledger(database, 50))
    assert not client.flush()
    assert [each.suffix for each in client._destination.outbox.spool.entries()] == [".parts"]


@pytest.mark.one_database
def test_a_second_day_uploads_what_changed_and_is_proven(bank, offline, database):
    sql, uploads = "SELECT sum(amount) AS value FROM entries", []
    for count in (600, 620):
        entries = ledger(database, count, row_key="id", amount="amount", system_of_record=True)
        with offline.run("finance", "total", inputs=[entries], sql=sql, parameters={"reporting_date": PERIOD}) as run:
            database.read_parquet(str(run.inputs["entries"])).create_view("entries")
            run.output(Snapshot("warehouse", "report", Query(database, sql)))
        runs = [spooled(offline)[0]["run"]["runId"]]
        uploads.append(sum(send_spool(bank, offline)))
    spool = offline._destination.outbox.spool
    assert (spool.entries(), list(spool.parts.iterdir())) == ([], [])
    assert uploads[1] < uploads[0] / 3
    rows = {("entries", str(n)): Decimal(n + (n < 610)) for n in range(620)}
    line = bank.file(sum(rows.values()), runs=runs)
    assert (line["status"], line.rows) == ("proven", rows)
