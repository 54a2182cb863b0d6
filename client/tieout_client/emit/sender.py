"""Empties a spool from a background thread."""

import logging
import math
import os
import random
import threading
import time
from collections import deque
from contextlib import suppress
from pathlib import Path

from tieout_client.api import Api, ServerRefused
from tieout_client.emit.delivery import deliver
from tieout_client.emit.spool import Spool

# Waited before sending, so that a burst goes as one batch.
LINGER_SECONDS = 0.25
TURN_SECONDS = 0.05
BUSY_SECONDS = 15
FIRST_WAIT_SECONDS, LONGEST_WAIT_SECONDS = 0.5, 60

logger = logging.getLogger("tieout_client")


class Sender:
    def __init__(self, spool: Spool, api: Api) -> None:
        self.spool, self.api = spool, api
        # Why the last try failed, if it did.
        self.problem: Exception | None = None
        self._state = threading.Condition()
        self._thread: threading.Thread | None = None
        self._is_stopped = False
        self._unsynced: deque[Path] = deque()
        self._held: bytes | None = None
        # Each notice and each request to hurry has a number. A try covers those given out before it began.
        self._asked = self._hurried = self._tried = 0
        self._trying_since = math.inf

    def notice(self, entry: Path) -> None:
        self._unsynced.append(entry)
        with self._state:
            self._ask()

    def hold(self, event: bytes) -> None:
        """Sends an event from memory, in place of the last one that was held. It is for when the disk is full."""
        with self._state:
            self._held = event
            self._ask()

    def flush(self, seconds: float | None) -> bool:
        """Tries now, even in a wait after a failure. Returns whether all that is in the spool was sent in time."""
        with self._state:
            asked = self._hurried = self._ask()
            self._state.notify_all()
            return self._state.wait_for(lambda: self._tried >= asked, seconds) and self.problem is None

    def finish(self, quiet_seconds: float, at_most: float = math.inf) -> bool:
        """Flushes for as long as the server takes data, and gives up after `quiet_seconds` of nothing.

        A server that has answered during this try gets longer, since it has to store a file before it answers again.
        """
        began = time.monotonic()
        with self._state:
            asked = self._hurried = self._ask()
            self._state.notify_all()
            while self._tried < asked:
                has_answered = self.api.answered_at > min(began, self._trying_since)
                quiet = BUSY_SECONDS + self.api.extra_seconds if has_answered else quiet_seconds
                if (left := min(max(began, self.api.active_at) + quiet, began + at_most) - time.monotonic()) <= 0:
                    return False
                self._state.wait(min(left, 1))  # the allowance ends with its request
            return self.problem is None

    def stop(self) -> None:
        with self._state:
            self._is_stopped = True
            self._state.notify_all()

    def _ask(self) -> int:
        self._asked += 1
        if self._thread is None:
            self._thread = threading.Thread(target=self._run, name="tieout-sender", daemon=True)
            with suppress(RuntimeError):  # the interpreter is ending, and the spool keeps it all
                self._thread.start()
        if self._asked == self._tried + 1:
            self._state.notify_all()
        return self._asked

    def _run(self) -> None:
        with suppress(OSError):
            self.spool.remove_abandoned_work()
        failures = 0
        while True:
            wait = min(FIRST_WAIT_SECONDS * 2 ** min(failures - 1, 20), LONGEST_WAIT_SECONDS) * random.uniform(0.5, 1)
            with self._state:
                self._state.wait_for(lambda: self._is_stopped or self.problem or self._asked > self._tried)
            self._pause(wait if failures else LINGER_SECONDS)
            if self._is_stopped:
                return
            asked, problem = self._asked, self._try()
            if problem and not failures:
                logger.warning("%s What is not sent stays in %s.", problem, self.spool.folder)
            failures = failures + 1 if problem else 0
            with self._state:
                self._tried, self.problem = asked, problem
                self._state.notify_all()

    def _pause(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        while (left := until - time.monotonic()) > 0:
            with self._state:
                if self._state.wait_for(lambda: self._is_stopped or self._hurried > self._tried, min(left, 1)):
                    return
            if self.problem:
                self._sync()

    def _try(self) -> Exception | None:
        self._trying_since = time.monotonic()
        try:
            self._send_held()
            entries = self.spool.entries()
            while entries:
                with self.spool.send_lock() as is_ours:
                    if is_ours:
                        deliver(self.spool, self.api, entries)
                        break
                self._sync()
                time.sleep(TURN_SECONDS)
                entries = sorted(set(entries).intersection(self.spool.entries()))
        except Exception as problem:  # whatever it is, the pipeline goes on
            return problem
        finally:
            self._trying_since = math.inf
            self._sync()
        return None

    def _send_held(self) -> None:
        if event := self._held:
            with suppress(ServerRefused):  # it must not hold up the spool, and is tried again with what comes next
                self.api.send("POST", "/lineage/batch", b"[%s]" % event)
                with self._state:
                    if self._held is event:
                        self._held = None

    def _sync(self) -> None:
        """Flushes the unsent entries to the disk, here and not in the pipeline's thread."""
        entries = [self._unsynced.popleft() for _ in range(len(self._unsynced))]
        if unsent := [entry for entry in entries if entry.exists()]:
            parts = {file.name: file for entry in unsent for file in entry.glob("*")}
            for path in (*parts.values(), *unsent, self.spool.queue):
                with suppress(OSError):
                    descriptor = os.open(path, os.O_RDONLY)
                    try:
                        os.fsync(descriptor)
                    finally:
                        os.close(descriptor)
