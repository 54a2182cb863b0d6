"""Queues notifications."""

import uuid
from collections.abc import Iterable
from datetime import date

from django.conf import settings
from django.utils import timezone

from lineage_app.accounts.models import User
from lineage_app.core.web.secrets import masker
from lineage_app.core.work.actions import request_work
from lineage_app.formats.secrets.masker import Role

SEND_EMAIL = "notifications.email"
CALL_WEBHOOK = "notifications.webhook"
KINDS = (SEND_EMAIL, CALL_WEBHOOK)


def notify(
    event: str, text: str, address: str, people: Iterable[User] = (), *, filed_for: tuple[str, date] | None = None
) -> None:
    """Queues a webhook call and e-mails in the caller's transaction. The text leaves Tieout: it must quote no row.

    A limited auditor gets it only if `filed_for` names an entity and a period of theirs.
    """
    notice = {
        "id": str(uuid.uuid4()),
        "event": event,
        "text": masker().text(text, Role.NOTE),
        "url": settings.TIEOUT_PUBLIC_URL + address,
        "time": timezone.now().isoformat(),
    }
    if settings.TIEOUT_WEBHOOK_URL:
        request_work(CALL_WEBHOOK, [notice["id"]], detail=notice)
    if settings.TIEOUT_EMAIL_URL:
        people = [each for each in people if not each.is_limited or (filed_for and each.covers(*filed_for))]
        # One each, so that an address that is refused holds up nobody else's.
        for email in {person.email for person in people if person.email and person.has_access}:
            request_work(SEND_EMAIL, [uuid.uuid4()], detail=notice | {"to": email})
