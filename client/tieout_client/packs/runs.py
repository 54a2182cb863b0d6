"""What a run's own journal entries say that it read, wrote and ran."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from tieout_client.packs import require
from tieout_client.packs.journal import Entry

HASH_PREFIX = "sha256:"


class Mention(NamedTuple):
    is_output: bool
    # Empty for a run log's bare snapshot.
    name: str
    version: str
    # An input at the start or an output at the end. In between, the table may have held something else.
    is_decisive: bool


class Reported:
    def __init__(self, run_id: str, entries: Sequence[Entry]) -> None:
        self.scripts: set[tuple[str, str]] = set()
        self.parameters: set[tuple[str, str]] = set()
        self._mentions: list[Mention] = []
        self._fetched: dict[tuple[bool, str], str] = {}
        readers = {"event": self._read_event, "run_log": self._read_run_log, "capture": self._read_capture}
        for entry in entries:
            is_its_own = entry.kind in readers and readers[entry.kind](entry.payload, run_id)
            # A manual hop's record can be added to a run after a line was signed.
            require(is_its_own or entry.kind == "mend", f"An entry for the run {run_id} is about something else.")

    def names_of(self, snapshot: str, *, is_output: bool) -> set[str]:
        return {each.name for each in self._mentions if each.is_output == is_output and self._hash(each) == snapshot}

    def snapshots_by_name(self, *, is_output: bool) -> dict[str, set[str]]:
        """Of the mentions that decide, where a dataset has any."""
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
        return self._fetched.get((mention.is_output, mention.version), "")

    def _read_event(self, event: Any, run_id: str) -> bool:
        run, job = _at(event, "run", "facets"), _at(event, "job", "facets")
        stage = _text(event, "eventType").strip().upper()
        for is_output, side, decisive in ((False, "inputs", "START"), (True, "outputs", "COMPLETE")):
            for each in _at(event, side) or ():
                version = _text(each, "facets", "version", "datasetVersion").strip()
                self._mentions.append(Mention(is_output, _text(each, "name"), version, stage == decisive))
        self._add_script(_text(job, "sql", "query"), _text(job, "sql", "dialect"))
        stated = _at(run, "executionParameters", "parameters") or ()
        self.parameters.update((_text(each, "key"), _text(each, "value")) for each in stated)
        if _at(event, "run") is None:
            return run_id.startswith("derived-")
        in_dbt = f"{_text(job, 'dbt_node', 'unique_id')}@{_text(run, 'dbt_run', 'invocation_id')}"
        return run_id in (_text(event, "run", "runId"), in_dbt)

    def _read_run_log(self, log: Any, run_id: str) -> bool:
        for is_output, side in ((False, "input_snapshot"), (True, "output_snapshot")):
            self._mentions += (Mention(is_output, name, version.strip(), True) for name, version in _ports(log[side]))
        self._add_script(_text(log, "sql"), _text(log, "dialect"))
        self.parameters.update((_text(name), _text(value)) for name, value in log["parameters"].items())
        return _text(log, "run_id") == run_id

    def _read_capture(self, capture: Any, run_id: str) -> bool:
        self._fetched[capture["is_output"], capture["pointer"]] = capture["snapshot"]
        return bool(capture["run_id"] == run_id)

    def _add_script(self, sql: str, dialect: str) -> None:
        if sql.strip():
            self.scripts.add((sql, dialect))


def _ports(side: Any) -> Iterator[tuple[str, str]]:
    for each in side if isinstance(side, list) else [side]:
        yield (_text(each, "name"), _text(each, "snapshot")) if isinstance(each, dict) else ("", _text(each))


def _at(value: Any, *path: str) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _text(value: Any, *path: str) -> str:
    """As the server keeps it, with what a database refuses spelled out."""
    if isinstance(value := _at(value, *path), str):
        return value.encode(errors="backslashreplace").decode().replace("\x00", "\\u0000")
    return "" if value is None else json.dumps(value, sort_keys=True)
