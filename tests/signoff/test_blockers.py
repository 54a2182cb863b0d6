"""Every page that says what blocks signing asks sign-off's own rule."""

import csv
import io
from datetime import timedelta

from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from lineage_app.core.work.tasks import do_pending
from lineage_app.findings.models import Finding
from lineage_app.snapshots import store
from reviews.evidence.integrity.actions import verify
from reviews.evidence.integrity.checks import CHECKS
from reviews.evidence.integrity.models import Occasion, Verification
from tests.support.bank import PERIOD, Line, settle
from tests.support.events import dataset
from tests.support.sharing import shared


def test_a_finding_says_that_it_blocks_exactly_where_sign_off_does(bank, desk, people):
    desk.in_scope()
    line = bank.file("5")
    start, end = bank.events(dataset("report"), dataset("entries"))  # a later run, which the filing does not rest on
    end["run"].setdefault("facets", {})["tieout_sequence"] = {"sender": "etl", "number": 3}
    bank.send(start, end)
    blocking = {each["address"] for each in desk.sign_off(line)["blockers"]}
    said = {each: people.auditor.page(each.get_absolute_url()) for each in Finding.objects.filter(state="open")}
    assert {each.get_absolute_url() for each, page in said.items() if "It blocks the sign-off" in page} == blocking
    assert any("but would block" in page for page in said.values())
    [hole] = desk.open_findings("events_missing")
    assert (hole["blocking"], "It blocks no sign-off." in said[Finding(pk=hole["id"])]) == (False, True)
    exported = people.auditor.browser.get("/findings?findings-export=csv").getvalue().decode()
    assert sum(int(row["Filings blocked"]) for row in csv.DictReader(io.StringIO(exported))) == len(blocking) > 0


def test_a_failed_verification_is_on_every_page_and_blocks_signatures_until_one_passes(bank, desk, people):
    line, lost = shared(desk.ready_line), bank.source()
    store.remove(lost.snapshot)
    verify(Occasion.SCHEDULE)
    for address in ("/", "/runs", line.path):
        assert "Verification failed" in people.engineer.page(address)
    assert "Verification failed" in desk.sign(line, expect=409)["detail"]
    store.save(lost.snapshot, [lost.path.read_bytes()])
    assert verify(Occasion.REQUEST).has_passed
    assert "Verification failed" not in people.engineer.page("/")
    desk.sign(line)


def test_an_unfinished_verification_blocks_too_and_is_repeated_within_hours(people, monkeypatch):
    with monkeypatch.context() as patching:
        patching.setitem(CHECKS, "The store", lambda: store.path_of("sha256:0").read_bytes())
        verify(Occasion.SCHEDULE)
    assert "Verification could not be finished" in people.auditor.page("/runs")
    later = timezone.now() + timedelta(hours=2)
    monkeypatch.setattr(timezone, "now", lambda: later)
    do_pending()
    assert Verification.objects.latest("pk").has_passed


def test_the_queue_counts_each_filings_lines_to_review_without_a_query_for_each(bank, desk, people):
    def read_queue():
        with CaptureQueriesContext(connection) as queries:
            items = people.risk_officer.get("/queue")["results"]
        return len(queries), [item["what"].rpartition(": ")[2] for item in items if item["task"] == "Sign as reviewed"]

    first = shared(desk.ready_line)
    desk.policy(requires_line_review=True)
    desk.sign(first)
    people.risk_officer.api("POST", f"{first.path}/ticks")
    count, states = read_queue()
    assert states == ["ready"]
    people.preparer.api("PUT", "/reports/other", people.preparer.get("/reports/form") | {"title": "Other"})
    body = {"entity": "bank", "period": PERIOD, "rounding": "0.01", "values": {"L1": "1136.75"}}
    second = Line(bank, people.preparer.api("POST", "/reports/other/filings", body).json()["id"])
    settle()
    desk.sign(second)
    assert read_queue() == (count, ["ready", "blocked by 1 item"])
