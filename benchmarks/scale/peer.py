"""Data.Rentgen taking in the same events. Its consumer is called directly, so its figure leaves transport out."""

import os
import subprocess
from collections.abc import Iterable
from pathlib import Path

import psycopg

from benchmarks.harness import FOLDER
from benchmarks.scale.bank import new_database


class Peer:
    def __init__(self, python: str, postgresql: str) -> None:
        self._python, self._url = python, new_database(postgresql)
        self._run("-m", "data_rentgen.db.migrations", "upgrade", "head")
        self._run("-m", "data_rentgen.db.scripts.create_partitions", "--start=2025-01-01", "--end=2025-03-01")

    def take_in(self, events: Iterable[bytes]) -> float:
        """Events a second."""
        events, before = list(events), self._runs()
        (path := FOLDER / "events.jsonl").write_bytes(b"\n".join(events))
        rate = float(self._run("-P", str(Path(__file__).with_name("rentgen_consumer.py")), str(path)).split()[-1])
        assert self._runs() == before + len(events)
        return rate

    def _runs(self) -> int:
        with psycopg.connect(self._url, autocommit=True) as database:
            database.execute("VACUUM ANALYZE")
            [(count,)] = database.execute("SELECT count(*) FROM run").fetchall()
        return int(count)

    def _run(self, *arguments: str) -> str:
        url = self._url.replace("@", ":unused@").replace(":", "+asyncpg:", 1)  # it insists on a password
        settings = {"PATH": os.environ["PATH"], "DATA_RENTGEN__DATABASE__URL": url}
        done = subprocess.run([self._python, *arguments], env=settings, cwd=FOLDER, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout
