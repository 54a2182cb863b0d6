"""Orders the transactions that register, offer or expire snapshots on PostgreSQL. SQLite has one writer anyway."""

import zlib
from collections.abc import Collection

from django.db import connection, transaction

from lineage_app.snapshots.parts import lists_awaiting

# Any numbers that no other advisory lock of PostgreSQL's has.
_EXPIRY, _FILES = 0x7469656F7574, 0x74696566
# Names share these, since PostgreSQL has room for a few thousand locks, and a list can have more parts.
_SLOTS = 1024


def lock_for_expiry() -> None:
    """Waits for all that registers or offers a snapshot, so that a part cannot expire as a new list takes it up."""
    _execute("SELECT pg_advisory_xact_lock(%s)", _EXPIRY)


def hold_off_expiry() -> None:
    _execute("SELECT pg_advisory_xact_lock_shared(%s)", _EXPIRY)


def lock_files(names: Collection[str]) -> None:
    """Locks these names, and the lists that wait for them. Give a list with its parts, before any other lock.

    Otherwise a list and its last part, or its last two parts, could each miss the other.
    """
    hold_off_expiry()
    waiting: set[str] = set()
    while connection.vendor == "postgresql":
        with transaction.atomic():
            slots = sorted({zlib.crc32(name.encode()) % _SLOTS for name in (*names, *waiting)})
            _execute("SELECT pg_advisory_xact_lock(%s, slot) FROM unnest(%s::integer[]) AS slot", _FILES, slots)
            if (found := lists_awaiting(names)) <= waiting:
                return
            waiting |= found
            transaction.set_rollback(True)  # frees the locks, since taking more out of order could deadlock


def _execute(sql: str, *parameters: int | list[int]) -> None:
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute(sql, parameters)
