"""Reads what a run's own journal entries say that it read, wrote and ran, and when."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple

from tieout_client.packs import require
from tieout_client.packs.journal import Entry
from tieout_engine.formats.nodes import Node
from tieout_engine.formats.pointers import pointer_of
from tieout_engine.formats.times import read_time
from tieout_engine.names import Name
from tieout_engine.tags import STATED_RULE, TagKey

HASH_PREFIX = "sha256:"


class Mention(NamedTuple):
    is_output: bool
    # Empty for a run log's bare snapshot.
    name: str
    version: str
    # An input at the start or an output at the end. In between, the table may have held something else.
    is_decisive: bool
    # Each column's declared type. Empty without a schema.
    types: dict[str, str]
    # By the key of each tag that it speaks of: the columns for which that is set.
    tags: dict[str, set[str]]
    other_names: frozenset[str] = frozenset()
    namespace: str = ""


class ReportedRun:
    def __init__(self, run_id: str, entries: Sequence[Entry]) -> None:
        self.run_id = run_id
        self.jobs: set[tuple[str, str]] = set()
        self.outputs: set[tuple[str, str]] = set()
        self.has_failed = False
        self.scripts: set[tuple[str, str]] = set()
        # Whether it says that its SQL is a rule, and the versions that it declares.
        self.states_rule = False
        self.versions: set[str] = set()
        self.parameters: set[tuple[str, str]] = set()
        self.namespaces: set[str] = set()
        self.starts: list[datetime] = []
        self.ends: list[datetime] = []
        self._times: list[datetime] = []
        self._mentions: list[Mention] = []
        self._fetched: dict[tuple[bool, str], str] = {}
        readers = {"event": self._read_event, "run_log": self._read_run_log, "capture": self._read_capture}
        for entry in entries:
            is_its_own = entry.kind in readers and readers[entry.kind](entry, run_id)
            # A manual hop's record can be added to a run after a line was signed.
            require(is_its_own or entry.kind == "mend", f"An entry for the run {run_id} is about something else.")

    @property
    def started_at(self) -> datetime | None:
        return min(self.starts, default=None)

    @property
    def ended_at(self) -> datetime | None:
        return min(self.ends, default=None)

    @property
    def began_at(self) -> datetime:
        """Returns the time of its first event."""
        return min(self._times + self.starts + self.ends)

    @property
    def has_succeeded(self) -> bool:
        return bool(self.ends) and not self.has_failed

    @cached_property
    def started_with(self) -> set[str]:
        """Returns the snapshots that the run named as inputs when it started."""
        return {self._hash(each) for each in self._mentions if each.is_decisive and not each.is_output}

    def names_of(self, snapshot: str, *, is_output: bool) -> set[str]:
        return {each.name for each in self._mentions if each.is_output == is_output and self._hash(each) == snapshot}

    def mentions_of(self, name: str, snapshot: str, *, is_output: bool) -> list[Mention]:
        """Returns all that the run says of a dataset, if it names that snapshot of it."""
        if name not in self.names_of(snapshot, is_output=is_output):
            return []
        named = (each for each in self._mentions if (each.is_output, each.name) == (is_output, name))
        return [each for each in named if self._hash(each) in ("", snapshot)]

    def snapshots_by_name(self, *, is_output: bool) -> dict[str, set[str]]:
        """Returns the snapshots named for each dataset, from its decisive mentions alone where it has any."""
        known = [each for each in self._mentions if each.is_output == is_output and self._hash(each)]
        decided, found = {each.name for each in known if each.is_decisive}, defaultdict(set)
        for each in known:
            if each.is_decisive or each.name not in decided:
                found[each.name or each.version].add(self._hash(each))
        return found

    def _hash(self, mention: Mention) -> str:
        digits = mention.version.lower().removeprefix(HASH_PREFIX)
        if len(digits) == 64 and not digits.strip("0123456789abcdef"):
            return HASH_PREFIX + digits
        pointer = pointer_of(Name(mention.namespace, mention.name), mention.version)
        return self._fetched.get((mention.is_output, pointer), "")

    def _read_event(self, entry: Entry, run_id: str) -> bool:
        event = entry.payload
        run, job = _at(event, "run", "facets"), _at(event, "job", "facets")
        stage = _text(event, "eventType").strip().upper()
        for is_output, side, decisive in ((False, "inputs", "START"), (True, "outputs", "COMPLETE")):
            for each in _at(event, side) or ():
                version = _text(each, "facets", "version", "datasetVersion").strip()
                described = _types(_facet(each, "schema", "fields")), _tags(_facet(each, "tags", "tags"))
                links = frozenset(_text(link, "name") for link in _objects(_facet(each, "symlinks", "identifiers")))
                mention = Mention(is_output, _text(each, "name"), version, stage == decisive, *described, links)
                self._mentions.append(mention._replace(namespace=_text(each, "namespace")))
                self.namespaces.add(_text(each, "namespace"))
        self.outputs.update((_text(each, "namespace"), _text(each, "name")) for each in _objects(_at(event, "outputs")))
        self.jobs.add((_text(event, "job", "namespace"), _text(event, "job", "name")))
        self.has_failed |= stage in ("FAIL", "ABORT")
        times = {"START": self.starts, "COMPLETE": self.ends}.get(stage, self._times)
        times.append(_time(_text(event, "eventTime") or entry.received_at))
        self._add_script(_text(job, "sql", "query"), _text(job, "sql", "dialect"))
        self.states_rule |= any(_tags(_at(each, "tags", "tags")).get(STATED_RULE) for each in (job, run))
        self.versions.add(_text(job, "sourceCodeLocation", "version"))
        stated = [
            each for each in _objects(_at(run, "executionParameters", "parameters")) if _text(each, "key").strip()
        ]
        self.parameters.update(
            (_text(each, "key"), _text(each, "value")) for each in stated if _at(each, "value") is not None
        )
        if _at(event, "run") is None:
            return run_id.startswith("derived-")
        in_dbt = f"{_text(job, 'dbt_node', 'unique_id')}@{_text(run, 'dbt_run', 'invocation_id')}"
        return run_id in (_text(event, "run", "runId"), in_dbt)

    def _read_run_log(self, entry: Entry, run_id: str) -> bool:
        log = entry.payload
        for is_output, side in ((False, "input_snapshot"), (True, "output_snapshot")):
            for each in log[side] if isinstance(log[side], list) else [log[side]]:
                version = (_text(each, "snapshot") if isinstance(each, dict) else _text(each)).strip()
                described = _types(_at(each, "fields")), _tags(_at(each, "tags"))
                mention = Mention(is_output, _text(each, "name"), version, True, *described)
                self._mentions.append(mention._replace(namespace=_text(each, "namespace")))
                self.namespaces.add(_text(each, "namespace"))
                self.outputs.update([(_text(each, "namespace"), _text(each, "name"))] if is_output else [])
        if started_at := _text(log, "started_at"):
            self.starts.append(_time(started_at))
        self.ends.append(_time(_text(log, "ended_at") or entry.received_at))
        self._add_script(_text(log, "sql"), _text(log, "dialect"))
        self.states_rule |= _at(log, STATED_RULE) is True
        self.versions.add(_text(log, "transform_version"))
        self.parameters.update(
            (_text(name), _text(value)) for name, value in log["parameters"].items() if value is not None
        )
        return _text(log, "run_id") == run_id

    def _read_capture(self, entry: Entry, run_id: str) -> bool:
        capture = entry.payload
        self._fetched[capture["is_output"], capture["pointer"]] = capture["snapshot"]
        return bool(capture["run_id"] == run_id)

    def _add_script(self, sql: str, dialect: str) -> None:
        if sql.strip():
            self.scripts.add((sql, dialect))


def run_of(entry: Entry) -> str:
    """Returns the id that an event or a run log gives its run, which is empty if it has none."""
    return _text(entry.payload, "run_id") if entry.kind == "run_log" else _text(entry.payload, "run", "runId")


def systems_of_record(kind: str, payload: Any) -> set[tuple[str, str]]:
    """Returns the namespace and name of each dataset that an event or a run log tags as one."""
    if kind == "run_log":
        sides = [_at(payload, side) for side in ("input_snapshot", "output_snapshot")]
    else:
        sides = [_at(payload, side) for side in ("dataset", "inputs", "outputs")]
    found = set()
    for each in (each for side in sides for each in _objects(side if isinstance(side, list) else [side])):
        tags = _at(each, "tags") if kind == "run_log" else _facet(each, "tags", "tags")
        if _tags(tags).get(TagKey.SYSTEM_OF_RECORD):
            found.add((_text(each, "namespace"), _text(each, "name")))
    return found


def _facet(dataset: Any, name: str, member: str) -> Any:
    facet = _at(dataset, "facets", name)
    return None if _at(facet, "_deleted") is True else _at(facet, member)


def _objects(array: Any) -> list[dict[str, Any]]:
    """Returns the objects in an array. The server too leaves out the parts of a facet that it cannot read."""
    return [each for each in array if isinstance(each, dict)] if isinstance(array, list) else []


def _types(fields: Any) -> dict[str, str]:
    types: dict[str, str] = {}
    for each in _objects(fields):
        if name := _text(each, "name"):
            types[name] = types.get(name) or _text(each, "type")
    return types


def _tags(tags: Any) -> dict[str, set[str]]:
    columns: dict[str, set[str]] = {}
    for each in _objects(tags):
        tagged = columns.setdefault(_text(each, "key"), set())
        if _text(each, "value").strip().lower() not in ("false", "no", "0"):
            tagged.add(_text(each, "field"))
    return columns


def _time(text: str) -> datetime:
    return read_time(text, field="time")[0]


def _at(value: Any, *path: str) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _text(value: Any, *path: str) -> str:
    return Node(_at(value, *path)).any_as_text()
