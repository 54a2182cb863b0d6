import io
from datetime import date
from decimal import Decimal

import msgspec
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from openpyxl import load_workbook

from lineage_app.formats.filed_files.statements import Options
from lineage_app.formats.filed_files.values import read_filed_values
from lineage_app.journal.models import Entry
from reviews.entities.models import Entity
from reviews.filings.definitions import Form, schedules_of
from reviews.filings.filed_files.exports import write_values
from reviews.filings.filed_files.workbooks import write_workbook
from reviews.filings.models import FiledLine, Filing
from tests.support.closing import Close
from tieout_engine.report_lines import Line, LineKind, Place

AWKWARD = [
    "007",
    "=1+1",
    "'=1",
    "-5",
    "+1 212",
    "a\nb",
    "a\r\nb",
    "x\n" * 30 + "y",
    "1,234",
    "Yes",
    "_x0041_",
    "<r>a</r>",
]
AWKWARD += [
    '"',
    "a;b|c\td",
    "é😀",
    "in millions of euros",
    "As of 6/30/2020",
    "Entity",
    "Code",
    "L0",
    "-",
    "\x01",
    "1E5",
]
TEXTS = st.sampled_from(AWKWARD) | st.text("a0 ='\",;\n-$€%", min_size=1, max_size=8).map(str.strip).filter(bool)
NUMBERS = st.integers(-2000, 2000) | st.integers(-(10**18), 10**18)
VALUES = {
    LineKind.AMOUNT: st.builds(lambda n, places: Decimal(n).scaleb(-places), NUMBERS, st.integers(0, 3)),
    LineKind.COUNT: NUMBERS.map(Decimal),
    LineKind.RATIO: st.builds(lambda n, places: Decimal(n).scaleb(-places), NUMBERS, st.integers(2, 12)),
    LineKind.TEXT: TEXTS,
}
PLACES = st.builds(
    Place, *map(st.sampled_from, (["", "RC", "rc", "a/b", "Cover"], ["", "1", "2"], ["", "A", "B"])), TEXTS
)


@st.composite
def items(draw):
    kind, place = draw(st.sampled_from(LineKind)), draw(PLACES)
    unit = draw(st.sampled_from(["", "%", "days"])) if kind in (LineKind.RATIO, LineKind.COUNT) else ""
    placed = msgspec.structs.asdict(place) | {"also_at": draw(st.lists(PLACES, max_size=1))}
    return {"title": draw(TEXTS), "kind": kind, "unit": unit, **placed}, draw(st.none() | VALUES[kind])


@pytest.mark.slow
@settings(derandomize=True, max_examples=120, deadline=None)
@given(
    st.lists(items(), min_size=1, max_size=6),
    st.sampled_from(["0.01", "1", "100", "1000", "1000000"]).map(Decimal),
    st.sampled_from(["USD", "EUR", "CHF", "CAD", "KES"]),
    TEXTS.filter(str.isprintable),
)
@example([({"title": each, "kind": LineKind.TEXT}, each) for each in AWKWARD], Decimal(1), "USD", "bank")
@example([({"title": "Number of loans"}, Decimal(1234))], Decimal(1000), "USD", "bank")
def test_both_exports_are_read_back_with_no_options(items, rounding, currency, entity):
    lines = [Line(f"L{n}", **fields) for n, (fields, _) in enumerate(items)]
    filing = Filing(title=entity, entity=entity, period=date(2026, 9, 30), rounding=rounding, currency=currency)
    filing.form = Form(schedules_of(lines, {"RC": entity}))
    filing.entity_record = Entity(code=entity, name="First Bank, N.A.", regulator_id="480228")
    filed = [FiledLine(code=line.code, pinned_definition=msgspec.to_builtins(line)) for line in lines]
    for line, (_, value) in zip(filed, items, strict=True):
        line.value = value
    for content in write_values(filing, filed), write_workbook(filing, filed, "Draft", [["L0", "L0", "5"]]):
        read = read_filed_values(content, lines, Options(), currency=currency)
        assert (read.filer, read.period, read.bad_lines, read.unknown_codes) == (entity, filing.period, [], [])
        values = {code: value.filed for code, value in read.values.items()}
        assert values == {line.code: line.value for line in filed if line.value is not None}
        assert read.rounding == rounding or not any(line.is_amount for line in filed)
        for line in (line for line in filed if line.definition.kind == LineKind.RATIO):
            assert line.definition.scale(1, currency, values.get(line.code)) == line.definition.scale(
                1, currency, line.filed
            )


