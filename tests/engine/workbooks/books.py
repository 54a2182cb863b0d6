"""Writes workbooks over a small book of loans, and proves their outputs straight on the engine."""

import uuid
from datetime import date, timedelta
from decimal import Decimal
from typing import NamedTuple

import xlsxwriter

from lineage_app.proofs.rows.engine import workspace
from tests.support import proofs, tables
from tieout_engine.prover import prove
from tieout_engine.tables.cells import Cell
from tieout_engine.traces import Ending, Hop, Read, Trace


class Loan(NamedTuple):
    id: int
    kind: str
    amount: Decimal
    due: date
    share: Decimal


KINDS = ["corp", "retail", "mort"]
COLUMNS = "id INT, kind TEXT, amount DECIMAL(18,2), due DATE, share DECIMAL(5,2)"
RATES = {"corp": Decimal(1), "retail": Decimal("0.75"), "mort": Decimal("0.35")}
PERIOD = {"reporting_date": "2026-09-30"}


def some_loans(count=60):
    return [
        Loan(n, KINDS[n % 3], Decimal(1000 * n * (-1 if n % 10 == 0 else 1) + 25 * (n % 4)) / 100, date(2026, 9, 1) + timedelta(n), Decimal(n % 5) / 4)
        for n in range(1, count + 1)
    ]  # fmt: skip


LOANS = some_loans()


def as_cell(value):
    return (value - date(1899, 12, 30)).days if isinstance(value, date) else float(value) if isinstance(value, Decimal) else value  # fmt: skip


def write(folder, outputs, *, loans=LOANS, top=0, helpers=(), also=None):
    """`outputs` has each name's formula and saved value. They go two rows apart in column B of the sheet `form`."""
    path = folder / f"{uuid.uuid4().hex}.xlsx"
    with xlsxwriter.Workbook(path) as book:
        data, form, rates = map(book.add_worksheet, ("loans", "form", "rates"))
        data.write_row(top, 0, [*Loan._fields, *dict(helpers)])
        for row, loan in enumerate(loans, start=top + 1):
            data.write_row(row, 0, [*map(as_cell, loan), *(each.replace("#", str(row + 1)) for each in dict(helpers).values())])  # fmt: skip
        for row, (kind, rate) in enumerate(RATES.items()):
            rates.write_row(row, 0, [kind, float(rate)])
        for row, (name, (formula, value)) in enumerate(outputs.items()):
            form.write_formula(2 * row, 1, formula, value=float(value)) if formula else form.write(2 * row, 1, value)
            book.define_name(name, f"=form!$B${2 * row + 1}")
        if also:
            also(book, data, form)
    return path


def source(folder, loans=LOANS, **tags):
    return tables.from_rows(folder, "bank.loans", COLUMNS, loans, tags={"row_key": "id", "amount": "amount"} | tags)


def trace_of(path, *inputs, fields=(), parameters=PERIOD, **more):
    hop = Hop(1, "run", 1, "jobs", "job", "v1", "f", parameters, "", "", None, None, 1, [Read(t.name) for t in inputs], **more)  # fmt: skip
    trace = Trace({each.name: proofs.stored(each, ending=Ending.SYSTEM_OF_RECORD) for each in inputs})
    trace.tables["result"] = proofs.stored(tables.Table("result", path, dict.fromkeys(fields, "")), hop=hop)
    return trace


def proved(trace, names):
    with workspace() as space:
        found = prove(trace, [Cell("result", name, {}) for name in names], space)
    return dict(zip(names, map(proofs.outcome, found), strict=True))


def rows_of(weight, loans=LOANS):
    return {("bank.loans", str(each.id)): weight(each) * each.amount for each in loans if weight(each)}
