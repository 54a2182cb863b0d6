"""Records one execution of a job, as a context manager."""

import errno
import logging
import os
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from types import TracebackType
from typing import Self

from tieout_client import context
from tieout_client.emit import events, machine
from tieout_client.emit.outbox import Destination
from tieout_client.emit.snapshots import FrozenSnapshot, Snapshot, freeze, without_copy

logger = logging.getLogger("tieout_client")


@dataclass(frozen=True)
class JobSpec:
    namespace: str
    job: str
    version: str
    sql: str
    dialect: str
    parameters: Mapping[str, object]
    tags: Mapping[str, object]
    time_zone: str

    def __post_init__(self) -> None:
        if not (self.namespace.strip() and self.job.strip()):
            raise ValueError("A job needs a namespace and a name.")

    def event(
        self, kind: str, run_id: str, inputs: list[events.Document], outputs: list[events.Document], error: str = ""
    ) -> events.Document:
        is_stated = self.parameters.get("time_zone") is not None
        zone = machine.zone_parameter(self.time_zone) if self.sql and not is_stated else {}
        runs_duckdb = self.sql and self.dialect.lower() in ("", "duckdb") and not self.tags.get(events.RULE_TAG)
        run_facets = events.facets(
            executionParameters={"parameters": _pairs({**zone, **self.parameters})},
            errorMessage={"message": error, "programmingLanguage": "python"} if error else None,
            processing_engine=machine.duckdb_facet() if runs_duckdb else None,
            tieout_client={"timeZone": self.time_zone},
        )
        job_facets = events.facets(
            sql={"query": self.sql, "dialect": self.dialect} if self.sql else None,
            sourceCodeLocation={"type": "git", "url": "", "version": self.version} if self.version else None,
            tags={"tags": _pairs(self.tags)} if self.tags else None,
        )
        return events.envelope("RunEvent") | {
            "eventType": kind,
            "run": {"runId": run_id, "facets": run_facets},
            "job": {"namespace": self.namespace, "name": self.job, "facets": job_facets},
            "inputs": inputs,
            "outputs": outputs,
        }


