"""Tells a database that is down or full from a statement that is wrong."""

import sqlite3

from django.db import InterfaceError, OperationalError

_SQLITE_OUTAGES = ("SQLITE_BUSY", "SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CANTOPEN", "SQLITE_READONLY")
_PAST_A_LIMIT = "54"  # a class of PostgreSQL's, such as for a value that is too long for an index
_IDLE_TOO_LONG = "25P03"


def is_outage(error: BaseException | None) -> bool:
    """Whether the database failed for a reason that can pass. SQLite gives a mistake in the SQL the same class."""
    if error and isinstance(error.__cause__, sqlite3.Error):
        return getattr(error.__cause__, "sqlite_errorname", "").startswith(_SQLITE_OUTAGES)
    state = (error and getattr(error.__cause__, "sqlstate", None)) or ""
    if state.startswith(_PAST_A_LIMIT):
        return False
    return state == _IDLE_TOO_LONG or isinstance(error, OperationalError | InterfaceError)
