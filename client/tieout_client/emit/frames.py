"""Records each call of a function of pandas, Polars or Ibis as a run, whose snapshots are its frames."""

import copy
import functools
import hashlib
import inspect
import logging
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from datetime import date, datetime, time
from decimal import Decimal
from importlib.util import find_spec
from numbers import Number
from pathlib import Path
from typing import Any

from tieout_client.emit import code, events, frame_files, function_code, origins
from tieout_client.emit.frame_files import Frame, is_lazy, library_of
from tieout_client.emit.runs import Run
from tieout_client.emit.snapshots import FrozenSnapshot, Snapshot, without_copy
from tieout_client.emit.spool import MB, EntryKind

PERIOD = "reporting_date"
# A frame up to this size is written in memory, since a temporary folder would cost more than the frame.
SMALL_BYTES = 32 * MB

logger = logging.getLogger("tieout_client")


class FrameRun(Run):
    """A run whose work needs no frozen copies, so that a snapshot which cannot be taken does not stop it."""

    def _freeze(self, snapshots: Sequence[Snapshot], *, are_inputs: bool = False) -> list[FrozenSnapshot]:
        return list(map(self._freeze_one, snapshots))

    def _freeze_one(self, snapshot: Snapshot) -> FrozenSnapshot:
        try:
            if isinstance(snapshot.source, Frame):
                table = frame_files.as_arrow(snapshot.source.rows)
                if not snapshot.in_parts and table.get_total_buffer_size() <= SMALL_BYTES:
                    content = frame_files.as_parquet(table)
                    sha256 = hashlib.sha256(content).hexdigest()
                    self._destination.outbox.add(EntryKind.SNAPSHOT, content, sha256)
                    return FrozenSnapshot(
                        snapshot, Path(), sha256, dict(snapshot.fields or frame_files.columns_of(table))
                    )
                snapshot = replace(snapshot, source=Frame(table))
            return super()._freeze([snapshot])[0]
        except Exception as error:
            logger.error("%s has no snapshot, since it cannot be copied: %s", snapshot.name, error)
            return without_copy(snapshot)


