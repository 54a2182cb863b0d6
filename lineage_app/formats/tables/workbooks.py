"""Reads XLSX. Each sheet is measured first, because calamine allocates all of its rectangle at once."""

import io
import lzma
import posixpath
import re
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from typing import NamedTuple
from xml.etree.ElementTree import Element

from defusedxml import ElementTree
from python_calamine import CalamineError, CalamineWorkbook

from lineage_app.formats.tables.files import MAX_CELLS, MAX_COLUMNS, MAX_ROWS, unreadable
from lineage_app.formats.tables.sheets import Cell, Row, Sheet, letter_of
from tieout_engine import money
from tieout_engine.errors import TooLarge
from tieout_engine.formats.notations.units import other_currency_in
from tieout_engine.sizes import MB
from tieout_engine.text import storable

MAX_UNPACKED_MB = 64
MAX_PARTS = 1000
UNCALCULATED = "a formula that was not calculated"

_COLUMNS = {letter_of(column): column for column in range(MAX_COLUMNS)}
_ADDRESS = re.compile(r"([A-Z]{1,3})([1-9][0-9]{0,6})")
_SCALING = re.compile(r"[0#?],+(?![,0#?])")  # #,##0, shows 4,218,000 as 4,218
_PERCENTAGE = re.compile(r"[0#?] ?%")
_PADDED = re.compile(r'(?:"([^"]*)")?(00+)')  # 0000 shows 81 as 0081
_FINE_DECIMALS = re.compile(r"\.(0{3,12})")
_DOLLAR_SIGN = re.compile(r"(?<!\[)\$")
_CURRENCY = re.compile(r'\[\$([^\]-]+)|"\s*(kr\.?|zł|Kč|Ft|Fr\.)\s*"')
_BUILT_IN_FORMATS = {"9": "0%", "10": "0.00%"}
DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    RuntimeError,
    LookupError,
    ValueError,
    SyntaxError,
    OSError,
)


class _Format(NamedTuple):
    """Holds what a number format changes about a number's meaning."""

    is_scaling: bool = False
    is_percentage: bool = False
    currency: str = ""
    # For a code: what stands before its digits, and how many digits it has.
    prefix: str = ""
    digits: int = 0
    # For a ratio: how many decimals it shows, if that is more than money has.
    decimals: int = 0


@dataclass
class _Survey:
    height: int = 0
    width: int = 0
    characters: int = 0
    # Cells that calamine gives as empty or as plain numbers, although they are neither.
    as_shown: dict[tuple[int, int], Cell] = field(default_factory=dict)
    is_scaled: bool = False
    currencies: dict[tuple[int, int], str] = field(default_factory=dict)


def read_workbook(content: bytes, *, room: int = 1) -> list[Sheet]:
    """Returns a workbook's sheets. `room` multiplies the limits on its rows and its cells."""
    try:
        return list(_sheets(_unpacked(content), room))
    except (CalamineError, *DAMAGE) as error:
        raise unreadable("It is not a whole XLSX workbook. Open it in Excel, and save it as XLSX or CSV.") from error


def _sheets(parts: dict[str, bytes], room: int) -> Iterator[Sheet]:
    lengths = [len("".join(each.itertext())) for each in _elements(parts.get("xl/sharedStrings.xml"), "si")]
    targets = {
        each.get("Id"): posixpath.normpath(posixpath.join("/xl", each.attrib["Target"]))[1:]
        for each in _elements(parts["xl/_rels/workbook.xml.rels"], "Relationship")
    }
    formats = _number_formats(parts.get("xl/styles.xml"))
    # A library that cannot calculate saves 0 for each formula, and asks Excel to calculate on opening.
    is_uncalculated = any(
        each.get("fullCalcOnLoad") in ("1", "true") for each in _elements(parts["xl/workbook.xml"], "calcPr")
    )
    surveys, hidden = {}, set()
    for each in _elements(parts["xl/workbook.xml"], "sheet"):
        [link] = (value for name, value in each.items() if name.endswith("}id"))
        if each.attrib["name"] in surveys:
            raise ValueError("Two sheets have one name.")
        # Popped, so that many sheets cannot share one large part.
        surveys[each.attrib["name"]] = _survey(parts[targets.pop(link)], lengths, formats, is_uncalculated, room)
        if each.get("state", "visible") != "visible":
            hidden.add(each.attrib["name"])
        if sum(survey.height * survey.width for survey in surveys.values()) > room * MAX_CELLS:
            raise _too_large(f"span {room * MAX_CELLS:,} cells")
        if sum(survey.characters for survey in surveys.values()) > MAX_UNPACKED_MB * MB:
            raise _too_large(f"unpack to {MAX_UNPACKED_MB} MB")
    with CalamineWorkbook.from_filelike(_packed(parts)) as book:
        for name, survey in surveys.items():
            sheet = book.get_sheet_by_name(name, load_merged_cells=False) if survey.height else None
            cells = sheet.to_python(skip_empty_area=False) if sheet else []
            rows = _rows([list(map(_cell, row)) for row in cells], survey)
            yield Sheet(rows, name, is_hidden=name in hidden, is_scaled=survey.is_scaled, currencies=survey.currencies)


def _rows(cells: list[list[Cell]], survey: _Survey) -> list[Row]:
    cells += [[] for _ in range(survey.height - len(cells))]
    for (line, column), text in survey.as_shown.items():
        row = cells[line - 1]
        row += [""] * (column + 1 - len(row))
        row[column] = text
    return [row for row in (Row(line, each) for line, each in enumerate(cells, start=1)) if any(row.texts)]


