"""Every page that says what blocks signing asks sign-off's own rule."""

import csv
import io
from datetime import timedelta

from django.utils import timezone

from lineage_app.core.work.tasks import do_pending
from lineage_app.findings.models import Finding
from lineage_app.snapshots import store
from reviews.evidence.integrity.actions import verify
from reviews.evidence.integrity.checks import CHECKS
from reviews.evidence.integrity.models import Occasion, Verification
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
