"""Reads what the journal says, and compares rows with it."""

import traceback
import zlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from datetime import date, datetime
from decimal import Decimal
from typing import Any, NamedTuple

import msgspec
from django.db import connection, transaction
from django.db.models import QuerySet

from lineage_app.journal.models import Entry
from lineage_app.journal.sealing.verification import Altered
from tieout_engine.digests import sha256

# Few, because a filing's entry can be a megabyte.
BATCH_SIZE = 100


class Stated(NamedTuple):
    """A journal entry with the facts in its payload, which are empty once it has expired."""

    entry_id: int
    kind: str
    actor_id: int | None
    actor: str | None
    received_at: datetime
    facts: dict[str, Any]


@contextmanager
def consistent_read() -> Iterator[None]:
    """Reads the database as it stood at one moment, without holding up its writers.

    An act and its entry commit together, so here they are seen together or not at all.
    """
    with nullcontext() if connection.in_atomic_block else _reading_transaction():
        try:
            yield
        except Exception as error:
            # Closes the cursors that a check was halfway through, which would otherwise outlive their transaction.
            traceback.clear_frames(error.__traceback__)
            raise


@contextmanager
def _reading_transaction() -> Iterator[None]:
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            with transaction.atomic():
                cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
                yield
        else:  # atomic() would take SQLite's one lock for writing
            cursor.execute("BEGIN DEFERRED")
            try:
                yield
            finally:
                cursor.execute("ROLLBACK")


def of_kinds(kinds: Collection[str]) -> QuerySet[Entry]:
    return Entry.objects.filter(kind__in=kinds)


def read(entries: QuerySet[Entry]) -> Iterator[Stated]:
    """Yields the entries with their facts, oldest first. Raises Altered if a payload does not match its hash."""
    columns = ("pk", "kind", "actor", "actor__username", "received_at", "payload_sha256", "payload__compressed")
    rows = entries.order_by("pk").values_list(*columns, "expired")
    for pk, kind, actor_id, actor, received_at, digest, compressed, expired in rows.iterator(BATCH_SIZE):
        content = b"{}" if compressed is None else zlib.decompress(compressed)
        # Again, for an entry that was not yet sealed when the journal was checked.
        if not expired and sha256(content) != digest:
            raise Altered(f"The payload of journal entry {pk} has been changed or deleted.")
        yield Stated(pk, kind, actor_id, actor, received_at, msgspec.json.decode(content))


def values_of(row: object, names: str) -> dict[str, Any]:
    """Returns a row's attributes by name. `names` is separated by spaces."""
    return {name: getattr(row, name) for name in names.split()}


def require_agreement(what: object, shown: Mapping[str, Any], stated: Mapping[str, Any], entry_id: int) -> None:
    """Raises Altered if a value differs from the entry's. It names no value, since the message is also e-mailed."""
    for name, value in shown.items():
        if not _is_same(value, stated.get(name)):
            field = name.removesuffix("_id").replace("_", " ")
            raise Altered(f"{what} differs from journal entry {entry_id} in “{field}”.")


def _is_same(shown: Any, stated: Any) -> bool:
    if isinstance(shown, Decimal | date) and isinstance(stated, str):
        stated = msgspec.convert(stated, type(shown))
    return bool(shown == stated)
