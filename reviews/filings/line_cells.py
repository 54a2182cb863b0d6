"""Writes a report's line as cells of text, for its editor and its export, and reads such cells back."""

import csv
import io
import re
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, cast

import msgspec
from rest_framework.exceptions import ValidationError

from lineage_app.graph.name_lookup import only_dataset_called
from reviews.filings.serializers import LineSerializer
from tieout_engine.errors import BadInput
from tieout_engine.names import Name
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
_ANSWERS = dict.fromkeys(["yes", "true", "1"], True) | dict.fromkeys(["no", "false", "0", ""], False)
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


class LineReader:
    """Makes lines of cells, which it checks as the API does."""

    def __init__(self) -> None:
        self._serializer, self._dataset_called = LineSerializer(), cache(_dataset_called)

    def read(self, cells: Mapping[str, str], start: Line | None = None) -> Line:
        """Returns `start` with the fields that the cells give. Raises BadInput, whose field names a cell."""
        fields = msgspec.to_builtins(start) if start else {}
        namespace, name = fields.pop("dataset", None) or ("", "")
        namespace, name = cells.get("namespace", namespace), cells.get("dataset", name)
        for cell in cells.keys() & LABELS.keys() - {"namespace", "dataset"}:
            try:
                fields[cell] = _READERS.get(cell, str.strip)(cells[cell])
            except BadInput as problem:
                raise BadInput(problem.message, field=cell) from problem
        if fields.get("kind") == PERCENTAGE:
            fields |= {"kind": LineKind.RATIO, "unit": "%"}
        if name.strip():
            dataset = (
                self.dataset(namespace, name) if cells.keys() & {"namespace", "dataset"} else Name(namespace, name)
            )
            fields["dataset"] = dataset._asdict()
        try:
            line: Line = self._serializer.run_validation(fields)
        except ValidationError as error:
            cell, problems = next(iter(cast(dict[str, Any], error.detail).items()))
            is_plain = isinstance(problems, list) and isinstance(problems[0], str)
            raise BadInput(problems[0] if is_plain else "A part of it is not valid.", field=cell) from error
        if not is_code(line.code):
            raise BadInput("It is only dots, or has a slash or a line break.", field="code")
        return line

    def dataset(self, namespace: str, name: str) -> Name:
        """Returns a dataset's whole name. An empty namespace is that of the only dataset with this name."""
        found = Name(namespace.strip(), name.strip()) if namespace.strip() else self._dataset_called(name.strip())
        if isinstance(found, str):
            raise BadInput(found, field="dataset")
        return found


def check_cell(line: Line) -> None:
    """Raises BadInput unless the line names a cell, or is text and names none."""
    if line.kind == LineKind.TEXT and line.dataset:
        raise BadInput(f"The line {quoted(line.code)} is text, so it has no dataset.", field="dataset")
    if line.kind != LineKind.TEXT and not (line.dataset and line.column):
        needs = f"The line {quoted(line.code)} needs a dataset and a column, unless it is text."
        raise BadInput(needs, field="column" if line.dataset else "dataset")


def _dataset_called(name: str) -> Name | str:
    try:
        return only_dataset_called(name).full_name
    except BadInput as problem:
        return problem.message


def _places_as_text(places: list[Place]) -> str:
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(map(msgspec.structs.astuple, places))
    return text.getvalue().strip()


def _read_places(text: str) -> list[dict[str, str]]:
    try:
        rows = csv.reader(io.StringIO(text.strip(), newline=""), skipinitialspace=True, strict=True)
        return [msgspec.to_builtins(Place(*map(str.strip, row))) for row in rows if row]
    except (csv.Error, TypeError) as error:
        raise BadInput("Write each place on a line of its own: schedule, line, column, column title.") from error


def _read_total(text: str) -> bool:
    if (answer := _ANSWERS.get(text.strip().casefold())) is None:
        raise BadInput("Write yes, or leave it empty.")
    return answer


_WRITERS: dict[str, Callable[[Line], str]] = {
    "namespace": lambda line: line.dataset.namespace if line.dataset else "",
    "dataset": lambda line: line.dataset.name if line.dataset else "",
    "where": lambda line: selector_as_text(line.where),
    "total": lambda line: "yes" if line.total else "",
    "decimals": lambda line: "" if line.decimals is None else str(line.decimals),
    "also_at": lambda line: _places_as_text(line.also_at) if line.also_at else "",
}
_READERS: dict[str, Callable[[str], Any]] = {
    "where": read_selector,
    "kind": read_kind,
    "total": _read_total,
    "decimals": lambda text: text.strip() or None,
    "also_at": _read_places,
}
