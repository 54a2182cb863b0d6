"""Converts a CSV snapshot to Parquet, once, by its declared schema. A value that does not fit is never made to."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from msgspec import UNSET, structs

from tieout_engine.backends import values
from tieout_engine.digests import digest_of
from tieout_engine.errors import BadInput
from tieout_engine.formats.csv_snapshots import MAX_LINE_LENGTH, CsvTable, read_csv, simple_rows
from tieout_engine.formats.notations import amounts, conventions
from tieout_engine.formats.notations.conventions import ColumnParser, Doubt, NumberParser
from tieout_engine.formats.part_lists import Part
from tieout_engine.tables.csv_types import CsvType, type_named
from tieout_engine.text import quoted
from tieout_engine.traces import Table
from tieout_engine.verdicts import Status, Unproven
from tieout_engine.workspace import Workspace

# Part of the converted file's name. Raise it when a CSV would come out differently.
CONVERSION = 5
_LIKE_THOUSANDS = r"\s*[+-]?[1-9]\d{0,2}\.\d{3}\s*"
# Takes out the stand-in for empty text.
_AS_TEXT = "replace({}, chr(0), '')"
# The last column of a file of `as_one_parquet`.
FILE_NUMBER = "_tieout_file"

_PARSERS = {"BOOLEAN": conventions.BooleanParser, "TIME": conventions.TimeParser}
Rows = Iterable[tuple[int, list[str]]]


class TypeMismatch(BadInput):
    """A value does not fit its column's type. The message is for anyone, and `detail` for those who may see rows."""

    def __init__(self, message: str, value: str) -> None:
        super().__init__(message)
        self.detail = f"The value has the form {quoted(values.pattern_of(value))}."


def as_parquet(table: Table, space: Workspace, *, is_part: bool = False) -> Path:
    """Returns the Parquet copy of a CSV snapshot, making it if need be. Raises BadInput with the line and column."""
    # 1.0.0, which stored no encoding, numbered a file's rows by its own column `line`. Signed rows go by those numbers.
    order = "text.line" if table.encoding or is_part else "line"
    form = digest_of("batch" if table.batches else "csv", CONVERSION, table.fields, table.csv_encoding, order)
    converted = space.store.copy_path(table.snapshot, form)
    if converted.exists():
        return converted
    if not space.store.is_intact(table.snapshot):  # the copy would outlast the snapshot's repair
        reason = f"A stored file of {quoted(table.name)} is missing or no longer has its hash. Upload it again."
        raise Unproven(reason, status=Status.BROKEN)
    tidy = space.new_file(".csv")
    with _opened(table, space) as source:
        _write(tidy, source.rows)

    space.open_afresh()
    text = _Text(table, tidy, source.columns, _types_of(table, source.columns), source.separator, space)
    text.make_plain()
    space.store.publish(space.file(f"SELECT {text.typed} FROM {text.relation} text ORDER BY {order}"), converted)
    tidy.unlink()
    return converted


def as_one_parquet(table: Table, parts: Sequence[Part], space: Workspace) -> tuple[Path, list[int]] | None:
    """Converts a table's small parts at once, each as `as_parquet` would. Returns the file, and each one's count.

    It returns None unless all have one header and only plain values, since a file's notation is its own.
    """
    tidy, counts, headers = space.new_file(".csv"), [], set()
    declared, typed = _declared(table)
    try:
        with tidy.open("w", encoding="utf-8", newline="") as file:
            for number, part in enumerate(parts):
                own, content = table_of(part, table), space.store.path_of(part.name).read_bytes()
                if own.csv_encoding == "utf-8" and (lines := simple_rows(content, declared, typed)):
                    file.write(f"{number}," + lines[:-1].replace("\n", f"\r\n{number},") + "\r\n")
                    headers.add((",", *declared))
                    counts.append(lines.count("\n"))
                    continue
                with _opened(own, space) as source:
                    csv.writer(file).writerows(rows := [[number, *fields] for _, fields in source.rows])
                headers.add((source.separator, *source.columns))
                counts.append(len(rows))
        separator, *names = headers.pop()
        if headers or any(re.fullmatch("file_row_number|_tieout_.*", name, re.I) for name in names):
            return None
        space.open_afresh()
        text = _Text(table, tidy, names, _types_of(table, names), separator, space)
        if not text.is_beyond_doubt():
            return None
        return space.file(f"SELECT {text.typed}, text.line AS {FILE_NUMBER} FROM {text.relation} text"), counts
    except BadInput:
        return None
    finally:
        tidy.unlink(missing_ok=True)


def table_of(part: Part, whole: Table) -> Table:
    return structs.replace(whole, snapshot=part.name, encoding=part.encoding or UNSET)


def _declared(table: Table) -> tuple[tuple[str, ...], frozenset[str]]:
    """Returns the names in its schema, and those of them that are not text."""
    return tuple(name for name, _ in table.fields), frozenset(name for name, kind in table.fields if type_named(kind))


def _types_of(table: Table, names: Sequence[str]) -> dict[int, CsvType]:
    declared = dict(table.fields)
    return {n: kind for n, name in enumerate(names) if (kind := type_named(declared.get(name, "")))}


def states_zone(table: Table, column: str, space: Workspace) -> bool:
    """Returns whether a CSV writes a column's times with a zone, as far as the first of them shows."""
    with _opened(table, space) as source:
        at = [n for n, name in enumerate(source.columns) if name.lower() == column.lower()]
        first = next(filter(None, (fields[n].strip() for n in at for _, fields in source.rows)), "")
    return bool(re.search(r":.*(Z|UTC|[+-]\d)", first))


