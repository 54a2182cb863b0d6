from datetime import date, timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from reviews.changes.gate import ask_gate_for_each
from reviews.changes.logic import logic_from
from reviews.proposals.models import Proposal
from tests.support.bank import settle
from tests.support.desk import TOTAL, named, version
from tests.support.events import dataset
from tieout_engine.names import Name

NEW = f"{TOTAL} WHERE amount > 0"
EMERGENCY = {"emergency": True, "ticket": "INC-1", "fallback_plan": "Go back."}


@pytest.fixture(autouse=True)
def _in_scope(desk):
    desk.in_scope()


def unapproved_runs(desk):
    return {finding["run_id"] for finding in desk.open_findings("unapproved_version")}


def test_approval_opens_the_gate_to_that_logic_alone_and_ratifies_its_runs(desk):
    assert (desk.gate("report", TOTAL)["allowed"], unapproved_runs(desk)) == (False, {"report-1"})
    desk.approved("report", TOTAL)
    assert unapproved_runs(desk) == set()
    assert desk.gate("report", f"-- tidy\n{TOTAL.lower()};", "v2")["allowed"]
    assert desk.gate("report", TOTAL, parameters={"reporting_date": "2027-03-31", "entity": "other"})["allowed"]
    for other in ({"sql": NEW}, {"parameters": {"rate": 2}}, {"inputs": named("entries", "x")}, {"dialect": "spark"}):
        answer = desk.gate("report", **{"sql": TOTAL} | other)
        assert (answer["allowed"], len(answer["reasons"])) == (False, 1), other
    assert "a label alone is not trusted" in desk.gate("report")["reasons"][1]


def test_a_label_alone_proposes_the_sql_that_ran_under_it(desk):
    assert desk.change(desk.approved("report"))["sql"] == TOTAL
    assert unapproved_runs(desk) == set()


@pytest.mark.slow
def test_code_is_approved_by_its_label_and_its_stated_lineage(bank, desk):
    def run(origin):
        bank.send(*bank.events(dataset("entries", lineage={"amount": origin}), dataset("topic"), version="c1"))
        return bank.last_run

    run("topic.amount")
    desk.approved("entries", label="c1")
    assert [desk.gate("entries", label=label)["allowed"] for label in ("c1", "c2")] == [True, False]
    assert run("topic.fee") in unapproved_runs(desk)


def test_the_case_of_a_json_key_is_part_of_what_was_approved(desk):
    approved, edited = (f"{TOTAL} WHERE j.{key} > 0" for key in ("Fee", "fee"))
    desk.approved("report", approved)
    assert [desk.gate("report", sql)["allowed"] for sql in (approved, edited)] == [True, False]
    assert [desk.run(sql=sql) in unapproved_runs(desk) for sql in (approved, edited)] == [False, True]


@pytest.mark.slow
def test_no_approval_covers_code_that_declares_no_version(desk, people):
    run = desk.run("entries", None, ["topic"], version="")
    assert "neither SQL nor a version" in people.engineer.page("/new-baseline")
    desk.baseline()
    [finding] = desk.open_findings("unapproved_version")
    assert (finding["run_id"], "sourceCodeLocation" in finding["message"]) == (run, True)
    refusal = people.engineer.api("POST", "/baselines", {"reason": "The rest."}, expect=409).json()
    assert "declares no version" in refusal["detail"]
    desk.propose("entries", label=" ", expect=400)
    desk.approved("entries", label="c1")
    assert desk.run("entries", None, ["topic"], version="c1") not in unapproved_runs(desk)


def test_parameters_and_secrets_are_spelled_as_in_an_event(desk):
    parameters = {"rate": 0.10, "is_final": True, "db_password": "hunter2hunter2"}
    change = desk.approved("report", TOTAL, parameters=parameters)
    assert desk.run(parameters=parameters) not in unapproved_runs(desk)
    assert "hunter2" not in str(Proposal.objects.get(pk=change).content)


def test_a_date_declared_by_its_relation_to_the_period_moves_with_it_and_no_other_way(desk):
    sql = f"{TOTAL} WHERE day BETWEEN '{{}}' AND '{{}}'"

    def for_period(first, last):
        return {"sql": sql.format(first, last), "parameters": {"reporting_date": last, "since": first}}

    desk.approved("report", **for_period("2026-07-01", "2026-09-30"), relative_dates=["quarter_start"])
    assert desk.gate("report", **for_period("2026-10-01", "2026-12-31"))["allowed"]
    assert not desk.gate("report", **for_period("2026-10-02", "2026-12-31"))["allowed"]
    assert desk.run(**for_period("2026-10-01", "2026-12-31")) not in unapproved_runs(desk)
    first_quarter = for_period("2026-01-01", "2026-03-31")
    refusal = desk.propose("report", **first_quarter, relative_dates=["quarter_start", "year_start"], expect=400)
    assert "the same day" in refusal["detail"]


