"""Provides the sinks that write records and reports to a log or a file."""

import json
import logging
from collections.abc import Callable, Iterable
from os import PathLike
from pathlib import Path
from threading import Lock
from typing import BinaryIO

from tieout_client.items.records import Record
from tieout_client.items.reports import Report

ItemSink = Callable[[Record], object]
ReportSink = Callable[[Report], object]

logger = logging.getLogger("tieout_client.items")


def log_record(record: Record) -> None:
    """Logs a record without its bodies, since logs are read more widely than the data is."""
    if logger.isEnabledFor(logging.INFO):
        logger.info("Item record: %s", json.dumps(record.as_json(bodies=False)))


def log_report(report: Report) -> None:
    logger.info("Pipeline report: %s", json.dumps(report.as_json()))


class JsonLines:
    """Appends one record a line. The file is closed at the end of each run."""

    def __init__(self, path: str | PathLike[str], *, bodies: bool = True) -> None:
        self.path, self.bodies = Path(path), bodies
        self._file: BinaryIO | None = None
        self._lock = Lock()  # pipelines in several threads may share it

    def __call__(self, record: Record) -> None:
        line = f"{json.dumps(record.as_json(self.bodies))}\n".encode()
        with self._lock:
            self._file = self._file or self.path.open("ab")
            self._file.write(line)

    def flush(self) -> None:
        with self._lock:
            file, self._file = self._file, None
            if file:
                file.close()


default_report_sinks: list[ReportSink] = [log_report]


def set_default_report_sinks(sinks: Iterable[ReportSink]) -> None:
    """Sets the report sinks of every pipeline in the application that names none of its own."""
    default_report_sinks[:] = sinks
