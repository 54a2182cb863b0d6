import csv
import io
import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from lineage_app.graph.models import Column, Dataset, Job, Run
from lineage_app.ingest.models import Intake
from reviews.filings.models import LineProof
from tests.support.bank import NET
from tests.support.events import dataset, event
from tests.support.sharing import shared

MARKUP = "<script>alert(1)</script>"


def exported(person, path, name, **query):
    content = person.page(path, **{f"{name}-{key}": value for key, value in (query | {"export": "csv"}).items()})
    return list(csv.reader(io.StringIO(content)))[1:]


def row_page(line, number=1):
    source = next(iter(LineProof.objects.get(line__filing=line.filing).trace.tables))
    return f"{line.path}/rows/{source}/{number}"


def test_the_home_page_shows_what_needs_attention_until_a_new_filing_replaces_it(bank, people):
    bank.sql("report", NET.format("entries"), bank.source())
    bank.file("80")
    bank.send({"no": "job"})
    assert all(text in people.auditor.page("/") for text in ("$2.75 of the filed value is unexplained.", "1 event</a>"))
    bank.file("77.25")
    assert "unexplained" not in people.auditor.page("/")


def test_a_filing_shows_its_unit_and_the_prior_period(bank, people):
    bank.file("4066000", rounding="1000", period="2026-06-30")
    page = people.auditor.page(f"/filings/{bank.file('-4218000', rounding='1000').filing}")
    assert "in thousands of dollars" in page
    assert re.findall(r'lines/L1">([\d,()]+)</a>', page) == ["(4,218)", "4,066"]


@pytest.mark.parametrize(
    ("query", "keys"),
    [
        ({}, "e1 e2 e3"),
        ({"sort": "5"}, "e2 e3 e1"),
        ({"sort": "-3"}, "e3 e2 e1"),
        ({"sort": "nonsense", "page": "-1"}, "e1 e2 e3"),
        ({"filter": "(30.25)"}, "e2"),
        ({"filter": "' OR 1=1 --"}, ""),
    ],
)
def test_source_rows_sort_and_filter_alike_on_the_page_and_in_the_export(bank, people, query, keys):
    line = shared(bank.simple_line)
    page = people.auditor.page(line.path, **{f"rows-{name}": value for name, value in query.items()})
    assert (
        re.findall(r">(e\d)</a>", page)
        == [row[2] for row in exported(people.auditor, line.path, "rows", **query)]
        == keys.split()
    )


def test_an_engineer_sees_the_proof_and_none_of_the_rows(bank, people):
    line = shared(bank.simple_line)
    for query in ({}, {"rows-export": "csv"}):
        page = people.engineer.page(line.path, **query)
        assert ("Ties to $77.25" in page, "30.25" in page) == (True, False)


def test_a_row_masks_personal_data_and_only_the_lines_own_rows_can_be_opened(bank, people):
    rows = [("e1", "Secret Holder", "credit", "5"), ("e2", "b", "void", "1")]
    bank.sql("report", NET.format("entries"), bank.source(rows=rows, pii="account"))
    line = bank.file("5")
    page = people.auditor.page(row_page(line))
    assert ("credit" in page, "Personal data, masked" in page, "Secret Holder" in page) == (True, True, False)
    assert people.auditor.browser.get(row_page(line, 2)).status_code == 404


def test_search_finds_lines_datasets_jobs_columns_runs_and_snapshots(bank, people):
    shared(bank.simple_line)
    snapshot = Run.objects.get(run_id="staged-1").inputs.get().snapshot
    for text, found in {
        "depos": "lines",
        "STAGED": "datasets jobs runs",
        "kind": "columns",
        snapshot: "datasets runs",
        "%": "",
    }.items():
        assert re.findall(r'<section id="(\w+)"', people.auditor.page("/search", q=text)) == found.split()


@pytest.mark.slow
def test_what_a_pipeline_sends_stays_text(bank, people):
    inputs = [dataset(MARKUP, fields={MARKUP: MARKUP}, tags={MARKUP: True}), dataset("=SUM(A1)")]
    described = {"sql": f"SELECT 1 AS x WHERE '{MARKUP}'", "parameters": {MARKUP: MARKUP}, "version": MARKUP}
    bank.send(
        event("COMPLETE", MARKUP, MARKUP, "2026-10-01T00:00Z", inputs=inputs, outputs=[dataset("report")], **described)
    )
    line = bank.file("1", runs=[MARKUP])
    pages = [each.get_absolute_url() for model in (Dataset, Job, Run, Column, Intake) for each in model.objects.all()]
    for path in [*pages, line.path, "/", "/runs", "/events", "/search"]:
        assert "<script>alert" not in people.auditor.page(path, q=MARKUP), path
    assert ["'=SUM(A1)", "warehouse"] in exported(people.auditor, "/datasets", "datasets")


@pytest.mark.slow
def test_every_column_of_every_table_sorts_and_every_table_filters_and_exports(bank, people):
    line = shared(bank.simple_line)
    details = [model.objects.last().get_absolute_url() for model in (Dataset, Job, Run)]
    details.append(Column.objects.get(name="value").get_absolute_url())
    for path in [*details, line.path, f"/filings/{line.filing}", "/", "/reports", "/reports/form", "/events"]:
        tables = re.findall(r'id="(\w+)-sort-(\d+)"', people.auditor.page(path))
        assert tables, path
        for name, column in tables:
            assert exported(people.auditor, path, name, sort=f"-{column}"), (path, name)
            assert exported(people.auditor, path, name, filter="no such text") == []


@pytest.mark.slow
def test_pages_make_no_more_queries_as_there_is_more_to_show(bank, people):
    def queries(line):
        counts = {}
        for path in ("/", "/runs", "/events", "/datasets", f"/filings/{line.filing}", line.path):
            with CaptureQueriesContext(connection) as captured:
                people.auditor.page(path)
            counts[path.replace(str(line.filing), "N", 1) if "filings" in path else path] = len(captured)
        return counts

    people.auditor.page("/")
    few = queries(bank.simple_line())
    table = bank.source()
    for name in ("a", "b", "c"):
        table = bank.sql(name, f"FROM {table.name}", table)
    bank.sql("report", NET.format("c"), table)
    assert queries(bank.file("77.25")) == few
