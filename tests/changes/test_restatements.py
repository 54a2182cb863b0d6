"""A version is run over every filing that rests on its job, and a revocation says what is in doubt."""

import csv
import io
from decimal import Decimal

import pytest

from lineage_app.core.work.models import Work
from lineage_app.graph.models import Run
from reviews.changes.models import Candidate, Recomputation
from reviews.filings.models import Filing
from reviews.incidents import reach
from reviews.incidents.faults import BadVersion
from tests.support.bank import settle
from tests.support.desk import version
from tests.support.quarters import Q1, Q2, Q3, TOTALS, WITH_FEES, WITHOUT_FEES, file_quarter, file_report

pytestmark = pytest.mark.one_database


def listed(people, change):
    path = f"/changes/{change}/restatement"
    people.auditor.api("GET", path, expect=202)
    settle()
    return people.auditor.get(path)["results"]


def restated(people, change):
    return {
        (line["filing"], line["code"]): tuple(line[side] and Decimal(line[side]) for side in ("before", "after"))
        for line in listed(people, change)
    }


def rows_of(response):
    return list(csv.DictReader(io.StringIO(response.getvalue().decode("utf-8-sig"))))


@pytest.mark.quick
def test_a_fix_is_measured_on_every_filing_that_stands_with_the_rows_that_moved(bank, desk, people):
    replaced = file_quarter(bank, Q1, 100, 5)
    first, second = file_report(bank, Q1), file_quarter(bank, Q2, 200, 7, entity="other")
    desk.baseline()
    desk.sign(first)
    change = desk.propose("staged", WITH_FEES, "v2")
    page = f"/changes/{change}/restatement"
    assert page in people.risk_officer.page(f"/changes/{change}")
    assert "Recomputed 0 of 2 filings" in people.risk_officer.page(page)
    assert Work.objects.filter(kind="changes.recompute").count() == 2
    assert people.risk_officer.browser.get(f"{page}?lines-export=csv").status_code == 409

    assert restated(people, change) == {
        (first.filing, "all"): (100, 105),
        (first.filing, "credit"): (100, 100),
        (first.filing, "fee"): (0, 5),
        (second.filing, "all"): (200, 207),
        (second.filing, "credit"): (200, 200),
        (second.filing, "fee"): (0, 7),
    }
    assert set(Filing.objects.values_list("pk", flat=True)) == {replaced.filing, first.filing, second.filing}
    for code in ("all", "fee"):
        moved = f"{page}/filings/{first.filing}/lines/{code}"
        rows = rows_of(people.auditor.api("GET", f"{moved}/rows.csv"))
        assert [(row["Id"], row["Change ($)"]) for row in rows] == [("e2", "5.00")]
        assert (moved in people.auditor.page(page), moved in people.engineer.page(page)) == (True, False)
    assert "5.00" in people.auditor.page(moved)

    def exported(query=""):
        rows = rows_of(people.auditor.browser.get(f"{page}?lines-export=csv{query}"))
        return [(row["Filing"], row["Code"], row[Q1], row[Q2]) for row in rows]

    assert exported("&lines-filter=other") == [("Form, other", "all", "", "7.00"), ("Form, other", "fee", "", "7.00")]
    assert [len(exported()), len(exported("&all=1"))] == [4, 6]


def test_results_are_kept_until_the_change_or_a_filing_changes(bank, desk, people):
    first, second = file_quarter(bank, Q1, 100, 5), file_quarter(bank, Q2, 200, 7)
    change = desk.propose("staged", WITH_FEES, "v2")
    restated(people, change)
    kept = Recomputation.objects.get(filing=first.filing).pk

    bank.sql("report", TOTALS, bank.sql("staged", WITHOUT_FEES, bank.source(rows=[("e1", "a", "credit", 300)])))
    people.preparer.api("POST", f"/filings/{second.filing}/refresh", {})
    assert restated(people, change)[second.filing, "all"] == (300, 300)
    assert Recomputation.objects.get(filing=first.filing).pk == kept

    edited = version("staged", f"{WITH_FEES} WHERE kind = 'fee'", "v3", reason="Only fees.")
    people.engineer.api("PUT", f"/changes/{change}", edited)
    people.auditor.api("GET", f"/changes/{change}/restatement{first.path}/rows.csv", expect=404)
    assert restated(people, change)[first.filing, "all"] == (100, 5)


def test_what_cannot_be_measured_is_said_and_can_be_tried_again(bank, desk, people):
    line = file_quarter(bank, Q1, 100, 5)
    sql = "SELECT entries.* FROM entries JOIN kinds USING (kind)"
    inputs = [{"namespace": "warehouse", "name": name} for name in ("entries", "kinds")]
    change = desk.propose("staged", sql, "v2", inputs=inputs)
    found = listed(people, change)
    assert [(each["code"], each["before"], each["after"]) for each in found] == [
        ("all", "100.00", None),
        ("credit", "100.00", None),
        ("fee", "0.00", None),
    ]
    assert "No snapshot of “kinds”" in found[0]["remark"]
    page = people.auditor.page(f"/changes/{change}/restatement")
    assert ("Not measured on 3 lines" in page, "No change" in page) == (True, False)

    bank.sql("other", "FROM kinds", bank.source("kinds", "kind VARCHAR", [("fee",)], amount=None))
    people.auditor.browser.post(f"/changes/{change}/restatement")
    assert restated(people, change)[line.filing, "all"] == (100, 5)


