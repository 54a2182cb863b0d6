from decimal import Decimal

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from reviews.filings.line_cells import read_selector, selector_as_text
from reviews.filings.models import FiledLine, Report
from tests.support.bank import NET
from tests.support.events import dataset, declaration
from tests.support.sharing import shared

TEXT = st.text("ab ;=\\(k)", max_size=6)
ROW = {"code": "L1", "title": "Deposits", "namespace": "warehouse", "dataset": "report", "column": "value"}


def report_form(*rows):
    fields = {f"form-{n}-{name}": value for n, row in enumerate(rows) for name, value in row.items()}
    return {"title": "Form", "slug": "form", "form-TOTAL_FORMS": len(rows), "form-INITIAL_FORMS": 0, **fields}


@pytest.mark.slow
@given(st.dictionaries(TEXT.filter(bool), TEXT | st.none(), max_size=3))
@example({"a": "(blank)", " ": " ", "b": None, "c": ""})
def test_a_selector_survives_the_form(where):
    assert read_selector(selector_as_text(where)) == where


def test_a_mistake_in_one_line_keeps_what_was_typed_in_the_others(people):
    page = people.preparer.browser.post("/new-report", report_form(ROW, ROW | {"code": "L2", "where": "RCON2200"})).text
    assert ("Write column = value" in page, 'value="Deposits"' in page, Report.objects.count()) == (True, True, 0)


def test_a_new_report_does_not_overwrite_one_of_the_same_name(bank, people):
    bank.define(column="kept")
    assert "already a report" in people.preparer.browser.post("/new-report", report_form(ROW)).text
    assert Report.objects.get().lines[0].column == "kept"


def test_lines_are_edited_and_removed(bank, people):
    bank.define()
    rows = ROW | {"DELETE": "on"}, ROW | {"code": "L2", "where": "code = X; entity = bank"}, {}
    people.preparer.browser.post("/reports/form/edit", report_form(*rows) | {"form-INITIAL_FORMS": 1})
    assert [(line.code, line.where) for line in Report.objects.get().lines] == [("L2", {"code": "X", "entity": "bank"})]


@pytest.mark.parametrize(
    ("typed", "rounding", "filed"),
    [
        ("4,218", "1000", 4218000),
        ("(1,234.50)", "0.01", "-1234.5"),
        (" $7 ", "1000000", 7000000),
        ("4,21", "1000", None),
    ],
)
def test_values_are_typed_in_the_unit_filed(bank, people, typed, rounding, filed):
    bank.define()
    form = {"entity": "bank", "period": "2026-09-30", "rounding": rounding}
    draft = people.preparer.browser.post("/reports/form/new-filing", form).url
    people.preparer.browser.post(f"{draft}/edit", {"values.L1": typed})
    assert [line.filed for line in FiledLine.objects.all()] == [filed and Decimal(filed)]


def test_a_line_without_a_namespace_takes_the_only_dataset_of_its_name(bank, people):
    def define(name):
        return people.preparer.browser.post("/new-report", report_form(ROW | {"namespace": "", "dataset": name})).text

    bank.send(declaration("load", bank.clock, *map(dataset, ("db.eu.rc", "db.us.rc", "db.us.arc"))))
    assert "Several datasets are called so: “db.eu.rc” in “warehouse”; “db.us.rc” in “warehouse”." in define("rc")
    assert "No event has named “s.rc”" in define("s.rc")
    define("us.rc")
    assert Report.objects.get().lines[0].dataset == ("warehouse", "db.us.rc")


def test_a_short_name_is_made_from_the_title_where_it_can_be(people):
    def define(title):
        return people.preparer.browser.post("/new-report", report_form(ROW) | {"title": title, "slug": ""})

    assert "None can be made from this title." in define("報告").text
    assert define("Schedule RC").url == "/reports/schedule-rc"


def test_a_new_filing_starts_from_the_last_run_or_from_an_earlier_filing(bank, people):
    filing = shared(bank.simple_line).filing
    bank.parameters = {"reporting_date": "2026-12-31", "entity": "branch"}
    bank.sql("report", NET.format("entries"), bank.source())
    assert all(
        f'value="{each}"' in people.preparer.page("/reports/form/new-filing") for each in bank.parameters.values()
    )
    again = people.preparer.page("/reports/form/new-filing", like=filing)
    assert all(f'value="{each}"' in again for each in ("2026-09-30", "bank"))
