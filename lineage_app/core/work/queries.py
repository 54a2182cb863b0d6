"""Reads the state of pending work."""

from collections.abc import Iterable

from django.db.models import QuerySet

from lineage_app.core.errors import WrongState
from lineage_app.core.work.models import Work


def is_queued(kind: str, keys: Iterable[object]) -> bool:
    """Returns whether work for any of these keys is waiting or under way."""
    return Work.objects.filter(kind=kind, key__among=map(str, keys)).exists()


def live(kind: str) -> QuerySet[Work]:
    """Returns the work of a kind that is waiting or under way, and has tries left."""
    return Work.objects.filter(kind=kind, stopped_at=None)


def stopped() -> QuerySet[Work]:
    """Returns the work that has used up its tries."""
    return Work.objects.filter(stopped_at__isnull=False)


def refuse_if_stopped(kind: str, key: object) -> None:
    """Raises WrongState with the cause, for a caller that would otherwise be told to keep waiting."""
    if work := stopped().filter(kind=kind, key=str(key)).first():
        raise WrongState(f"The work on this has stopped. {work.problem} Try it again under Records, Background work.")
