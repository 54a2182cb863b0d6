"""The workbook in which the demo bank's controllers work out regulatory capital, from two pasted tables."""

from collections.abc import Mapping, Sequence
from datetime import UTC, date, datetime, time
from decimal import Decimal
from pathlib import Path
from typing import Any

import xlsxwriter

from reviews.demo.books import Row

_WEIGHTS = {"20%": Decimal("0.2"), "50%": Decimal("0.5"), "100%": Decimal(1)}
_MONEY, _RATIO = "#,##0.00", "0.0000"


def save_workbook(path: Path, period: date, tables: Mapping[str, Sequence[Row]]) -> Row:
    """Saves the workbook with its formulas' values, as Excel would. Returns those of its named cells."""
    with xlsxwriter.Workbook(path, {"in_memory": True}) as book:
        book.set_properties({"created": datetime.combine(period, time(), UTC)})  # the same bytes in every load
        named = _write_form(book, tables["rc_totals"], tables["rc_balances"])
        for name, rows in tables.items():
            sheet = book.add_worksheet(name)
            sheet.write_row(0, 0, list(rows[0]), book.add_format({"bold": True}))
            for number, row in enumerate(rows, start=1):
                sheet.write_row(number, 0, list(row.values()))
            sheet.autofit()
    return named


def _write_form(book: Any, totals: Sequence[Row], balances: Sequence[Row]) -> Row:
    sheet, named = book.add_worksheet("capital"), dict[str, Decimal]()

    def calculate(cell: str, formula: str, value: Decimal, name: str = "", shown: str = _MONEY) -> Decimal:
        sheet.write_formula(cell, formula, book.add_format({"num_format": shown}), float(value))
        if name:
            book.define_name(name, f"=capital!${cell[0]}${cell[1:]}")
            named[name] = value
        return value

    def total(cell: str, code: str, name: str = "") -> Decimal:
        value = sum((row["value"] for row in totals if row["code"] == code), Decimal(0))
        return calculate(cell, f'=SUMIFS(rc_totals!B:B,rc_totals!A:A,"{code}")', value, name)

    sheet.set_column("A:D", 24)
    sheet.write("A1", "Regulatory capital", book.add_format({"bold": True}))
    sheet.write_column("A3", ["Tier 1 capital", "Total assets"])
    capital, assets = total("B3", "RCON3210", "capital"), total("B4", "RCON2170")

    sheet.write_row("A6", ["Risk category", "Exposure", "Weight", "Weighted"])
    weighted = Decimal(0)
    for n, (category, weight) in enumerate(_WEIGHTS.items(), start=7):
        exposure = sum((row["value"] for row in balances if row["risk_weight"] == category), Decimal(0))
        sheet.write_string(f"A{n}", category)
        calculate(f"B{n}", f"=SUMIFS(rc_balances!J:J,rc_balances!E:E,A{n})", exposure)
        sheet.write_number(f"C{n}", weight)
        weighted += calculate(f"D{n}", f"=B{n}*C{n}", exposure * weight)

    sheet.write_column("A11", ["Risk-weighted assets", "Leverage ratio, %", "Tier 1 ratio, %"])
    calculate("B11", "=SUM(D7:D9)", weighted, "weighted_assets")
    calculate("B12", "=100*B3/B4", 100 * capital / assets, "leverage_ratio", _RATIO)
    calculate("B13", "=100*B3/B11", 100 * capital / weighted, "capital_ratio", _RATIO)
    return named
