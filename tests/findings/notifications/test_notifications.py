"""Against a real SMTP server and a real HTTP server, on loopback."""

import hmac
import json
from base64 import b64encode
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest
from aiosmtpd.controller import Controller
from django.utils import timezone

from lineage_app.accounts.models import User
from lineage_app.core.work.actions import request_work
from lineage_app.core.work.models import Work
from lineage_app.core.work.queries import stopped
from lineage_app.core.work.tasks import do_pending
from lineage_app.findings.notifications.actions import notify
from lineage_app.findings.notifications.tasks import MAX_ATTEMPTS
from reviews.proposals.models import Proposal
from tests.support.desk import TOTAL
from tests.support.services import free_port


@pytest.fixture
def inbox(settings):
    received = []

    class Handler:
        async def handle_DATA(self, server, session, envelope):  # noqa: N802
            received.append(message_from_bytes(envelope.content, policy=policy.default))
            return "250 OK"

    server = Controller(Handler(), hostname="127.0.0.1", port=free_port())
    server.start()
    settings.TIEOUT_EMAIL_URL, settings.EMAIL_BACKEND = "smtp://set", "django.core.mail.backends.smtp.EmailBackend"
    settings.EMAIL_HOST, settings.EMAIL_PORT = server.hostname, server.port
    yield received
    server.stop()


@pytest.fixture
def hook(settings):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.calls.append((self.headers, self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(server.status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.calls, server.status = [], 204
        settings.TIEOUT_WEBHOOK_URL, settings.TIEOUT_WEBHOOK_SECRET = f"http://127.0.0.1:{server.server_port}", "key"
        Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_nothing_is_queued_until_a_channel_is_configured(people):
    people.auditor.user.email = "auditor@example.com"
    notify("test", "Hello", "/", [people.auditor.user])
    assert not Work.objects.exists()


def test_those_who_can_decide_are_told_and_then_the_proposer(desk, people, inbox):
    desk.in_scope()
    for person in (people.engineer, people.risk_officer, desk.second_officer, people.auditor):
        User.objects.filter(pk=person.user.pk).update(email=f"{person.user}@example.com")
    desk.approved("report", TOTAL, "v2\r\nBcc: x@example.com", author="second_officer")
    assert sorted((mail["To"], mail["Subject"].split(":")[0].split()[3]) for mail in inbox) == [
        ("engineer@example.com", "was"),
        ("risk_officer@example.com", "awaits"),
        ("second_officer@example.com", "was"),
    ]
    assert all(mail["Bcc"] is None and "/changes/" in mail.get_content() for mail in inbox)


def test_a_webhook_is_signed_and_tells_once_of_an_emergency_that_is_overdue(desk, hook):
    desk.in_scope()
    desk.propose("report", "SELECT 2", emergency=True, ticket="INC-1", fallback_plan="Go back.")
    Proposal.objects.update(due_at=timezone.now())
    do_pending()
    do_pending()
    events = [json.loads(body)["event"] for _, body in hook.calls]
    assert (events.count("emergency_overdue"), "finding_opened" in events) == (1, True)
    headers, body = hook.calls[0]
    assert headers["Tieout-Signature"] == f"sha256={hmac.new(b'key', body, 'sha256').hexdigest()}"


def test_a_webhook_that_fails_or_redirects_is_tried_again_and_at_last_stops(people, hook):
    hook.status = 302
    notify("test", "Hello", "/")
    do_pending()
    assert Work.objects.get().failures == 1
    Work.objects.update(due_at=timezone.now(), own_failures=MAX_ATTEMPTS - 1)
    do_pending()
    assert (len(hook.calls), "HTTP Error 302" in stopped().get().problem) == (2, True)
    assert "has stopped" in people.admin.page("/queue")
    assert "has stopped" not in people.preparer.page("/queue")


def test_a_notice_to_an_address_that_cannot_be_used_stops_and_can_be_discarded(people, inbox):
    people.auditor.user.email = "one@example.com, two@example.com"
    notify("test", "Hello", "/", [people.auditor.user])
    request_work("unknown", ["a"])
    Work.objects.update(own_failures=MAX_ATTEMPTS - 1)
    do_pending()
    assert stopped().count() == 2
    people.admin.browser.post("/background-work/discard-notices")
    assert Work.objects.get().kind == "unknown"


def test_no_kind_of_line_break_adds_a_header_and_markup_is_sent_as_plain_text(people, inbox):
    people.auditor.user.email = "auditor@example.com"
    text = "<b>é</b>" + "".join(f"{end}Cc: x" for end in ("\n", "\r", "\x0b", "\x85", "\u2028", "\r\n\r\n"))
    notify("test", text, "/", [people.auditor.user])
    do_pending()
    [mail] = inbox
    assert (mail["Cc"], mail.get_content_type()) == (None, "text/plain")
    assert mail["Subject"].strip() == "[Tieout] <b>é</b>" + " Cc: x" * 6


def test_a_user_and_password_in_a_webhooks_address_are_sent_as_basic_authentication(db, hook, settings):
    settings.TIEOUT_WEBHOOK_URL = f"http://tieout:p%2Fw@d@127.0.0.1:{hook.server_port}/hook"
    notify("test", "Hello", "/")
    do_pending()
    [(headers, _)] = hook.calls
    assert headers["Authorization"] == f"Basic {b64encode(b'tieout:p/w@d').decode()}"
    assert headers["Host"] == f"127.0.0.1:{hook.server_port}"