def _opened(table: Table, space: Workspace) -> AbstractContextManager[CsvTable]:
    declared, typed = _declared(table)
    return read_csv(
        space.store.path_of(table.snapshot), declared, table.csv_encoding, typed, may_lack=bool(table.batches)
    )


def _write(path: Path, rows: Rows) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([line, *fields] for line, fields in rows)


@dataclass
class _Text:
    """Holds a snapshot's rows as text, in a CSV file of one dialect. Columns go by their number."""

    table: Table
    path: Path
    names: list[str]
    types: dict[int, CsvType]
    separator: str
    space: Workspace

    @property
    def relation(self) -> str:
        columns = ", ".join(["'line': 'BIGINT'", *(f"'c{n}': 'VARCHAR'" for n in range(len(self.names)))])
        dialect = r"""delim = ',', quote = '"', escape = '"', new_line = '\r\n', header = false, auto_detect = false"""
        limit = f"max_line_size = {8 * MAX_LINE_LENGTH}"
        return f"read_csv({values.literal(self.path)}, columns = {{{columns}}}, {dialect}, {limit})"

    @property
    def typed(self) -> str:
        """Returns a select list of the columns, under their names and in their types."""
        return ", ".join(
            f"{self.types[n].cast(f'c{n}') if n in self.types else _AS_TEXT.format(f'c{n}')} AS {values.name(name)}"
            for n, name in enumerate(self.names)
        )

    def is_beyond_doubt(self) -> bool:
        """Returns whether `make_plain` would leave any of these rows as they are, whatever others were with them."""
        doubts = [kind.is_mismatch(f"c{n}") for n, kind in self.types.items()]
        for n, kind in self.types.items():
            if kind.decimals is not None and (self.separator in ";\t" or kind.decimals < 3):
                doubts.append(f"regexp_full_match(c{n}, '{_LIKE_THOUSANDS}')")
        return not (doubts and self.space.rows(f"SELECT 1 FROM {self.relation} WHERE {' OR '.join(doubts)} LIMIT 1"))

    def make_plain(self) -> None:
        """Rewrites the typed columns in their plain form, or raises TypeMismatch. A clean file costs only one query."""
        if not self.types:
            return
        unplain, like_thousands = self._survey()
        columns = {n: self._column(n) for n in unplain}
        for line, fields in self._rows() if columns else ():
            for n, column in columns.items():
                column.see(line, fields[n].strip())
        for n, column in columns.items():
            if column.doubt:
                raise self._mismatch(n, column.doubt)
        # Plain, 1.250 is a fraction. It is doubted only in a file that may have been saved with decimal commas.
        is_suspect = self.separator in ";\t" or any(each.possible == {"comma"} for each in columns.values())
        for n, line in like_thousands.items():
            if n not in unplain and (is_suspect or (self.types[n].decimals or 0) < 3):
                raise self._mismatch(n, Doubt(line, self._value(n, line), NumberParser.two_meanings))
        if columns:
            _write(self.path, self._respelled(columns))
            unplain, _ = self._survey()
        if unplain:
            n = min(unplain, key=unplain.__getitem__)
            value, reason = self._value(n, unplain[n]), f"does not fit its declared type {self.types[n].sql}."
            if self.types[n].decimals is not None and amounts.is_truncated(value.strip()):
                reason = "has an exponent in place of its last digits, as when Excel has dropped them."
            raise self._mismatch(n, Doubt(unplain[n], value, reason))

    def _survey(self) -> tuple[dict[int, int], dict[int, int]]:
        """Returns two first lines by column: one that is not plain, and one whose point could part thousands."""
        measures = []
        for n, kind in self.types.items():
            with_point, like = f"contains(c{n}, '.')", f"regexp_full_match(c{n}, '{_LIKE_THOUSANDS}')"
            first = f"min(CASE WHEN NOT {with_point} THEN NULL WHEN {like} THEN line WHEN c{n} IS NOT NULL THEN 0 END)"
            measures += [
                f"min(CASE WHEN {kind.is_mismatch(f'c{n}')} THEN line END)",
                "0" if kind.decimals is None else first,
            ]
        lines = self.space.row(f"SELECT {', '.join(measures)} FROM {self.relation}")
        unplain, like_thousands = (
            {n: int(line) for n, line in zip(self.types, lines[start::2], strict=True) if line} for start in (0, 1)
        )
        return unplain, like_thousands

    def _column(self, n: int) -> ColumnParser:
        kind = self.types[n]
        if kind.decimals is not None:
            return NumberParser(kind.decimals, is_comma_separated=self.separator == ",")
        return _PARSERS.get(kind.sql, conventions.DateParser)()

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        with _opened(self.table, self.space) as source:
            yield from source.rows

    def _respelled(self, columns: dict[int, ColumnParser]) -> Rows:
        for line, fields in self._rows():
            for n, column in columns.items():
                fields[n] = column.respell(text := fields[n].strip()) or text
            yield line, fields

    def _value(self, n: int, line: int) -> str:
        """Returns the text of a column on one line, as the original file has it."""
        return next(fields[n] for number, fields in self._rows() if number == line)

    def _mismatch(self, n: int, doubt: Doubt) -> TypeMismatch:
        advice = f"{doubt.reason} Write the column like {self.types[n].example}, or declare another type."
        return TypeMismatch(f"On line {doubt.line:,}, {quoted(self.names[n])} {advice}", doubt.text)
