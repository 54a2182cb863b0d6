import io
from datetime import UTC, datetime
from decimal import Decimal

import pytest
from openpyxl import load_workbook
from python_calamine import CalamineWorkbook

from lineage_app.core.web.exports import xlsx_response
from lineage_app.journal.models import Entry
from tests.support.sharing import shared
from tieout_client import workbooks
from tieout_engine.errors import TooLarge


def cells(response):
    return list(load_workbook(io.BytesIO(response.getvalue())).active.iter_rows())


def written(value):
    [title], [cell] = cells(xlsx_response("t", ["=title"], [[value]], count=1))
    assert (title.value, title.data_type) == ("=title", "s")
    return cell


@pytest.mark.parametrize(
    "text", ["=1+1", "{=A1}", "@A1", "-5", "007", " a ", "https://example.com", "<r><t>a</t></r>", "é💶\nb"]
)
def test_text_stays_text(text):
    cell = written(text)
    assert (cell.value, cell.data_type, cell.hyperlink) == (text, "s", None)


def test_a_long_table_with_gaps_and_control_characters_is_read_back_whole():
    rows = [[f"a\x01_x0041_\r{number}", "", number] for number in range(5000)]
    response = xlsx_response("t", ["a", "b", "c"], rows, count=len(rows))
    assert (
        CalamineWorkbook.from_filelike(io.BytesIO(response.getvalue()))
        .get_sheet_by_index(0, load_merged_cells=False)
        .to_python()[1:]
        == rows
    )


@pytest.mark.parametrize(
    ("amount", "shown"), [("9999999999999.99", "#,##0.00"), ("-0.07", "#,##0.00"), ("0.000000125", "#,##0.000000000")]
)
def test_an_amount_is_a_number_that_shows_all_its_decimals(amount, shown):
    cell = written(Decimal(amount))
    assert (Decimal(str(cell.value)), cell.data_type, cell.number_format) == (Decimal(amount), "n", shown)


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (Decimal("12417893123456.41"), "12417893123456.41"),
        (2**63, "9223372036854775808"),
        ("a\ud800", "a\\ud800"),
        (datetime(2026, 9, 30, tzinfo=UTC), "2026-09-30T00:00:00+00:00"),
    ],
)
def test_what_a_spreadsheet_cannot_hold_as_it_is_gets_spelled_out(value, text):
    assert written(value).value == text


@pytest.mark.parametrize("text", ["x" * 32_768, "💶" * 16_384], ids=["letters", "emoji"])
def test_a_cell_that_is_too_long_is_refused_and_not_cut(text):
    with pytest.raises(TooLarge, match="32,768 characters in a cell"):
        written(text)


def test_rows_beyond_the_count_are_not_dropped(monkeypatch):
    monkeypatch.setattr(workbooks, "MAX_ROWS", 1)
    with pytest.raises(TooLarge):
        xlsx_response("t", ["n"], [[1], [2]], count=1)


def test_a_line_s_rows_are_exported_on_record_or_refused_past_the_limit(bank, people, monkeypatch):
    line, asked = shared(bank.simple_line), {"rows-export": "xlsx"}
    assert "rows-export=xlsx" in people.auditor.page(line.path)
    _, *rows = cells(people.auditor.browser.get(line.path, asked))
    assert sum(Decimal(str(row[-1].value)) for row in rows) == Decimal("77.25")
    monkeypatch.setattr(workbooks, "MAX_ROWS", len(rows) - 1)
    refused = people.auditor.browser.get(line.path, asked)
    assert (refused.status_code, "export it as CSV" in refused.text) == (413, True)
    assert Entry.objects.filter(kind="rows_exported").count() == 1


def test_a_table_too_large_for_a_zip_is_refused_before_its_first_byte():
    with pytest.raises(TooLarge, match="30,000,000 cells"):
        xlsx_response("t", ["title"] * 30, [], count=1_000_000)
