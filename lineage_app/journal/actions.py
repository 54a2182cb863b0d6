"""Appends entries to the journal."""

import uuid
from collections.abc import Iterable, Sequence
from typing import Any

import msgspec
from django.contrib.auth.base_user import AbstractBaseUser
from django.db.models import Model

from lineage_app.core.work.wakeups import wake_after_commit
from lineage_app.journal.drafts import Draft, insert_entries
from lineage_app.journal.models import Subject, Unsealed

SEAL = "journal.seal"
# Every new entry gets a row in these.
QUEUES = [Unsealed]


def append(drafts: Sequence[Draft], *, actor: AbstractBaseUser | None, queue: type[Model] | None = None) -> list[int]:
    """Stores each draft unless the journal has it already. Returns the ids of the entries that this call wrote.

    Each of those gets a row in `queue`, whose other columns have defaults in the database.
    """
    # In one order, so that two overlapping batches cannot deadlock.
    ordered = [draft for _, draft in sorted({draft.identity: draft for draft in drafts}.items())]
    entry_ids = insert_entries(ordered, actor.pk if actor else None, [*QUEUES, *([queue] if queue else [])])
    if entry_ids:
        wake_after_commit(SEAL)
    return entry_ids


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
    """Saves a record, and names the actor to django-simple-history, which knows one only inside a request."""
    editable._history_user = actor  # type: ignore[attr-defined]
    editable.save()


def delete_with_history(editable: Model, *, actor: AbstractBaseUser | None) -> None:
    editable._history_user = actor  # type: ignore[attr-defined]
    editable.delete()
