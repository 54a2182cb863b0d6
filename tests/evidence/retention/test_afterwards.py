"""Once evidence has expired, everything else still works, and says so."""

import json
import re
from io import StringIO

import pytest
from django.core.management import call_command

from lineage_app.graph.scope.actions import add_runs_to_scope
from lineage_app.ingest.models import Intake
from lineage_app.journal.models import Entry
from lineage_app.journal.sealing.verification import check_journal
from lineage_app.proofs.replays.models import Replay, Standing
from reviews.evidence.tasks import discard_old_packs
from reviews.examination.models import Study
from reviews.filings.models import FilingRun, Watch
from tests.evidence.packs import Downloaded
from tests.support.bank import settle
from tests.support.desk import TOTAL
from tests.support.events import dataset

_NOT_PAGES = re.compile(r"/static/|/api/|[?#]")


def files_in(settings, area):
    return {path.name for path in (settings.TIEOUT_HOME / area).glob("*/*")}


def crawl(person, *starts):
    """The status of every page that links lead to."""
    statuses, waiting = {}, set(starts)
    while waiting:
        response = person.browser.get(address := waiting.pop(), follow=True)
        statuses[address] = response.status_code
        links = re.findall(r'<a [^>]*href="(/[^"]*)"', response.getvalue().decode(errors="replace"))
        waiting |= {link for link in links if not _NOT_PAGES.search(link)} - statuses.keys()
    return statuses


def test_a_signed_filing_keeps_its_figures_and_loses_its_rows(archive, settings, tmp_path):
    auditor, desk = archive.people.auditor, archive.desk
    with archive.years_ago(8):
        line = archive.proven_line(suffix="csv")
        desk.baseline()
        for meaning in ("prepared", "reviewed", "attested"):
            desk.sign(line, meaning)
        auditor.api("POST", f"{line.path}/samples", {"method": "random", "size": 1})
        lists = [f"{line.path}/lists/{each['name']}" for each in auditor.get(f"{line.path}/lists")["results"]]
    for path in lists:
        auditor.browser.get(path)
    settle()
    assert Study.objects.exists()
    Downloaded(auditor, f"/filings/{line.filing}", tmp_path)
    assert len(files_in(settings, "derived")) >= 3
    before = auditor.get(line.path), desk.sign_off(line), archive.bank.listed("/findings")

    proposal = archive.expire()

    discard_old_packs()
    assert [files_in(settings, area) for area in ("snapshots", "derived", "packs")] == [set()] * 3
    assert [model.objects.count() for model in (Study, Watch, Standing)] == [0, 0, 0]
    assert auditor.get(f"/filings/{line.filing}")["expired_under"] == proposal
    for page in (line.path, f"/filings/{line.filing}"):
        assert f"expiry {proposal}</a>" in auditor.page(page)
    for path in (f"{line.path}/rows.csv", f"{line.path}/evidence.zip", f"{line.path}/lists", *lists):
        assert f"under expiry {proposal}" in auditor.api("GET", path, expect=410).json()["detail"]
    auditor.api("POST", f"/filings/{line.filing}/replays", expect=410)
    statuses = crawl(archive.people.risk_officer, "/")
    assert line.path in statuses
    assert {address: status for address, status in statuses.items() if status != 200} == {}

    replays = Replay.objects.count()
    add_runs_to_scope(FilingRun.objects.values_list("run", flat=True))
    call_command("rebuild", stdout=StringIO())
    settle()
    assert (auditor.get(line.path), desk.sign_off(line), archive.bank.listed("/findings")) == before
    assert (before[0]["status"], Replay.objects.count()) == ("proven", replays)
    assert auditor.get(f"/runs/{line.runs[0]}")["column_edges"]
    assert check_journal() == Entry.objects.count()


@pytest.mark.slow
def test_a_later_filing_keeps_the_files_that_it_shares(archive):
    auditor = archive.people.auditor
    with archive.years_ago(8):
        first = archive.proven_line(suffix="csv")
    with archive.years_ago(1):
        archive.bank.sql("report", TOTAL, archive.source)
        second = archive.file()
    rows = second.rows
    archive.expire()
    assert second.rows == rows
    auditor.api("GET", f"{first.path}/rows.csv", expect=410)
    assert "expired on" in auditor.api("GET", f"{second.path}/movement", expect=410).json()["detail"]
    search = "/transactions/e1?namespace=warehouse&name=entries"
    found = auditor.get(search)
    assert [each["line"]["filing"] for each in found["reached"]] == [second.filing]
    assert [each["filing"] for each in found["unknown"]] == [first.filing]