@pytest.fixture
def close(bank):
    close = Close(bank)
    close.run()
    return close


def test_the_workbook_is_laid_out_like_the_form(close):
    cell = {
        "dataset": {"namespace": "warehouse", "name": "figures"},
        "column": "total",
        "schedule": "RC-N",
        "number": "1",
    }
    lines = [
        {"code": "A", "title": "Loans > Farms", **cell, "form_column": "A", "column_title": "Past due"},
        {"code": "B", "title": "Loans > Farms", **cell, "form_column": "B", "column_title": "Share"},
        {"code": "T", "title": "=NOW()", "kind": "text", "schedule": "CI"},
    ]
    lines[1] |= {"kind": "ratio", "unit": "%"}
    edits = [{"id": "Q1", "kind": "quality", "formula": "cc:A > 0", "message": "It is negative."}]
    close.define(lines, edits=edits, currency="EUR", schedules=[{"code": "RC-N", "title": "Past due loans"}])
    close.start(rounding="1000", values={"A": "-4218000", "B": "32.9400", "T": "=1+1"})
    close.people.preparer.api("POST", f"/filings/{close.filing}/edits/Q1/explanation", {"text": "=A refund."})
    reply = close.people.engineer.api("GET", f"/filings/{close.filing}/workbook.xlsx")
    book = load_workbook(io.BytesIO(reply.getvalue()))
    assert book.sheetnames == ["Cover", "RC-N", "CI", "Explanations"]
    assert list(book["Explanations"].values)[-1] == ("Q1", "It is negative.", "=A refund.")
    rows = [[cell for cell in row if cell is not None] for row in book["RC-N"].values]
    assert rows[0] == ["Past due loans"]
    stated = {"Status": "Draft, not signed", "Entity": "bank", "Unit": "thousands", "Currency": "EUR"}
    assert dict(rows[1:8]).items() >= stated.items()
    header = ["Line", "Caption", "Code", "Column A\nPast due", "Code", "Column B\nShare"]
    assert rows[-3:] == [header, ["Loans"], ["1", "Farms", "A", -4218, "B", 32.94]]
    assert book["RC-N"]["F12"].number_format.startswith('#,##0.0000"%"')
    assert not [cell for sheet in book for row in sheet for cell in row if cell.data_type == "f"]


@pytest.mark.parametrize("name", ["workbook.xlsx", "values.csv"])
def test_an_export_waits_for_pending_lines_is_journalled_and_can_be_filed_again(close, name):
    close.define()
    preparer, body = close.people.preparer, {"entity": "bank", "period": "2026-09-30", "rounding": "1"}
    waiting = preparer.api("POST", "/reports/form/filings", body).json()["id"]
    assert "pending" in preparer.api("GET", f"/filings/{waiting}/{name}", expect=409).json()["detail"]
    close.start(from_pipeline=True, values={"signer": "Yes"})
    before, reply = close.values, preparer.browser.get(f"/filings/{close.filing}/{name}")
    assert "-draft." in reply["Content-Disposition"]
    assert Entry.objects.filter(kind="filing_exported").count() == 1
    close.filing = preparer.api("POST", f"/reports/form/filed-files?name={name}", reply.getvalue()).json()["id"]
    assert close.values == before


def test_a_count_from_the_pipeline_is_exported_as_a_whole_number(bank):
    (close := Close(bank).ready()).start()
    assert b",count,4,count," in bank.people.preparer.api("GET", f"/filings/{close.filing}/values.csv").getvalue()
