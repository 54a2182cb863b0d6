"""A workbook's logic is the same whatever rows it holds, and can be run on others."""

import zipfile
from decimal import Decimal

import pytest
from msgspec import structs

from lineage_app.proofs.rows.engine import workspace
from tests.engine.workbooks.books import (
    LOANS,
    PERIOD,
    RATES,
    as_cell,
    proved,
    rows_of,
    some_loans,
    source,
    trace_of,
    write,
)
from tests.support import proofs, tables
from tieout_engine.backends.base import Limits
from tieout_engine.errors import BadInput, TooLarge
from tieout_engine.hops.single_hop import read_cells, run_hop
from tieout_engine.tables.cells import Cell
from tieout_engine.traces import Hop, Read, Workbook
from tieout_engine.workbooks import questions
from tieout_engine.workbooks.files import check_workbook
from tieout_engine.workbooks.layout import layout_of
from tieout_engine.workbooks.logic import logic_of
from tieout_engine.workbooks.reading import read_book

HELPERS = {"weighted": "=C#*VLOOKUP(B#,rates!$A$1:$B$3,2,FALSE)"}


def report(folder, loans=LOANS, *, top=0, day=46295, kind="corp"):
    first, last = top + 2, top + 1 + len(loans)

    def finish(book, data, form):
        data.write_row(last, 0, ["Total", None, f"=SUM(C{first}:C{last})"])
        data.write_column(0, 0, ["Loans at the end of the quarter"][:top])
        form.write("E1", day)

    outputs = {
        "chosen": (f'=SUMIFS(loans!F{first}:F{last},loans!B{first}:B{last},"{kind}")', sum(x.amount * RATES[kind] for x in loans if x.kind == kind)),
        "total": (f"=loans!C{last + 1}", sum(x.amount for x in loans)),
        "overdue": ('=SUMIF(loans!D:D,"<="&E1,loans!C:C)', sum(x.amount for x in loans if as_cell(x.due) <= day)),
        "first": (f"=loans!C{first}", loans[0].amount),
    }  # fmt: skip
    return write(folder, outputs, loans=loans, top=top, helpers=HELPERS, also=finish)


def logic(path, parameters=PERIOD):
    return questions.logic_of(path, ["bank.loans"], parameters, Limits())


def test_next_quarters_longer_sheet_has_the_same_logic(tmp_path):
    first = logic(report(tmp_path))
    assert first.entries["form!B1"] == '=SUMIFS(loans[weighted],loans[kind],"corp")'
    assert first.entries["loans[weighted]"] == "=loans[amount]@*VLOOKUP(loans[kind]@,rates!A1:B3,2,FALSE)"
    assert first.entries["form!E1"] == "$reporting_date"
    assert logic(report(tmp_path, some_loans(75), top=3, day=46387), {"reporting_date": "2026-12-31"}) == first
    assert logic(report(tmp_path, kind="mort")).digest != first.digest


# Each writes one of two workbooks, which give different outputs.
CHANGES = {
    "a helper with a pasted column's header": lambda book, data, form, n: form.write("B1", f"=SUM(loans!{'CF'[n]}:{'CF'[n]})"),
    "a rate that SUMIF reaches unasked": lambda book, data, form, n: (data.write_column("J2", [1, 2 + n]), form.write("B1", '=SUMIF(rates!A1:A2,"retail",loans!J2)')),
    "a formula for many cells": lambda book, data, form, n: form.write_array_formula("B1:B3", f"{{=rates!B1:B3*{2 + n}}}"),
    "the day from which dates count": lambda book, data, form, n: setattr(book, "date_1904", bool(n)),
}  # fmt: skip


@pytest.mark.parametrize("name", CHANGES)
def test_a_change_that_is_easy_to_miss_is_another_logic(tmp_path, name):
    def digest(n):
        book = read_book(write(tmp_path, {}, helpers={"amount": "=C#*2"}, also=lambda *parts: CHANGES[name](*parts, n)))
        return logic_of(book, layout_of(book, [["loans"]], {}), [["loans"]], "").digest

    assert digest(0) != digest(1)


def test_a_huge_list_of_parts_is_refused_unread(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "parts.xlsx", "w") as archive:
        for n in range(100):
            archive.writestr(str(n) * 30_000, "")
    with pytest.raises(TooLarge, match="10,000 parts"):
        check_workbook(path)


@pytest.mark.slow
def test_rows_in_another_order_are_proven_through_a_later_hop(tmp_path):
    trace = trace_of(report(tmp_path, LOANS[::-1], top=2), source(tmp_path), fields=["form!B3"])
    trace.tables["book"] = structs.replace(trace.tables.pop("result"), name="book")
    sql = 'SELECT "form!B3" - 0.5 * chosen AS value FROM book'
    value = sum(rows_of(weight := lambda x: Decimal("0.5") if x.kind == "corp" else 1).values())
    hop = Hop(2, "later", 2, "jobs", "later", "v1", "g", {}, sql, "duckdb", None, None, 1, [Read("book")])
    trace.tables["result"] = proofs.stored(
        tables.from_rows(tmp_path, "result", "value DECIMAL(18,3)", [[value]]), hop=hop
    )
    [line] = proved(trace, ["value"]).values()
    assert (line.status, line.why, line.rows) == ("proven", "", rows_of(weight))


@pytest.mark.parametrize("loans", [some_loans(130), LOANS[5:20], []], ids=["more", "fewer", "none"])
@pytest.mark.many_cases
def test_its_logic_runs_on_other_rows_and_another_date(tmp_path, loans):
    trace = trace_of(report(tmp_path), source(tmp_path, loans), parameters={"reporting_date": "2026-09-10"})
    table = trace.tables["result"]
    table.hop.workbook = Workbook(table.snapshot, PERIOD["reporting_date"])
    with workspace() as space:
        table.snapshot = run_hop(trace, "result", space)
        found = read_cells(trace, [Cell("result", name, {}) for name in ("chosen", "total", "overdue", "first")], space)
    sums = [sum(rows_of(weight, loans).values()) for weight in (lambda x: x.kind == "corp", lambda x: 1, lambda x: x.id <= 9)]  # fmt: skip
    # A formula that picks a row by its place means nothing once rows have gone.
    assert [each.computed for each in found] == [*sums, LOANS[0].amount if len(loans) > len(LOANS) else None]


def test_a_preview_finds_the_headers_and_the_names(tmp_path):
    preview = questions.preview(report(tmp_path, top=2), Limits(), rows=4, columns=2)
    loans = preview.sheets[0]
    assert (loans.name, loans.rows, loans.header_row, loans.headers[-1]) == ("loans", 64, 3, "weighted")
    assert loans.cells[2:] == [["id", "kind"], ["1", "retail"]]
    assert {each.name: each.cell for each in preview.names}["total"] == "form!B3"


def test_the_cells_behind_an_output_show_no_data(tmp_path):
    behind = questions.cells_behind(report(tmp_path), ["chosen"], ["bank.loans"], PERIOD, Limits())
    shown = {each.address: (each.formula, each.value) for each in behind.cells}
    assert shown["loans!F2:F61"] == ("=C2*VLOOKUP(B2,rates!$A$1:$B$3,2,FALSE)", "")
    assert (shown["loans!C2:C61"], shown["rates!B2"]) == (("", ""), ("", "0.75"))
    assert "loans!D2:D61" not in shown


def test_a_workbook_that_is_cut_short_is_refused_as_damaged(tmp_path):
    (path := report(tmp_path)).write_bytes(path.read_bytes()[:-100])
    with pytest.raises(BadInput, match="damaged"):
        questions.preview(path, Limits())
