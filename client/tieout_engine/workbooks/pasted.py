"""Matches the rows of a data sheet, in any order, with those of the snapshot that they were pasted from."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from itertools import count
from operator import attrgetter
from pathlib import Path
from typing import Any

import msgspec

from tieout_engine.text import counted, quoted
from tieout_engine.workbooks.addresses import LAST_COLUMN, Area
from tieout_engine.workbooks.book import DAYS_TO_1904, Book, Value, number_in
from tieout_engine.workbooks.faults import Kind, Mark, mark, marks
from tieout_engine.workbooks.layout import DataSheet
from tieout_engine.workbooks.runs import InputRows
from tieout_engine.workbooks.shapes import CellFault

Row = tuple[Any, ...]
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T][\d:.]+)?")
# Text that any way of pasting would make a number of, if it made one of the rest of its column.
_CONVERTED = re.compile(rf"-?(0|[1-9]\d{{0,14}})(\.\d+)?|{_ISO_DATE.pattern}")
# Beyond this many rows without a match, it is not worth finding out which of them were edited.
_MAX_COMPARED = 1000


class Pasted:
    def __init__(self, book: Book, data: DataSheet, source: InputRows) -> None:
        self.book, self.data, self.source = book, data, source
        # For each of the sheet's columns that the input has: its number there.
        self.columns = _columns(data, source.names)
        self._recorded = _read(source, list(self.columns.values()), DAYS_TO_1904 * book.counts_from_1904)
        held = [book[data.sheet].values.get(n, [])[data.header + 1 : data.last + 1] for n in self.columns]
        self._held = [each + [None] * (len(data.rows) - len(each)) for each in held]
        # For each of the sheet's rows: the snapshot's. Those in `inexact` are not spelled just as it has them.
        self.origins: dict[int, int] = {}
        self.inexact: list[int] = []
        self._is_identical = bool(self.columns) and self._held == self._recorded
        if self._is_identical:
            self.origins = dict(zip(data.rows, count()))
        else:
            self._match()

    @cached_property
    def rows(self) -> dict[int, Row]:
        return dict(zip(self.data.rows, zip(*self._held, strict=True), strict=False))

    @cached_property
    def recorded(self) -> list[Row]:
        return list(zip(*self._recorded, strict=True))

    def _match(self) -> None:
        self._pair(lambda row: row)
        exact, places = set(self.origins), list(enumerate(self.columns.values()))
        key = [n for n, column in places if column in self.source.key]
        self._pair(lambda row: tuple(map(self._plain, row)))
        if key and len(key) == len(self.source.key):
            self._pair(lambda row: tuple(self._plain(row[n]) for n in key))
        for skipped, _ in places if places[1:] and len(self.rows) - len(self.origins) <= _MAX_COMPARED else ():
            self._pair(lambda row, n=skipped: tuple(map(self._plain, row[:n] + row[n + 1 :])))  # type: ignore[misc]
        self.inexact = sorted(self.origins.keys() - exact)

    def _pair(self, key_of: Callable[[Row], Row]) -> None:
        """Pairs the rows that are left over on both sides, where they have the same key."""
        if len(self.origins) == min(len(self.rows), len(self.recorded)):
            return
        waiting: dict[Row, list[int]] = defaultdict(list)
        for number in reversed(self.left_out):
            waiting[key_of(self.recorded[number])].append(number)
        for row, values in self.rows.items():
            if row not in self.origins and (candidates := waiting.get(key_of(values))):
                self.origins[row] = candidates.pop()

    @property
    def left_out(self) -> list[int]:
        found = set(self.origins.values())
        return [number for number in range(len(self.recorded)) if number not in found]

    @property
    def has_equal_rows(self) -> bool:
        """Returns whether two rows are alike in all that was pasted, so that either could be the other."""
        has_key = bool(self.source.key) and set(self.source.key) <= set(self.columns.values())
        return not has_key and len(set(self.recorded)) < len(self.recorded)

    def has_dates(self, column: int) -> bool:
        return self.source.kinds[self.columns[column]] == "date"

    def _plain(self, value: Value) -> Value:
        """Returns a value as Excel has it once pasted: text that spells a number or a date is one, to 15 digits."""
        if isinstance(value, str) and _ISO_DATE.fullmatch(value):
            with suppress(ValueError):
                value = self.book.serial(datetime.fromisoformat(value))
        if isinstance(value, str) and value.upper() in ("TRUE", "FALSE"):
            return value.upper() == "TRUE"
        number = None if isinstance(value, str) and sum(map(str.isdigit, value)) > 15 else number_in(value)
        return value if number is None else float(f"{number:.15g}")

    def _is_same(self, held: Value, recorded: Value, kind: str) -> bool:
        if isinstance(held, str) and isinstance(recorded, str):
            return held == recorded
        one, other = self._plain(held), self._plain(recorded)
        is_moment = kind == "date" and type(one) is float and type(other) is float
        return abs(one - other) < 1 / 86_400 if is_moment else one == other  # type: ignore[operator]

    def faults(self) -> Iterator[Mark]:
        book, data, sheet = self.book, self.data, self.book.sheet_names[self.data.sheet]
        everything = Area(data.sheet, data.header + 1, 1, max(data.last, data.header + 1), LAST_COLUMN)
        for column in data.pasted.keys() - self.columns.keys():
            header = book.address(Area.cell(data.sheet, data.header, column))
            reason = f"The column under {quoted(header)} is typed, and the input has no column of that name."
            yield Mark(data.column(column), CellFault(Kind.NOT_FOLLOWED, header, reason))
        if not self.columns:
            return
        for n, column in enumerate(self.columns):
            for each in self._faults_of_column(n, column):
                is_key = self.columns[column] in self.source.key and each.fault.kind is Kind.ROW_EDITED
                yield each._replace(area=each.area._replace(left=1, right=LAST_COLUMN)) if is_key else each
        if self._is_identical:
            return
        first = data.column(min(self.columns))
        added = (n for n, row in self.rows.items() if n not in self.origins and any(x is not None for x in row))
        for each in marks(book, first, added, Kind.ROW_EDITED, "starts a row that is not in the input's snapshot."):
            yield each._replace(area=each.area._replace(left=1, right=LAST_COLUMN))
        if lost := [number for number in self.left_out if any(each is not None for each in self.recorded[number])]:
            place = self._place_of(lost[0], first)
            predicate = f"is where row {lost[0] + 1:,} of the input's snapshot would be. {quoted(sheet)} lacks "
            predicate += f"{counted(len(lost), 'row')} of it. Paste them all again."
            yield mark(book, place, Kind.ROW_LEFT_OUT, predicate)._replace(area=everything)

    def _place_of(self, number: int, column: Area) -> Area:
        row = next((row for row, origin in self.origins.items() if origin == number - 1), self.data.header) + 1
        return column._replace(top=row, bottom=row)

    def _faults_of_column(self, n: int, column: int) -> Iterator[Mark]:
        book, area, kind = self.book, self.data.column(column), self.source.kinds[self.columns[column]]
        pairs = {row: (self.rows[row][n], self.recorded[self.origins[row]][n]) for row in self.inexact}
        edited = {
            row
            for row, (held, recorded) in pairs.items()
            if held != recorded and not self._is_same(held, recorded, kind)
        }
        types = set(map(type, self._held[n])) - {type(None)}
        if bool in types and types != {bool}:  # to Python, TRUE is 1; to Excel, it is neither that nor "TRUE"
            both = ((row, self.rows[row][n], self.recorded[origin][n]) for row, origin in self.origins.items())
            edited |= {row for row, held, recorded in both if type(recorded) not in (type(held), str)}
        yield from marks(
            book, area, sorted(edited), Kind.ROW_EDITED, "differs from the input's snapshot. Paste it again."
        )
        formulas = (row for each in book.blocks_in(area) for row in range(each.top, each.bottom + 1))
        predicate = "has a formula in place of the value that was pasted."
        yield from marks(book, area, (row for row in formulas if row in self.data.rows), Kind.ROW_EDITED, predicate)
        as_text = [row for row, (held, _) in pairs.items() if type(held) is str and row not in edited]
        if kind == "other" and {str, float} <= types:  # the input has them all as text, as a CSV does
            texts = ((number, row[n]) for number, row in self.rows.items() if type(row[n]) is str)
            as_text = [row for row, text in texts if _CONVERTED.fullmatch(text) and row not in edited]
        # A column of codes may be text throughout. If a formula adds it up, the tracer will say so.
        if kind == "decimal" or float in types:
            yield from marks(book, area, as_text, Kind.NUMBER_AS_TEXT, AS_TEXT)


AS_TEXT = "is a number stored as text, which sums and lookups pass over. Convert it to a number."


def _columns(data: DataSheet, names: Sequence[str]) -> dict[int, int]:
    """Matches headers with the input's columns. "Loan ID" will do for loan_id, where nothing is spelled alike."""
    found = dict[int, int]()
    for spelled in (str.casefold, lambda name: re.sub(r"[\W_]+", "", name.casefold())):
        known = [spelled(each) for each in names]
        for column, header in data.pasted.items():
            if column not in found and known.count(spelled(header)) == 1:
                found[column] = known.index(spelled(header))
    return dict(sorted(found.items()))


def _read(source: InputRows, columns: list[int], days_later: int) -> list[list[Any]]:
    """Returns some of a snapshot's columns."""
    fields = [(f"c{n}", float | str | bool | None) for n in dict.fromkeys(columns)]
    decoder = msgspec.json.Decoder(msgspec.defstruct("Row", fields, gc=False))
    rows = decoder.decode_lines(Path(source.path).read_bytes())
    values = [list(map(attrgetter(f"c{n}"), rows)) for n in columns]
    for n, column in enumerate(columns):
        if days_later and source.kinds[column] == "date":
            values[n] = [each and each - days_later for each in values[n]]
    return values
