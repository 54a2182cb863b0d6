"""Reads the regulator's bulk download, which has a row for each bank and a column for each code.

One bank's rows are turned into a table of codes and values, which is then read like any other.
"""

import io
import re
import zipfile
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain, islice

from lineage_app.formats.filed_files.headings import ROWS_BEFORE_HEADER, role_of
from lineage_app.formats.filed_files.statements import Codes, loose_name
from lineage_app.formats.tables.files import MAX_ROWS, AmbiguousFile, as_text, some_of, unreadable
from lineage_app.formats.tables.sheets import Cell, Row, Sheet, rows_in
from lineage_app.formats.tables.workbooks import DAMAGE, MAX_PARTS
from tieout_engine.errors import TooLarge
from tieout_engine.formats.csv_snapshots import SEPARATORS
from tieout_engine.formats.encodings import notes_on_encoding
from tieout_engine.formats.notations.amounts import readings
from tieout_engine.sizes import MB

MAX_CODES = 5000
MAX_UNPACKED_MB = 200
MAX_MEMBER_MB = 20
# As in "FFIEC CDR Call Schedule RC 09302026.txt".
_DAY_IN_NAME = re.compile(r" (\d\d)(\d\d)(20\d\d)\b")
_CARRIED = ("filer", "period", "unit", "currency")


@dataclass
class BulkReader:
    codes: Codes
    # The names that the wanted bank may have in the file.
    filers: Collection[str]
    encoding: str = ""
    notes: list[str] = field(default_factory=list, init=False)
    _kept: int = field(default=0, init=False)

    def from_text(self, text: str, name: str = "") -> Sheet | None:
        """Returns one bank's codes and values from a bulk text file, or None for a table of another shape."""
        if max(text.count("\n"), text.count("\r")) > MAX_ROWS:
            raise TooLarge(f"A file can have {MAX_ROWS:,} lines at most.", field="file")
        lines = io.StringIO(text, newline="").readlines()
        for separator in SEPARATORS:
            rows = rows_in(lines, separator, columns=MAX_CODES)
            if separator in text and (sheet := self._transposed(rows, Sheet([], name, separator))):
                return replace(sheet, separator="\t")  # so that no comma is suspected of having split an amount
        return None

    def from_sheet(self, sheet: Sheet) -> Sheet | None:
        return self._transposed(iter(sheet.rows), sheet)

    def from_zip(self, content: bytes) -> list[Sheet]:
        """Returns a sheet for each schedule with the report's codes, or none if the zip is a workbook."""
        try:
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                if any(name.endswith((".xml", ".rels")) for name in archive.namelist()):
                    return []
                members = [each for each in archive.infolist() if re.fullmatch(r"(?!__MACOSX).*\.txt", each.filename)]
                _check_sizes(members)
                texts = ((archive.open(each).read(each.file_size), each.filename) for each in members if each.file_size)
                sheets = (self._from_member(text, name) for text, name in texts)
                return list(filter(None, sheets))
        except DAMAGE as error:
            raise unreadable("It is not a whole XLSX workbook or zip. Download or save it again.") from error

    def _from_member(self, content: bytes, name: str) -> Sheet | None:
        if sheet := self.from_text(as_text(content, self.encoding), name):
            self.notes += [f"{name}: {note}" for note in notes_on_encoding(content, self.encoding)]
        return sheet

    def _transposed(self, rows: Iterator[Row], sheet: Sheet) -> Sheet | None:
        top = list(islice(rows, ROWS_BEFORE_HEADER))
        holding = [n for n, row in enumerate(top) if any(map(self.codes.find, row.texts))]
        if len(holding) != 1 or not self._is_header(header := top[holding[0]]):
            return None
        titles, below = top[: holding[0]], top[holding[0] + 1 :]
        roles = {role_of(text): n for n, text in reversed(list(enumerate(header.texts)))}
        if any(role_of(text) == "code" for row in titles for text in row.texts):
            return None
        # The second row has the captions, and names no bank.
        captions = below.pop(0) if below and not below[0].text(roles["filer"]) else Row(0, [])
        if day := _DAY_IN_NAME.search(sheet.name):
            titles.append(Row(0, [f"As of {day[3]}-{day[1]}-{day[2]}"]))
        turned = [*titles, Row(header.line, [*_CARRIED, "Code", "Caption", "Value"])]
        columns = [(n, text) for n, text in enumerate(header.texts) if text and not role_of(text)]
        currencies = {}
        for row in self._of_the_bank(chain(below, rows), roles["filer"]):
            carried: list[Cell] = [row.text(roles.get(role)) for role in _CARRIED]
            fault = row.fault or (
                sheet.separator and row.width_fault(header, sheet.separator, least=columns[-1][0] + 1)
            )
            turned += [Row(row.line, [*carried, code, captions.text(n), row.cell(n)], fault) for n, code in columns]
            symbols = (sheet.currencies[row.line, n] for n, _ in columns if (row.line, n) in sheet.currencies)
            if symbol := next(symbols, ""):
                currencies[row.line, len(carried) + 2] = symbol
            self._kept += len(columns)
            if self._kept > MAX_ROWS:
                raise TooLarge(f"A file can have {MAX_ROWS:,} values for one filer at most.", field="file")
        return replace(sheet, rows=turned, currencies=currencies)

    def _is_header(self, row: Row) -> bool:
        others = [text for text in row.texts if text and not self.codes.find(text)]
        return "filer" in map(role_of, others) and not any(map(readings, others))

    def _of_the_bank(self, rows: Iterator[Row], column: int) -> list[Row]:
        wanted, names, kept = set(map(loose_name, self.filers)), {}, []
        for row in rows:
            if name := row.text(column):
                names[loose_name(name)] = name
                if loose_name(name) in wanted or len(names) == 1:
                    kept.append(row)
        if len(names) > 1 and wanted.isdisjoint(names):
            raise AmbiguousFile({"filer": f"The file has values for {some_of(names.values())}. Name the filer."})
        return [row for row in kept if len(names) == 1 or loose_name(row.text(column)) in wanted]


def _check_sizes(members: list[zipfile.ZipInfo]) -> None:
    sizes = [each.file_size for each in members]
    if len(sizes) > MAX_PARTS or sum(sizes) > MAX_UNPACKED_MB * MB or max(sizes, default=0) > MAX_MEMBER_MB * MB:
        limit = f"A zip can unpack to {MAX_UNPACKED_MB} MB, and each file in it to {MAX_MEMBER_MB} MB."
        raise TooLarge(f"{limit} Upload the schedules that the report needs.", field="file")
    if any(each.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for each in members):
        raise unreadable("The zip is compressed in an unusual way. Unpack it, and upload a schedule's file.")