@pytest.mark.slow
def test_an_expired_draft_takes_no_signature_and_is_not_traced_again(old, tmp_path):
    before = old.people.auditor.get(old.line.path)
    old.expire()
    assert "expired on" in old.desk.sign(old.line, expect=410)["detail"]
    old.desk.adjust(old.line, "1.00", expect=410)
    amendment = old.file()
    assert old.people.auditor.get(old.line.path) == before
    assert amendment["status"] != "proven"
    assert '<span class="muted">expired</span>' in old.people.auditor.page(amendment.path)
    assert "events_missing" in old.bank.findings()
    assert "left out: 1. They have expired." in Downloaded(old.people.auditor, amendment.path, tmp_path).verify()


def test_an_expired_draft_waits_for_nobody(old):
    old.people.auditor.api("POST", f"{old.line.path}/questions", {"text": "Why?"})

    def mentions():
        tasks = [item["task"] for item in old.people.preparer.get("/queue")["results"]]
        concerns = old.people.preparer.page("/").partition("Needs attention")[2].partition("</section>")[0]
        return sorted(tasks), old.line.path in concerns

    assert mentions() == (["Answer auditor", "Sign as prepared"], True)
    old.expire()
    assert mentions() == ([], False)


def test_an_expired_run_takes_no_more_events_and_a_resend_brings_nothing_back(archive):
    engineer = archive.people.engineer
    with archive.years_ago(8):
        start, end = archive.bank.events(dataset("dashboard"))
        archive.bank.send(start, {"eventType": "nonsense"})
    first, bad = (Intake.objects.get(state=state).pk for state in ("done", "quarantined"))
    archive.expire()
    archive.bank.send(start, end)
    assert Entry.objects.filter(payload=None).count() == 2
    assert Intake.objects.order_by("pk").last().reason == "The earlier events of its run have expired."
    assert "It has expired." in engineer.page(f"/events/{first}")
    assert engineer.browser.post(f"/events/{bad}/retry").status_code == 410
    assert json.loads(engineer.api("GET", "/events/lineage").getvalue())["events"] == []
    assert engineer.get("/namespaces/jobs/jobs/make_dashboard/runs")["runs"]

    Intake.objects.update(state="pending")  # as a rebuild that raced with the expiry leaves them
    settle()
    assert [Intake.objects.get(pk=pk).state for pk in (first, bad)] == ["done", "quarantined"]


@pytest.mark.slow
def test_the_differences_of_a_replay_and_a_reconciliation_go_with_their_snapshots(archive, settings):
    auditor = archive.people.auditor
    with archive.years_ago(8):
        archive.bank.define()
        archive.bank.sql("report", TOTAL, archive.bank.source(), really=f"{TOTAL} WHERE kind <> 'void'")
        sides = archive.blob("id\n1\n"), archive.blob("id\n2\n")
        compared = f"/reconciliations/{archive.bank.reconcile(*sides)['id']}"
    findings = archive.bank.all_findings()
    archive.expire()
    assert files_in(settings, "derived") == set()
    for path in (compared, f"/replays/{Replay.objects.get().pk}"):
        assert "that differ expired with" in auditor.page(path)
        auditor.api("GET", f"{path}/differences.csv", expect=410)
    body = {"left": sides[0], "right": sides[1], "key": ["id"]}
    assert "has expired" in archive.people.engineer.api("POST", "/reconciliations", body, expect=400).text
    assert archive.bank.all_findings() == findings


@pytest.mark.slow
def test_item_records_go_once_every_pipeline_in_their_file_has_had_its_time(archive, settings):
    engineer = archive.people.engineer

    def send(*names):
        records = [
            {"pipelineId": name, "correlationId": "1", "nodeId": "read", "outcome": "FilteredOut"} for name in names
        ]
        return engineer.api("POST", "/item-records", "\n".join(map(json.dumps, records)).encode()).json()["id"]

    with archive.years_ago(2):
        pipelines = {}
        for name in ("dashboard", "chart", "report"):
            report = {"pipeline": name, "pipelineId": name, "runId": archive.run(name), "nodes": [{"id": "read"}]}
            pipelines[name] = f"/pipelines/{engineer.api('POST', '/pipeline-reports', report).json()['id']}"
        archive.bank.define()
        own, shared, unreported = send("dashboard"), send("chart", "report"), send("unreported")
    archive.expire()
    assert [archive.has(name) for name in (own, shared, unreported)] == [False, True, True]
    assert not [name for name in files_in(settings, "derived") if name.startswith(own.removeprefix("sha256:"))]
    assert "Its item records expired" in engineer.page(pipelines["dashboard"])
    engineer.api("GET", f"{pipelines['dashboard']}/items.csv", expect=410)
    assert b"read" in engineer.api("GET", f"{pipelines['report']}/items.csv").getvalue()
    settle()
    assert check_journal() == Entry.objects.count()
