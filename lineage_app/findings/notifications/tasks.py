"""Background work: delivers each notification at least once."""

import hmac
import json
import urllib.request
from base64 import b64encode
from urllib.parse import unquote_to_bytes, urlsplit

from django.conf import settings
from django.core.mail import send_mail

from lineage_app.core.work.leases import HeldLease
from lineage_app.core.work.models import Work
from lineage_app.core.work.registry import Blocks, handles
from lineage_app.findings.notifications.actions import CALL_WEBHOOK, SEND_EMAIL
from tieout_client.api import NoRedirects
from tieout_engine.text import shortened

# With the backoff between them, about 20 minutes.
MAX_ATTEMPTS = 12
TIMEOUT_SECONDS = 10


@handles(SEND_EMAIL, blocks=Blocks.NOTHING, is_notice=True, tries=MAX_ATTEMPTS)
def send_email(work: Work, lease: HeldLease) -> None:
    if settings.TIEOUT_EMAIL_URL and (notice := work.detail):
        subject = shortened(" ".join(notice["text"].split()), 120)
        send_mail(f"[Tieout] {subject}", f"{notice['text']}\n\n{notice['url']}\n", None, [notice["to"]])


@handles(CALL_WEBHOOK, blocks=Blocks.NOTHING, is_notice=True, tries=MAX_ATTEMPTS)
def call_webhook(work: Work, lease: HeldLease) -> None:
    if not settings.TIEOUT_WEBHOOK_URL:
        return
    body, headers = json.dumps(work.detail).encode(), {"Content-Type": "application/json"}
    if secret := settings.TIEOUT_WEBHOOK_SECRET:
        headers["Tieout-Signature"] = f"sha256={hmac.new(secret.encode(), body, 'sha256').hexdigest()}"
    # urllib would take a user and password for part of the host's name.
    address = urlsplit(settings.TIEOUT_WEBHOOK_URL)
    if address.username is not None:
        credentials = unquote_to_bytes(f"{address.username}:{address.password or ''}")
        headers["Authorization"] = f"Basic {b64encode(credentials).decode()}"
    request = urllib.request.Request(address._replace(netloc=address.netloc.rpartition("@")[2]).geturl(), body, headers)
    urllib.request.build_opener(NoRedirects).open(request, timeout=TIMEOUT_SECONDS).close()
