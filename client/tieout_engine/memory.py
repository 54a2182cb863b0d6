"""Stops work on SQL that takes too much of this process's memory.

Parsing and rewriting SQL is Python's work, in threads that share their process with other proofs and pages. An rlimit
would fail whichever of them allocated next. So a watchdog thread measures what each one adds to the process, and
raises an exception in the one that is over the limit. It reads /proc, and does nothing where that is missing.
"""

import ctypes
import gc
import mmap
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from tieout_engine.backends.base import LimitReached, Limits
from tieout_engine.sizes import MB

TICK_SECONDS = 0.02
IDLE_SECONDS = 1
# How much the process may have grown before it is worth collecting garbage for.
SLACK = 64 * MB
# Code that holds no lock and is in no exchange with a database, so that an exception can end it anywhere.
_INTERRUPTIBLE = ("sqlglot", *(f"tieout_engine.{part}." for part in ("sql", "checks", "hops", "trace")))
_PROCESS = Path("/proc/self")
_CAN_MEASURE = sys.platform == "linux" and _PROCESS.exists()


class _Interrupt(BaseException):
    """Stops a thread that is over the limit. sqlglot's tokenizer would report an Exception as a syntax error."""


class _Usage(NamedTuple):
    resident: int
    page_faults: int

    @classmethod
    def read(cls, folder: Path = _PROCESS) -> "_Usage":
        fields = (folder / "stat").read_bytes().rpartition(b")")[2].split()
        return cls(int(fields[21]) * mmap.PAGESIZE, int(fields[7]))


@dataclass
class _Meter:
    """Measures the memory that one thread has added to the process."""

    folder: Path
    used: int = 0
    is_over: bool = False
    may_interrupt: bool = False
    lowest: int = sys.maxsize
    last: tuple[_Usage, _Usage] | None = None

    def update(self) -> None:
        """Adds the thread's share of the process's growth, going by its share of the page faults."""
        process, thread = now = _Usage.read(), _Usage.read(self.folder)
        (process_before, thread_before), self.last = self.last or now, now
        faults = process.page_faults - process_before.page_faults
        share = min(1, (thread.page_faults - thread_before.page_faults) / faults) if faults else 1
        self.lowest = min(self.lowest, process.resident)
        added = int(share * max(0, process.resident - process_before.resident))
        self.used = min(self.used + added, process.resident - self.lowest)


class _Watchdog:
    def __init__(self) -> None:
        self.limit_mb = Limits().memory_mb
        self.meters: dict[int, _Meter] = {}
        self.wanted = threading.Event()
        self._starting = threading.Lock()
        self._thread: threading.Thread | None = None

    def wake(self) -> None:
        self.wanted.set()
        with self._starting:
            if _CAN_MEASURE and not (self._thread and self._thread.is_alive()):  # a fork has no threads
                self._thread = threading.Thread(target=self._run, name="tieout-memory", daemon=True)
                self._thread.start()

    def _run(self) -> None:
        while self.wanted.wait():
            before = resident()
            while self.meters or self.wanted.wait(IDLE_SECONDS):
                self.wanted.clear()
                for ident, meter in self.meters.copy().items():
                    self._check(ident, meter)
                time.sleep(TICK_SECONDS)
            if resident() > before + SLACK:
                release()

    def _check(self, ident: int, meter: _Meter) -> None:
        limit = self.limit_mb * MB
        try:
            meter.update()
            if meter.used > limit and not meter.is_over:
                release()  # garbage does not count
                meter.update()
                meter.is_over = True
        except OSError:  # the thread has ended, or the process is out of file descriptors
            return
        meter.is_over &= meter.used > 0.9 * limit  # any closer, and it would be collecting at every tick
        if meter.is_over and meter.may_interrupt and _is_interruptible(ident):
            ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(ident), ctypes.py_object(_Interrupt))


_watchdog = _Watchdog()


def set_limit(megabytes: int) -> None:
    """Sets how much memory each `limited` block in this process may take."""
    _watchdog.limit_mb = megabytes


@contextmanager
def metered() -> Iterator[_Meter]:
    """Makes the `limited` blocks inside share one limit, for when each one's result is kept."""
    if meter := _watchdog.meters.get(ident := threading.get_ident()):
        yield meter
        return
    _watchdog.meters[ident] = meter = _Meter(_PROCESS / "task" / str(threading.get_native_id()))
    try:
        _watchdog.wake()
        yield meter
    finally:
        del _watchdog.meters[ident]


@contextmanager
def limited() -> Iterator[None]:
    """Raises LimitReached if the block's work on SQL takes more memory than the limit, and gives that memory back."""
    with metered() as meter:
        is_nested, meter.may_interrupt = meter.may_interrupt, True
        try:
            yield
        except _Interrupt as interrupt:
            entry = interrupt.__traceback__
            while entry:  # its frames hold the syntax trees
                entry.tb_next, entry = None, entry.tb_next
            release()
            meter.is_over = False
            raise _limit_reached() from None
        finally:
            meter.may_interrupt = is_nested


def require(size: int) -> None:
    """Raises LimitReached unless so many bytes are within the limit. It is for work whose size is known beforehand."""
    if size > _watchdog.limit_mb * MB:
        raise _limit_reached()


def _limit_reached() -> LimitReached:
    return LimitReached(f"It was stopped at the limit of {_watchdog.limit_mb:,} MB of memory.")


def _is_interruptible(ident: int) -> bool:
    """Returns whether a thread can be stopped safely. An import must finish, or half a dialect stays registered."""
    frame = sys._current_frames().get(ident)
    modules = [each.f_globals.get("__name__", "") for each, _ in traceback.walk_stack(frame)] if frame else [""]
    return modules[0].startswith(_INTERRUPTIBLE) and "importlib._bootstrap" not in modules


def resident() -> int:
    """Returns how many bytes of memory this process holds, or 0 where that cannot be measured."""
    return _Usage.read().resident if _CAN_MEASURE else 0


def release() -> None:
    """Gives unused memory back to the system. Syntax trees are cycles, and glibc keeps what is freed."""
    gc.collect()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