def test_an_approval_covers_only_runs_within_its_dates(desk):
    tomorrow = timezone.localdate() + timedelta(days=1)
    change = desk.propose("report", TOTAL)
    desk.decide(change, effective_from=str(tomorrow), effective_until=str(date(2020, 1, 1)), expect=400)
    desk.decide(change, effective_from=str(tomorrow))
    assert desk.gate("report", TOTAL)["reasons"] == [
        f"The approval of Change {change} covers runs only from {tomorrow}."
    ]
    assert unapproved_runs(desk) == {"report-1"}


def test_a_run_cannot_be_backdated_into_an_approval_that_has_ended(desk):
    desk.bank.clock = timezone.now() - timedelta(days=30)
    desk.decide(desk.propose("report", TOTAL), effective_until=str(timezone.localdate() - timedelta(days=1)))
    assert desk.run() in unapproved_runs(desk)


@pytest.mark.parametrize("keeps_earlier_runs", [False, True])
def test_a_revoked_approval_covers_no_run_unless_it_keeps_those_up_to_a_day(desk, keeps_earlier_runs):
    change = desk.approved("report", TOTAL)
    last_day = max(timezone.localdate(), desk.bank.clock.date())
    desk.decide(change, "revoke", effective_until=str(last_day) if keeps_earlier_runs else None)
    assert bool(unapproved_runs(desk)) != keeps_earlier_runs
    desk.bank.clock = timezone.now().replace(year=last_day.year + 1, month=1)
    assert desk.run() in unapproved_runs(desk)


def test_an_emergency_runs_at_once_and_is_stopped_at_its_deadline(desk):
    assert "fallback_plan" in desk.propose("report", NEW, emergency=True, ticket="INC-1", expect=400)["detail"]
    change = desk.propose("report", NEW, **EMERGENCY)
    assert desk.gate("report", NEW)["allowed"]
    desk.run(sql=NEW)
    assert "emergency change, to be ratified by" in desk.open_findings("unapproved_version")[0]["message"]
    Proposal.objects.update(due_at=timezone.now())
    assert "not ratified in time" in desk.gate("report", NEW)["reasons"][0]
    desk.decide(change)
    assert (desk.gate("report", NEW)["allowed"], unapproved_runs(desk)) == (True, {"report-1"})


@pytest.mark.slow
def test_an_emergency_cannot_be_renewed_or_undo_a_rejection(desk, people):
    desk.decide(desk.propose("report", NEW, **EMERGENCY), "withdraw", by=people.engineer)
    desk.propose("report", NEW, **EMERGENCY, expect=409)
    desk.propose("report", f"{NEW} + 0", **EMERGENCY, expect=409)
    desk.decide(desk.propose("report", f"{NEW} + 1"), "reject")
    desk.propose("report", f"{NEW} + 1", **EMERGENCY, expect=409)
    desk.propose("report", f"{NEW} + 2", **EMERGENCY)


def test_a_run_that_reads_what_no_approved_version_reads_has_an_unexpected_source(desk):
    desk.baseline()
    desk.run(reads=["entries", "scratch"])
    [finding] = desk.open_findings("unexpected_source")
    assert "scratch" in finding["message"]


@pytest.mark.slow
def test_the_tags_that_steer_a_trace_are_part_of_what_was_approved(desk):
    desk.baseline()
    desk.run(tags={"system_of_record": True})
    assert {"gained the tag system_of_record" in f["message"] for f in desk.open_findings("unexpected_source")} == {
        True
    }
    change = desk.propose("report", TOTAL)
    assert "gained the tag system_of_record" in desk.change(change)["checks"][0]["notes"][0]
    desk.decide(change)
    assert desk.open_findings("unexpected_source") == []


@pytest.mark.slow
def test_a_baseline_takes_only_the_jobs_that_change_control_has_not_reached(desk, people):
    desk.run("entries", "SELECT * FROM raw", ["raw"])
    desk.decide(desk.propose("report", TOTAL), "reject")
    desk.baseline()
    assert (desk.gate("entries", "SELECT * FROM raw")["allowed"], unapproved_runs(desk)) == (True, {"report-1"})
    desk.run("entries", "SELECT 1 FROM raw", ["raw"])
    people.engineer.api("POST", "/baselines", {"reason": "Again."}, expect=409)


