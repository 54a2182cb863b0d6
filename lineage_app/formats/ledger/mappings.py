"""Defines the rows of a mapping from accounts to lines, and reads them from a file."""

import re
from collections.abc import Iterable
from decimal import Decimal

from msgspec import Struct

from lineage_app.formats.filed_files.headings import ROWS_BEFORE_HEADER
from lineage_app.formats.ledger.tables import AmountReader, BadRows, table_in
from lineage_app.formats.tables.files import BadLine, unreadable
from lineage_app.formats.tables.sheets import Row, Sheet, normalised, spare_fields
from tieout_engine import money
from tieout_engine.choices import Choices
from tieout_engine.errors import BadInput
from tieout_engine.text import quoted

_HEADINGS = {
    "code": r"((report|line|item|mdrm) )*(code|line|item|mdrm)",
    "accounts": r"((gl|ledger) )?(accounts?|acct)( (no|numbers?|codes?|ranges?))?|(account )?from|from account",
    "last": r"(account )?to|to account",
    "sign": r"sign|side|normal balance",
    "tolerance": r"tolerance( \w+)?",
}


class Sign(Choices):
    """The side of the ledger that counts as positive on a line."""

    DEBIT = "debit"
    CREDIT = "credit"


_SIGNS = dict.fromkeys(["", "debit", "dr", "d", "+", "1", "+1"], Sign.DEBIT)
_SIGNS |= dict.fromkeys(["credit", "cr", "c", "-", "−", "-1"], Sign.CREDIT)


class MappedLine(Struct, frozen=True):
    """Holds accounts that go into a line with one sign. Each is a number, a range or a prefix."""

    code: str
    accounts: list[str]
    sign: Sign = Sign.DEBIT
    tolerance: Decimal | None = None


def read_mapping(content: bytes, *, currency: str) -> dict[int, MappedLine]:
    """Returns the rows of a CSV or XLSX file by their numbers. Raises BadInput, and BadRows where rows are at fault."""
    sheet = table_in(content, lambda each: len(_header(each)[1]))
    at, columns = _header(sheet)
    if not columns:
        raise unreadable("No row has the headings “Line” and “Accounts”. “Sign” and “Tolerance” can follow them.")
    header, rows = sheet.rows[at], sheet.rows[at + 1 :]
    tolerances = (row.cell(columns.get("tolerance")) for row in rows)
    reader = AmountReader(tolerances, currency=currency, mark="", separator=sheet.separator)
    found, bad, spare = {}, [], spare_fields(header, rows)
    for row in rows:
        try:
            if fault := row.fault or (sheet.separator and row.width_fault(header, sheet.separator, spare=spare)):
                raise BadInput(fault)
            found[row.line] = _mapped_line(row, columns, reader)
        except BadInput as problem:
            bad.append(BadLine(row.line, problem.message))
    if bad:
        raise BadRows(bad)
    return found


def as_rows(lines: Iterable[MappedLine]) -> list[list[str]]:
    """Returns a table that `read_mapping` reads back."""
    rows = [
        [each.code, "; ".join(each.accounts), each.sign, money.plain(each.tolerance or money.ZERO)] for each in lines
    ]
    return [["Line", "Accounts", "Sign", "Tolerance"], *rows]


def _header(sheet: Sheet) -> tuple[int, dict[str, int]]:
    for at, row in enumerate(sheet.rows[:ROWS_BEFORE_HEADER]):
        columns: dict[str, int] = {}
        for column, heading in enumerate(map(normalised, row.texts)):
            role = next((role for role, pattern in _HEADINGS.items() if re.fullmatch(pattern, heading)), "")
            # Beside a code, "Line" is the number on the form.
            if role and (role not in columns or heading.endswith(("code", "mdrm"))):
                columns[role] = column
        if {"code", "accounts"} <= columns.keys():
            return at, columns
    return 0, {}


def _mapped_line(row: Row, columns: dict[str, int], reader: AmountReader) -> MappedLine:
    accounts, last, sign = (row.text(columns.get(role)) for role in ("accounts", "last", "sign"))
    if sign.lower() not in _SIGNS:
        raise BadInput(f"The sign is “debit” or “credit”, not {quoted(sign)}.")
    listed = [f"{accounts}..{last}"] if last else [each.strip() for each in re.split(r"[;,\n]", accounts)]
    tolerance = reader.read(row.cell(columns.get("tolerance")))
    return MappedLine(row.text(columns["code"]), list(filter(None, listed)), _SIGNS[sign.lower()], tolerance)
