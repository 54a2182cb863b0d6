"""Runs that name a folder or a version of a lake table, as Spark's listener does."""

import json
import shutil
from datetime import timedelta
from importlib import import_module

import pytest
from django.apps import apps
from django.utils import timezone

from lineage_app.graph.keys import run_key
from lineage_app.graph.models import RunInput, RunOutput
from lineage_app.ingest.actions import queue_everything_again
from lineage_app.snapshots.actions import allow_root, record_miss
from lineage_app.snapshots.models import Capture, Miss, Snapshot
from lineage_app.snapshots.queries import PointerMention
from tests.evidence.packs import ALL_PROVEN, Downloaded
from tests.support.assertions import checking, result
from tests.support.bank import NET, NET_ROWS, SOME_ENTRIES, settle
from tests.support.events import dataset, event
from tests.support.lakes import SCHEMA, Delta, Iceberg, entries, write_folder
from tieout_engine.formats.pointers import pointer_of
from tieout_engine.names import Name

pytestmark = pytest.mark.one_database

WITH_A_MISTAKE = entries([("e0", "a", "credit", "5000.00"), *SOME_ENTRIES])


@pytest.fixture
def lake(tmp_path, people):
    (root := tmp_path / "the lake").mkdir()
    allow_root(root.as_uri(), actor=people.admin.user)
    return root


def folder(path):
    write_folder(path)
    return f"{path.as_uri()}/"


def delta(path):
    (table := Delta(path)).write(WITH_A_MISTAKE)
    return table.delete([0])


def iceberg(path):
    (table := Iceberg(path)).write(WITH_A_MISTAKE)
    return table.delete_positions([0])


def named(path, version, **facets):
    return dataset(str(path), namespace="file", snapshot=str(version), fields=SCHEMA.names, also=[path.name], **facets)


def report_on(bank, path, version, source=None):
    """Sends a run that reads the table, which is the source unless a job has written it."""
    tags = {} if source else {"system_of_record": True, "row_key": "id", "amount": "amount"}
    report = bank.upload(bank.compute("report", "SELECT 77.25::DECIMAL(38,2) AS value"))
    bank.send(*bank.events(report, named(path, version, tags=tags), sql=NET.format(path.name)))


@pytest.mark.parametrize("write", [pytest.param(delta, marks=pytest.mark.quick), iceberg, folder])
def test_a_table_links_its_writer_and_reader_and_is_proven_offline(bank, people, lake, tmp_path, write):
    source, version = bank.source(), write(staged := lake / "staged")
    bank.send(*bank.events(named(staged, version), source, sql="SELECT * FROM entries", run_id="writer"))
    report_on(bank, staged, version, source)
    assert (Capture.objects.count(), Miss.objects.count(), Snapshot.objects.count()) == (0, 0, 2)  # not yet in scope
    bank.file("77.25")
    shutil.rmtree(lake)
    queue_everything_again()
    line = bank.file("77.25")
    assert (line["status"], line.rows, set(line.runs)) == ("proven", NET_ROWS, {"writer", bank.last_run})
    assert bank.findings() == (["snapshot_late"] if write is folder else [])
    pack = Downloaded(people.auditor, f"/filings/{line.filing}", tmp_path)
    assert pack.verify("--replay", "--prove").endswith(ALL_PROVEN)


def test_a_table_is_taken_once_its_root_is_allowed(bank, people, tmp_path):
    report_on(bank, path := tmp_path / "lake/entries", delta(path))
    line = bank.file("77.25")
    assert (line["status"], Miss.objects.get().reason) == ("recorded", "It is not under an allowed root.")
    people.admin.api("POST", "/snapshot-roots", {"address": path.as_uri()}, expect=201)
    settle()
    assert (line["status"], bank.findings(), Miss.objects.count()) == ("proven", [], 0)


@pytest.mark.parametrize("write", [delta, folder])
def test_what_an_earlier_release_did_not_fetch_is_fetched_after_the_upgrade(bank, lake, write):
    report_on(bank, path := lake / "entries", version := write(path))
    if write is folder:
        mention = PointerMention(bank.last_run, False, version)
        record_miss(mention, run_key(bank.last_run), "It is not one file. Point at a Parquet or CSV file.")
    else:
        RunInput.objects.update(pointer="", pointer_key="")
    line = bank.file("77.25")
    assert line["status"] == "recorded"
    import_module("lineage_app.ingest.migrations.0003_read_events_again").request_rereading(apps, None)
    settle()
    assert line["status"] == "proven"


