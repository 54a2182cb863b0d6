"""Work that keeps failing."""

import sys
import uuid
from dataclasses import replace
from pathlib import Path

import pytest
from django.db import connection
from django.utils import timezone

from lineage_app.core.batches import batches
from lineage_app.core.errors import Unavailable, WrongState
from lineage_app.core.work.actions import request_work
from lineage_app.core.work.failures import WORKER_DIED
from lineage_app.core.work.models import Lease, Work
from lineage_app.core.work.queries import stopped
from lineage_app.core.work.registry import KINDS, TRIES, Blocks, handles
from lineage_app.core.work.tasks import do_due_work, do_pending
from lineage_app.findings.notifications.actions import CALL_WEBHOOK
from lineage_app.ingest.backfill.models import Backfill
from lineage_app.ingest.models import Intake
from lineage_app.ingest.queries import pending_count
from lineage_app.ingest.tasks import graph_builds
from reviews.changes.last_runs import has_unread_events
from reviews.evidence.actions import BUILD_PACK
from reviews.filings.models import Watch
from reviews.filings.tasks.line_proofs import FIND_WATCHERS, TRACE_FILING
from tests.support.bank import settle
from tests.support.events import event
from tests.support.services import free_port
from tests.support.sharing import shared


def try_repeatedly(times=2 * TRIES):
    for _ in range(times):
        Work.objects.update(due_at=timezone.now())
        do_due_work()


def test_work_stops_and_names_its_cause_without_quoting_a_row(db):
    handles("test", blocks=Blocks.NOTHING)(lambda work, lease: list(batches(map(int, ["account 12345"]))))
    request_work("test", ["a"])
    try_repeatedly()
    work = stopped().get()
    assert (work.failures, pending_count(), "12345" in work.problem) == (TRIES, 0, False)
    assert work.problem.startswith("ValueError in lineage_app.core.batches.batches, line")
    request_work("test", ["a"])
    try_repeatedly()
    assert stopped().get().failures == TRIES + 1


def test_work_that_kills_its_worker_stops(db):
    handles("test", blocks=Blocks.NOTHING)(lambda work, lease: pytest.fail("It ran while its lease was abandoned."))
    request_work("test", ["deadly"])
    for _ in range(TRIES):
        Lease.objects.create(name="test:deadly", holder=uuid.uuid4(), expires_at=timezone.now())
        try_repeatedly(1)
    assert stopped().get().problem == WORKER_DIED


def test_an_event_that_kills_the_builder_is_quarantined_alone(people, monkeypatch):
    events = [event("COMPLETE", "job", f"run-{number}", "2026-10-01T12:00:00Z") for number in range(5)]
    people.engineer.api("POST", "/lineage/batch", events)
    deadly, build = Intake.objects.order_by("pk")[2].pk, graph_builds._build
    monkeypatch.setattr(graph_builds, "_build", lambda ids, lease: sys.exit() if deadly in ids else build(ids, lease))
    for _ in range(2 * graph_builds.CRASHES_TOLERATED):
        with pytest.raises(SystemExit):
            graph_builds.build_graph()
        Lease.objects.create(name="graph", holder=uuid.uuid4(), expires_at=timezone.now())
    graph_builds.build_graph()
    assert list(Intake.objects.exclude(state="done").values_list("pk", "state")) == [(deadly, "quarantined")]


def beside_each_other():
    """Each piece starts the next from within, as another thread would. Returns what ran at the same time."""
    running, together = [], []

    def run(work, lease):
        running.append(work.key)
        together.append(set(running))
        if work.key == "second":
            request_work("test.notice", ["notice"])
        do_due_work()
        running.pop()

    handles("test", blocks=Blocks.NOTHING)(run)
    handles("test.notice", blocks=Blocks.NOTHING, is_notice=True)(run)
    do_due_work()
    return together


def test_a_notice_goes_out_while_long_work_has_every_other_thread(db):
    for key in ("first", "second", "third"):
        request_work("test", [key])
    together = beside_each_other()
    assert max(together, key=len) == {"first", "second", "notice"}
    assert not Work.objects.exists()


