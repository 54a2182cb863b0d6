"""Queues background work."""

import uuid
from collections.abc import Iterable
from typing import Any

from lineage_app.core.batches import batches
from lineage_app.core.work.models import Work
from lineage_app.core.work.wakeups import wake_after_commit

DO_PENDING = "work.do_pending"


class NotYet(Exception):
    """Raised by a handler whose work has to wait for something else."""


def request_work(kind: str, keys: Iterable[object], *, detail: Any = None) -> None:
    """Queues one piece of work for each key.

    Call it in the transaction that makes the work necessary, so that neither is stored without the other.
    Work that has stopped gets one more try, since what it reads may have changed.
    """
    for some in batches(sorted(set(map(str, keys))), 1000):
        Work.objects.bulk_create(
            [Work(kind=kind, key=key, detail=detail, request_id=uuid.uuid4()) for key in some],
            update_conflicts=True,
            unique_fields=["kind", "key"],
            update_fields=["request_id", "due_at", "stopped_at"],
        )
        wake_after_commit(DO_PENDING)