@dataclass(frozen=True)
class FrameJob:
    """A decorated function. `Client.frames` describes the options."""

    work: Callable[..., Any]
    # Returns a run, given the inputs, the rule, the version and the parameters.
    begin: Callable[[Sequence[Snapshot], str, str, dict[str, object]], Run]
    namespace: str
    job: str
    inputs: Any
    output: Any
    parameters: Any
    rule: str
    period: str
    ignore: Collection[str]

    def __post_init__(self) -> None:
        is_deferred = (inspect.isgeneratorfunction, inspect.isasyncgenfunction, inspect.iscoroutinefunction)
        if any(test(self.work) for test in is_deferred):
            raise TypeError(f"{self.job} has to return its frames. Use `with client.run(…)` in a generator or a task.")
        if self.period != PERIOD and self.period not in self._signature.parameters:
            raise ValueError(f"`period` is {self.period!r}, which is not an argument of {self.job}.")
        if find_spec("pyarrow") is None:
            raise ModuleNotFoundError("A snapshot of a frame needs pyarrow. Install tieout-client[arrow].")

    @functools.cached_property
    def _signature(self) -> inspect.Signature:
        return inspect.signature(self.work)

    def version(self) -> str:
        try:
            return function_code.version_of(self.work, self.ignore)
        except Exception:
            logger.exception(
                "The values that %s uses cannot be read, so its version is that of all its code.", self.job
            )
            return code.version_of(inspect.getfile(inspect.unwrap(self.work)))

    def call(self, /, *args: Any, **kwargs: Any) -> Any:
        bound = self._signature.bind(*args, **kwargs)
        bound.apply_defaults()
        described, outputs, stated = (
            each(*bound.args, **bound.kwargs) if callable(each) else each
            for each in (self.inputs, self.output, self.parameters)
        )
        version, parameters, frames = self.version(), dict[str, object](), dict[str, Any]()
        with ExitStack() as stack:
            try:
                self._take_arguments(bound, frames, parameters)
                parameters |= stated or {}
                # Ibis only builds an expression, and the run has to start with its SQL and all of its tables.
                builds = self._uses_ibis(frames)
                eager = (each for each in frames.values() if builds and library_of(each) != "ibis")
                copies = {id(each): copy.copy(each) for each in eager}
                result = self.work(*bound.args, **bound.kwargs) if builds else None
            except BaseException:
                with self.begin([], self.rule, version, parameters):
                    raise
            is_expression = library_of(result) == "ibis"
            rule = self._compile(result, frames, described, parameters.get(PERIOD)) if is_expression else self.rule
            inputs = [snapshot for snapshot, _ in self._inputs(frames, described, copies)]
            run = stack.enter_context(self.begin(inputs, rule, version, parameters))
            if not builds:
                result = self.work(*bound.args, **bound.kwargs)
                if library_of(result) == "ibis" and not rule:
                    logger.warning(
                        "%s states no rule, since it neither takes an Ibis table nor names `ibis`.", self.job
                    )
            return self._record(run, frames.values(), result, [outputs] if isinstance(outputs, Snapshot) else outputs)

    def _uses_ibis(self, frames: dict[str, Any]) -> bool:
        if "ibis" not in sys.modules:
            return False
        compiled = getattr(inspect.unwrap(self.work), "__code__", None)
        names = (*compiled.co_names, *compiled.co_freevars) if compiled else ()
        return not frames or "ibis" in (*map(library_of, frames.values()), *names)

    def _take_arguments(
        self, bound: inspect.BoundArguments, frames: dict[str, Any], parameters: dict[str, object]
    ) -> None:
        """Sorts the arguments into frames and parameters. A lazy frame is collected, so that it is read only once."""

        def take(name: str, frame: Any) -> Any:
            if is_lazy(frame):
                origin, frame = origins.origin_of(frame), frame.collect().lazy()
                if origin:
                    origins.remember(frame, origin)
            return _add(frames, name, frame)

        for name, value in bound.arguments.items():
            if name in self.ignore:
                continue
            is_spread = self._signature.parameters[name].kind is inspect.Parameter.VAR_KEYWORD
            for key, each in list(value.items()) if is_spread else [(name, value)]:
                if key in self.ignore:
                    continue
                if _holds_frames(each):
                    (value if is_spread else bound.arguments)[key] = _map_frames(key, each, take)
                elif key == self.period:
                    parameters[PERIOD] = each.date() if isinstance(each, datetime) and each.time() == time() else each
                else:
                    parameters[key] = self._as_parameter(each)

    def _as_parameter(self, value: object) -> object:
        if value is None or isinstance(value, str | Number | Decimal | date):
            return value
        try:
            return f"{type(value).__name__}.{function_code.digest_of(value, self.work, self.ignore)}"
        except Exception:
            return f"{type(value).__name__}.unread.{id(value)}"  # so that no approval covers it

    def _inputs(
        self, frames: dict[str, Any], described: Mapping[str, Snapshot] | None, copies: Mapping[int, Any]
    ) -> list[tuple[Snapshot, Any]]:
        """Returns each frame once, with its snapshot. That is what it was read from, if this is known."""
        found: dict[tuple[str, str], tuple[Snapshot, Any]] = {}
        for name, frame in frames.items():
            origin = origins.origin_of(frame) or Snapshot(self.namespace, name)
            snapshot = (described or {}).get(name, origin)
            if found.get((snapshot.namespace, snapshot.name), (None, frame))[1] is not frame:
                snapshot = Snapshot(self.namespace, f"{self.job}.{name}")  # a run reads one state of each dataset
            sources = (snapshot.source, origin.source, Frame(copies.get(id(frame), frame)))
            source = next(each for each in sources if each is not None)
            found[snapshot.namespace, snapshot.name] = replace(snapshot, source=source), frame
        return list(found.values())

    def _compile(self, result: Any, frames: dict[str, Any], described: Any, period: object) -> str:
        """Returns the rule of an Ibis expression, and adds the other tables that it reads to the frames."""
        from tieout_client.emit import ibis_rules

        try:
            for name, table in ibis_rules.other_tables(result, frames).items():
                _add(frames, name, table)
            tables = {snapshot.name: table for snapshot, table in self._inputs(frames, described, {})}
            return self.rule or ibis_rules.rule_of(result, tables, None if period is None else events.as_text(period))
        except Exception as error:
            logger.error("%s states no rule, since Ibis cannot compile it: %s", self.job, error)
            return self.rule

    def _record(self, run: Run, given: Collection[Any], result: Any, outputs: Sequence[Snapshot] | None) -> Any:
        """Records what the function returned, and returns it worked out, so that the next job gets those very rows."""
        frames = dict[str, Any]()

        def work_out(name: str, frame: Any) -> Any:
            if library_of(frame) == "ibis":
                from tieout_client.emit import ibis_rules

                frame = ibis_rules.evaluated(frame)
            elif is_lazy(frame):
                frame = frame.collect().lazy()
            elif origins.origin_of(frame) or any(frame is each for each in given):
                frame = copy.copy(frame)  # so that the caller's frame stays the dataset that it was
            return _add(frames, name, frame)

        if not _holds_frames(result):
            raise TypeError(
                f"{self.job} has to return a frame, or a tuple or dict of them, not {type(result).__name__}."
            )
        result = _map_frames(self.job, result, work_out)
        outputs = outputs or [Snapshot(self.namespace, name) for name in frames]
        if len(outputs) != len(frames):
            raise ValueError(f"`output` describes {len(outputs)} frames, and {self.job} returned {len(frames)}.")
        written = []
        for snapshot, frame in zip(outputs, frames.values(), strict=True):
            origins.remember(frame, replace(snapshot, source=None))
            if snapshot._is_file:
                _save(frame, Path(snapshot.source))
            written.append(snapshot if snapshot._is_file else replace(snapshot, source=Frame(frame)))
        run.output(*written)
        return result


def _add(frames: dict[str, Any], name: str, frame: Any) -> Any:
    frames[f"{name}_{len(frames) + 1}" if name in frames else name] = frame
    return frame


def _holds_frames(value: object) -> bool:
    if isinstance(value, dict | list | tuple):
        return any(map(_holds_frames, value.values() if isinstance(value, dict) else value))
    return bool(library_of(value))


def _map_frames(name: str, value: Any, change: Callable[[str, Any], Any]) -> Any:
    """Applies `change` to each frame in the value. One in a dict is named by its key, and one in a list by number."""
    if not isinstance(value, dict | list | tuple):
        return change(name, value) if library_of(value) else value
    if isinstance(value, dict):
        before, after = list(value.values()), [_map_frames(str(key), each, change) for key, each in value.items()]
    else:
        before, after = list(value), [_map_frames(f"{name}_{n}", each, change) for n, each in enumerate(value, 1)]
    if all(old is new for old, new in zip(before, after, strict=True)):
        return value
    if isinstance(value, dict):
        return dict(zip(value, after, strict=True))
    return getattr(value, "_make", type(value))(after)


def _save(frame: Any, path: Path) -> None:
    """Writes an output's file whole or not at all, with the bytes of its snapshot, so that its readers link to it."""
    if path.suffix.lower() != ".parquet":
        raise ValueError(f"An output is saved as Parquet, so {path} has to end in .parquet.")
    draft = path.with_name(f".{path.name}.draft")
    try:
        frame_files.write(frame, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
