"""Parses the headings of a sheet of run logs, and what people type under them."""

import re
from collections.abc import Iterator

from lineage_app.formats.run_logs import read_version
from lineage_app.formats.tables.sheets import normalised
from tieout_engine.errors import BadInput
from tieout_engine.formats import json_text
from tieout_engine.formats.nodes import Node
from tieout_engine.formats.notations.amounts import readings
from tieout_engine.text import quoted

# Starts the part of a column that holds one parameter.
PARAMETER = "parameter "
_FREE = {"reportingdate": "reporting_date", "entity": "entity", "timezone": "time_zone"}
_SNAPSHOTS = r"(s|(snapshot|hash|sha256)(e?s)?(ids?|hash(es)?)?)?\d*"
_WHEN = r"(at|on|time|date|datetime|timestamp)?(utc)?"
# Matched without spaces and punctuation.
_HEADINGS = {
    "run id": r"run(id|no|number|ref)?|executionid",
    "job": r"job(name)?",
    "namespace": r"(job)?namespace",
    "dataset namespace": r"datasetnamespace",
    "transform version": r"(transform(ation)?|code|job)?version|(git)?commit",
    "input snapshots": rf"input{_SNAPSHOTS}",
    "output snapshots": rf"output{_SNAPSHOTS}",
    "input dataset": r"input(dataset|table|name)",
    "output dataset": r"output(dataset|table|name)",
    "parameters": r"(run)?param(eter)?s?",
    "sql": r"sql(text|query)?|query",
    "dialect": r"(sql)?dialect",
    "start": rf"(run)?start(ed)?{_WHEN}",
    "end": rf"(run)?(end(ed)?|finish(ed)?|completed(?=at|on)){_WHEN}|run(date|time|at)",
    "status": r"(run|job)?(status|state|outcome|result)|success(ful)?|succeeded",
}
_OF_ONE_PARAMETER = re.compile(r"param(?:eter)?[\s:._-]+(\w.*)", re.IGNORECASE)
_NOTHING = ("-", "–", "none", "n/a")
_HASH = r"(?:sha256:)?[0-9a-f]{64}"
_BETWEEN_SNAPSHOTS = re.compile(r"[;|\n]|,\s|(?<=[0-9a-fA-F]{64})(?:,| +(?=\S))")
# A hash or a pointer. Any other word, such as TBD, would link runs that have nothing in common.
_SNAPSHOT = re.compile(r"(?:[\w+.-]+://|/).+|sha256:\S*|[0-9a-f]{64}", re.IGNORECASE)
_NAMED_HASH = re.compile(rf"(?!sha256:)([^=]*?[^\s=@:]) ?[=@: ] ?({_HASH})", re.IGNORECASE)
_NAMED = re.compile(r"([^=]*[^\s=]) ?= ?((?:[\w+.-]+://).+|(?!.*://).+)")
_BETWEEN_PARAMETERS = re.compile(r"[;\n]|[,|] ?(?=[A-Za-z_][\w. -]{0,60}=)")
_PARAMETER = re.compile(r"(\w[\w. -]*)[=:](.*)")
_QUALIFIED = re.compile(r"((?:[\w+.-]+://)?[^/]+)/(?!/)(.+)")
_LONGEST_ENTRY = 2000


def part_headed(heading: str) -> str | None:
    """Returns the part of a run log that a heading names, such as "run id", or None."""
    if found := _OF_ONE_PARAMETER.fullmatch(heading.strip()):
        return PARAMETER + _parameter_named("_".join(found[1].lower().split()))
    if (squeezed := _squeezed(heading)) in _FREE:
        return PARAMETER + _FREE[squeezed]
    return next((part for part, pattern in _HEADINGS.items() if re.fullmatch(pattern, squeezed)), None)


def split_name(text: str) -> tuple[str, str]:
    """Splits a typed name into its namespace, which may be empty, and the rest."""
    found = _QUALIFIED.fullmatch(text)
    return (found[1].strip(), found[2].strip()) if found and not found[1].endswith(":") else ("", text)


def snapshots_in(cell: str) -> Iterator[tuple[str, str]]:
    """Yields the dataset, which is empty for a bare snapshot, and the hash or pointer of each snapshot in a cell."""
    for entry in _entries(cell, _BETWEEN_SNAPSHOTS):
        name, snapshot = "", entry
        named = _NAMED_HASH.fullmatch(entry) or _NAMED.fullmatch(entry)
        # In a pointer like s3://lake/day=1/part.csv, the sign names nothing.
        if named and ("://" not in named[1] or "://" in named[2] or named.re is _NAMED_HASH):
            name, snapshot = named[1], named[2]
        if not _SNAPSHOT.fullmatch(snapshot) or re.search(r"[\"\[{]", name):
            raise BadInput(f"{quoted(entry)} is not a snapshot. Write it like core/entries=sha256:HEX.")
        yield name, read_version(Node(snapshot))


def parameters_in(cell: str) -> Iterator[tuple[str, str]]:
    if cell.startswith("{"):
        stated = Node(json_text.read_object(cell.encode())).members()
        yield from ((name, value.any_as_text()) for name, value in stated if value)
        return
    for entry in _entries(cell, _BETWEEN_PARAMETERS):
        # In a=1 b=2, the second could be a parameter or part of the value.
        if not (found := _PARAMETER.fullmatch(entry)) or re.search(r"\S \w+=", found[2]):
            raise BadInput(f"{quoted(entry)} is not one parameter. Write them like entity=bank_001; rate=0.5.")
        yield _parameter_named(found[1].strip()), found[2].strip()


def plain_number(cell: str, separator: str) -> str:
    """Returns a parameter's own cell, with a number that a spreadsheet has formatted written plainly again.

    A comma alone could part a list, so it is a decimal mark only where semicolons part the fields, as they then do.
    """
    found = readings(cell) if re.fullmatch(r"-?[0-9][0-9., \xa0\u202f]*", cell) and "," in cell else {}
    if len(found) == 1 and ("." in cell or (separator == ";" and "comma" in found)):
        return f"{min(found.values()):f}"
    return cell


def _entries(cell: str, between: re.Pattern[str]) -> Iterator[str]:
    for entry in (each.strip().rstrip(",") for each in between.split(cell)):
        if len(entry) > _LONGEST_ENTRY:
            raise BadInput(f"{quoted(entry)} is longer than {_LONGEST_ENTRY:,} characters.")
        if entry and entry.lower() not in _NOTHING:
            yield entry


def _parameter_named(name: str) -> str:
    return _FREE.get(_squeezed(name), name)


def _squeezed(heading: str) -> str:
    return normalised(heading).replace(" ", "")
