"""Inserts entries into the journal. This is all that stands between an event and its acknowledgement."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Self

from django.db import connection, transaction
from django.db.models import Model
from django.utils import timezone

from lineage_app.core.database.bulk import insert_rows
from lineage_app.core.database.compiled import fetch_prepared
from lineage_app.journal.models import Entry, Payload
from tieout_engine.digests import sha256

_COLUMNS = "kind, identity, payload_sha256, secrets_masked, actor_id, received_at"
_ENTRY = f"INSERT INTO {Entry._meta.db_table} ({_COLUMNS}) {{}} ON CONFLICT (identity) DO NOTHING"


@dataclass(frozen=True, slots=True)
class Draft:
    """An entry hashed and compressed beforehand, to keep that work out of the transaction."""

    kind: str
    identity: str
    payload_sha256: str
    compressed: bytes
    secrets_masked: bool

    @classmethod
    def of(cls, kind: str, content: bytes, *, identity: bytes, secrets_masked: bool = False) -> Self:
        named = sha256(kind.encode() + b"\n" + identity)
        return cls(kind, named, sha256(content), zlib.compress(content, 3), secrets_masked)


def insert_entries(drafts: Sequence[Draft], actor_id: int | None, queues: Sequence[type[Model]]) -> list[int]:
    """Inserts entries with their payloads and queue rows, all or none. Returns the ids of those that are new."""
    if not drafts:
        return []
    insert = _in_one_statement if connection.vendor == "postgresql" else _in_a_transaction
    return insert(drafts, actor_id, tuple(queues))


def _in_one_statement(drafts: Sequence[Draft], actor_id: int | None, queues: tuple[type[Model], ...]) -> list[int]:
    rows = [(each.kind, each.identity, each.payload_sha256, each.secrets_masked, each.compressed) for each in drafts]
    given = rows[0] if (is_alone := len(rows) == 1) else map(list, zip(*rows, strict=True))
    return [pk for (pk,) in fetch_prepared(_statement(queues, is_alone), [*given, actor_id, timezone.now()])]


@cache
def _statement(queues: tuple[type[Model], ...], is_alone: bool) -> str:
    values = "%b::text{0}, %b::text{0}, %b::text{0}, %b::boolean{0}, %b::bytea{0}"
    drafts = values.format("") if is_alone else f"* FROM unnest({values.format('[]')})"
    entries = _ENTRY.format("SELECT kind, identity, sha256, masked, %s::bigint, %s FROM draft")
    parts = [
        f"draft (kind, identity, sha256, masked, compressed) AS (SELECT {drafts})",
        f"new AS ({entries} RETURNING id, identity)",
        f"payload AS (INSERT INTO {Payload._meta.db_table} (entry_id, compressed)"
        " SELECT id, compressed FROM new JOIN draft USING (identity))",
        *(f"q{n} AS (INSERT INTO {q._meta.db_table} (entry_id) SELECT id FROM new)" for n, q in enumerate(queues)),
    ]
    return f"WITH {', '.join(parts)} SELECT id FROM new"


@transaction.atomic(savepoint=False)
def _in_a_transaction(drafts: Sequence[Draft], actor_id: int | None, queues: tuple[type[Model], ...]) -> list[int]:
    statement = f"{_ENTRY.format('VALUES (%s, %s, %s, %s, %s, %s)')} RETURNING id"
    payloads: dict[int, bytes] = {}
    now = connection.ops.adapt_datetimefield_value(timezone.now())
    with connection.cursor() as cursor:
        for each in drafts:
            values = (each.kind, each.identity, each.payload_sha256, each.secrets_masked, actor_id, now)
            cursor.execute(statement, values)
            payloads |= {pk: each.compressed for (pk,) in cursor.fetchall()}
    insert_rows(Payload, ["entry_id", "compressed"], payloads.items())
    for queue in queues:
        insert_rows(queue, ["entry_id"], zip(payloads))
    return list(payloads)