def test_a_date_that_belongs_to_one_period_is_not_used_for_another(bank, desk, people):
    def since(day):
        return f"{WITHOUT_FEES} AND DATE '{day}' > DATE '2026-05-01'"

    first = file_quarter(bank, Q2, 100, 5, sql=f"{since('2026-04-01')} OR kind = 'credit'")
    second = file_quarter(bank, Q3, 200, 7, sql=f"{since('2026-07-01')} OR kind = 'credit'")
    found = {each["filing"]: each for each in listed(people, desk.propose("staged", since("2026-07-01"), "v2"))}
    assert (found[first.filing]["after"], found[second.filing]["after"]) == (None, "200.00")
    assert "has the date 2026-07-01, where this period's run had 2026-04-01" in found[first.filing]["remark"]

    moving = desk.propose("staged", f"{since('2026-07-01')} AND true", "v3", relative_dates=["quarter_start"])
    assert restated(people, moving)[first.filing, "all"] == (100, 0)


def test_a_run_that_only_claimed_the_version_is_not_shown_as_unmoved(bank, desk, people):
    line = file_quarter(bank, Q1, 100, 5, sql=WITH_FEES, really=WITHOUT_FEES)
    assert restated(people, desk.propose("staged", WITH_FEES))[line.filing, "all"] == (100, 105)


def test_a_line_whose_trace_stops_at_the_jobs_output_is_not_measured(bank, desk, people):
    file_quarter(bank, Q1, 100, 5)
    bank.parameters["reporting_date"] = Q2
    bank.sql("report", TOTALS, bank.source("staged", rows=[("e1", "a", "credit", 9)], system_of_record=None))
    cut = file_report(bank, Q2)
    assert restated(people, desk.propose("staged", WITH_FEES, "v2"))[cut.filing, "all"] == (9, None)


def test_a_revocation_shows_the_filings_and_lines_in_doubt_before_and_after(bank, desk, people):
    first = file_quarter(bank, Q1, 100, 5)
    change = desk.approved("staged", WITHOUT_FEES)
    file_quarter(bank, Q2, 200, 7, sql=WITH_FEES)
    page = f"/proposals/{change}/in-doubt"

    def in_doubt(query=""):
        rows = rows_of(people.auditor.browser.get(f"{page}?lines-export=csv{query}"))
        return [(row["Filing"], row["Code"]) for row in rows]

    expected = [(str(Filing.objects.get(pk=first.filing)), code) for code in ("all", "credit")]
    assert "<strong>1 filing</strong> would be in doubt" in people.risk_officer.page(f"/changes/{change}")
    assert (in_doubt(), in_doubt("&last_day=2099-01-01")) == (expected, [])
    assert people.auditor.browser.get(f"{page}?last_day=soon").status_code == 400

    desk.decide(change, "revoke")
    assert (page in people.auditor.page(f"/changes/{change}"), in_doubt()) == (True, expected)
    desk.approved("staged", WITHOUT_FEES)
    assert in_doubt() == []


@pytest.mark.slow
def test_a_version_that_only_a_baseline_approved_is_recomputed(bank, desk, people):
    first = file_quarter(bank, Q1, 100, 5)
    file_quarter(bank, Q2, 200, 7, sql=WITH_FEES)
    baseline = desk.baseline()
    [page] = (each.restatement_url() for each in Candidate.objects.all() if each.logic.sql == WITH_FEES)
    assert page in people.auditor.page(f"/baselines/{baseline}")
    assert "Recomputed 0 of 2 filings" in people.auditor.page(page)
    settle()
    moved = f"{page}/filings/{first.filing}/lines/all"
    assert moved in people.auditor.page(page)
    assert "from $100.00 to $105.00" in people.auditor.page(moved)

    run = Run.objects.named([first.run_id]).get()
    reach.check(fault := BadVersion(run.job_id, run.version.fingerprint, baseline))
    assert [line.after for line in reach.measure(fault, Filing.objects.get(pk=first.filing)).moved] == [105, 5]


@pytest.mark.slow
def test_a_date_in_the_sql_of_runs_that_name_no_period_is_not_carried_into_the_past(bank, desk, people):
    sql = "SELECT * FROM entries WHERE account <= '{}' OR kind <> 'fee'"
    first = file_quarter(bank, Q1, 100, 5, sql=sql.format(Q1), parameters={})
    lines = listed(people, desk.propose("staged", f"{sql.format('2026-01-01')} OR false", "v2"))
    assert {(line["filing"], line["after"]) for line in lines} == {(first.filing, None)}
    assert all("names no reporting_date" in str(line) for line in lines)
