import uuid
from collections.abc import Iterable

from django.conf import settings
from django.utils import timezone

from lineage_app.accounts.models import User
from lineage_app.work.actions import request_work

SEND_EMAIL = "notifications.email"
CALL_WEBHOOK = "notifications.webhook"


def notify(event: str, text: str, address: str, people: Iterable[User] = ()) -> None:
    """Call it in the transaction that it tells of. The text leaves Tieout, so it never quotes a row."""
    notice = {
        "id": str(uuid.uuid4()),
        "event": event,
        "text": text,
        "url": settings.TIEOUT_PUBLIC_URL + address,
        "time": timezone.now().isoformat(),
    }
    if settings.TIEOUT_WEBHOOK_URL:
        request_work(CALL_WEBHOOK, [notice["id"]], detail=notice)
    if settings.TIEOUT_EMAIL_URL:
        # One each, so that an address that is refused holds up nobody else's.
        for email in {person.email for person in people if person.email and person.is_active}:
            request_work(SEND_EMAIL, [uuid.uuid4()], detail=notice | {"to": email})
