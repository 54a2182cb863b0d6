"""A real `tieout serve` on a database of its own, and the people who use it."""

import os
import re
import signal
import statistics
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import psycopg

from benchmarks.harness import FOLDER, timed
from benchmarks.scale.load import Connection, in_batches, post_all
from tests.support.live import Live


def new_database(server: str) -> str:
    with psycopg.connect(server, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {(name := f'bench_{uuid.uuid4().hex}')}")
    return f"{server.rpartition('/')[0]}/{name}"


def median_ms(work: Callable[[], object], times: int) -> float:
    work()
    return 1000 * statistics.median(timed(work)[1] for _ in range(times))


class Bank:
    def __init__(self, live: Live) -> None:
        self.live, self.database = live, psycopg.connect(live.env["DATABASE_URL"], autocommit=True)
        self.token = f"Authorization: Bearer {live.token('maker', 'engineer', 'preparer')}"

    def connect(self, credentials: str = "") -> closing[Connection]:
        return closing(Connection(self.live.port, credentials or self.token))

    def sign_in(self) -> str:
        """The header of a session."""
        return f"Cookie: {self.live.cookie('maker')}"

    def settle(self) -> None:
        with self.connect() as connection:
            while connection.json("GET", "/status")["pending"]:
                time.sleep(0.1)

    def take_in(self, events: Iterable[bytes]) -> float:
        """Events a second, from the first request until no background work is left."""
        events, before = list(events), self.count("graph_run")
        bodies, started = in_batches(events), time.perf_counter()
        post_all(self.live.port, self.token, "/api/v1/lineage/batch", bodies, senders=1)
        self.settle()
        seconds = time.perf_counter() - started
        assert self.count("graph_run") == before + len(events)
        return len(events) / seconds

    def count(self, table: str) -> int:
        return int(self.value(f"SELECT count(*) FROM {table}"))

    def value(self, query: str) -> int:
        [(value,)] = self.database.execute(query).fetchall()
        return value

    def rest(self) -> None:
        """As autovacuum and the checkpointer would leave it after a quiet night."""
        self.settle()
        self.database.execute("VACUUM ANALYZE")
        self.database.execute("CHECKPOINT")

    def peak_mb(self) -> float:
        """Of its largest process, apart from those that replay."""
        own = (pid for pid, command in self.live.processes().items() if "replay/child.py" not in command)
        return max(int(re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) for pid in own) / 1024

    @contextmanager
    def workers_paused(self) -> Iterator[None]:
        """As if they were on another machine."""
        workers = [pid for pid, command in self.live.processes().items() if "worker\0" in command]
        self.settle()
        for pid in workers:
            os.kill(pid, signal.SIGSTOP)
        try:
            yield
        finally:
            for pid in workers:
                os.kill(pid, signal.SIGCONT)


@contextmanager
def bank(postgresql: str, redis: str) -> Iterator[Bank]:
    (folder := FOLDER / uuid.uuid4().hex).mkdir()
    live = Live(folder, DATABASE_URL=new_database(postgresql), REDIS_URL=redis)
    try:
        started = Bank(live.start())
        with started.database:
            yield started
        assert "Traceback" not in live.output, live.output
    finally:
        live.kill()
