"""Verifies the stored evidence, or asks a worker to."""

import logging
from collections.abc import Callable

from django.db import transaction
from django.urls import reverse
from django.utils import timezone

from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability, Role
from lineage_app.core.work.actions import request_work
from lineage_app.findings.notifications.actions import notify
from lineage_app.journal.sealing.verification import Altered
from reviews.evidence.integrity.checks import CHECKS
from reviews.evidence.integrity.models import Occasion, Result, Verification
from tieout_engine.text import shortened, storable

VERIFY = "integrity.verify"
logger = logging.getLogger(__name__)


def verify(occasion: Occasion, on_check: Callable[[str, int | None], None] = lambda what, count: None) -> Verification:
    """Runs the checks and saves the result. It stops at the first fault, since later checks trust earlier ones."""
    found = Verification(result=Result.PASSED, checks=[], occasion=occasion, started_at=timezone.now())
    for what, check in CHECKS.items():
        try:
            count = check()
        except Altered as problem:
            found.result, found.problem = Result.FAILED, str(problem)
        except Exception as error:  # an altered row can break its reader in any way, and the store can be out of reach
            logger.exception("A check of the verification could not be made.")
            found.result = Result.UNFINISHED
            cause = f"{type(error).__name__}: {shortened(storable(str(error)), 200)}"
            found.problem = f"“{what}” could not be checked, so nothing is known of it. {cause}"
        if not found.has_passed:
            found.stopped_at = what
            break
        found.checks.append({"what": what, "count": count})
        on_check(what, count)
    _save_and_notify(found)
    return found


@transaction.atomic
def _save_and_notify(found: Verification) -> None:
    found.ended_at = timezone.now()
    last = Verification.objects.order_by("pk").last()
    # One that stays unfinished is repeated hourly, and a notice a day is enough.
    is_same_day = last and last.ended_at.date() == found.ended_at.date()
    is_known = last and is_same_day and last.result == found.result == Result.UNFINISHED
    found.save()
    if not found.has_passed and not (is_known and found.occasion == Occasion.SCHEDULE):
        people = [each for each in User.objects.all() if Role.ADMIN in each.roles or Role.RISK_OFFICER in each.roles]
        notify("verification_failed", f"Verification did not pass. {found.problem}", reverse("integrity"), people)


@transaction.atomic
def request_verification(*, actor: User) -> None:
    actor.require(Ability.VERIFY)
    request_work(VERIFY, ["all"], detail=Occasion.REQUEST)
