"""Runs queries as a pipeline would, and builds the trace that it would have reported."""

import re
import resource
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import duckdb
from django.conf import settings

from lineage_app.snapshots import store
from tests.support.live import Live
from tieout_engine.backends.sandbox import end_idle_processes
from tieout_engine.digests import file_sha256
from tieout_engine.tags import HeldTag
from tieout_engine.traces import Ending, Hop, Read, Table, Trace

T = TypeVar("T")
FOLDER = Path(settings.TIEOUT_HOME)
# By a part of the command line.
_PROCESSES = {
    "granian": "the web server",
    "--queues=ingest": "the ingest worker",
    "--queues=replay": "the replay worker",
    "--scheduler": "the scheduler",
}


def timed(work: Callable[[], T]) -> tuple[T, float]:
    started = time.perf_counter()
    return work(), time.perf_counter() - started


def peak_child_mb() -> float:
    end_idle_processes()  # a process is counted once it has ended
    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024


def largest_process(live: Live) -> str:
    """Returns the name and the peak memory of a server's largest process, apart from those that replay."""
    own = {pid: command for pid, command in live.processes().items() if command and "backends/child.py" not in command}
    peaks = {pid: int(re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) for pid in own}
    largest = max(peaks, key=peaks.__getitem__)
    name = next((name for word, name in _PROCESSES.items() if word in own[largest]), own[largest].replace("\0", " "))
    return f"{name}, {peaks[largest] / 1024:.0f} MB"


class Pipeline:
    def __init__(self) -> None:
        self.trace = Trace()

    @contextmanager
    def database(self) -> Iterator[duckdb.DuckDBPyConnection]:
        with duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 2}) as database:
            database.execute("SET enable_progress_bar = false")
            for name, table in self.trace.tables.items():
                database.execute(f"CREATE VIEW {name} AS FROM read_parquet('{store.path_of(table.snapshot)}')")
            yield database

    def add_source(self, name: str, path: Path, tags: Mapping[str, str]) -> None:
        self._keep(name, path, [HeldTag(key, field, "true", "") for key, field in tags.items()], None)

    def run(self, name: str, sql: str, inputs: list[str]) -> float:
        """The query's own time: from Parquet to Parquet."""
        path, sql = FOLDER / f"{name}.parquet", sql.strip().removesuffix(";")
        with self.database() as database:
            _, seconds = timed(lambda: database.execute(f"COPY ({sql}) TO '{path}'"))
        hop = Hop(0, name, 0, "", name, "", "", {}, sql, "duckdb", None, None, 1, [Read(each) for each in inputs])
        self._keep(name, path, [], hop)
        return seconds

    def add_workbook(self, name: str, path: Path, inputs: list[str]) -> Path:
        """Returns where it is stored."""
        hop = Hop(0, name, 0, "", name, "", "", {}, "", "", None, None, 1, [Read(each) for each in inputs])
        self._keep(name, path, [], hop)
        return store.path_of(self.trace.tables[name].snapshot)

    def _keep(self, name: str, path: Path, tags: list[HeldTag], hop: Hop | None) -> None:
        snapshot = f"sha256:{file_sha256(path)}"
        store.publish(path, store.path_of(snapshot))
        ending = None if hop else Ending.SYSTEM_OF_RECORD
        self.trace.tables[name] = Table(0, name, "benchmark", name, snapshot, True, [], tags, hop, ending)
