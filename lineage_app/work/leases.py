import logging
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from django.conf import settings
from django.db import DatabaseError, connection, transaction
from django.utils import timezone

from lineage_app.work.lifetime import pulse
from lineage_app.work.models import Lease

logger = logging.getLogger(__name__)


class LeaseLost(Exception):
    """The holder stalled past its term, and another process has taken over."""


@dataclass(frozen=True)
class Held:
    name: str
    holder: uuid.UUID = field(default_factory=uuid.uuid4)

    def confirm(self) -> None:
        """Renews the term. First in a transaction, it also keeps a stalled holder from writing over its successor."""
        expires_at = timezone.now() + settings.TIEOUT_LEASE
        if not Lease.objects.filter(name=self.name, holder=self.holder).update(expires_at=expires_at):
            raise LeaseLost(self.name)


@contextmanager
def lease(name: str) -> Iterator[Held | None]:
    """Holds the lease for the block, or gives None at once if someone else has it."""
    held = Held(name)
    if not _acquire(held):
        yield None
        return
    finished = threading.Event()
    threading.Thread(target=_keep_renewing, args=(held, finished), daemon=True).start()
    try:
        yield held
    finally:
        finished.set()
        Lease.objects.filter(name=name, holder=held.holder).delete()


def _acquire(held: Held) -> bool:
    now = timezone.now()
    if Lease.objects.filter(name=held.name, expires_at__gt=now).exists():
        return False
    with transaction.atomic():
        Lease.objects.filter(name=held.name, expires_at__lte=now).delete()
        Lease.objects.bulk_create([Lease(held.name, held.holder, now + settings.TIEOUT_LEASE)], ignore_conflicts=True)
        return Lease.objects.filter(name=held.name, holder=held.holder).exists()


def _keep_renewing(held: Held, finished: threading.Event) -> None:
    while not finished.wait(settings.TIEOUT_LEASE.total_seconds() / 3):
        try:
            held.confirm()
            pulse()
        except LeaseLost:
            return
        except DatabaseError as error:
            logger.warning("Could not renew the lease %s: %s", held.name, error)
        finally:
            connection.close()