def test_two_pieces_that_died_with_one_worker_are_not_tried_together(db):
    request_work("test", ["deadly", "innocent"])
    Work.objects.update(failures=1, own_failures=1, problem=WORKER_DIED)
    assert list(map(len, beside_each_other())) == [1, 1]


def store_is_down():
    raise Unavailable("S3 could not be reached.")


@pytest.mark.parametrize("fail", [store_is_down, lambda: Path("/dev/full").write_text("a")], ids=["s3", "disk"])
def test_an_outage_of_the_store_uses_up_no_tries(db, fail):
    handles("test", blocks=Blocks.NOTHING)(lambda work, lease: fail())
    request_work("test", ["a"])
    try_repeatedly()
    work = Work.objects.get()
    assert (work.failures, work.own_failures, work.stopped_at) == (2 * TRIES, 0, None)


@pytest.mark.needs_postgresql
def test_an_outage_of_the_database_uses_up_no_tries(committing):
    handles("test", blocks=Blocks.NOTHING)(
        lambda work, lease: connection.cursor().execute("SELECT pg_terminate_backend(pg_backend_pid())")
    )
    request_work("test", ["a"])
    try_repeatedly(1)
    assert (Work.objects.values_list("failures", "own_failures").get(), Lease.objects.count()) == ((1, 0), 0)


def fail_for_good(kind, patching):
    def broken(work, lease):
        raise WrongState("The parser is broken.")

    patching.setitem(KINDS, kind, replace(KINDS[kind], handler=broken))
    try_repeatedly()


@pytest.mark.parametrize("kind", [TRACE_FILING, FIND_WATCHERS])
def test_sign_off_shows_why_testing_stopped_until_it_is_tried_again(bank, people, monkeypatch, kind):
    filing = shared(bank.simple_line).filing

    def blockers():
        return {each["what"]: each["why"] for each in people.auditor.get(f"/filings/{filing}/sign-off")["blockers"]}

    before = blockers()
    request_work(kind, [filing], detail=list(Watch.objects.values_list("subject", flat=True)))
    with monkeypatch.context() as patching:
        fail_for_good(kind, patching)
    assert blockers() == before | {"Testing has stopped": "WrongState: The parser is broken."}
    assert "Background work has stopped" in people.preparer.page("/queue")
    assert "The parser is broken." in people.preparer.page("/background-work")
    people.preparer.browser.post("/background-work")
    do_pending()
    settle()
    assert (blockers(), "has stopped" in people.preparer.page("/queue")) == (before, False)


def test_whoever_waits_for_a_pack_is_told_that_it_has_stopped(bank, people, monkeypatch):
    address = f"/filings/{shared(bank.simple_line).filing}/evidence.zip"
    people.auditor.api("GET", address, expect=202)
    fail_for_good(BUILD_PACK, monkeypatch)
    assert "The parser is broken." in people.auditor.api("GET", address, expect=409).json()["detail"]


def test_a_backfill_that_keeps_failing_ends_so_that_nothing_waits_for_it(people, monkeypatch):
    monkeypatch.setattr("lineage_app.ingest.backfill.tasks.imports.items_at", lambda *given, **options: 1 / 0)
    people.engineer.api("POST", "/backfills?name=events.jsonl", b"{}")
    try_repeatedly()
    backfill = Backfill.objects.get()
    assert (backfill.state, stopped().exists(), has_unread_events(timezone.now())) == ("failed", False, False)
    assert backfill.problems[0].startswith("events.jsonl: ZeroDivisionError in lineage_app.ingest.backfill")


def test_a_failing_webhook_does_not_show_the_password_in_its_address(db, settings):
    settings.TIEOUT_WEBHOOK_URL = f"http://tieout:hunter2@127.0.0.1:{free_port()}/hook"
    request_work(CALL_WEBHOOK, ["a"], detail={})
    try_repeatedly(1)
    assert Work.objects.get().problem.startswith("URLError")
    assert "hunter2" not in Work.objects.get().problem
