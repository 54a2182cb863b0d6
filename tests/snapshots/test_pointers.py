import os
from datetime import timedelta
from itertools import permutations

import pytest
from django.db import transaction
from django.utils import timezone
from django.utils.html import escape

from lineage_app.core.work.models import Work
from lineage_app.core.work.tasks import do_pending
from lineage_app.graph.models import RunInput, RunOutput
from lineage_app.ingest.actions import queue_everything_again
from lineage_app.ingest.tasks.graph_builds import build_graph
from lineage_app.ingest.tasks.pointer_fetches import MAX_FAILURES
from lineage_app.journal.models import Entry
from lineage_app.snapshots import store
from lineage_app.snapshots.actions import FETCH_POINTERS, allow_root
from lineage_app.snapshots.models import Capture, Miss, Root, Snapshot
from tests.support import tables
from tests.support.bank import ENTRIES, NET, NET_ROWS, SOME_ENTRIES, settle
from tests.support.events import dataset, event

pytestmark = pytest.mark.one_database

SQL = NET.format("entries")


@pytest.fixture
def exports(tmp_path, people):
    """An allowed folder."""
    (folder := tmp_path / "exports").mkdir()
    allow_root(folder.as_uri(), actor=people.admin.user)
    return folder


def quarter(bank, folder, rows=SOME_ENTRIES):
    """Writes a run's files to the same two addresses each time. Returns its tables and its events."""
    tags = {"system_of_record": True, "row_key": "id", "amount": "amount"}
    entries = tables.from_rows(bank.folder, "entries", ENTRIES, rows, tags=tags)
    report = bank.compute("report", SQL, entries)
    mentions = []
    for table in (report, entries):
        (path := folder / f"{table.name} latest.parquet").write_bytes(table.path.read_bytes())
        mentions.append(table.mention(snapshot=path.as_uri()))
    return entries, report, bank.events(*mentions, sql=SQL)


def snapshots_of(run_id):
    return tuple(model.objects.get(run__run_id=run_id).snapshot for model in (RunInput, RunOutput))


def read(bank, pointer):
    bank.send(event("START", "job", "reader", bank.clock, inputs=[dataset("entries", snapshot=pointer)]))


@pytest.mark.quick
def test_each_run_keeps_what_the_pointer_held_for_it_through_a_rebuild(bank, exports):
    expected = {}
    for rows in (SOME_ENTRIES[:1], SOME_ENTRIES):
        entries, report, events = quarter(bank, exports, rows)
        bank.send(*events)
        expected[bank.last_run] = entries.snapshot, report.snapshot
    for file in exports.iterdir():
        file.write_bytes(b"next quarter")
    queue_everything_again()
    settle()
    assert {run_id: snapshots_of(run_id) for run_id in expected} == expected
    line = bank.file("77.25")
    assert (line["status"], line.rows, Snapshot.objects.count()) == ("proven", NET_ROWS, 4)


def test_the_root_and_the_events_can_come_in_any_order(bank, people, tmp_path):
    (folder := tmp_path / "exports").mkdir()
    entries, report, (start, end) = quarter(bank, folder)
    admin, _ = people.admin.user, people.engineer
    steps = [lambda: bank.send(start), lambda: bank.send(end), lambda: allow_root(folder.as_uri(), actor=admin)]
    for order in permutations(steps):
        with transaction.atomic():
            for step in order:
                step()
                settle()
            assert (snapshots_of(bank.last_run), Miss.objects.count()) == ((entries.snapshot, report.snapshot), 0)
            transaction.set_rollback(True)


@pytest.mark.parametrize("is_fetched_during_the_run", [True, False])
def test_an_input_fetched_only_after_its_run_is_late(bank, exports, is_fetched_during_the_run):
    *_, (start, end) = quarter(bank, exports)
    if is_fetched_during_the_run:
        bank.send(start)
    bank.send(start, end | {"eventTime": str(timezone.now() + timedelta(minutes=5))})  # its clock is fast
    assert RunInput.objects.get().is_named_late is not is_fetched_during_the_run


def test_an_output_is_not_fetched_before_its_run_completes(bank, exports):
    _, report, (start, end) = quarter(bank, exports)
    (exports / "report latest.parquet").write_bytes(b"last quarter")
    bank.send(start | {"outputs": end["outputs"]})
    assert RunOutput.objects.get().snapshot == ""
    (exports / "report latest.parquet").write_bytes(report.path.read_bytes())
    bank.send(end)
    assert RunOutput.objects.get().snapshot == report.snapshot


def test_what_a_later_run_wrote_is_not_taken_for_an_earlier_ones(bank, exports):
    *_, earlier = quarter(bank, exports, SOME_ENTRIES[:1])
    first = bank.last_run
    _, report, later = quarter(bank, exports)
    bank.send(*earlier, *later)
    assert (snapshots_of(first)[1], snapshots_of(bank.last_run)[1]) == ("", report.snapshot)
    assert f"“{bank.last_run}” wrote over it" in Miss.objects.get().reason


