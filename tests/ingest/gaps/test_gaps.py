from datetime import UTC, datetime, timedelta

import pytest
from django.utils import timezone

from lineage_app.accounts.actions.tokens import add_token
from lineage_app.core.work.tasks import do_pending
from lineage_app.formats.events import Tag
from lineage_app.ingest.gaps.cadence import due_by
from lineage_app.ingest.gaps.models import Round
from tests.support.bank import settle
from tests.support.desk import named
from tests.support.events import dataset

ONE, OTHER = "sha256:" + "1" * 64, "sha256:" + "2" * 64


@pytest.fixture
def bank(bank):
    bank.define()
    bank.clock = timezone.now() - timedelta(days=3)
    return bank


def gaps(bank):
    return sorted(gap["kind"] for gap in bank.listed("/gaps?state=open") if gap["kind"] != "snapshot_missing")


def make_a_round():
    Round.objects.all().delete()
    do_pending()
    settle()


def test_a_lost_end_is_a_gap_at_both_runs_that_names_its_lines_and_closes_when_it_arrives(bank, people):
    start, end = bank.events(dataset("staged", snapshot=ONE), dataset("entries"))
    bank.send(start | {"outputs": [dataset("staged")]})
    bank.send(*bank.events(dataset("report"), dataset("staged", snapshot=ONE)))
    assert gaps(bank) == ["no_producer", "run_never_ended"]
    assert {tuple(gap["lines_at_risk"]) for gap in bank.listed("/gaps?state=open")} == {("line L1 of Form",)}
    assert "Run never ended" in people.auditor.page("/gaps")
    bank.send(end)
    assert gaps(bank) == []


def test_a_snapshot_that_no_writer_produced_is_a_gap(bank):
    bank.send(*bank.events(dataset("staged", snapshot=ONE), dataset("entries")))
    bank.send(*bank.events(dataset("report"), dataset("staged", snapshot=OTHER)))
    assert gaps(bank) == ["no_producer"]


def test_a_missing_start_and_two_outcomes_are_gaps_in_scope_alone(bank):
    for name in ("report", "funnel"):
        _, end = bank.events(dataset(name), dataset("entries"))
        bank.send(end, end | {"eventType": "FAIL"})
    assert gaps(bank) == ["conflicting_outcome", "start_missing"]


def test_a_start_that_names_no_dataset_is_found_on_the_next_round_and_a_stream_that_reports_is_not(bank):
    bank.send(*bank.events(dataset("report"), dataset("entries")))
    start, _ = bank.events(dataset("report"))
    start["job"]["facets"]["jobType"] = {"processingType": "STREAMING"}
    bank.send(start)
    make_a_round()
    assert gaps(bank) == ["run_never_ended"]
    bank.send(start | {"eventType": "RUNNING", "eventTime": str(timezone.now())})
    make_a_round()
    assert gaps(bank) == []


def test_a_job_is_overdue_against_its_cadence_until_it_runs(bank):
    def run():
        events = bank.events(dataset("report"), dataset("entries"))
        events[0]["job"]["facets"]["tags"] = {"tags": [{"key": "cadence", "value": "Daily"}]}
        bank.send(*events)

    run()
    make_a_round()
    assert gaps(bank) == ["run_overdue"]
    bank.clock = timezone.now() - timedelta(hours=1)
    run()
    assert gaps(bank) == []


@pytest.mark.parametrize(
    ("days", "tags", "due"),
    [
        ([12, 9, 8, 7, 6], [], datetime(2026, 10, 16, 12, tzinfo=UTC)),
        ([12, 9, 8, 7], [], None),
        ([12, 9, 8, 7, 6], [Tag("cadence", "", "on demand")], None),
        ([1], [Tag("cadence", "", "quarterly")], datetime(2027, 1, 8, tzinfo=UTC)),
    ],
)
def test_a_cadence_is_stated_or_learnt_from_enough_runs(days, tags, due):
    assert due_by([datetime(2026, 10, day, tzinfo=UTC) for day in days], tags) == due


def test_holes_in_a_senders_numbers_are_named_until_they_are_filled(bank):
    def send(*numbers):
        for number in numbers:
            _, end = bank.events(dataset("funnel"))
            end["run"]["facets"]["tieout_sequence"] = {"sender": "spool-1", "number": number}
            bank.send(end)

    send(2, 3, 3, 7)
    [gap] = bank.listed("/gaps?state=open")
    assert gap["message"] == "4 events that it sent did not arrive: number 1, numbers 4 to 6."
    send(1, 4, 5, 6)
    assert gaps(bank) == []


def test_a_gap_opens_at_a_reader_when_the_first_writer_arrives_after_it(bank):
    written = bank.events(dataset("staged", snapshot=ONE), dataset("entries"))
    bank.send(*bank.events(dataset("report"), dataset("staged", snapshot=OTHER)))
    bank.send(*written)
    assert gaps(bank) == ["no_producer"]


