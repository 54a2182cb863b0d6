"""Retries and discards background work that has failed."""

from django.db import transaction
from django.utils import timezone

from lineage_app.accounts.limits import require_unlimited
from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.core.work.actions import DO_PENDING
from lineage_app.core.work.models import Work
from lineage_app.core.work.queries import stopped
from lineage_app.core.work.wakeups import wake_after_commit
from lineage_app.findings.notifications import actions as notices
from lineage_app.journal import actions as journal


@transaction.atomic
def retry_work(*, actor: User) -> int:
    """Makes all failing work due now, and returns how much that is. Work that had stopped gets one more try."""
    require_unlimited(actor)
    if count := Work.objects.exclude(failures=0).update(due_at=timezone.now(), stopped_at=None):
        journal.record("work_retried", {"count": count}, actor=actor)
        wake_after_commit(DO_PENDING)
    return count


@transaction.atomic
def discard_notices(*, actor: User) -> int:
    """Deletes the notices that have stopped. Other work cannot be discarded, since signatures wait for its checks."""
    actor.require(Ability.DISCARD_NOTICES)
    count, _ = stopped().filter(kind__in=notices.KINDS).delete()
    if count:
        journal.record("notices_discarded", {"count": count}, actor=actor)
    return count
