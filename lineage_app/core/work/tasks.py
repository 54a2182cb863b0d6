"""The worker's loop, which runs the sweepers and then does the work that is due."""

import logging
import threading
import time
from contextlib import nullcontext
from datetime import timedelta
from typing import Any

from cachetools.func import ttl_cache
from celery import shared_task, signals
from django.db.models import Q, QuerySet
from django.utils import timezone

from lineage_app.core.database.outages import is_outage
from lineage_app.core.locks import try_lock
from lineage_app.core.work.actions import DO_PENDING, NotYet
from lineage_app.core.work.failures import WORKER_DIED, record_error, record_failure
from lineage_app.core.work.leases import HeldLease, try_lease
from lineage_app.core.work.lifetime import stopping
from lineage_app.core.work.models import Work
from lineage_app.core.work.registry import KINDS, SWEEPERS, TRIES
from lineage_app.core.work.wakeups import wake_after_commit

LOW_PRIORITY_DELAY = timedelta(minutes=2)

logger = logging.getLogger(__name__)
_work_log = logging.getLogger("tieout.work")
# How many pieces this process does at once: notices (True) apart from the rest, so that neither holds up the other.
_slots = {True: threading.Semaphore(1), False: threading.Semaphore(2)}
# Work that was under way when a worker died goes one at a time, so that what killed it takes no other along.
_crashed_work_slot = threading.Semaphore(1)


@signals.worker_init.connect
def size_slots(sender: Any, **details: Any) -> None:
    """Gives all of this worker's threads but one to work other than notices."""
    _slots[False] = threading.Semaphore(max(sender.concurrency - 1, 1))


def do_pending() -> None:
    sweep()
    do_due_work()


def sweep() -> None:
    """Runs every function that is registered with `sweeps`. One that fails does not stop the others."""
    for sweeper in SWEEPERS:
        try:
            sweeper()
        except Exception as error:
            if is_outage(error):
                raise
            logger.exception("%s failed, and will be tried again.", sweeper.__name__)


# Under load a worker is woken ten times a second, and the sweepers would be most of what it does.
_throttled_sweep = ttl_cache(ttl=2)(sweep)


@shared_task(name=DO_PENDING)
def on_wakeup() -> None:
    _throttled_sweep()
    do_due_work()


def do_due_work() -> None:
    """Does work until none is due, apart from what other workers have taken."""
    while not stopping.is_set() and (_do_next(is_notice=True) or _do_next(is_notice=False)):
        pass


def _do_next(*, is_notice: bool) -> bool:
    with try_lock(_slots[is_notice], 0) as has_slot:
        if not has_slot:
            return False
        notices = Work.objects.filter(kind__in=_notice_kinds(), due_at__lte=timezone.now(), stopped_at=None)
        listed = list((notices.order_by("due_at") if is_notice else _due())[:50])
        for work in listed:
            goes_alone = work.problem == WORKER_DIED and not is_notice
            with try_lock(_crashed_work_slot, 0) if goes_alone else nullcontext(True) as may:
                if may and _try_to_do(work, has_more=work is not listed[-1]):
                    return True
    return False


def _due() -> QuerySet[Work]:
    now, is_low_priority = timezone.now(), Q(kind__in=_low_priority_kinds())
    work = Work.objects.exclude(kind__in=_notice_kinds())
    due = work.filter(due_at__lte=now, stopped_at=None)
    if work.filter(~is_low_priority, failures=0, stopped_at=None).exists():
        due = due.exclude(is_low_priority, due_at__gt=now - LOW_PRIORITY_DELAY)
    return due.alias(is_low_priority=is_low_priority).order_by("is_low_priority", "due_at")


def _try_to_do(listed: Work, *, has_more: bool) -> bool:
    with try_lease(str(listed)) as lease:
        if lease is None:
            return False
        # Read again under the lease: another worker may have finished it since it was listed.
        due = _due() if listed.kind in _low_priority_kinds() else Work.objects.filter(due_at__lte=timezone.now())
        work = due.filter(pk=listed.pk, stopped_at=None).first()
        if work and lease.was_abandoned:  # the work itself may be what kills workers
            logger.warning("%s was left unfinished by a worker that stopped.", work)
            record_failure(work, WORKER_DIED, tries=_tries_for(work))
        elif work:
            if has_more:
                wake_after_commit(DO_PENDING)  # an idle worker can take the next one
            _do(work, lease)
    return True


def _do(work: Work, lease: HeldLease) -> None:
    started = time.monotonic()
    try:
        KINDS[work.kind].handler(work, lease)
        is_done, _ = _unchanged(work).delete()
        if work.failures and not is_done:
            Work.objects.filter(pk=work.pk).update(failures=0, own_failures=0, problem="")
    except NotYet:
        _unchanged(work).update(due_at=timezone.now() + timedelta(seconds=1))
    except Exception as error:
        logger.exception("%s failed.", work)
        record_error(work, error, tries=_tries_for(work))
    else:
        facts = {"kind": work.kind, "key": work.key, "ms": round(1000 * (time.monotonic() - started))}
        _work_log.info("%(kind)s:%(key)s done in %(ms)s ms", facts, extra=facts)


def _low_priority_kinds() -> list[str]:
    return [name for name, kind in KINDS.items() if kind.is_low_priority]


def _notice_kinds() -> list[str]:
    return [name for name, kind in KINDS.items() if kind.is_notice]


def _tries_for(work: Work) -> int:
    return KINDS[work.kind].tries if work.kind in KINDS else TRIES


def _unchanged(work: Work) -> QuerySet[Work]:
    """Returns the work's row, or none if it has been requested again since it was read."""
    return Work.objects.filter(pk=work.pk, request_id=work.request_id)