class Run:
    """Records one run. Work from `inputs`, the path of each input's frozen copy by name and by (namespace, name)."""

    def __init__(self, destination: Destination, logic: JobSpec, inputs: Iterable[Snapshot]) -> None:
        self.id = str(uuid.uuid4())
        self.inputs: dict[str | tuple[str, str], Path] = {}
        self._destination, self._logic, self._wanted = destination, logic, list(inputs)
        self._read: list[FrozenSnapshot] = []
        self._written: dict[tuple[str, str], events.Document] = {}
        self._checks: dict[tuple[str, str, bool], list[events.Document]] = {}
        self._is_used = self._is_open = False

    def __enter__(self) -> Self:
        if self._is_used:
            raise RuntimeError("A run happens once. Ask the client for another.")
        self._is_used = True
        with ExitStack() as stack:
            self._leaving = stack
            self._is_open = True
            self._read = self._freeze(self._wanted, are_inputs=True)
            names = [each.snapshot.name for each in self._read]
            for each in self._read:
                self.inputs[each.snapshot.namespace, each.snapshot.name] = each.path
                if names.count(each.snapshot.name) == 1:
                    self.inputs[each.snapshot.name] = each.path
            self._emit("START")
            stack.callback(context.run_id.reset, context.run_id.set(self.id))
            self._leaving = stack.pop_all()
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        with self._leaving:
            self._is_open = False
            if error is None or (isinstance(error, SystemExit) and not error.code):
                self._emit("COMPLETE")
            else:
                # Its type alone: the message may quote a row, and every role reads events.
                self._emit("FAIL" if isinstance(error, Exception | SystemExit) else "ABORT", type(error).__name__)

    def output(self, *snapshots: Snapshot) -> None:
        """Records the run's outputs. It copies and hashes them as they are now, so call it once they are written."""
        lineages = [column_lineage(each, self._wanted) for each in snapshots]
        for each, lineage in zip(self._freeze(snapshots), lineages, strict=True):
            self._written[each.snapshot.namespace, each.snapshot.name] = each.mention(columnLineage=lineage)

    def check(self, tested: Snapshot, name: str, passed: bool, *, column: str = "", warn: bool = False) -> None:
        """Records a test of an input, or of an output that is recorded. A failure blocks signing, unless `warn`."""
        key = tested.namespace, tested.name
        if not self._is_open or (key not in self._written and key not in self.inputs):
            raise RuntimeError("Record a test inside the run's `with` block, of an input or after `output`.")
        result = {"assertion": name, "success": bool(passed), "severity": "warn" if warn else "error"}
        self._checks.setdefault((*key, key in self._written), []).append(
            result | ({"column": column} if column else {})
        )

    def _freeze(self, snapshots: Sequence[Snapshot], *, are_inputs: bool = False) -> list[FrozenSnapshot]:
        if not self._is_open:
            raise RuntimeError("Record outputs inside the run's `with` block.")
        if not snapshots:
            return []
        outbox = self._destination.outbox
        elsewhere = partial(TemporaryDirectory, prefix="tieout-", ignore_cleanup_errors=True)
        frozen = self._freeze_in(outbox.scratch, snapshots) or self._freeze_in(elsewhere, snapshots)
        for each in frozen:
            each.spool(outbox)
        if frozen:
            return frozen
        if are_inputs and not all(each._is_file for each in snapshots):
            raise OSError(errno.ENOSPC, "There is no room for the copies of the inputs that the run works from")
        logger.error("The disk is full, so %s has no snapshot.", ", ".join(each.name for each in snapshots))
        return list(map(without_copy, snapshots))

    def _freeze_in(
        self, place: Callable[[], AbstractContextManager[str | Path]], snapshots: Sequence[Snapshot]
    ) -> list[FrozenSnapshot]:
        """Copies the snapshots into a new folder. Where there is no room, it returns nothing and leaves nothing."""
        with ExitStack() as stack:
            try:
                folder = Path(stack.enter_context(place()))
            except OSError:
                return []
            try:
                frozen = freeze(snapshots, folder)
            except Exception as error:
                # By its text, since DuckDB and Arrow have exceptions of their own.
                if any(os.strerror(number) in str(error) for number in (errno.ENOSPC, errno.EDQUOT)):
                    return []
                raise
            self._leaving.push(stack.pop_all())
        return frozen

    def _with_checks(self, mention: events.Document, *, is_output: bool) -> events.Document:
        if not (results := self._checks.get((mention["namespace"], mention["name"], is_output))):
            return mention
        stated = events.facets(dataQualityAssertions={"assertions": results})
        return mention | ({"facets": mention["facets"] | stated} if is_output else {"inputFacets": stated})

    def _emit(self, kind: str, error: str = "") -> None:
        inputs = [self._with_checks(each.mention(), is_output=False) for each in self._read]
        outputs = [self._with_checks(each, is_output=True) for each in self._written.values()]
        self._destination.outbox.add_event(self._logic.event(kind, self.id, inputs, outputs, error))


def column_lineage(output: Snapshot, inputs: Iterable[Snapshot]) -> events.Document | None:
    """Returns the facet that states what an output `carries`."""
    read, fields = {each.name: each for each in inputs}, {}
    for column, origin in (output.carries or {}).items():
        name = max((each for each in read if origin.startswith(f"{each}.")), key=len, default=None)
        if name is None:
            raise ValueError(f"`carries` gives {origin!r}, which is not input.column for an input of this run.")
        stated = {"namespace": read[name].namespace, "name": name, "field": origin[len(name) + 1 :]}
        fields[column] = {"inputFields": [stated | {"transformations": [{"type": "DIRECT", "subtype": "IDENTITY"}]}]}
    return {"fields": fields} if fields else None


def _pairs(values: Mapping[str, object]) -> list[dict[str, str]]:
    return [{"key": key, "value": events.as_text(value)} for key, value in values.items() if value is not None]
