"""Tables, several data sheets, and formulas as Excel itself stores them."""

import re
import zipfile
from decimal import Decimal

import pytest

from tests.engine.workbooks.books import LOANS, PERIOD, RATES, proved, rows_of, source, trace_of, write
from tests.support import tables
from tieout_engine.backends.base import Limits
from tieout_engine.workbooks import questions


@pytest.mark.slow
def test_a_table_is_weighted_by_a_mapping_that_is_another_input(tmp_path):
    fees = tables.from_rows(tmp_path, "fees", "fee_id TEXT, note TEXT, amount DECIMAL(9,2)", [("01", "a", "2.50"), ("02", "b", "4")], tags={"row_key": "fee_id", "amount": "amount"})  # fmt: skip
    weights = tables.from_rows(tmp_path, "weights", "kind TEXT, weight DECIMAL(4,2)", list(RATES.items()))

    def finish(book, data, form):
        weighted = {"header": "weighted", "formula": "=[@amount]*INDEX(weights!B:B,MATCH([@kind],weights!A:A,0))", "total_function": "sum"}  # fmt: skip
        columns = [*({"header": each} for each in LOANS[0]._fields), weighted]
        data.add_table("A1:F62", {"name": "Loans", "columns": columns, "total_row": True})
        for name, rows in {
            "Weights": [("Kind", "Weight"), *((kind, float(rate)) for kind, rate in RATES.items())],
            "Q3 fees": [("Amount", "Fee ID"), (4, 2), (2.5, 1)],
        }.items():
            sheet = book.add_worksheet(name)
            for row, values in enumerate(rows):
                sheet.write_row(row, 0, values)

    rows = rows_of(lambda x: RATES[x.kind])
    outputs = {
        "total": ("=Loans[[#Totals],[weighted]]", sum(rows.values())),
        "with_fees": ("=SUM(Loans[weighted])+SUM('Q3 fees'!A:A)", sum(rows.values()) + Decimal("6.5")),
    }
    path, parameters = write(tmp_path, outputs, also=finish), PERIOD | {"sheet:Q3 fees": "fees"}
    trace = trace_of(path, source(tmp_path), fees, weights, parameters=parameters)
    lines = proved(trace, list(outputs))
    assert [(each.status, each.why) for each in lines.values()] == [("proven", "")] * 2
    assert lines["total"].rows == rows
    assert lines["with_fees"].rows == rows | {("fees", "01"): Decimal("2.5"), ("fees", "02"): 4}


@pytest.mark.slow
def test_a_formula_that_excel_stores_once_for_its_copies_is_the_same_logic(tmp_path):
    rows = rows_of(lambda x: x.share + x.share * x.share)
    path = write(tmp_path, {"value": ("=SUM(loans!F:G)", sum(rows.values()))}, helpers={"a": "=C#*$E#", "b": "=F#*$E#"})

    def shared(found):
        column, row = found[1], int(found[2])
        first = row - (row - 2) % 25  # Excel starts a new group every so often
        group = f't="shared" si="{ord(column) * 100 + first}"'
        formula = (
            f'<f {group} ref="{column}{row}:{column}{row + 24}">{found[3]}</f>' if row == first else f"<f {group}/>"
        )
        return f'<c r="{column}{row}">{formula}'

    with zipfile.ZipFile(path) as old, zipfile.ZipFile(stored := tmp_path / "shared.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(name, re.sub(r'<c r="([FG])(\d+)"><f>(.*?)</f>', shared, old.read(name).decode()))
        assert new.read("xl/worksheets/sheet1.xml").count(b'"shared"') == 2 * len(LOANS)
    one, other = (questions.logic_of(each, ["loans"], PERIOD, Limits()) for each in (path, stored))
    assert one == other
    [line] = proved(trace_of(stored, source(tmp_path)), ["value"]).values()
    assert (line.status, line.rows) == ("proven", rows)
