"""A preparer's workbook over the bank's entries, and its upload through the API."""

import base64
import io
from decimal import Decimal

import xlsxwriter

from tests.support.bank import PERIOD, SOME_ENTRIES, Line, settle

NAME = {"namespace": "workbooks", "name": "Net"}
NET_CELL = "Form!B4"


def net_workbook(rows=SOME_ENTRIES, *, sheet="Pasted", cells=None, names=None):
    """Credits are a named cell, and the net amount is not. In `cells`, a formula comes with its saved value."""
    kinds, amounts = (f"'{sheet}'!${letter}$3:${letter}${len(rows) + 2}" for letter in "CD")
    credit, debit = (sum(Decimal(row[3]) for row in rows if row[2] == kind) for kind in ("credit", "debit"))
    form = {
        "A1": "Net deposits",
        "A2": "Credits",
        "B2": (f'=SUMIFS({amounts},{kinds},"credit")', credit),
        "A3": "Debits",
        "B3": (f'=SUMIFS({amounts},{kinds},"debit")', debit),
        "A4": "Net",
        "B4": ("=B2-B3", credit - debit),
    }
    with xlsxwriter.Workbook(file := io.BytesIO(), {"in_memory": True}) as workbook:
        figures, data = workbook.add_worksheet("Form"), workbook.add_worksheet(sheet)
        data.write("A1", "From the ledger")
        data.write_row("A2", ["id", "account", "kind", "amount"])
        for number, (*texts, amount) in enumerate(rows, 2):
            data.write_row(number, 0, [*texts, float(amount)])
        for cell, content in (form | (cells or {})).items():
            if isinstance(content, tuple):
                figures.write_formula(cell, content[0], value=float(content[1]))
            else:
                figures.write(cell, content)
        for name, cell in ({"credits": "$B$2"} | (names or {})).items():
            workbook.define_name(name, f"=Form!{cell}")
    return file.getvalue()


def pasted(source, sheet="Pasted"):
    return {"sheet": sheet, "dataset": {"namespace": "warehouse", "name": source.name}, "snapshot": source.snapshot}


def upload(bank, source, content=None, *, expect=201, **changes):
    file = {"name": "Net 2026Q3.xlsx", "content": base64.b64encode(content or net_workbook()).decode()}
    body = {"file": file, "name": "Net", "entity": "bank", "period": PERIOD, "cells": [NET_CELL]}
    reply = bank.people.preparer.api("POST", "/workbooks", body | {"sheets": [pasted(source)]} | changes, expect=expect)
    settle()
    return reply.json()


def file_net(bank, value="77.25"):
    line = {"code": "L1", "title": "Net", "dataset": NAME, "column": NET_CELL}
    bank.people.preparer.api("PUT", "/reports/net", {"title": "Net", "lines": [line]})
    body = {"entity": "bank", "period": PERIOD, "rounding": "0.01", "values": {"L1": value}}
    filing = bank.people.preparer.api("POST", "/reports/net/filings", body).json()["id"]
    settle()
    return Line(bank, filing)
