"""Which data a result is taken to have tested. No snapshot is uploaded, so nothing is replayed."""

import random
from datetime import timedelta

import pytest
from django.utils import timezone

from lineage_app.accounts.actions.tokens import add_token
from lineage_app.graph.models import Dataset, RunOutput
from lineage_app.graph.quality.models import QualityResult
from lineage_app.graph.quality.queries import latest_tests
from lineage_app.graph.quality.tested_data import tests_in as results_in
from lineage_app.graph.traces import Tracer
from lineage_app.ingest.actions import queue_everything_again
from tests.support.assertions import checking, result, with_results
from tests.support.bank import settle
from tests.support.events import dataset

FAILS, PASSES = result(), result(success=True)
DAY = timedelta(days=1)


def table(name, content=None, **more):
    return dataset(name, snapshot=content and f"sha256:{content * 64}", **more)


def making(bank, run_id, written="b", read="a", **options):
    return bank.events(table("report", written), table("entries", read), run_id=run_id, **options)


def seen_by(run_id):
    """The table and outcome of each result on a run's trace. A failure that does not block is in brackets."""
    tracer = Tracer(timezone.now())
    tracer.follow(RunOutput.objects.get(run__run_id=run_id))
    return [
        (tracer.trace.tables[key].name, f"({each.result.outcome})" if each.is_superseded else each.result.outcome)
        for key, some in results_in(tracer.trace).items()
        for each in some
    ]


def test_each_quarter_has_its_own_results_in_any_order_and_after_a_rebuild(bank):
    events = [*making(bank, "june"), *checking(bank, table("report"), FAILS), *checking(bank, table("entries"), FAILS)]
    events += checking(bank, table("entries"), PASSES, after=90 * DAY)
    events += making(bank, "september", "d", "c")
    events += [*checking(bank, table("report"), PASSES), *checking(bank, table("report", "b"), result("unique"))]
    random.Random(1).shuffle(events)
    for some in (events[:5], events[3:9], events[9:]):
        bank.send(*some)
    expected = [
        [("entries", "failed"), ("report", "failed"), ("report", "failed")],
        [("entries", "passed"), ("report", "passed")],
    ]
    assert [seen_by("june"), seen_by("september")] == expected
    count = QualityResult.objects.count()
    queue_everything_again()
    settle()
    assert [seen_by("june"), seen_by("september"), QualityResult.objects.count()] == [*expected, count]


@pytest.mark.parametrize("content", [None, "b"])
def test_no_retry_erases_a_failure_on_the_same_snapshot(bank, content):
    tested = table("report", content)
    bank.send(
        *making(bank, "first"),
        *checking(bank, tested, FAILS),
        *making(bank, "same bytes"),
        *checking(bank, tested, PASSES),
        *making(bank, "corrected", "c"),
    )
    assert seen_by("first") == seen_by("same bytes") == [("report", "failed"), ("report", "passed")]
    assert seen_by("corrected") == []


def test_a_source_without_a_snapshot_is_judged_by_the_result_nearest_to_its_read(bank):
    source = table("entries")
    bank.send(*checking(bank, source, FAILS), *checking(bank, source, PASSES), *making(bank, "reloaded"))
    assert seen_by("reloaded") == [("entries", "(failed)"), ("entries", "passed")]
    bank.clock += 90 * DAY
    bank.send(*making(bank, "retried", "d", "c"), *checking(bank, source, FAILS), *checking(bank, source, PASSES))
    assert seen_by("retried") == [("entries", "failed"), ("entries", "(passed)")]


@pytest.mark.slow
def test_a_source_that_is_mended_after_its_read_keeps_its_failure(bank):
    events = checking(bank, table("entries"), FAILS)
    bank.clock += DAY / 3
    bank.send(*events, *making(bank, "run"), *checking(bank, table("entries"), PASSES))
    assert seen_by("run") == [("entries", "failed"), ("entries", "passed")]


@pytest.mark.slow
def test_a_reader_that_names_no_snapshot_takes_no_failure_away(bank):
    events = checking(bank, table("entries"), FAILS)
    for run_id in ("chart", "another chart"):
        events += bank.events(table("chart"), table("entries"), run_id=run_id)
    bank.send(*events, *making(bank, "run"))
    assert seen_by("run") == [("entries", "failed")]


