"""A real `tieout serve` on a database of its own, and the people who use it."""

import os
import signal
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager

import psycopg
from redis import Redis

from benchmarks.harness import FOLDER
from benchmarks.scale.load import Connection, in_batches, post_all
from tests.support.live import Live


def new_database(server: str) -> str:
    with psycopg.connect(server, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {(name := f'bench_{uuid.uuid4().hex}')}")
    return f"{server.rpartition('/')[0]}/{name}"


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
        # Asking /status all the while would take a tenth of a core from what is being timed.
        while self.value("SELECT min(entry_id) FROM ingest_intake WHERE state = 'pending'"):
            time.sleep(0.02)
        with self.connect() as connection:
            while connection.json("GET", "/status")["pending"]:
                time.sleep(0.02)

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
        """As autovacuum, the checkpointer and the hourly tallies would leave it after a quiet night."""
        self.settle()
        for _ in range(2):
            self.database.execute("UPDATE ingest_tally SET noted_at = now() - interval '2 hours'")
            while self.value("SELECT count(*) FROM ingest_tally WHERE noted_at < now() - interval '1 hour'"):
                time.sleep(0.1)
        self.database.execute("VACUUM ANALYZE")
        self.database.execute("CHECKPOINT")

    @contextmanager
    def workers_paused(self) -> Iterator[None]:
        """As if they were on another machine."""
        self.settle()
        with _paused([pid for pid, command in self.live.processes().items() if "worker\0" in command]):
            yield

    @contextmanager
    def redis_paused(self) -> Iterator[None]:
        """It takes connections and never answers, which is the worst way for it to be down."""
        self.settle()
        with Redis.from_url(self.live.env["REDIS_URL"]) as broker:
            pid = broker.info()["process_id"]
        with _paused([pid]):
            yield


@contextmanager
def _paused(pids: list[int]) -> Iterator[None]:
    for pid in pids:
        os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        for pid in pids:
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