def _unpacked(content: bytes) -> dict[str, bytes]:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = [each for each in archive.infolist() if each.filename.endswith((".xml", ".rels"))]
        if len(members) > MAX_PARTS or sum(each.file_size for each in members) > MAX_UNPACKED_MB * MB:
            raise _too_large(f"unpack to {MAX_UNPACKED_MB} MB in {MAX_PARTS:,} parts")
        if any(each.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for each in members):
            raise ValueError("Excel only deflates.")
        return {each.filename: archive.open(each).read(each.file_size) for each in members}


def _packed(parts: dict[str, bytes]) -> io.BytesIO:
    """Zips the parts again, so that calamine reads the bytes that were measured, whatever the original declares."""
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    packed.seek(0)
    return packed


def _elements(part: bytes | None, name: str) -> Iterator[Element]:
    for _, element in ElementTree.iterparse(io.BytesIO(part), forbid_dtd=True) if part else ():
        if element.tag.rpartition("}")[2] == name:
            yield element
            element.clear()


def _survey(
    part: bytes, shared_lengths: list[int], formats: dict[int, _Format], is_uncalculated: bool, room: int
) -> _Survey:
    survey, line = _Survey(), 0
    # By column, the last line of an array formula. Only its first cell holds the formula.
    arrays: dict[int, int] = {}
    for row in _elements(part, "row"):
        line, column = int(row.get("r", line + 1)), -1
        for cell in row:
            column += 1
            if address := cell.get("r"):
                if not (found := _ADDRESS.fullmatch(address.upper())):
                    raise ValueError(address)
                line, column = int(found[2]), _COLUMNS.get(found[1], MAX_COLUMNS)
            if not len(cell):  # only formatted
                continue
            if line > room * MAX_ROWS or column >= MAX_COLUMNS:
                raise _too_large(f"have {room * MAX_ROWS:,} rows and {MAX_COLUMNS} columns in a sheet")
            survey.height, survey.width = max(survey.height, line), max(survey.width, column + 1)
            kind, value, formula = cell.get("t"), cell.findtext("{*}v"), cell.find("{*}f")
            spanned = formula.get("ref", "") if formula is not None and formula.get("t") == "array" else ""
            if last := _ADDRESS.fullmatch(spanned.partition(":")[2]):
                arrays |= dict.fromkeys(range(column, _COLUMNS.get(last[1], column) + 1), int(last[2]))
            is_formula = formula is not None or arrays.get(column, 0) >= line
            if kind == "s" and value:
                survey.characters += shared_lengths[int(value)]
            elif kind == "e":
                survey.as_shown[line, column] = value or "#VALUE!"
            elif is_formula and kind != "str" and (not value or (is_uncalculated and value == "0")):
                survey.as_shown[line, column] = UNCALCULATED
            elif kind in (None, "n") and value:
                _see_number(survey, (line, column), value, formats.get(int(cell.get("s", 0)), _Format()))
    return survey


def _see_number(survey: _Survey, place: tuple[int, int], value: str, shown: _Format) -> None:
    survey.is_scaled |= shown.is_scaling
    if shown.currency:
        survey.currencies[place] = shown.currency
    elif shown.is_percentage:
        percentage = _padded(Decimal(f"{float(value) * 100:.15g}"), max(shown.decimals, 2))
        survey.as_shown[place] = f"{percentage:f}%"
    elif shown.decimals and isinstance(number := _cell(float(value)), Decimal):
        survey.as_shown[place] = _padded(number, shown.decimals)
    elif shown.digits and (whole := value.removesuffix(".0")).isdigit():
        survey.as_shown[place] = shown.prefix + whole.zfill(shown.digits)


def _padded(number: Decimal, decimals: int) -> Decimal:
    """Returns the number with the trailing zeros that its format shows. It is never rounded."""
    return Decimal(money.plain(number, places=decimals))


def _number_formats(part: bytes | None) -> dict[int, _Format]:
    """Returns the workbook's number formats, by the number of a cell's style."""
    codes = _BUILT_IN_FORMATS | {each.get("numFmtId"): each.get("formatCode", "") for each in _elements(part, "numFmt")}
    formats = {number: _format(code[:255]) for number, code in codes.items()}
    styles = (style for group in _elements(part, "cellXfs") for style in group)
    return {n: formats.get(style.get("numFmtId", ""), _Format()) for n, style in enumerate(styles)}


def _format(code: str) -> _Format:
    named = _CURRENCY.search(code)
    currency = (named[1] or named[2]) if named else other_currency_in(code.replace("\\", ""))
    currency = currency or ("$" if _DOLLAR_SIGN.search(code) else "")
    if not currency and (padded := _PADDED.fullmatch(code)):
        return _Format(prefix=padded[1] or "", digits=len(padded[2]))
    decimals = len(fine[1]) if (fine := _FINE_DECIMALS.search(code)) else 0
    return _Format(bool(_SCALING.search(code)), bool(_PERCENTAGE.search(code)), currency, decimals=decimals)


def _cell(value: object) -> Cell:
    if isinstance(value, int | float) and not isinstance(value, bool):
        # Excel keeps 15 digits. Any beyond them are the noise of binary arithmetic.
        number = Decimal(f"{value:.15g}")
        return number if number.is_finite() and number.adjusted() < 15 else str(value)
    return str(value).removesuffix(" 00:00:00") if isinstance(value, date) else storable(str(value))


def _too_large(limit: str) -> TooLarge:
    return TooLarge(f"A workbook can {limit} at most. Copy the table into a new one.", field="file")