@pytest.mark.slow
def test_a_gap_opens_at_a_reader_when_its_producer_turns_out_to_have_failed(bank):
    start, end = bank.events(dataset("staged", snapshot=ONE), dataset("entries"))
    bank.send(start, end, *bank.events(dataset("report"), dataset("staged", snapshot=ONE)))
    bank.send(end | {"eventType": "FAIL"})
    assert gaps(bank) == ["conflicting_outcome", "no_producer"]


@pytest.mark.slow
def test_a_gap_opens_with_a_join_and_closes_when_that_is_revoked(bank, desk, people):
    bank.send(*bank.events(dataset("staged", snapshot=ONE), dataset("entries")))
    bank.send(*bank.events(dataset("report"), dataset("landed", snapshot=OTHER)))
    body = dict(zip(("dataset", "other"), named("staged", "landed"), strict=True), reason="One table.")
    desk.decide(join := people.engineer.api("POST", "/mends/join", body).json()["id"])
    assert gaps(bank) == ["no_producer"]
    desk.decide(join, "revoke")
    assert gaps(bank) == []


@pytest.mark.slow
def test_a_gap_closes_when_its_producer_arrives_under_another_name(bank):
    bank.send(*bank.events(dataset("/lake/s", snapshot=ONE, also=["staged"]), dataset("entries")))
    written = bank.events(dataset("/lake/s", snapshot=OTHER), dataset("entries"))
    bank.send(*bank.events(dataset("report"), dataset("staged", snapshot=OTHER)))
    assert gaps(bank) == ["no_producer"]
    bank.send(*written)
    assert gaps(bank) == []


def test_a_run_dated_in_the_future_does_not_keep_a_job_from_being_overdue(bank):
    for days in (0, 900):
        bank.clock += timedelta(days=days)
        events = bank.events(dataset("report"), dataset("entries"))
        events[0]["job"]["facets"]["tags"] = {"tags": [{"key": "cadence", "value": "daily"}]}
        bank.send(*events)
    make_a_round()
    assert gaps(bank) == ["run_overdue"]


def test_two_jobs_with_one_run_id_are_a_gap_and_a_job_that_is_renamed_is_not(bank):
    start, end = bank.events(dataset("report"), dataset("entries"), run_id="shared")
    bank.send(start, end, start | {"job": {"namespace": "jobs", "name": "unknown"}, "inputs": []})
    assert gaps(bank) == []
    bank.send(*bank.events(dataset("loans"), dataset("contracts"), run_id="shared"))
    assert gaps(bank) == ["conflicting_outcome"]


@pytest.mark.slow
def test_a_failed_child_contradicts_a_complete_run_until_it_is_retried(bank):
    def child(output, outcome):
        events = bank.events(dataset(output), dataset("entries"), outcome=outcome)
        for each in events:
            each["run"]["facets"]["parent"] = {"run": {"runId": "app"}}
        return events

    bank.send(*bank.events(dataset("report"), dataset("entries"), run_id="app"))
    bank.send(*child("funnel", "FAIL"))
    assert gaps(bank) == []
    bank.send(*child("report", "FAIL"))
    assert gaps(bank) == ["conflicting_outcome"]
    bank.send(*child("report", "COMPLETE"))
    assert gaps(bank) == []


def send_numbered(people, number, namespace, limit):
    facets = {"tieout_sequence": {"sender": "host", "number": number}}
    numbered = {"job": {"namespace": namespace, "name": "job", "facets": facets}}
    token = add_token(people.engineer.user, namespaces=limit, actor=None)
    people.engineer.api("POST", "/lineage", numbered, Authorization=f"Bearer {token}")
    settle()


@pytest.mark.parametrize("own_limit", [[], ["finance"]])
@pytest.mark.parametrize("is_backfilled", [False, True])
def test_a_limited_token_fills_only_its_own_senders_holes(bank, people, own_limit, is_backfilled):
    send_numbered(people, 1, "finance", own_limit)
    send_numbered(people, 3, "finance", own_limit)
    send_numbered(people, 2, "marketing", ["marketing"])
    assert gaps(bank) == ["events_missing"]
    send_numbered(people, 2, "finance", [] if is_backfilled else ["finance"])
    assert gaps(bank) == []


@pytest.mark.parametrize("is_first", [False, True])
def test_a_limited_token_neither_opens_nor_hides_a_gap_under_another_senders_name(bank, people, is_first):
    def holes():
        return {gap["subject"]: gap["message"].partition(": ")[2] for gap in bank.listed("/gaps?state=open")}

    sent = [(1, "finance", []), (1, "marketing", ["marketing"]), (9, "marketing", ["marketing"])]
    for each in reversed(sent) if is_first else sent:
        send_numbered(people, *each)
    theirs = {"host, with a token that is limited to marketing": "numbers 2 to 8."}
    assert holes() == theirs
    send_numbered(people, 3, "finance", [])
    assert holes().keys() == {"host", *theirs}
    assert holes()["host"] == "number 2."
