import pytest

from lineage_app.graph.keys import run_key
from lineage_app.graph.models import Run
from lineage_app.journal.models import Entry
from lineage_app.snapshots import store
from reviews.filings.models import LineProof
from tests.support.bank import settle
from tests.support.desk import TOTAL

ALL_OF_IT = {"filings": 1, "runs": 1, "snapshots": 1}


def counts(dry_run, what):
    return {part["part"]: part[what] for part in dry_run["parts"] if part[what]}


def test_each_kind_of_hold_keeps_a_filing_with_all_that_it_rests_on(old):
    for covers, more in (
        ("everything", {}),
        ("filing", {"filing": old.line.filing}),
        ("periods", {"entity": "bank", "first_period": old.period, "last_period": old.period}),
        ("periods", {"entity": "bank"}),
        ("namespace", {"namespace": "jobs"}),
        ("namespace", {"namespace": "warehouse"}),
        ("namespace", {"namespace": "jobs", "job": "make_report"}),
    ):
        hold, dry_run = old.hold(covers, **more), old.dry_run()
        assert (counts(dry_run, "due"), counts(dry_run, "held")) == ({}, ALL_OF_IT), (covers, more)
        assert dry_run["held_filings"] == [old.line.filing]
        old.release(hold)
    assert old.found() == ALL_OF_IT
    assert [Entry.objects.filter(kind=kind).count() for kind in ("hold_placed", "hold_released")] == [7, 7]


def test_a_hold_keeps_nothing_that_it_does_not_cover(old):
    with old.years_ago(0.1):
        old.run("dashboard", parameters={"entity": "branch"})
    old.hold("periods", entity="branch")
    old.hold("periods", entity="bank", first_period=old.period)
    old.hold("namespace", namespace="jobs", job="make_dashboard")
    assert old.found() == ALL_OF_IT


def test_a_hold_on_periods_keeps_their_runs_without_a_filing(archive):
    with archive.years_ago(2):
        last_day = {"reporting_date": "2020-03-31T00:00:00"}
        held = [archive.run("a", parameters=last_day | {"entity": "101"}), archive.run("b", parameters=last_day)]
        free = [archive.run("c", parameters=last_day | {"entity": "102"}), archive.run("d", parameters={})]
        free.append(archive.run("e", parameters={"reporting_date": "2020-04-01", "entity": "101"}))
    archive.hold("periods", entity="101", last_period="2020-03-31")
    archive.expire()
    assert [archive.has_events(run) for run in held + free] == [True, True, False, False, False]


@pytest.mark.slow
def test_a_hold_on_a_run_keeps_those_within_it_and_a_hold_on_its_job_their_filings_too(archive):
    with archive.years_ago(8):
        dag = Run.objects.get(run_id=archive.run("dag", parameters={"reporting_date": "2001-03-31"}))
        dag.sent_ids.create(key=run_key("resent"), sent_as="resent")
        archive.run_within(archive.run_within("resent", "task"), "report")
        archive.file()
        archive.run_within(archive.run_within(dag.run_id, "other_task"), "stage")
    hold = archive.hold("namespace", namespace="jobs", job="make_dag")
    assert archive.found() == {}
    archive.release(hold)
    archive.hold("periods", entity="bank", last_period="2001-03-31")
    assert archive.found() == {"filings": 1}


def test_any_hold_keeps_what_nobody_can_place(archive):
    with archive.years_ago(8):
        archive.blob("nobody's")
        archive.bank.send({"eventType": "nonsense"})
    with archive.years_ago(0.1):
        archive.run("dashboard")
    assert archive.found() == {"quarantined": 1, "snapshots": 1}
    archive.hold("namespace", namespace="jobs", job="make_dashboard")
    assert archive.found("held") == {"quarantined": 1, "snapshots": 1}


@pytest.mark.parametrize(("batches_done", "has_events"), [(0, True), (1, True), (2, False)])
def test_a_hold_stops_an_expiry_under_way_even_if_it_is_released(old, batches_done, has_events):
    old.approve(old.propose())
    for _ in range(batches_done):
        old.one_batch()
    old.release(old.hold("filing", filing=old.line.filing))
    settle()
    assert (old.has_events(old.run_id), old.has(old.snapshot)) == (has_events, True)
    assert old.bank.listed("/retention/dry-runs")[0]["expiry"]["spared"] == 3 - batches_done


@pytest.mark.slow
def test_a_hold_keeps_a_file_that_has_expired_and_is_still_there(old):
    old.approve(old.propose())
    for _ in range(3):
        old.one_batch()
    hold = old.hold("everything")
    settle()
    assert old.has(old.snapshot)
    assert "Expired files still in the store: 1." in old.people.auditor.page("/retention")
    old.release(hold)
    with old.years_ago(2):
        old.run("dashboard")
    old.expire()
    assert not old.has(old.snapshot)


@pytest.mark.slow
def test_a_file_that_a_hold_keeps_stays_when_another_filing_that_shares_it_expires(archive):
    with archive.years_ago(8):
        first = archive.proven_line()
    rows = store.derived_path(*LineProof.objects.get().cell.files)
    archive.approve(archive.propose())
    archive.one_batch()
    archive.hold("filing", filing=first.filing)
    settle()
    with archive.years_ago(7.5):
        archive.bank.sql("report", TOTAL, archive.source)
        archive.file()
    archive.expire()
    assert rows.exists()


@pytest.mark.slow
def test_a_release_adds_nothing_to_an_expiry_and_the_next_approver_is_told(old):
    with old.years_ago(2):
        old.run("dashboard")
    hold = old.hold("filing", filing=old.line.filing)
    proposal = old.propose()
    old.release(hold)
    old.release(hold, expect=409)
    old.desk.decide(proposal)
    assert old.has_events(old.run_id)
    assert f"risk_officer released hold {hold} on" in old.people.risk_officer.page(f"/proposals/{old.propose()}")


def test_a_hold_that_would_hold_nothing_is_refused(old):
    for covers, more, why in (
        ("filing", {}, "filing: A hold on a filing needs this."),
        ("filing", {"filing": 99999}, "There is no filing 99999"),
        ("everything", {"entity": "bank"}, "entity: A hold on everything does not take this"),
        ("periods", {"entity": "bnak"}, "No filing or run is for the entity"),
        ("periods", {"entity": "bank", "first_period": "2020-02-01", "last_period": "2020-01-01"}, "before the first"),
        ("namespace", {"namespace": "jbos"}, "No job or dataset is in the namespace"),
        ("namespace", {"namespace": "jobs", "job": "make_reprot"}, "has no job"),
        ("everything", {"reason": " "}, "reason"),
    ):
        assert why in old.hold(covers, expect=400, **more)
    assert old.bank.listed("/retention/holds") == []
