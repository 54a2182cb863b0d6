"""Records why work failed, and decides whether it is tried again."""

import logging
import time
import traceback
from datetime import timedelta

from django.db import Error, connection
from django.utils import timezone

from lineage_app.core.database.outages import is_outage
from lineage_app.core.errors import Unavailable, is_disk_fault
from lineage_app.core.work.leases import LeaseLost
from lineage_app.core.work.lifetime import stopping
from lineage_app.core.work.models import Work
from tieout_engine.errors import Refused
from tieout_engine.text import shortened, storable

MAX_BACKOFF_SECONDS = 300
WORKER_DIED = "Its worker died or froze while doing it. It may need more memory than the worker has."
_OWN_PACKAGES = ("lineage_app.", "reviews.", "tieout_")

logger = logging.getLogger(__name__)


def record_error(work: Work, error: Exception, *, tries: int) -> None:
    """Records an error, waiting for the database if it is down. An abandoned lease would count as a crash."""
    is_own = not (is_outage(error) or is_disk_fault(error) or isinstance(error, Unavailable | LeaseLost))
    while True:
        try:
            return record_failure(work, _describe_error(error), tries=tries, is_own=is_own)
        except Error as another:
            if not is_outage(another) or stopping.is_set():
                raise
            connection.close()
            time.sleep(1)


def record_failure(work: Work, problem: str, *, tries: int, is_own: bool = True) -> None:
    """Counts a failure, and either schedules the next try or stops the work. Only its own failures use up `tries`."""
    now, own_failures, row = timezone.now(), work.own_failures + is_own, Work.objects.filter(pk=work.pk)
    stopped_at = now if is_own and own_failures >= tries else None
    row.update(failures=work.failures + 1, own_failures=own_failures, problem=problem)
    # If it has been requested again meanwhile, it stays due.
    backoff = timedelta(seconds=min(2**work.failures, MAX_BACKOFF_SECONDS))
    if row.filter(request_id=work.request_id).update(due_at=now + backoff, stopped_at=stopped_at) and stopped_at:
        logger.error("%s has stopped after %d tries. %s", work, own_failures, problem)


def _describe_error(error: Exception) -> str:
    """Describes an error. Its own message is used only where that cannot quote a row or a password."""
    if is_outage(error) or isinstance(error, Refused | OSError):
        return f"{type(error).__name__}: {shortened(storable(' '.join(str(error).split())), 300).rstrip('.')}."
    places = [
        f"{frame.f_globals.get('__name__')}.{frame.f_code.co_name}, line {line}"
        for frame, line in traceback.walk_tb(error.__traceback__)
    ]
    innermost = [place for place in places if place.startswith(_OWN_PACKAGES)][-1]
    return f"{type(error).__name__} in {innermost}. The worker's log has the details."
