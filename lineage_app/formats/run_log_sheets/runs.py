"""Finds the run logs in a CSV file or a workbook. A run is taken whole or not at all."""

import io
import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from lineage_app.formats.run_log_sheets.cells import PARAMETER, part_headed, plain_number
from lineage_app.formats.run_log_sheets.rows import Cells, Namespaces, RunRows, dates_of, facts_in
from lineage_app.formats.tables.files import as_text, check_size, is_zip, some_of, unreadable
from lineage_app.formats.tables.sheets import Row, Sheet, splits_of
from lineage_app.formats.tables.workbooks import UNCALCULATED, read_workbook
from tieout_engine.errors import BadInput, Refused
from tieout_engine.formats.csv_snapshots import LINES_BEFORE_HEADER
from tieout_engine.formats.encodings import detected_code_page, encoding_of
from tieout_engine.formats.event_files import Found
from tieout_engine.formats.notations.conventions import DateParser
from tieout_engine.text import quoted

HEADER_BYTES = 16 * 1024
MAX_LINES_OF_SQL = 1000
_REQUIRED = ("run id", "job", "transform version", "input snapshots", "output snapshots")
# With fewer, a row is no header but a title, or the sheet is about something else.
_ENOUGH = 3
_LONGEST_HEADING = 100


class _Header(NamedTuple):
    row: Row
    parts: dict[int, str]

    @property
    def missing(self) -> list[str]:
        return [part for part in _REQUIRED if part not in self.parts.values()]

    @property
    def fit(self) -> int:
        return len(_REQUIRED) - len(self.missing)


class _Line(NamedTuple):
    number: int
    cells: Cells
    fault: str


def has_headings(start: bytes) -> bool:
    """Returns whether a text file that starts like this is a sheet of run logs, and not JSON or a log."""
    if start.lstrip().startswith((b"{", b"[")):
        return False
    with suppress(Refused):
        # Only the headings matter here. They are ASCII, apart from a space such as the non-breaking one.
        text = start.decode(encoding_of(io.BytesIO(start), "utf-8"), "replace").replace("\ufffd", " ")
        return any(_header_of(sheet).fit >= _ENOUGH for sheet in splits_of(text))
    return False


def run_logs_in(
    content: bytes, defaults: Namespaces, encoding: str = "", *, may_have_none: bool = False
) -> Iterator[tuple[str, Found]]:
    """Yields each run log with its sheet's name. Every sheet with the headings is read, as some keep one a month."""
    check_size(len(content))
    if is_zip(content):
        headed = [(sheet, _header_of(sheet)) for sheet in read_workbook(content)]
    else:
        splits = ((sheet, _header_of(sheet)) for sheet in splits_of(as_text(content, encoding), MAX_LINES_OF_SQL))
        headed = sorted(splits, key=lambda each: -each[1].fit)[:1]
    if not (headed := [each for each in headed if each[1].fit >= _ENOUGH]) and not may_have_none:
        raise unreadable(f"It has no row with a run log's headings, which are {some_of(_REQUIRED)}.")
    code_page = "" if is_zip(content) else detected_code_page(content, encoding)
    for sheet, header in headed:
        if header.missing:
            yield sheet.name, Found(header.row.line, problem=f"The header lacks {some_of(header.missing)}.")
        elif sheet.is_hidden:
            yield sheet.name, Found(0, problem="It is hidden, and was not read. Unhide it, or delete it.")
        else:
            logs = _run_logs(list(_lines(sheet, header)), defaults)
            yield from ((sheet.name, found._replace(code_page=code_page)) for found in logs)


def _header_of(sheet: Sheet) -> _Header:
    headers = (_Header(row, _parts(row)) for row in sheet.rows[:LINES_BEFORE_HEADER])
    return max(headers, key=lambda header: header.fit, default=_Header(Row(0, []), {}))


def _parts(row: Row) -> dict[int, str]:
    # A colon after a quotation mark is JSON's, where the same words are keys.
    headings = ((n, text) for n, text in enumerate(row.texts) if len(text) < _LONGEST_HEADING and '":' not in text)
    return {n: part for n, text in headings if (part := part_headed(text))}


def _lines(sheet: Sheet, header: _Header) -> Iterator[_Line]:
    width = max(n for n, text in enumerate(header.row.texts) if text) + 1
    for row in sheet.rows:
        texts = [text.replace("\r\n", "\n").replace("\r", "\n") for text in row.texts]
        cells = [(part, texts[n]) for n, part in header.parts.items() if n < len(texts) and texts[n]]
        cells = [(part, plain_number(t, sheet.separator) if part.startswith(PARAMETER) else t) for part, t in cells]
        # A printed report repeats its header on each page.
        if row.line <= header.row.line or not (cells or row.fault) or texts[:width] == header.row.texts[:width]:
            continue
        fault = row.fault
        if sheet.separator and any(texts[width:]):
            fault = fault or f"It has more cells than the header. Put a cell with {quoted(sheet.separator)} in quotes."
        if UNCALCULATED in dict(cells).values():
            fault = fault or "It has a formula that was not calculated. Open the workbook in Excel, and save it."
        # An empty status is that of a run that has not ended.
        if "status" in header.parts.values() and "job" in dict(cells) and "status" not in dict(cells):
            fault = fault or "It has no status, so the run is not known to have succeeded."
        yield _Line(row.line, cells, fault)


def _run_logs(lines: list[_Line], defaults: Namespaces) -> Iterator[Found]:
    dates: defaultdict[str, DateParser] = defaultdict(DateParser)
    for line in (line for line in lines if not line.fault):
        with suppress(BadInput):  # reported with its run
            for part, text in facts_in(line.cells):
                if topic := dates_of(part):
                    dates[topic].see(line.number, text)
    for group in _by_run(lines):
        run, problems = RunRows(dates), []
        for line in group:
            try:
                if line.fault:
                    raise BadInput(line.fault)
                run.add(line.cells)
            except BadInput as problem:
                rest = f" The run that starts on line {group[0].number:,} was left out." * (len(group) > 1)
                problems.append(Found(line.number, problem=f"{problem}{rest}"))
        try:
            yield from problems or [Found(group[0].number, json.dumps(run.document(defaults), sort_keys=True).encode())]
        except BadInput as problem:
            yield Found(group[0].number, problem=str(problem))


def _by_run(lines: list[_Line]) -> list[list[_Line]]:
    """Groups rows by run. One with no run id continues the one above, unless it names a job or a version."""
    groups: dict[str | int, list[_Line]] = {}
    above: list[_Line] = []
    for line in lines:
        parts = dict(line.cells)
        if "run id" in parts:
            # A row with a stray quotation mark keeps its quotes, and still has to hold back its run.
            above = groups.setdefault(parts["run id"].strip('"'), [])
        elif not above or set(_REQUIRED) - parts.keys() == {"run id"}:
            above = groups[line.number] = []
        elif "job" in parts or "transform version" in parts:
            line = line._replace(fault=line.fault or "It has no run id, and may belong to the run above.")
        above.append(line)
    return list(groups.values())