def test_a_refusal_names_the_file_without_its_partitions_values(bank, lake):
    version = folder(path := lake / "entries")
    (path / "account=a/notes.csv").write_text("id\n1\n")
    report_on(bank, path, version)
    assert bank.file("77.25")["status"] == "recorded"
    assert "entries/account=…/notes.csv” cannot be taken" in Miss.objects.get().reason


def test_a_reader_of_another_version_is_not_linked(bank, lake):
    source, table = bank.source(), Delta(staged := lake / "staged")
    bank.send(*bank.events(named(staged, table.write()), source, sql="SELECT * FROM entries"))
    report_on(bank, staged, table.write(entries([("e9", "a", "credit", "77.25")]), mode="overwrite"), source)
    assert bank.file("77.25")["status"] != "proven"
    assert "no_producer" in bank.findings()


def test_a_table_that_was_made_again_is_not_taken_for_the_first(bank, lake):
    report_on(bank, path := lake / "entries", 0)
    (table := Delta(path)).write()
    next_day = int((timezone.now() + timedelta(days=1)).timestamp() * 1000)
    actions = {kind: table.last(kind) for kind in ("protocol", "metaData", "add")}
    actions["metaData"]["createdTime"] = next_day
    (table.log / f"{0:020}.json").write_text("\n".join(json.dumps({kind: each}) for kind, each in actions.items()))
    assert bank.file("77.25")["status"] == "recorded"
    assert "has been made again" in Miss.objects.get().reason


def test_of_runs_that_wrote_one_version_number_each_gets_its_own_table_or_none(bank, lake):
    source, path = bank.source(), lake / "report"

    def write(run_id):
        bank.send(*bank.events(named(path, 0), source, sql="SELECT * FROM entries", run_id=run_id))

    write("dropped")
    Delta(path).write()
    bank.clock = timezone.now()
    write("made")
    write("reported again")
    bank.define("report")
    settle()
    shutil.rmtree(path)
    Delta(path).write(WITH_A_MISTAKE)
    write("made again")
    runs = {each.run.run_id: each.snapshot for each in RunOutput.objects.all()}
    assert runs["dropped"] == "" != runs["made"] == runs["reported again"] != runs["made again"] != ""


@pytest.mark.parametrize("is_in_scope_first", [True, False])
def test_a_failed_test_counts_for_the_version_that_it_names(bank, lake, is_in_scope_first):
    source, table = bank.source(), Delta(staged := lake / "staged")
    if is_in_scope_first:
        bank.define()
    bank.send(*bank.events(named(staged, table.write()), source, sql="SELECT * FROM entries"))
    report_on(bank, staged, 0, source)
    bank.send(*bank.events(named(staged, table.write(mode="overwrite")), source, sql="SELECT * FROM entries"))
    bank.send(*checking(bank, named(staged, 0), result()))
    bank.send(event("START", "ad hoc", "query", bank.clock, inputs=[named(staged, 0)]))
    bank.file("77.25")
    assert bank.findings() == ["quality_failed"]
    assert not Capture.objects.filter(run_id="query").exists()


@pytest.mark.quick
@pytest.mark.parametrize(
    ("namespace", "name", "version", "pointer"),
    [
        ("file", "/lake/a b", "7", "file:///lake/a%20b?version=7"),
        ("s3://bucket", "lake/t", "-80", "s3://bucket/lake/t?version=-80"),
        ("s3a://bucket", "/lake/t/", "0", "s3://bucket/lake/t?version=0"),
        ("warehouse", "t", "s3://bucket/t/", "s3://bucket/t/"),
        ("file:/lake", "default.t", "7", ""),
        ("file", "/lake/t", "v7", ""),
        ("hdfs://cluster", "/lake/t", "7", ""),
    ],
)
def test_a_version_points_at_a_table_only_by_its_folder(namespace, name, version, pointer):
    assert pointer_of(Name(namespace, name), version) == pointer


@pytest.mark.parametrize(("kind", "is_honest"), [(Delta, True), (Iceberg, True), (Delta, False)])
def test_each_version_of_a_table_that_only_grows_is_tested_for_what_it_added(bank, lake, kind, is_honest):
    table, tags = kind(path := lake / "ledger"), {"append_only": True, "row_key": "id"}
    for rows, sql in ((SOME_ENTRIES[:2], None), (SOME_ENTRIES[2:], "INSERT INTO ledger SELECT * FROM entries")):
        version = table.write(entries(rows if is_honest or not sql else SOME_ENTRIES[1:]))
        bank.send(*bank.events(named(path, version, tags=tags), bank.source(rows=rows), sql=sql))
    report_on(bank, path, version, source=True)
    line = bank.file("77.25")
    assert line["status"] == ("proven" if is_honest else "broken"), line["reason"]
    if is_honest:
        assert (line.rows, bank.findings()) == (NET_ROWS, [])
