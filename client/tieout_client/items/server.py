"""Sends item records and reports to the Tieout server. They go through the spool, so it never waits or raises."""

import json
import threading
import time

from tieout_client.emit.client import Client
from tieout_client.emit.spool import MB, EntryKind
from tieout_client.items.records import Record
from tieout_client.items.reports import Report

FILE_BYTES, FILE_SECONDS = 16 * MB, 60


class TieoutSink:
    """Sends records and the report to Tieout as an item sink, and the report alone as a report sink.

    Bodies are left out unless asked for, since the server keeps what it is sent for years.
    """

    def __init__(self, client: Client | None = None, *, bodies: bool = False) -> None:
        self._destination, self._bodies = (client or Client())._destination, bodies
        self._held, self._due, self._lock = bytearray(), 0.0, threading.RLock()

    def __call__(self, sent: Record | Report) -> None:
        if isinstance(sent, Report):
            self.on_report(sent)
            return
        line = json.dumps(sent.as_json(self._bodies), separators=(",", ":")).encode()
        with self._lock:
            if not self._held:
                self._due = time.monotonic() + FILE_SECONDS
            self._held += line + b"\n"
            if len(self._held) > FILE_BYTES or time.monotonic() > self._due:
                self.flush()

    def flush(self) -> None:
        with self._lock:
            if self._held:
                self._destination.outbox.add(EntryKind.ITEMS, bytes(self._held))
                self._held.clear()

    def on_report(self, report: Report) -> None:
        self._destination.outbox.add(EntryKind.REPORT, json.dumps(report.as_json()).encode())
