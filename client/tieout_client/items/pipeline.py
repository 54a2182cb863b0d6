"""Builds a pipeline of nodes, and runs it."""

import inspect
from collections.abc import AsyncIterable, Iterable
from dataclasses import dataclass
from functools import cached_property
from threading import Lock
from typing import Any, Unpack

from tieout_client.items.batch_node import Batch
from tieout_client.items.execution import Execution, Setup
from tieout_client.items.merge_nodes import Aggregate, Join
from tieout_client.items.options import require_choice, require_count
from tieout_client.items.queue_node import Queue, WhenFull
from tieout_client.items.recorder import Recorder
from tieout_client.items.reports import Report
from tieout_client.items.runtimes import AsyncRuntime, BlockingRuntime, Runtime
from tieout_client.items.steps import Function, Handling, Policy, Step
from tieout_client.items.stream_nodes import Filter, FlatMap, Map, Sink, Source


class Pipeline(Setup):
    @cached_property
    def _steps(self) -> dict[str, Step]:
        return {}

    def source(
        self,
        name: str,
        items: Iterable[Any] | AsyncIterable[Any],
        *,
        key: Function | None = None,
        dataset: str | None = None,
    ) -> "Stream":
        return self._add(Source(name, (), items, key=key, dataset=dataset))

    def run(self) -> Report:
        runtime = BlockingRuntime()
        try:
            return runtime.complete(self._execute(runtime))
        finally:
            runtime.close()

    async def run_async(self) -> Report:
        return await self._execute(AsyncRuntime())

    def _add(self, step: Step) -> "Stream":
        if step.id in self._steps:
            raise ValueError(f"{self.name} already has a node called {step.id}. Give each node its own name.")
        for given in step.inputs:
            if self._steps.get(given.id) is not given:
                raise ValueError(f"Node {given.id} belongs to another pipeline. Join streams of one pipeline.")
            if step.inputs.count(given) > 1 or self._is_read(given):
                raise ValueError(
                    f"Node {given.id} can feed only one node. Add a second source to read its items twice."
                )
        self._steps[step.id] = step
        return Stream(self, step)

    def _is_read(self, step: Step) -> bool:
        return any(step in other.inputs for other in self._steps.values())

    @cached_property
    def _running(self) -> "Lock":
        return Lock()

    async def _execute(self, runtime: Runtime) -> Report:
        steps = list(self._steps.values())
        ends = [step for step in steps if not self._is_read(step)]
        if loose := [step.id for step in ends if not isinstance(step, Sink)]:
            raise ValueError(f"Nothing reads from {', '.join(loose)} in {self.name}. End every stream with sink().")
        if not self._running.acquire(blocking=False):
            raise RuntimeError(f"{self.name} is already running. Build a second Pipeline to run two at once.")
        execution = Execution(self)
        recorder, failed = Recorder(execution), False
        for step in steps:
            step.prepare(recorder, runtime)
        try:
            for sink in ends:
                await anext(sink.flow(), None)  # a sink gives nothing, so this runs it to the end
        except BaseException as error:
            failed = True
            recorder.abandon(error)
            raise
        finally:
            try:
                edges = [(given.id, step.id) for step in steps for given in step.inputs]
                report = execution.finish([step.describe() for step in steps], edges, failed=failed)
            finally:
                self._running.release()
        return report


def _pair(first: Any, second: Any) -> tuple[Any, Any]:
    return first, second


@dataclass(frozen=True)
class Stream:
    """Stands for the output of one node. Each method adds the node that reads it."""

    _pipeline: Pipeline
    _step: Step

    def filter(self, name: str, keep: Function, **handling: Unpack[Handling]) -> "Stream":
        return self._pipeline._add(Filter(name, (self._step,), keep, Policy(**handling)))

    def map(self, name: str, function: Function, **handling: Unpack[Handling]) -> "Stream":
        return self._pipeline._add(Map(name, (self._step,), function, Policy(**handling)))

    def flat_map(
        self, name: str, function: Function, *, key: Function | None = None, **handling: Unpack[Handling]
    ) -> "Stream":
        return self._pipeline._add(FlatMap(name, (self._step,), function, Policy(**handling), key))

    def join(
        self,
        name: str,
        right: "Stream",
        *,
        on: Function,
        right_on: Function | None = None,
        combine: Function = _pair,
        keep_unmatched: bool = False,
        key: Function | None = None,
        **handling: Unpack[Handling],
    ) -> "Stream":
        """Gives `combine(left, right)` for each match, and with `keep_unmatched`, `combine(left, None)` for none."""
        sides, policy = (self._step, right._step), Policy(**handling)
        step = Join(name, sides, combine, policy, key, on=on, right_on=right_on or on, keep_unmatched=keep_unmatched)
        return self._pipeline._add(step)

    def aggregate(
        self,
        name: str,
        *,
        by: Function,
        initial: Function,
        add: Function,
        finish: Function = _pair,
        key: Function | None = None,
        **handling: Unpack[Handling],
    ) -> "Stream":
        """Folds each group with `total = add(total, item)` from `initial()`, and gives `finish(group, total)`."""
        step = Aggregate(name, (self._step,), add, Policy(**handling), key, by=by, initial=initial, finish=finish)
        return self._pipeline._add(step)

    def batch(
        self,
        name: str,
        function: Function,
        *,
        size: int | None = None,
        mapper: Function | None = None,
        key: Function | None = None,
        **handling: Unpack[Handling],
    ) -> "Stream":
        """Gives `function` lists of `size` items, or else the whole stream.

        `mapper(inputs, outputs)` gives, for each output, the indexes of the inputs that it came of.
        """
        if size is not None:
            require_count("size", size)
        return self._pipeline._add(
            Batch(name, (self._step,), function, Policy(**handling), key, size=size, mapper=mapper)
        )

    def queue(self, name: str, capacity: int | None = None, *, when_full: WhenFull = "wait") -> "Stream":
        if capacity is not None:
            require_count("capacity", capacity)
        require_choice("when_full", when_full, WhenFull)
        return self._pipeline._add(Queue(name, (self._step,), None, capacity=capacity, when_full=when_full))

    def sink(
        self,
        name: str,
        write: Function,
        *,
        key: Function | None = None,
        dataset: str | None = None,
        **handling: Unpack[Handling],
    ) -> Pipeline:
        if inspect.isgeneratorfunction(write) or inspect.isasyncgenfunction(write):
            raise TypeError(f"Calling the function of {name} would write nothing, because it yields. Remove the yield.")
        self._pipeline._add(Sink(name, (self._step,), write, Policy(**handling), key, dataset))
        return self._pipeline
