"""Reads a report's line from the cells of its editor or of a table."""

import csv
import io
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, cast

import msgspec
from rest_framework.exceptions import ValidationError

from lineage_app.graph.name_lookup import only_dataset_called
from reviews.filings.definition_serializers import LineSerializer
from reviews.filings.line_cells import LABELS, PERCENTAGE, is_code, read_kind, read_selector
from tieout_engine.errors import BadInput
from tieout_engine.names import Name
from tieout_engine.report_lines import Line, LineKind, Place

_ANSWERS = dict.fromkeys(["yes", "true", "1"], True) | dict.fromkeys(["no", "false", "0", ""], False)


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


def _dataset_called(name: str) -> Name | str:
    try:
        return only_dataset_called(name).full_name
    except BadInput as problem:
        return problem.message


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


_READERS: dict[str, Callable[[str], Any]] = {
    "where": read_selector,
    "kind": read_kind,
    "total": _read_total,
    "decimals": lambda text: text.strip() or None,
    "also_at": _read_places,
}
