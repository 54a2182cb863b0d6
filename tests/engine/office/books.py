"""Writes workbooks as a reporting team does, and proves their outputs straight on the engine."""

import re
import tempfile
import zipfile
from decimal import Decimal
from fractions import Fraction
from functools import cache
from pathlib import Path

import openpyxl
import pytest
from openpyxl.utils import get_column_letter, quote_sheetname
from openpyxl.workbook.defined_name import DefinedName

from lineage_app.proofs.rows.engine import workspace
from tests.engine.office.oracle import DEPOSITS, LOANS, PERIOD, RATES, Deposit, Loan, Rate, deposited
from tests.support import proofs, tables
from tieout_engine import bridges
from tieout_engine.prover import prove
from tieout_engine.tables.cells import Cell
from tieout_engine.tags import HeldTag
from tieout_engine.traces import Ending, Hop, Read, Trace

CENT = Decimal("0.01")
COLUMNS = {"loans": Loan._fields, "deposits": Deposit._fields, "rates": Rate._fields}
TYPES = {
    "loans": ["INT", "TEXT", "TEXT", "TEXT", "INT", "DATE", "DECIMAL(4,2)", "DECIMAL(18,2)", "DECIMAL(18,2)"],
    "deposits": ["INT", "TEXT", "DECIMAL(18,2)"],
    "rates": ["TEXT", "DECIMAL(9,6)"],
}
CORPORATE = 'SUMIFS([amount],[kind],"corp")'
# Each workbook has this line, which no fault in the loans or in another line may weaken.
BYSTANDER = '=SUMIFS([deposits.amount],[deposits.product],"savings")'


class Book:
    """Has a sheet for each of `loans`, `deposits` and `rates`, and a `form` with a named cell for each line.

    In a formula, `[amount]` stands for the range of the loans' amounts, and `[rates.rate]` for one of another sheet.
    """

    def __init__(self, *, loans=LOANS, title_rows=0, left=0, period=PERIOD):
        self.workbook, self.period = openpyxl.Workbook(), period
        self.form, self.lines = self.workbook.active, []
        self.form.title = "form"
        self.top, self.left = title_rows + 1, left
        self.rows = {"loans": loans, "deposits": DEPOSITS, "rates": RATES}
        self.columns = {name: list(each) for name, each in COLUMNS.items()}
        for name, rows in self.rows.items():
            sheet = self.workbook.create_sheet(name)
            if title_rows:
                sheet["A1"], sheet["A2"] = f"Extract of {name}", "Amounts in dollars"
            for row, values in enumerate([COLUMNS[name], *rows], start=self.top):
                for column, value in enumerate(values, start=left + 1):
                    sheet.cell(row, column, value)
        self.line("bystander", BYSTANDER)

    def __getitem__(self, address):
        sheet, _, cell = address.rpartition("!")
        return (self.workbook[sheet] if sheet in self.workbook else self.workbook.create_sheet(sheet))[cell]

    def put(self, sheet, **cells):
        for address, content in cells.items():
            self[f"{sheet}!{address}"].value = self.spelled(content)
        return self

    def name(self, name, meaning):
        self.workbook.defined_names[name] = DefinedName(name, attr_text=self.spelled(meaning))
        return self

    def output(self, name, address):
        sheet, _, cell = address.rpartition("!")
        self.lines.append(name)
        return self.name(name, f"{quote_sheetname(sheet)}!{openpyxl.utils.absolute_coordinate(cell)}")

    def line(self, name, formula):
        """Adds a line to the form, under the one before."""
        row = len(self.lines) + 1
        return self.put("form", **{f"A{row}": name, f"B{row}": formula}).output(name, f"form!B{row}")

    def helper(self, header, formula):
        """Fills a column beside the loans. In its formula, `[@amount]` is the amount in the same row."""
        self.columns["loans"].append(header)
        letter = self._letter("loans", header)
        self[f"loans!{letter}{self.top}"].value = header
        for row in range(self.top + 1, self.top + len(self.rows["loans"]) + 1):
            self[f"loans!{letter}{row}"].value = self.spelled(formula, row)
        return self

    def address(self, line):
        return self.workbook.defined_names[line].attr_text.replace("$", "").replace("'", "")

    def spelled(self, formula, row=None):
        def reference(match):
            sheet = match["sheet"] or "loans"
            letter = self._letter(sheet, match["column"])
            if match["here"]:
                return f"{letter}{row}"
            return f"{sheet}!${letter}${self.top + 1}:${letter}${self.top + len(self.rows[sheet])}"

        pattern = r"(?<![\w\[])\[(?P<here>@)?((?P<sheet>[a-z]+)\.)?(?P<column>[a-z_]+)\]"
        return re.sub(pattern, reference, formula) if isinstance(formula, str) else formula

    def _letter(self, sheet, column):
        return get_column_letter(self.left + self.columns[sheet].index(column) + 1)


