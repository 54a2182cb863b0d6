"""Makes one run log of a run's rows in a sheet. However they were typed or saved, it is the same document."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from lineage_app.formats.run_log_sheets.cells import PARAMETER, parameters_in, snapshots_in, split_name
from tieout_engine.errors import BadInput
from tieout_engine.formats.notations.conventions import DateParser
from tieout_engine.formats.times import read_time
from tieout_engine.text import quoted

# OpenLineage's own, for an emitter that names none.
DEFAULT_NAMESPACE = "default"
_SUCCESS = re.compile(r"ok|done|success(ful)?|succeeded|completed?|finished|passed|y|yes|true", re.IGNORECASE)
_SIDES = ("input", "output")

# A row's cells that are not empty, each with its column's part.
Cells = list[tuple[str, str]]


class Namespaces(NamedTuple):
    """Holds the default namespaces, for a sheet that names none."""

    job: str = ""
    dataset: str = ""


def facts_in(cells: Cells) -> Iterator[tuple[str, str]]:
    """Yields the parts of a row that a run has only one of, with each parameter by itself."""
    for part, text in cells:
        if part == "parameters":
            yield from ((PARAMETER + name, value) for name, value in parameters_in(text))
        elif not part.startswith(_SIDES):
            yield part, text


def dates_of(part: str) -> str | None:
    """Names the group of dates that share an order of day and month with this part's. It is None for no date."""
    if part in ("start", "end"):
        return "times"
    return part if part.startswith(PARAMETER) and re.search(r"[ _]date\Z", part, re.IGNORECASE) else None


@dataclass
class RunRows:
    dates: Mapping[str, DateParser]
    facts: dict[str, str] = field(default_factory=dict)
    # By side: each one's dataset as it was typed, and its snapshot.
    snapshots: defaultdict[str, list[tuple[str, str]]] = field(default_factory=lambda: defaultdict(list))

    def add(self, cells: Cells) -> None:
        for part, text in facts_in(cells):
            if part == "status":
                if not _SUCCESS.fullmatch(text):
                    raise BadInput(f"Its status is {quoted(text)}. A run log records a run that succeeded.")
                text = "ok"
            value = self._dated(part, text)
            if self.facts.setdefault(part, value) != value:
                both = f"{quoted(self.facts[part])} and {quoted(value)}"
                raise BadInput(f"The run's {part} is both {both}. Each execution needs its own id.")
        for side in _SIDES:
            names = [text for part, text in cells if part == f"{side} dataset"]
            typed = [text for part, text in cells if part == f"{side} snapshots"]
            found = [each for text in typed for each in snapshots_in(text)]
            if names and (len(names) > 1 or len(found) != 1 or found[0][0]):
                raise BadInput(f"The {side} dataset {quoted(names[0])} needs one snapshot beside it.")
            if typed:
                self.snapshots[side] += [(names[0], found[0][1])] if names else found

    def document(self, defaults: Namespaces) -> dict[str, Any]:
        facts = self.facts
        for part in ("run id", "job", "transform version"):
            if part not in facts:
                raise BadInput(f"It has no {part}.")
        namespace, job = (facts["namespace"], facts["job"]) if "namespace" in facts else split_name(facts["job"])
        namespace = namespace or defaults.job or DEFAULT_NAMESPACE
        of_datasets = facts.get("dataset namespace") or defaults.dataset or namespace
        if facts.get("start", "") > facts.get("end", "~"):
            raise BadInput(f"It ends at {facts['end']}, before its start at {facts['start']}.")
        optional = {"sql": "sql", "dialect": "dialect", "start": "started_at", "end": "ended_at"}
        return {
            "run_id": facts["run id"],
            "job": {"namespace": namespace, "name": job},
            "transform_version": facts["transform version"],
            **{f"{side}_snapshot": self._side(side, of_datasets) for side in _SIDES},
            "parameters": {p.removeprefix(PARAMETER): value for p, value in facts.items() if p.startswith(PARAMETER)},
            **{key: facts[part] for part, key in optional.items() if part in facts},
        }

    def _side(self, side: str, default_namespace: str) -> list[object]:
        if side not in self.snapshots:
            raise BadInput(f"It has no {side} snapshot. Write “none” if the run had none.")
        named: dict[tuple[str, str], str] = {}
        for typed, snapshot in (each for each in self.snapshots[side] if each[0]):
            namespace, name = ("", typed) if "dataset namespace" in self.facts else split_name(typed)
            if named.setdefault((namespace or default_namespace, name), snapshot) != snapshot:
                raise BadInput(f"The {side} {quoted(typed)} has two snapshots. Each execution needs its own id.")
        bare = dict.fromkeys(snapshot for typed, snapshot in self.snapshots[side] if not typed)
        return [*({"namespace": key[0], "name": key[1], "snapshot": named[key]} for key in sorted(named)), *bare]

    def _dated(self, part: str, text: str) -> str:
        if not (topic := dates_of(part)):
            return text
        dates = self.dates[topic]
        if not (plain := dates.respell(text)):
            if not dates.readings(text) and topic not in ("times", f"{PARAMETER}reporting_date"):
                return text
            reason = dates.two_meanings if dates.readings(text) else "is not a date with a year of four digits."
            raise BadInput(f"The {part} {quoted(text)} {reason} Write it like 2026-09-30.")
        if topic != "times":
            return plain.removesuffix(" 00:00:00")
        return read_time(re.sub(r" ?(UTC|GMT)\Z", "Z", plain), field=part)[0].isoformat()
