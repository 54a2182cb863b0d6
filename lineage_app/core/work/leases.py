"""Locks across processes, renewed while their holder lives."""

import logging
import math
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from django.conf import settings
from django.db import DatabaseError, connection, transaction
from django.utils import timezone

from lineage_app.core.work.lifetime import heartbeat
from lineage_app.core.work.models import Deaths, Lease

logger = logging.getLogger(__name__)


class LeaseLost(Exception):
    """Raised when the holder has stalled past its term, and another process has taken over."""


@dataclass(frozen=True)
class HeldLease:
    name: str
    holder: uuid.UUID
    # Whether the holder before died or stalled, and never gave it back.
    was_abandoned: bool

    def renew(self) -> None:
        """Renews the term. First in a transaction, it also keeps a stalled holder from writing over its successor."""
        if connection.in_atomic_block:
            _set_transaction_timeouts()
        expires_at = timezone.now() + settings.TIEOUT_LEASE
        if not Lease.objects.filter(name=self.name, holder=self.holder).update(expires_at=expires_at):
            raise LeaseLost(self.name)

    @contextmanager
    def atomic(self) -> Iterator[None]:
        """Runs the block in a transaction. Raises LeaseLost first, if another process has taken over."""
        with transaction.atomic():
            self.renew()
            yield

    def count_death(self) -> int:
        """Counts the death of the holder before, and returns how many have died since `reset_deaths`."""
        count = 1 + sum(Deaths.objects.filter(lease=self.name).values_list("count", flat=True))
        self.reset_deaths(to=count)
        return count

    def reset_deaths(self, *, to: int = 0) -> None:
        Deaths(self.name, to).save()


@contextmanager
def try_lease(name: str) -> Iterator[HeldLease | None]:
    """Holds the lease for the block, or gives None at once if someone else has it."""
    if (lease := _acquire(name)) is None:
        yield None
        return
    finished = threading.Event()
    threading.Thread(target=_keep_renewing, args=(lease, finished), daemon=True).start()
    try:
        yield lease
    finally:
        finished.set()
        Lease.objects.filter(name=name, holder=lease.holder).delete()


@contextmanager
def wait_for_lease(name: str) -> Iterator[HeldLease]:
    while True:
        with try_lease(name) as lease:
            if lease:
                yield lease
                return
        time.sleep(0.05)


def is_held(name: str) -> bool:
    return Lease.objects.filter(name=name, expires_at__gt=timezone.now()).exists()


def _acquire(name: str) -> HeldLease | None:
    terms = list(Lease.objects.filter(name=name).values_list("expires_at", flat=True))
    now, holder = timezone.now(), uuid.uuid4()
    if terms and terms[0] > now:
        return None
    with transaction.atomic():
        lapsed = terms and Lease.objects.filter(name=name, expires_at__lte=now).delete()[0]
        Lease.objects.bulk_create([Lease(name, holder, now + settings.TIEOUT_LEASE)], ignore_conflicts=True)
        is_ours = Lease.objects.filter(name=name, holder=holder).exists()
    return HeldLease(name, holder, bool(lapsed)) if is_ours else None


def _set_transaction_timeouts() -> None:
    """Has PostgreSQL end this transaction if it falls silent, or a frozen holder would lock the lease for hours."""
    if connection.vendor == "postgresql":
        seconds = math.ceil(2 * settings.TIEOUT_LEASE.total_seconds())
        names = ["idle_in_transaction_session_timeout", "tcp_user_timeout", "tcp_keepalives_idle"]
        with connection.cursor() as cursor:
            cursor.execute("SELECT set_config(name, %s, true) FROM unnest(%s::text[]) name", [f"{seconds}s", names])


def _keep_renewing(lease: HeldLease, finished: threading.Event) -> None:
    while not finished.wait(settings.TIEOUT_LEASE.total_seconds() / 3):
        try:
            lease.renew()
            heartbeat()
        except LeaseLost:
            return
        except DatabaseError as error:
            logger.warning("Could not renew the lease %s: %s", lease.name, error)
        finally:
            connection.close()
