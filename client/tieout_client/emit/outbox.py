"""Takes what a pipeline has to send, and never raises or waits."""

import atexit
import json
import logging
import math
import os
import shutil
import socket
import sys
import tempfile
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from tieout_client.api import Api
from tieout_client.emit import events
from tieout_client.emit.sender import Sender
from tieout_client.emit.spool import DEFAULT_LIMIT_MB, EntryKind, Spool, default_folder

# How long a process that is ending waits for a server that does nothing.
EXIT_SECONDS = 1.5
# So that a process ends although others keep filling its spool.
MAX_FLUSHES_AT_EXIT = 5
COMPLAIN_EVERY_SECONDS = 60

logger = logging.getLogger("tieout_client")
_outboxes: dict[Path, "Outbox"] = {}
os.register_at_fork(after_in_child=_outboxes.clear)


class Destination:
    """Holds the server and the spool to send to. It outlasts a fork, after which the child gets its own outbox."""

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        spool: str | os.PathLike[str] | None = None,
        spool_limit_mb: float | None = None,
    ) -> None:
        self.api, self.folder = Api(url, token), Path(spool or default_folder()).resolve()
        self.limit_mb = spool_limit_mb or _limit_from_environment()

    @property
    def outbox(self) -> "Outbox":
        outbox = _outboxes.get(self.folder) or _outboxes.setdefault(self.folder, Outbox(self))
        if self.api.url:
            outbox.sender.api = self.api  # a spool has one server: the one that was named last
        return outbox


def _limit_from_environment() -> float:
    text = os.environ.get("TIEOUT_SPOOL_MB", "").strip() or str(DEFAULT_LIMIT_MB)
    if not text.isdecimal():
        logger.warning("TIEOUT_SPOOL_MB is not a whole number, so the limit is %s MB.", DEFAULT_LIMIT_MB)
    return int(text) if text.isdecimal() else DEFAULT_LIMIT_MB


class Outbox:
    """Numbers one process's events, and hands them and its files to the spool and the sender."""

    def __init__(self, destination: Destination) -> None:
        self.spool = Spool(destination.folder, destination.limit_mb)
        self.sender = Sender(self.spool, destination.api)
        self.name = f"{socket.gethostname()}-{os.getpid()}-{uuid.uuid4().hex[:12]}"
        self._last_number, self._numbering = 0, threading.Lock()
        self._complained_at = -1e9
        self._marker: Path | None = None
        self._last_job: dict[str, Any] = {}
        self.is_owed_a_flush = False
        # A process that multiprocessing forks runs that module's finalizers, and no exit handler.
        if util := sys.modules.get("multiprocessing.util"):
            util.Finalize(None, close_outboxes, exitpriority=0)

    def add_event(self, event: dict[str, Any]) -> None:
        with self._numbering:
            number = self._last_number = self._last_number + 1
            self._last_job = event.get("job") or self._last_job
            if not self._add(EntryKind.EVENT, _encoded(events.numbered(event, self.name, number))):
                self._mark_gap(number)

    def add(self, kind: EntryKind, content: bytes | Path, label: str = "") -> None:
        """Spools a file, or notes its loss."""
        if not self._add(kind, content, label):
            self.note_loss()

    def note_loss(self, cause: OSError | None = None) -> None:
        """Takes a number for something that is lost, as an event does, so that the server hears of it."""
        if cause:
            self._complain(cause)
        with self._numbering:
            self._last_number += 1
            self._mark_gap(self._last_number)

    def _complain(self, cause: OSError) -> None:
        if time.monotonic() > self._complained_at + COMPLAIN_EVERY_SECONDS:
            self._complained_at = time.monotonic()
            logger.error("Lineage is being lost, since %s. Tieout will show a gap.", cause)

    def _add(self, kind: EntryKind, content: bytes | Path, label: str = "") -> bool:
        try:
            entry = self.spool.add(kind, content, label)
        except OSError as error:
            self._complain(error)
            return False
        self.sender.notice(entry)
        self.is_owed_a_flush = True
        return True

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """Gives a temporary folder, beside the queue if possible, so that spooling a file from it copies nothing."""
        try:
            folder = tempfile.mkdtemp(dir=self.spool.work)
        except OSError:
            folder = tempfile.mkdtemp(prefix="tieout-")
        try:
            yield Path(folder)
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def flush_before_exit(self, at_most: float = math.inf) -> bool:
        """Sends what is spooled, and returns whether it all went. It does not wait twice for the same entries."""
        if not self.is_owed_a_flush:
            return not self.spool.entries()
        self.is_owed_a_flush = False
        deadline = time.monotonic() + at_most
        for _ in range(MAX_FLUSHES_AT_EXIT):
            began = time.monotonic()
            is_sent = self.sender.finish(EXIT_SECONDS, deadline - began)
            # During a long flush, other processes give up waiting for their turn, and leave their entries to this one.
            if not (is_sent and time.monotonic() > began + EXIT_SECONDS and self.spool.entries()):
                break
        if not is_sent:
            logger.warning(
                "Not all lineage is sent. The next run or `tieout-client flush` sends %s.", self.spool.folder
            )
        return is_sent

    def _mark_gap(self, number: int) -> None:
        """Spools an event with the next number, since the server sees a lost one only from a later number."""
        marker = _encoded(events.numbered(events.job_event(self._last_job), self.name, number + 1))
        self.is_owed_a_flush = True
        try:
            # Under a name of its own, or the sender could remove it in place of an earlier one that it has sent.
            entry = self.spool.write(self.spool.queue / f"lost-{self.name}-{number}.{EntryKind.EVENT}", marker)
        except OSError:
            self.sender.hold(marker)
            return
        earlier, self._marker = self._marker, entry
        if earlier:
            with suppress(OSError):
                earlier.unlink()
        self.sender.notice(entry)


def _encoded(event: dict[str, Any]) -> bytes:
    return json.dumps(event, separators=(",", ":"), default=str).encode()


@atexit.register
def close_outboxes() -> None:
    """Sends what is left, unless the server does not answer."""
    while _outboxes:
        _, outbox = _outboxes.popitem()
        if outbox.is_owed_a_flush:
            outbox.flush_before_exit()
        outbox.sender.stop()
        outbox.spool.remove_own_work()
