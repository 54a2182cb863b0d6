import logging
import threading
import time
import uuid
from collections.abc import Iterable
from contextlib import nullcontext
from datetime import timedelta
from typing import Any

from django.db.models import Q, QuerySet
from django.utils import timezone

from lineage_app.core.batches import batches
from lineage_app.core.database.outages import is_outage
from lineage_app.core.locks import taken
from lineage_app.core.work.failures import WORKER_DIED, record_error, record_failure
from lineage_app.core.work.leases import Held, lease
from lineage_app.core.work.lifetime import stopping
from lineage_app.core.work.models import Work
from lineage_app.core.work.registry import KINDS, SWEEPERS, TRIES
from lineage_app.core.work.wakeups import wake_after_commit

DO_PENDING = "work.do_pending"
PATIENCE = timedelta(minutes=2)

logger = logging.getLogger(__name__)
_work_log = logging.getLogger("tieout.work")
# How many pieces this process does at once: notices (True) apart from the rest, so that neither holds up the other.
_slots = {True: threading.Semaphore(1), False: threading.Semaphore(2)}
# Work that was under way when a worker died goes one at a time, so that what killed it takes no other along.
_suspect_slot = threading.Semaphore(1)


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


def set_threads(count: int) -> None:
    """Tells how many threads this worker has. One is kept for notices."""
    _slots[False] = threading.Semaphore(max(count - 1, 1))


def do_pending() -> None:
    sweep()
    do_what_is_due()


def sweep() -> None:
    for sweeper in SWEEPERS:
        try:
            sweeper()
        except Exception as error:
            if is_outage(error):
                raise
            logger.exception("%s failed, and will be tried again.", sweeper.__name__)


def do_what_is_due() -> None:
    """Apart from what another worker has."""
    while not stopping.is_set() and (_do_next(is_notice=True) or _do_next(is_notice=False)):
        pass


def _do_next(*, is_notice: bool) -> bool:
    with taken(_slots[is_notice], 0) as has_slot:
        if not has_slot:
            return False
        notices = Work.objects.filter(kind__in=_notice_kinds(), due_at__lte=timezone.now(), stopped_at=None)
        listed = list((notices.order_by("due_at") if is_notice else _due())[:50])
        for work in listed:
            with taken(_suspect_slot, 0) if work.problem == WORKER_DIED and not is_notice else nullcontext(True) as may:
                if may and _try_to_do(work, has_more=work is not listed[-1]):
                    return True
    return False


def _due() -> QuerySet[Work]:
    now, is_patient = timezone.now(), Q(kind__in=_patient_kinds())
    work = Work.objects.exclude(kind__in=_notice_kinds())
    due = work.filter(due_at__lte=now, stopped_at=None)
    if work.filter(~is_patient, failures=0).exists():
        due = due.exclude(is_patient, due_at__gt=now - PATIENCE)
    return due.alias(is_patient=is_patient).order_by("is_patient", "due_at")


def _try_to_do(listed: Work, *, has_more: bool) -> bool:
    with lease(str(listed)) as held:
        if held is None:
            return False
        # Read again under the lease: another worker may have finished it since it was listed.
        due = _due() if listed.kind in _patient_kinds() else Work.objects.filter(due_at__lte=timezone.now())
        work = due.filter(pk=listed.pk, stopped_at=None).first()
        if work and held.was_abandoned:  # the work itself may be what kills workers
            logger.warning("%s was left unfinished by a worker that stopped.", work)
            record_failure(work, WORKER_DIED, tries=_tries_for(work))
        elif work:
            if has_more:
                wake_after_commit(DO_PENDING)  # an idle worker can take the next one
            _do(work, held)
    return True


def _do(work: Work, held: Held) -> None:
    started = time.monotonic()
    try:
        KINDS[work.kind].handler(work, held)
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


def _patient_kinds() -> list[str]:
    return [name for name, kind in KINDS.items() if kind.is_patient]


def _notice_kinds() -> list[str]:
    return [name for name, kind in KINDS.items() if kind.is_notice]


def _tries_for(work: Work) -> int:
    return KINDS[work.kind].tries if work.kind in KINDS else TRIES


def _unchanged(work: Work) -> QuerySet[Work]:
    """Nothing, if it has been asked for again since it was read."""
    return Work.objects.filter(pk=work.pk, request_id=work.request_id)
