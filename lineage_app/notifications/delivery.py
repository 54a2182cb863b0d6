"""Background work: delivers a notice at least once, or gives up on it in the log."""

import hmac
import json
import logging
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPException

from django.conf import settings
from django.core.mail import send_mail

from lineage_app.notifications.actions import CALL_WEBHOOK, SEND_EMAIL
from lineage_app.work.actions import handles
from lineage_app.work.leases import Held
from lineage_app.work.models import Work
from tieout_client.api import NoRedirects
from tieout_engine.text import shortened

# With the backoff between them, about 20 minutes.
MAX_ATTEMPTS = 12
TIMEOUT_SECONDS = 10
logger = logging.getLogger(__name__)


@handles(SEND_EMAIL)
def send_email(work: Work, held: Held) -> None:
    if settings.TIEOUT_EMAIL_URL and (notice := work.detail):
        subject = shortened(" ".join(notice["text"].split()), 120)
        with _last_failure_logged(work):
            send_mail(f"[Tieout] {subject}", f"{notice['text']}\n\n{notice['url']}\n", None, [notice["to"]])


@handles(CALL_WEBHOOK)
def call_webhook(work: Work, held: Held) -> None:
    if not settings.TIEOUT_WEBHOOK_URL:
        return
    body, headers = json.dumps(work.detail).encode(), {"Content-Type": "application/json"}
    if secret := settings.TIEOUT_WEBHOOK_SECRET:
        headers["Tieout-Signature"] = f"sha256={hmac.new(secret.encode(), body, 'sha256').hexdigest()}"
    request = urllib.request.Request(settings.TIEOUT_WEBHOOK_URL, body, headers)
    with _last_failure_logged(work):
        urllib.request.build_opener(NoRedirects).open(request, timeout=TIMEOUT_SECONDS).close()


@contextmanager
def _last_failure_logged(work: Work) -> Iterator[None]:
    try:
        yield
    except (OSError, HTTPException, ValueError) as failure:  # the last for an address that cannot be used
        if work.failures + 1 < MAX_ATTEMPTS:
            raise
        logger.error("Gave up on %s after %d attempts: %s", work, MAX_ATTEMPTS, failure)
