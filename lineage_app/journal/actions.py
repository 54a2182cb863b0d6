import uuid
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import msgspec
from django.contrib.auth.base_user import AbstractBaseUser
from django.db import transaction
from django.db.models import Model
from django.utils import timezone

from lineage_app.common.batches import batches
from lineage_app.common.digests import sha256
from lineage_app.journal.inserting import insert_rows
from lineage_app.journal.models import Entry, Payload, Subject, Unsealed
from lineage_app.work.waking import wake_after_commit

SEAL = "journal.seal"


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


@transaction.atomic(savepoint=False)
def append(drafts: Sequence[Draft], *, actor: AbstractBaseUser | None) -> list[int]:
    """Stores each draft unless the journal has it already. Returns the ids of the entries that this call wrote."""
    now = timezone.now()
    by_identity = {draft.identity: draft for draft in drafts}
    entries = [
        Entry(
            kind=draft.kind,
            identity=identity,
            payload_sha256=draft.payload_sha256,
            secrets_masked=draft.secrets_masked,
            actor_id=actor.pk if actor else None,
            received_at=now,
        )
        # In one order, so that two overlapping batches cannot deadlock.
        for identity, draft in sorted(by_identity.items())
    ]
    Entry.objects.bulk_create(entries, ignore_conflicts=True)
    payloads = [
        Payload(entry_id=entry_id, compressed=by_identity[identity].compressed)
        for identities in batches(by_identity)
        for entry_id, identity in Entry.objects.filter(identity__in=identities, payload=None, expired=None).values_list(
            "id", "identity"
        )
    ]
    Payload.objects.bulk_create(payloads, batch_size=500)
    entry_ids = [payload.entry_id for payload in payloads]
    queue_for_sealing(entry_ids)
    return entry_ids


def queue_for_sealing(entry_ids: list[int]) -> None:
    if entry_ids:
        insert_rows(Unsealed, ["entry_id"], zip(entry_ids))
        wake_after_commit(SEAL)


def record(kind: str, facts: dict[str, Any], *, actor: AbstractBaseUser | None, about: Iterable[Model] = ()) -> int:
    """Journals something that a person did. Call it in the transaction that does it."""
    content = msgspec.json.encode(facts, order="sorted")
    [entry_id] = append([Draft.of(kind, content, identity=uuid.uuid4().bytes)], actor=actor)
    add_subjects(entry_id, about)
    return entry_id


def add_subjects(entry_id: int, records: Iterable[Model]) -> None:
    """Puts the entry in these records' histories."""
    names = dict.fromkeys(map(Subject.name_of, records))
    Subject.objects.bulk_create(Subject(entry_id=entry_id, record=name) for name in names)


def save_with_history(editable: Model, *, actor: AbstractBaseUser | None) -> None:
    """Names the actor to django-simple-history, which would otherwise know one only inside a request."""
    editable._history_user = actor  # type: ignore[attr-defined]
    editable.save()


def delete_with_history(editable: Model, *, actor: AbstractBaseUser | None) -> None:
    editable._history_user = actor  # type: ignore[attr-defined]
    editable.delete()
