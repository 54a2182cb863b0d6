"""Starts the sandboxed DuckDB process in child.py, and sends it queries."""

import atexit
import errno
import json
import os
import select
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from tieout_engine.backends.base import LimitReached, Limits, QueryFailed

_CHILD = Path(__file__).with_name("child.py")


_idle: defaultdict[Limits, list[subprocess.Popen[bytes]]] = defaultdict(list)
os.register_at_fork(after_in_child=_idle.clear)


@atexit.register
def end_idle_processes() -> None:
    for processes in _idle.values():
        while processes:
            _end(processes.pop())


def run_confined(module: str, request: bytes, limits: Limits, meanwhile: Callable[[], object] = lambda: None) -> bytes:
    """Runs one of the engine's modules in a process with no environment and hard limits, and returns what it prints.

    The request is one line. The process can read its input to the end, to wait until `meanwhile` has returned.
    """
    start = json.dumps({"limits": asdict(limits), "module": module, "packages": list(filter(None, sys.path))})
    cache = ["-X", f"pycache_prefix={sys.pycache_prefix}"] if sys.pycache_prefix else []
    command = [sys.executable, "-I", *cache, str(_CHILD)]
    process = subprocess.Popen(command, env={}, cwd="/", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    try:
        _write_line(process, start.encode() + b"\n" + request)
        meanwhile()
        output, _ = process.communicate(timeout=limits.seconds)
    except subprocess.TimeoutExpired as error:
        raise LimitReached(f"It was stopped at the limit of {limits.seconds:,} seconds.") from error
    finally:
        if process.returncode is None:
            _end(process)
    if process.returncode:
        raise LimitReached("The process that ran it died, most likely at its limit of memory or disk.")
    return output


def _write_line(process: subprocess.Popen[bytes], line: bytes) -> None:
    assert process.stdin
    with suppress(BrokenPipeError):  # a dead child shows as an empty reply
        process.stdin.write(line + b"\n")
        process.stdin.flush()


def _end(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    with suppress(BrokenPipeError):
        process.communicate()


class Sandbox(AbstractContextManager["Sandbox"]):
    """Runs DuckDB in a child process with no environment, hard limits, and access to the named files alone.

    Replies are JSON, never pickles, so decimals and dates come back as text.
    """

    def __init__(self, folder: Path, limits: Limits) -> None:
        self.folder = folder
        self.limits = limits
        self._process: subprocess.Popen[bytes] | None = None
        self._deadline = 0.0

    def __exit__(self, error_type: type | None, *exception: object) -> None:
        """Keeps a healthy process for the next sandbox, because starting one takes longer than most replays."""
        with suppress(QueryFailed):
            if self._process and error_type is None:
                self._call("rest")
                _idle[self.limits].append(self._process)
                self._process = None
        self.close()

    def open(
        self,
        database: Path | None = None,
        *,
        files: Iterable[Path] = (),
        folders: Iterable[Path] = (),
        time_zone: str = "UTC",
    ) -> None:
        self._deadline = time.monotonic() + self.limits.seconds
        if self._process is None:
            self._start()
        self._call(
            "open",
            database=str(database or ":memory:"),
            files=[str(file) for file in files],
            folders=[str(folder) for folder in folders],
            time_zone=time_zone,
        )

    def rows(self, sql: str, parameters: Sequence[Any] = ()) -> list[list[Any]]:
        return self._call("query", sql=sql, parameters=parameters)  # type: ignore[no-any-return]

    def keep_result(
        self,
        table: str,
        recorded_sql: str,
        parameters: Mapping[str, str],
        *,
        written_to: str | None = None,
        columns: str | None = None,
    ) -> None:
        self._call(
            "keep_result",
            table=table,
            sql=recorded_sql,
            parameters=dict(parameters),
            written_to=written_to,
            columns=columns,
        )

    def close(self) -> None:
        if process := self._process:
            self._process = None
            _end(process)

    def _start(self) -> None:
        with suppress(IndexError):
            while True:
                self._process = _idle[self.limits].pop()
                with suppress(QueryFailed):  # it may have ended meanwhile
                    self._call("begin", folder=str(self.folder))
                    return
                self.close()
        duckdb = find_spec("duckdb")
        if duckdb is None or duckdb.origin is None:
            raise ModuleNotFoundError("Replay needs DuckDB. Install tieout-client with its `replay` extra.")
        self._process = subprocess.Popen(
            [sys.executable, "-I", str(_CHILD)], env={}, cwd=self.folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        self._send({"limits": asdict(self.limits), "packages": str(Path(duckdb.origin).parent.parent)})

    def _send(self, message: dict[str, Any]) -> None:
        assert self._process
        _write_line(self._process, json.dumps(message).encode())

    def _call(self, call: str, **arguments: Any) -> Any:
        if self._process is None or self._process.stdout is None:
            raise QueryFailed("The session has ended.")
        try:
            self._send({"call": call, **arguments})
            waiting = select.poll()
            waiting.register(self._process.stdout, select.POLLIN)
            if not waiting.poll(max(0, self._deadline - time.monotonic()) * 1000):
                raise LimitReached(f"It was stopped at the limit of {self.limits.seconds:,} seconds.")
            if not (line := self._process.stdout.readline()):
                raise LimitReached("The process that ran it died, most likely at its limit of memory or disk.")
        except BaseException:  # a reply left unread would be taken for the next query's
            self.close()
            raise
        reply = json.loads(line)
        if "out_of_memory" in reply:
            self.close()
            raise LimitReached(f"It was stopped at the limit of {self.limits.memory_mb:,} MB of memory.")
        if "disk_full" in reply:  # no fault of the query's
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        if "error" in reply:
            raise QueryFailed(reply["error"])
        return reply["result"]