def test_a_bare_pointer_or_its_hash_means_the_dataset_known_by_it(bank, exports, people):
    _, report, events = quarter(bank, exports)
    for run_id, bare in (("by-pointer", (exports / "report latest.parquet").as_uri()), ("by-hash", report.snapshot)):
        log = {"run_id": run_id, "job": {"namespace": "jobs", "name": run_id}, "transform_version": "1"}
        people.engineer.api(
            "POST", "/run-logs", log | {"input_snapshot": bare, "output_snapshot": [], "parameters": {}}
        )
    settle()
    bank.send(*events)
    reads = RunInput.objects.filter(is_bare=True)
    assert [(each.dataset.name, each.snapshot) for each in reads] == [("report", report.snapshot)] * 2


@pytest.mark.parametrize(
    ("path", "reason"),
    [
        ("/../private.csv", "cannot hold “..”"),
        ("/%2e%2e/private.csv", "cannot hold “..”"),
        ("/a%00.csv", "control character"),
        ("-other/private.csv", "not under an allowed root"),
        ("/link.csv", "symbolic link leads out"),
        ("/up/private.csv", "symbolic link leads out"),
        ("/pipe", "not one file"),
        ("/folder", "not one file"),
        ("/absent.csv", "no such file"),
        ("/large.csv", "1 MB at most"),
    ],
)
def test_a_pointer_that_is_not_followed_says_why(bank, exports, people, settings, path, reason):
    settings.TIEOUT_MAX_SNAPSHOT_MB = 1
    (exports.parent / "private.csv").write_text("private")
    (exports / "link.csv").symlink_to(exports.parent / "private.csv")
    (exports / "up").symlink_to(exports.parent)
    (exports / "folder").mkdir()
    (exports / "large.csv").write_bytes(b"x" * (1024 * 1024 + 1))
    os.mkfifo(exports / "pipe")
    read(bank, exports.as_uri() + path)
    assert (RunInput.objects.get().snapshot, Snapshot.objects.count()) == ("", 0)
    assert reason in people.auditor.page("/pointers")


def test_a_missed_pointer_is_tried_again_only_on_request(bank, exports, people):
    read(bank, (exports / "latest.csv").as_uri())
    (exports / "q3.csv").write_text("id\n1\n")
    (exports / "latest.csv").symlink_to("q3.csv")
    queue_everything_again()
    settle()
    assert RunInput.objects.get().snapshot == ""
    people.engineer.browser.post("/pointers/retry")
    settle()
    assert store.path_of(RunInput.objects.get().snapshot).read_text() == "id\n1\n"


def test_roots_are_journalled_and_a_removed_one_is_no_longer_followed(bank, people, tmp_path):
    (folder := tmp_path / "exports").mkdir()
    (folder / "a.csv").write_text("id\n1\n")
    people.admin.browser.post("/pointers", {"address": f"{folder.as_uri()}/"})
    people.admin.browser.post(f"/pointers/roots/{Root.objects.get().pk}/remove")
    read(bank, (folder / "a.csv").as_uri())
    entries = Entry.objects.filter(kind__startswith="root").order_by("pk")
    assert [(each.kind, each.actor.username) for each in entries] == [
        ("root_allowed", "admin"),
        ("root_removed", "admin"),
    ]
    assert (Capture.objects.count(), Miss.objects.get().reason) == (0, "It is not under an allowed root.")


@pytest.mark.parametrize(
    ("address", "complaint"),
    [
        ("/srv/exports", "Write it like"),
        ("file://elsewhere/srv", "Write it like"),
        ("s3://bucket/a/../b", "cannot hold"),
        ("file:///", "own folder"),
        ("{home}/snapshots", "own folder"),
        ("{exports}/", "already allowed"),
    ],
)
def test_a_bad_root_is_refused_beside_its_field(people, exports, settings, address, complaint):
    address = address.format(home=settings.TIEOUT_HOME.as_uri(), exports=exports.as_uri())
    assert complaint in people.admin.browser.post("/pointers", {"address": address}).content.decode()
    assert Root.objects.count() == 1


def test_a_pointer_waits_for_as_long_as_the_store_cannot_be_written(bank, exports, people, settings):
    (exports / "q3.csv").write_text("id\n1\n")
    (blocked := settings.TIEOUT_HOME / "scratch").touch()
    started = event("START", "job", "reader", bank.clock, inputs=[dataset("in", snapshot=f"{exports.as_uri()}/q3.csv")])
    people.engineer.api("POST", "/lineage", started)
    build_graph()
    for _ in range(MAX_FAILURES + 2):
        Work.objects.update(due_at=timezone.now())
        do_pending()
    assert (Work.objects.get(kind=FETCH_POINTERS).failures, Miss.objects.count()) == (MAX_FAILURES + 2, 0)
    blocked.unlink()
    Work.objects.update(due_at=timezone.now())
    settle()
    assert store.path_of(RunInput.objects.get().snapshot).read_text() == "id\n1\n"


@pytest.mark.slow
def test_a_runs_page_says_why_its_pointer_was_not_fetched_and_then_where_it_was_fetched_from(bank, people, tmp_path):
    (folder := tmp_path / "exports").mkdir()
    bank.send(*quarter(bank, folder)[-1])
    line, read = bank.file("77.25"), RunInput.objects.get()
    address = read.run.get_absolute_url()
    assert f"Not fetched. {escape(Miss.objects.get(is_output=False).reason)}" in people.auditor.page(address)
    assert "Snapshot pointers says why" in people.auditor.page("/findings")
    assert "that has not been fetched" in line["reason"]
    allow_root(folder.as_uri(), actor=people.admin.user)
    settle()
    assert f"Fetched from {read.pointer}" in people.auditor.page(address)
