"""What is wrong with the whole installation, shown at the top of every page."""

from django.http import HttpRequest
from django.urls import reverse

from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.core.work.queries import stopped
from lineage_app.findings.notifications import actions as notices
from reviews.evidence.integrity.queries import failed_verification
from reviews.signoff.blockers import Blocker
from tieout_engine.text import counted


def alarms(request: HttpRequest) -> dict[str, object]:
    """Gives templates the alarms as a function to call, so that a fragment of a page costs no query."""
    return {"alarms": lambda: _alarms(request.user) if isinstance(request.user, User) else []}


def _alarms(reader: User) -> list[Blocker]:
    if not reader.has_access:
        return []
    found = list(failed_verification(reader))
    work = stopped() if reader.can(Ability.DISCARD_NOTICES) else stopped().exclude(kind__in=notices.KINDS)
    if not reader.is_limited and (count := work.count()):
        why = (
            f"{counted(count, 'piece')} of work failed too often. What waits for it stays pending until it is retried."
        )
        found.append(Blocker("Background work has stopped", why, reverse("background-work")))
    return found