def test_the_lists_for_an_audit_hold_every_change_and_the_runs_that_had_no_approval(desk, people):
    desk.approved("report", TOTAL, ticket="=cmd()")
    desk.bank.clock = timezone.now()
    in_time, never = desk.run(), desk.run(sql=NEW)
    days = "?first=2026-01-01&last=2099-01-01"
    changes = people.auditor.api("GET", f"/audit/changes.csv{days}").getvalue().decode()
    assert ("'=cmd()" in changes, "Approved by risk_officer on" in changes) == (True, True)
    runs = people.auditor.api("GET", f"/audit/runs-without-approval.csv{days}").getvalue().decode().splitlines()[1:]
    assert [(row.split(",")[0], "risk_officer" in row) for row in runs] == [("report-1", True), (never, False)]
    exported = people.engineer.page("/audit", **{"first": "2026-01-01", "last": "2099-01-01", "runs-export": "csv"})
    assert (never in exported, in_time in exported) == (True, False)
    people.auditor.api("GET", "/audit/changes.csv?first=2027-01-01&last=2026-01-01", expect=400)


@pytest.mark.slow
def test_the_gate_asks_no_more_of_the_database_as_a_job_gathers_history(desk):
    def count():
        with CaptureQueriesContext(connection) as queries:
            assert desk.gate("report", TOTAL)["allowed"]
        return len(queries)

    desk.approved("report", TOTAL)
    desk.approved("report", NEW)
    before = count()
    for number in range(3):
        desk.approved("report", f"{NEW} + {number}")
        desk.run(sql=f"{NEW} + {number}")
    settle()
    assert count() == before


@pytest.mark.slow
def test_asking_about_more_jobs_takes_no_more_queries(bank, desk):
    asked = []

    def queries(name):
        """Adds a job, with a version that is superseded, one in an emergency, one returned, and one without SQL."""
        bank.send(*bank.events(dataset(name, tags={"regulatory_scope": True}), dataset("entries"), sql=TOTAL))
        desk.approved(name, TOTAL)
        desk.approved(name, NEW)
        desk.decide(desk.propose(name, f"{NEW} + 1", **EMERGENCY), "return")
        desk.propose(name, f"{NEW} + 2", **EMERGENCY)
        job, later = Name("jobs", f"make_{name}"), bank.parameters | {"reporting_date": "2099-12-31"}
        for sql in (TOTAL, f"{NEW} + 1", f"{NEW} + 2", ""):
            asked.append(logic_from(job=job, label="v1", sql=sql, parameters=later))
        with CaptureQueriesContext(connection) as captured:
            answers = ask_gate_for_each(asked)
        for answer, words in zip(answers[-4:], ["superseded", "was returned", "ratified by", "runs SQL"], strict=True):
            assert words in " ".join([answer.note, *answer.reasons])
        return len(captured)

    assert queries("first") == queries("second")


def test_a_revocation_with_too_late_a_last_day_can_be_tightened_and_never_loosened(desk, people):
    change = desk.approved("report", TOTAL)
    desk.decide(change, "revoke", effective_until="2098-01-01")
    desk.decide(change, "revoke", expect=409)
    desk.decide(change, "revoke", by=people.add("third", "risk_officer"), effective_until="2099-01-01")
    assert desk.change(change)["effective_until"] == "2098-01-01"
    desk.decide(change, "revoke", by=desk.second_officer)
    assert (desk.gate("report", TOTAL)["allowed"], unapproved_runs(desk)) == (False, {"report-1"})


@pytest.mark.slow
def test_an_emergency_that_failed_stays_stopped_while_it_is_validated_again(bank, desk):
    bank.sql("report", TOTAL, bank.source())
    change = desk.propose("report", "SELECT sum(amont) AS value FROM entries", **EMERGENCY)
    assert desk.state(change) == "failed"
    Proposal.objects.update(state="validating")  # as the worker sets it
    assert not desk.gate("report", "SELECT sum(amont) AS value FROM entries")["allowed"]


def test_an_emergency_that_was_returned_stays_stopped_when_it_is_submitted_again(desk, people):
    change = desk.propose("report", NEW, **EMERGENCY)
    desk.decide(change, "return")
    people.engineer.api("PUT", f"/changes/{change}", version("report", NEW, reason="As before.", **EMERGENCY))
    settle()
    assert (desk.state(change), desk.gate("report", NEW)["allowed"]) == ("validated", False)


@pytest.mark.slow
def test_revoking_one_approval_of_a_version_ends_the_others_until_it_is_approved_again(desk):
    first, _ = desk.approved("report", TOTAL), desk.approved("report", TOTAL)
    desk.decide(first, "revoke")
    assert (desk.gate("report", TOTAL)["allowed"], unapproved_runs(desk)) == (False, {"report-1"})
    desk.approved("report", TOTAL)
    assert (desk.gate("report", TOTAL)["allowed"], unapproved_runs(desk)) == (True, set())


def test_a_job_that_no_event_has_named_is_said_to_be_unknown(desk, people):
    assert "Check its namespace" in desk.gate("reprot", TOTAL)["note"]
    assert "Check its namespace" in desk.change(desk.propose("reprot", TOTAL))["checks"][0]["notes"][0]
    people.auditor.api("GET", f"/changes/{'9' * 30}", expect=404)
