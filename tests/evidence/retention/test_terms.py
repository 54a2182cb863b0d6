"""What is due, and what is not."""

from datetime import UTC, datetime

import pytest
from django.db import IntegrityError, transaction

from lineage_app.graph.models import Dataset
from lineage_app.graph.scope.actions import put_in_scope, remove_from_scope
from lineage_app.journal.models import Entry
from reviews.evidence.retention.candidates import years_before
from reviews.evidence.retention.models import Term
from tests.support.bank import settle
from tests.support.desk import MEMO
from tests.support.events import dataset

ALL_OF_IT = {"filings": 1, "runs": 1, "snapshots": 1}


def test_the_policy_is_seven_years_and_never_under_five(archive):
    assert archive.people.auditor.get("/retention/policy") == {"years": 7, "analytics_days": 400}
    assert "5 to 100 years" in archive.policy(years=4, expect=400)["detail"]
    assert "30 to 1,825 days" in archive.policy(analytics_days=1826, expect=400)["detail"]
    archive.policy(years=5)
    entry = Entry.objects.get(kind="retention_set")
    assert entry.payload.content == b'{"analytics_days":400,"years":5}'
    with pytest.raises(IntegrityError, match="five_years_at_least"), transaction.atomic():
        Term.objects.create(years=4, entry=entry, made_by=entry.actor)


def test_a_term_from_a_leap_day_errs_on_the_side_of_keeping():
    assert years_before(datetime(2028, 2, 29, tzinfo=UTC), 7) == datetime(2021, 2, 28, tzinfo=UTC)


@pytest.mark.parametrize(("age", "due"), [(6.99, {}), (7.01, ALL_OF_IT)])
def test_a_filing_and_its_evidence_are_due_after_seven_years(archive, age, due):
    with archive.years_ago(age):
        archive.run("report", "entries", archive.blob("entries"))
        archive.file()
    assert archive.found() == due


def test_a_dry_run_counts_bytes_names_filings_and_removes_nothing(old):
    dry_run = old.dry_run()
    sizes = {part["part"]: part["due_bytes"] for part in dry_run["parts"]}
    events = Entry.objects.filter(kind="event")
    assert sizes["snapshots"] == len("old entries")
    assert sizes["runs"] == sum(len(entry.payload.compressed) for entry in events)
    assert dry_run["due_filings"] == [old.line.filing]
    assert old.has(old.snapshot)


@pytest.mark.slow
def test_the_term_runs_from_the_last_signature(old):
    with old.years_ago(6):
        old.desk.waive_all()
        old.desk.sign(old.line)
    assert old.found() == {}


def test_the_term_runs_from_the_period_where_that_is_later(archive):
    with archive.years_ago(8):
        archive.file(period=str(datetime.now(UTC).date()), runs=[archive.run("report", "entries")])
    assert archive.found() == {}


@pytest.mark.slow
def test_an_amendment_on_other_runs_keeps_the_filing_that_it_amends(old):
    period = old.period
    with old.years_ago(6):
        old.file(period=period, runs=[old.run("report", "entries", old.blob("corrected entries"))])
    assert old.found() == {}


@pytest.mark.slow
def test_a_run_that_a_later_filing_rests_on_stays(old):
    with old.years_ago(1):
        old.file(runs=[old.run_id])
    assert old.found() == {"filings": 1}


@pytest.mark.slow
def test_a_snapshot_that_a_later_run_read_stays(old):
    with old.years_ago(0.5):
        old.run("dashboard", "a_copy", old.snapshot)
    old.expire()
    assert not old.has_events(old.run_id)
    assert old.has(old.snapshot)


@pytest.mark.slow
def test_a_run_that_only_a_later_proof_rests_on_stays(archive):
    with archive.years_ago(9):
        source = archive.blob("entries")
        archive.run("report", "entries", source)
    with archive.years_ago(1):
        line = archive.file(runs=[archive.bank.last_run])
        archive.desk.waive_all()
        archive.desk.sign(line)
    with archive.years_ago(9):  # the writer of its source turns up after signing, and is as old as can be
        archive.bank.send(*archive.bank.events(dataset("entries", snapshot=source), dataset("feed")))
    assert archive.bank.last_run not in line.runs
    assert archive.found() == {}


