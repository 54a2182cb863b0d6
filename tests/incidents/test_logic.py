"""What a bad run or a bad version reached, and by how much."""

import pytest
from msgspec import structs

from lineage_app.graph.models import Run
from reviews.incidents.faults import BadRun, BadVersion
from reviews.incidents.reach import logic
from tests.support.quarters import Q1, Q2, Q3, WITH_FEES, WITHOUT_FEES, file_quarter
from tieout_engine.errors import BadInput


def run_of(run_id):
    return Run.objects.named([run_id]).get()


def measured(fault):
    logic.check(fault)
    return {
        (filing.pk, line.code): (line.before, line.after)
        for filing in logic.filings_reached(fault)
        for line in logic.measure(fault, filing).lines
    }


@pytest.mark.slow
def test_a_bad_version_reaches_the_filings_that_ran_it_and_no_others(bank, desk):
    first, second = file_quarter(bank, Q1, 100, 5), file_quarter(bank, Q2, 200, 7, entity="other")
    file_quarter(bank, Q3, 300, 9, sql=f"{WITHOUT_FEES} AND true")
    run = run_of(first.run_id)
    fault = BadVersion(run.job_id, run.version.fingerprint)
    assert measured(fault) == {
        (line.filing, code): (None if code == "fee" else value, None)
        for line, value in [(first, 100), (second, 200)]
        for code in ("all", "credit", "fee")
    }
    assert measured(structs.replace(fault, change_pk=desk.propose("staged", WITH_FEES, "v2"))) == {
        (first.filing, "all"): (100, 105),
        (first.filing, "credit"): (100, 100),
        (first.filing, "fee"): (0, 5),
        (second.filing, "all"): (200, 207),
        (second.filing, "credit"): (200, 200),
        (second.filing, "fee"): (0, 7),
    }


def test_a_bad_run_is_measured_against_the_one_that_corrects_it(bank):
    line = file_quarter(bank, Q1, 900, 5)
    file_quarter(bank, Q2, 200, 7)
    bank.parameters["reporting_date"] = Q1
    bank.sql("staged", WITHOUT_FEES, bank.source(rows=[("e1", "a", "credit", 90)]))
    fault = BadRun(run_of(line.run_id).pk, run_of(bank.last_run).pk)
    assert measured(fault) == {(line.filing, "all"): (900, 90), (line.filing, "credit"): (900, 90)}


def test_a_correction_has_to_be_able_to_take_the_place_of_what_is_wrong(bank, desk):
    wrong, other_job = run_of(desk.run()), run_of(desk.run("other"))
    other_period = run_of(desk.run(parameters={"reporting_date": Q1, "entity": "bank"}))
    other_entity = run_of(desk.run(parameters={"reporting_date": Q3, "entity": "other"}))
    version = wrong.job_id, wrong.version.fingerprint
    refusals = {
        BadRun(0): "no such run",
        BadRun(wrong.pk, wrong.pk): "is the run that is wrong",
        BadRun(wrong.pk, other_job.pk): "a run of “make_other”",
        BadRun(wrong.pk, other_period.pk): f"reporting_date is “{Q1}”",
        BadRun(wrong.pk, other_entity.pk): "entity is “other”",
        BadRun(wrong.pk, run_of(desk.run(outcome="FAIL")).pk): "not completed",
        BadVersion(wrong.job_id, "f" * 64): "has not run a version",
        BadVersion(*version, desk.propose("other", label="v2")): "a change to “make_other”",
        BadVersion(*version, desk.propose("report", wrong.script.sql)): "is the version that is wrong",
    }
    for fault, reason in refusals.items():
        with pytest.raises(BadInput, match=reason):
            logic.check(fault)
