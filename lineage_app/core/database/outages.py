"""Tells a database that is down or full from a statement that is wrong."""

import shutil
import sqlite3
import time
from pathlib import Path

from django.db import InterfaceError, OperationalError, connection

from tieout_engine.sizes import MB

FULL = "The disk of Tieout's database is full."
# How long a write that the disk refused keeps the readiness probe failing.
REMEMBERED_SECONDS = 30
_DISK_FAULTS = {
    "SQLITE_FULL": FULL,
    "53100": FULL,
    "SQLITE_IOERR": "The disk of Tieout's database fails to read or write. It may be full, or over a quota.",
    "SQLITE_READONLY": "Tieout's database is read-only.",
}

_SQLITE_OUTAGES = ("SQLITE_BUSY", "SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CANTOPEN", "SQLITE_READONLY")
_PAST_A_LIMIT = "54"  # a class of PostgreSQL's, such as for a value that is too long for an index
_IDLE_TOO_LONG = "25P03"

_last_disk_fault = (0.0, "")


def is_outage(error: BaseException | None) -> bool:
    """Returns whether the database failed for a passing reason. SQLite gives a mistake in the SQL the same class."""
    if error and isinstance(error.__cause__, sqlite3.Error):
        return getattr(error.__cause__, "sqlite_errorname", "").startswith(_SQLITE_OUTAGES)
    state = (error and getattr(error.__cause__, "sqlstate", None)) or ""
    if state.startswith(_PAST_A_LIMIT):
        return False
    return state == _IDLE_TOO_LONG or isinstance(error, OperationalError | InterfaceError)


def note_outage(error: BaseException | None) -> str:
    """Returns an outage's cause as a sentence, and remembers a fault of the disk for `disk_fault`."""
    global _last_disk_fault
    cause = error and error.__cause__
    code = getattr(cause, "sqlite_errorname", None) or getattr(cause, "sqlstate", None) or ""
    if _is_out_of_space():  # SQLite has several errors for that
        return FULL
    if fault := next((words for start, words in _DISK_FAULTS.items() if code.startswith(start)), None):
        _last_disk_fault = (time.monotonic() + REMEMBERED_SECONDS, fault)
    return fault or ("Tieout's database is busy." if "BUSY" in code else "Tieout's database does not answer.")


def disk_fault() -> str:
    """Returns why the database cannot be written to, or "" if no fault is known. A read would not show it."""
    until, fault = _last_disk_fault
    return FULL if _is_out_of_space() else fault if time.monotonic() < until else ""


def _is_out_of_space() -> bool:
    file = connection.settings_dict["NAME"]
    return isinstance(file, Path) and shutil.disk_usage(file.parent).free < MB