class Shelf:
    """Has LibreOffice save some workbooks in one start, and proves each of them when a test first asks."""

    def __init__(self, office, books):
        self.books, self.folder = books, Path(tempfile.mkdtemp(dir=office.folder))
        self.drafts = {name: self.folder / f"{name}.xlsx" for name in books}
        for name, book in books.items():
            book.workbook.save(self.drafts[name])
        self.paths = dict(zip(books, office.saved(*self.drafts.values()), strict=True))
        self._lines = {}

    def __getitem__(self, name):
        if name not in self._lines:
            self._lines[name] = lines_of(self.paths[name], self.books[name])
        return self._lines[name]


def trace_of(path, book, declared=()):
    trace = Trace()
    for name, rows in book.rows.items():
        trace.tables[name] = proofs.stored(_snapshot(name, tuple(rows)), ending=Ending.SYSTEM_OF_RECORD)
    trace.tables["loans"].tags.append(HeldTag("amount", "allowance", "true", "engineer"))
    reads, parameters = [Read(name) for name in book.rows], {"reporting_date": str(book.period)}
    hop = Hop(1, "run", 1, "jobs", "job", "v1", "f", parameters, "", "", None, None, 1, reads, declared=list(declared))
    trace.tables["result"] = proofs.stored(tables.Table("result", path, {}), hop=hop)
    return trace


def lines_of(path, book, declared=()):
    """Returns the outcome of each line, with its bridge to the value that the workbook saved."""
    trace, lines = trace_of(path, book, declared), {}
    with workspace() as space:
        found = prove(trace, [Cell("result", name, {}) for name in book.lines], space)
    faults = {fault for proof in found for fault in proof.hops["result"].faults}
    for name, proof in zip(book.lines, found, strict=True):
        line = lines[name] = proofs.outcome(proof)
        line.faults = {(each.kind, each.cell) for each in faults if name in each.columns}
        line.bridge = bridges.bridge(proof.computed or Decimal(0), CENT, proof, trace, [])
    return lines


def assert_proven(line, expected):
    """The line has the oracle's value, and each row contributes what the oracle says."""
    assert (line.status, line.why) == ("proven", "")
    assert not [part for part in line.bridge if part.kind == "untraced"]
    assert_true(line, expected)


def assert_true(line, expected):
    assert float(line.proof.computed) == pytest.approx(float(expected.value), rel=1e-12, abs=1e-6)
    found = {row: Fraction(amount) for row, amount in line.rows.items() if amount}
    wrong = {
        row: (line.rows.get(row), float(expected.shares.get(row, 0)))
        for row in found.keys() | expected.shares.keys()
        if abs(found.get(row, 0) - expected.shares.get(row, 0)) > 1e-6
    }
    assert not wrong
    assert line.rows.keys() <= expected.shares.keys(), "It lists rows that do not flow into the line."


def assert_bystander_is_proven(lines):
    assert_proven(lines["bystander"], deposited("savings"))


def edited(path, target, changes):
    """Copies a workbook. `changes` has a function for each part to change, which returns None to leave it out."""
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as new:
        for name in dict.fromkeys([*old.namelist(), *changes]):
            before = old.read(name).decode() if name in old.namelist() else ""
            after = changes[name](before) if name in changes else before
            assert name not in changes or after != before, f"Nothing was changed in {name}."
            if after is not None:
                new.writestr(name, after)
    return target


def saved_as(cell, change):
    """Returns a change to a sheet's part, which changes a cell's saved value and leaves its formula."""
    pattern = rf'(<c r="{cell}"[^>]*><f[^>]*>[^<]*</f><v>)([^<]*)'
    return lambda text: re.sub(pattern, lambda found: f"{found[1]}{change(Decimal(found[2]))}", text)


@cache
def _snapshot(name, rows):
    columns = ", ".join(f"{column} {kind}" for column, kind in zip(COLUMNS[name], TYPES[name], strict=True))
    tags = {"row_key": "currency"} if name == "rates" else {"row_key": "id", "amount": "amount"}
    return tables.from_rows(Path(_folder().name), name, columns, rows, tags=tags)


@cache
def _folder():
    return tempfile.TemporaryDirectory(prefix="tieout-books-")