@pytest.mark.slow
def test_analytics_goes_sooner_than_what_is_in_scope_without_a_filing(archive):
    with archive.years_ago(2):
        own, shared, unnamed = map(archive.blob, ("clicks", "entries", "nobody's"))
        analytics = [archive.run("dashboard", "clicks", own), archive.run("chart", "a_copy", shared)]
        in_scope = archive.run("report", "entries", shared)
        failed = archive.bank.events(dataset("report"), outcome="FAIL")
        archive.bank.send(*(event | {"outputs": []} for event in failed))
        failed_early = archive.bank.last_run
        archive.bank.define()
    with archive.years_ago(1):
        recent = archive.run("dashboard", "clicks")
    archive.expire()
    assert [archive.has_events(run) for run in analytics] == [False, False]
    assert [archive.has_events(run) for run in (in_scope, failed_early, recent)] == [True, True, True]
    assert [archive.has(snapshot) for snapshot in (own, shared, unnamed)] == [False, True, True]


def test_what_has_left_scope_keeps_the_long_term(archive):
    with archive.years_ago(3):
        archive.run("ledger")
        put_in_scope(Dataset.objects.get(name="ledger"), actor=archive.people.engineer.user)
        settle()
        remove_from_scope(Dataset.objects.get(name="ledger"), actor=archive.people.risk_officer.user)
        archive.run("chart", "ledger", archive.blob("ledger"))
    assert archive.found() == {"runs": 1}


def test_a_late_event_starts_its_runs_term_again(archive):
    with archive.years_ago(2):
        start, end = archive.bank.events(dataset("dashboard"))
        archive.bank.send(start)
    archive.bank.send(end)
    assert archive.found() == {}


@pytest.mark.slow
def test_a_parent_run_outlasts_the_runs_within_it(archive):
    with archive.years_ago(2):
        parent = archive.run("dag")
        archive.run_within(parent, "dashboard")
    archive.expire()
    assert (archive.has_events(parent), archive.has_events(archive.bank.last_run)) == (True, False)
    assert archive.found() == {"runs": 1}


def test_runs_within_one_in_scope_have_the_long_term_at_any_depth(archive):
    with archive.years_ago(2):
        archive.run_within(archive.run_within(archive.run("report"), "application"), "stage")
        archive.bank.define()
    assert archive.found() == {}


@pytest.mark.parametrize("method", ["GET", "PUT"])
def test_a_snapshot_that_a_pipeline_offers_again_stays(old, method):
    old.approve(old.propose())
    old.people.engineer.api(method, f"/snapshots/{old.snapshot}", b"old entries")
    settle()
    assert not old.has_events(old.run_id)
    assert old.has(old.snapshot)


@pytest.mark.slow
def test_a_snapshot_that_is_also_an_attachment_stays(archive):
    with archive.years_ago(8):
        memo = archive.blob("Voucher 17")
        archive.run("report", "entries", memo)
        archive.file()
        waivers = f"/findings/{archive.bank.listed('/findings?state=open')[0]['id']}/waivers"
        archive.people.preparer.api("POST", waivers, {"reason": "Known.", "attachments": MEMO})
    archive.expire()
    assert archive.has(memo)
    assert archive.people.engineer.get(f"/snapshots/{memo}") == {"snapshot": memo}


@pytest.mark.slow
def test_the_other_side_of_a_reconciliation_stays_with_the_snapshot_that_a_filing_rests_on(archive):
    with archive.years_ago(8):
        ours, theirs, alone = map(archive.blob, ("id\n1\n", "id\n2\n", "id\n3\n"))
        archive.bank.reconcile(ours, theirs)
    with archive.years_ago(1):
        archive.run("report", "entries", ours)
        archive.file()
    archive.expire()
    assert [archive.has(snapshot) for snapshot in (ours, theirs, alone)] == [True, True, False]