@pytest.mark.slow
def test_a_period_is_the_same_with_a_time_as_without(bank):
    day, midnight = ({"reporting_date": f"2026-09-30{time}"} for time in ("", "T00:00:00"))
    bank.send(*making(bank, "one", parameters=day), *checking(bank, table("report"), FAILS, parameters=midnight))
    bank.send(*making(bank, "two", "d", parameters=midnight), *checking(bank, table("report"), FAILS, parameters=day))
    assert seen_by("one") == seen_by("two") == [("report", "failed")]


@pytest.mark.slow
def test_a_verdict_on_the_same_data_replaces_an_error_or_a_skip(bank):
    unrun = [result(status="error"), result("unique", status="skipped")]
    bank.send(*making(bank, "run"), *checking(bank, table("report"), *unrun))
    assert seen_by("run") == [("report", "errored"), ("report", "skipped")]
    bank.send(*checking(bank, table("report"), PASSES, result("unique", severity="WARN")))
    assert seen_by("run") == [("report", "warned"), ("report", "passed")]


@pytest.mark.slow
def test_a_test_for_one_entity_passes_over_the_write_for_another(bank):
    east, west = (bank.parameters | {"entity": name} for name in ("east", "west"))
    bank.send(
        *making(bank, "east", parameters=east),
        *making(bank, "west", "d", "c", parameters=west),
        *checking(bank, table("report"), FAILS, parameters=east),
    )
    assert (seen_by("east"), seen_by("west")) == ([("report", "failed")], [])


@pytest.mark.slow
def test_a_failed_run_takes_the_tests_within_it_and_none_after_it(bank):
    events = making(bank, "good")
    events += making(bank, "bad", "c", outcome="FAIL")
    events += checking(bank, table("report"), FAILS, after=timedelta(seconds=30))
    bank.send(*events, *checking(bank, table("report"), result("unique", True)))
    assert seen_by("good") == [("report", "passed")]


@pytest.mark.slow
def test_results_are_found_on_outputs_dataset_events_and_other_names(bank):
    written = with_results(table("report", also=["REPORT_V"]), FAILS, holder="facets")
    events = bank.events(written, table("entries"), run_id="run")
    events += checking(bank, table("REPORT_V"), result("unique", True))
    bank.send(*events, {"eventTime": str(bank.clock), "dataset": with_results(table("entries"), PASSES)})
    assert seen_by("run") == [("entries", "passed"), ("report", "failed"), ("report", "passed")]

    bank.send(*checking(bank, table("REPORT_V"), PASSES))
    report = Dataset.objects.get(name="report").pk
    latest = [(each.name, each.column, each.outcome) for each in latest_tests([report])[report]]
    assert latest == [("not_negative", "amount", "passed"), ("unique", "amount", "passed")]
    bank.send(*checking(bank, table("REPORT_V"), FAILS, after=400 * DAY))
    assert [(each.name, each.outcome) for each in latest_tests([report])[report]] == [("not_negative", "failed")]


@pytest.mark.slow
def test_a_limited_token_tests_a_foreign_dataset_for_its_own_run_alone(bank):
    bank.send(*making(bank, "theirs"))
    bank.people.engineer.token = add_token(bank.people.engineer.user, namespaces=["jobs"], actor=None)
    bank.send(*bank.events(table("own", namespace="jobs"), with_results(table("entries", "a"), FAILS), run_id="own"))
    assert (seen_by("theirs"), seen_by("own")) == ([], [("entries", "failed")])


@pytest.mark.slow
def test_what_dbt_ol_sends_late_goes_to_the_build_that_it_tested(bank):
    def from_dbt_ol(events, invocation, kind):
        for each in events:
            each["producer"] = "https://github.com/OpenLineage/OpenLineage/tree/1.54.0/integration/dbt"
            each["run"]["facets"]["dbt_run"] = {"invocation_id": invocation}
            facets = {"jobType": {"jobType": kind}, "dbt_node": {"unique_id": "model.bank.report"}}
            each["job"] |= {"name": f"report.build.{kind.lower()}", "facets": facets}
        return events

    events = from_dbt_ol(making(bank, "r1", None, None), "first", "MODEL")
    events += from_dbt_ol(making(bank, "r2", None, None), "second", "MODEL")
    events += from_dbt_ol(checking(bank, table("report"), result(name="n", actual="3")), "first", "TEST")
    # A build that stopped before the model, and so skipped its tests.
    bank.send(*events, *from_dbt_ol(checking(bank, table("report"), result(name="n")), "third", "TEST"))
    assert [seen_by(f"model.bank.report@{each}") for each in ("first", "second")] == [[("report", "failed")], []]
