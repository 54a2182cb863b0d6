"""Writes a report's line as cells of text, for its editor and its export."""

import csv
import io
import re
from collections.abc import Callable, Mapping

import msgspec

from tieout_engine.errors import BadInput
from tieout_engine.report_lines import Line, LineKind, Place
from tieout_engine.text import quoted

LABELS = {
    "number": "Line",
    "title": "Caption",
    "code": "Code",
    "namespace": "Namespace",
    "dataset": "Dataset",
    "column": "Column",
    "where": "Row",
    "kind": "Kind",
    "total": "Total",
    "decimals": "Decimals",
    "unit": "Unit",
    "schedule": "Schedule",
    "form_column": "Form column",
    "column_title": "Column title",
    "also_at": "Also at",
}
# A ratio whose unit is %.
PERCENTAGE = "percentage"
_KINDS = {
    LineKind.AMOUNT: "amount|money|monetary",
    LineKind.COUNT: "count|integer",
    LineKind.RATIO: "ratio|pure",
    PERCENTAGE: "percentage|percent|%",
    LineKind.TEXT: r"text|string|date|boolean|yes\W+(or )?no",
}
_BLANK = "(blank)"
_SPECIAL = re.compile(r"[;=\\]")
_CONDITION = re.compile(r"\s*((?:[^;=\\]|\\.)+?)\s*=\s*((?:[^;\\]|\\.)*?)\s*(?:;|\Z)")
# It is part of the line's address.
_CODE = re.compile(r"(?!\.+\Z)[^/\\\s]([^/\\\x00-\x1f]{0,98}[^/\\\s])?")


def selector_as_text(where: Mapping[str, str | None]) -> str:
    def escaped(text: str) -> str:
        # Spaces at either end, and a value that spells the word for a blank, are kept by escaping them too.
        return re.sub(r"\A\s|\s\Z|\A\((?=blank\)\Z)", r"\\\g<0>", _SPECIAL.sub(r"\\\g<0>", text))

    return "; ".join(
        f"{escaped(name)} = {_BLANK if value is None else escaped(value)}" for name, value in where.items()
    )


def read_selector(text: str) -> dict[str, str | None]:
    """Reads `code = RCON2200; entity = bank_001`. A backslash escapes a character."""
    where: dict[str, str | None] = {}
    position, end = 0, len(text.rstrip())
    while position < end:
        if not (found := _CONDITION.match(text, position)):
            raise BadInput("Write column = value, with a semicolon between several.")
        name, wanted = (re.sub(r"\\(.)", r"\1", part) for part in found.groups())
        where[name], position = None if found[2] == _BLANK else wanted, found.end()
    return where


def read_kind(text: str) -> str:
    """Returns a line's kind, or PERCENTAGE, from one of the usual words for it."""
    for kind, words in _KINDS.items():
        if re.fullmatch(words, text.strip().casefold()):
            return kind
    raise BadInput(f"{quoted(text)} is not a kind. Use amount, count, ratio, percentage or text.")


def kind_in_words(line: Line) -> str:
    return PERCENTAGE if (line.kind, line.unit) == (LineKind.RATIO, "%") else line.kind.value


def is_code(text: str) -> bool:
    return bool(_CODE.fullmatch(text))


def cell_of(line: Line, name: str) -> str:
    return _WRITERS[name](line) if name in _WRITERS else str(getattr(line, name))


def cells_of(line: Line) -> dict[str, str]:
    return {name: cell_of(line, name) for name in LABELS}


def check_cell(line: Line) -> None:
    """Raises BadInput unless the line names a cell, or is text and names none."""
    if line.kind == LineKind.TEXT and line.dataset:
        raise BadInput(f"The line {quoted(line.code)} is text, so it has no dataset.", field="dataset")
    if line.kind != LineKind.TEXT and not (line.dataset and line.column):
        needs = f"The line {quoted(line.code)} needs a dataset and a column, unless it is text."
        raise BadInput(needs, field="column" if line.dataset else "dataset")


def _places_as_text(places: list[Place]) -> str:
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(map(msgspec.structs.astuple, places))
    return text.getvalue().strip()


_WRITERS: dict[str, Callable[[Line], str]] = {
    "namespace": lambda line: line.dataset.namespace if line.dataset else "",
    "dataset": lambda line: line.dataset.name if line.dataset else "",
    "where": lambda line: selector_as_text(line.where),
    "total": lambda line: "yes" if line.total else "",
    "decimals": lambda line: "" if line.decimals is None else str(line.decimals),
    "also_at": lambda line: _places_as_text(line.also_at) if line.also_at else "",
}
