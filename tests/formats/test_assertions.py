from datetime import UTC, datetime

import pytest

from lineage_app.formats.openlineage import read_event
from tests.support.assertions import result, with_results
from tests.support.events import dataset, event

NOW = datetime(2026, 10, 1, tzinfo=UTC)
DBT_OL = {"producer": "https://github.com/OpenLineage/OpenLineage/tree/1.54.0/integration/dbt"}


def read(*inputs, kind="COMPLETE", **more):
    return read_event(event(kind, "check", "r1", NOW, inputs=inputs) | more, received_at=NOW)


def outcomes(read_event):
    return [(each.dataset.name, each.name, each.outcome) for each in read_event.assertions]


def test_great_expectations_has_a_facet_of_its_own():
    stated = {"assertions": [{"expectationType": "expect_column_to_exist", "success": False, "column": "id"}]}
    tested = dataset("t") | {"inputFacets": {"greatExpectations_assertions": stated}}
    assert outcomes(read(tested)) == [("t", "expect_column_to_exist", "failed")]


def test_the_facet_of_a_run_is_about_each_table_that_it_read():
    run = {"runId": "r1", "facets": {"test": {"tests": [{"name": "test.bank.agree", "status": "fail", "actual": "2"}]}}}
    stated = read(dataset("a"), dataset("b"), run=run, **DBT_OL)
    assert outcomes(stated) == [("a", "agree", "failed"), ("b", "agree", "failed")]


@pytest.mark.parametrize(
    ("kind", "stated", "outcome"),
    [
        ("FAIL", {"name": "n", "actual": "1", "expected": "0"}, "failed"),
        ("FAIL", {}, "failed"),
        ("FAIL", {"name": "n"}, "errored"),
        ("FAIL", {"name": "n", "actual": "0", "expected": "0"}, "errored"),
        ("ABORT", {"name": "n"}, "skipped"),
        ("FAIL", {"name": "n", "actual": "10", "expected": "> 10"}, "warned"),
        ("FAIL", {"name": "n", "actual": "10", "expected": ">=10"}, "failed"),
        ("COMPLETE", {"name": "n", "actual": "1", "expected": "0", "severity": "warn"}, "warned"),
    ],
)
def test_what_dbt_ol_calls_a_failure_is_read_as_dbt_meant_it(kind, stated, outcome):
    tested = with_results(with_results(dataset("t"), result(**stated)), result(**stated), holder="facets")
    assert [each.outcome for each in read(tested, kind=kind, **DBT_OL).assertions] == [outcome]


def test_a_result_that_cannot_be_read_is_named_and_costs_no_other():
    broken = dataset("u") | {"inputFacets": {"dataQualityAssertions": "all fine"}}
    stated = read(broken, with_results(dataset("t"), result(success="maybe"), 7, {"success": True}, result()))
    assert outcomes(stated) == [("t", "not_negative", "failed")]
    assert len(stated.left_out) == 4
    assert "inputs[1].inputFacets.dataQualityAssertions.assertions[0].success" in stated.left_out[1]
