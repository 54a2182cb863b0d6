"""Manages one execution of a pipeline or a tracker: its ids, and the delivery of its records and its report."""

import inspect
import warnings
from collections.abc import Callable, Iterable
from threading import RLock
from typing import Any
from uuid import UUID, uuid4

from tieout_client import context
from tieout_client.items.collector import Collector
from tieout_client.items.options import Options
from tieout_client.items.records import Record
from tieout_client.items.reports import Node, Report, name_of
from tieout_client.items.sinks import ItemSink, ReportSink, default_report_sinks, logger


class Setup:
    """Holds the arguments that Pipeline and Tracker share."""

    def __init__(
        self,
        name: str,
        *,
        items: Options | bool | None = None,
        item_sinks: Iterable[ItemSink] = (),
        report_sinks: Iterable[ReportSink] | None = None,
        run_id: str | UUID | None = None,
        collect: bool = True,
    ) -> None:
        if not isinstance(items, Options | bool | None):
            raise TypeError(f"items is {items!r}. Give True, or an Options such as Options.complete().")
        self.name, self.run_id = name, run_id
        self.options = Options.fast() if items is True else items or None
        self.item_sinks = tuple(item_sinks)
        self.report_sinks = None if report_sinks is None else tuple(report_sinks)
        self.collector = Collector() if self.options and collect else None
        self.report: Report | None = None
        for sink in (*self.item_sinks, *(self.report_sinks or ())):
            if not callable(sink) or inspect.iscoroutinefunction(sink):
                raise TypeError(f"{name_of(sink)} cannot take records or reports. Give a plain, synchronous callable.")
        if self.item_sinks and not self.options:
            warnings.warn(f"{name} has item sinks that will get no records. Pass items= to track items.", stacklevel=2)


class Execution:
    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.pipeline_id = str(uuid4())
        self.run_id = str(setup.run_id or context.run_id.get() or uuid4())
        self._sinks = setup.item_sinks
        if setup.collector:
            setup.collector = Collector()
            self._sinks = (setup.collector, *self._sinks)
        # One record at a time, so that sinks need no lock and all see the same order.
        self._lock = RLock()
        self._count = 0
        self._ended = False
        self._complained: set[int] = set()

    def deliver(self, record: Record) -> None:
        with self._lock:
            if self._ended:  # a queue's thread can outlive a failed run, whose count is already reported
                return
            self._count += 1
            for sink in self._sinks:
                try:
                    sink(record)
                except Exception:
                    self._log_failure(sink)

    def finish(self, nodes: Iterable[Node], edges: Iterable[tuple[str, str]], *, failed: bool) -> Report:
        setup = self.setup
        with self._lock:
            self._ended = True
        every = setup.options.sample_every if setup.options else None
        report = Report(
            setup.name, self.pipeline_id, self.run_id, tuple(nodes), tuple(edges), every, self._count, failed
        )
        setup.report = report
        for flush in self._methods("flush"):
            self._call(flush)
        report_sinks = default_report_sinks if setup.report_sinks is None else setup.report_sinks
        listeners = [method for method in self._methods("on_report") if method not in report_sinks]
        for sink in (*listeners, *report_sinks):
            self._call(sink, report)
        return report

    def _methods(self, name: str) -> list[Callable[..., object]]:
        return [getattr(sink, name) for sink in self.setup.item_sinks if hasattr(sink, name)]

    def _call(self, sink: Callable[..., object], *arguments: Any) -> None:
        try:
            sink(*arguments)
        except Exception:
            logger.exception("%s failed at the end of %s.", name_of(sink), self.setup.name)

    def _log_failure(self, sink: ItemSink) -> None:
        if id(sink) not in self._complained:
            self._complained.add(id(sink))
            logger.exception(
                "Item sink %s failed in %s. Only its first failure is logged.", name_of(sink), self.setup.name
            )
