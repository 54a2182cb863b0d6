"""Changes of access that an admin may only ask for. A caller holds the lock of `users.lock_user`."""

from typing import Any

from django.utils import timezone

from lineage_app.accounts.models import AccessRequest, User
from lineage_app.accounts.queries import REQUEST_LIFETIME, open_requests
from lineage_app.journal import actions as journal


def request_change(user: User, *, changes: dict[str, Any], password_hash: str = "", actor: User) -> None:
    """Opens a request in place of any other on its topic. Does nothing if the same one is open already."""
    asked = AccessRequest(user=user, changes=changes, password=password_hash, asked_by=actor)
    if any((each.changes, each.password) == (changes, password_hash) for each in open_requests(user)):
        return
    withdraw_open(user, asked.topic, actor=actor)
    asked.lapses_at = timezone.now() + REQUEST_LIFETIME
    asked.save()
    set_state(asked, AccessRequest.State.ASKED, actor=actor)


def withdraw_open(user: User, topic: AccessRequest.Topic | None = None, *, actor: User | None) -> None:
    for earlier in open_requests(user, topic):
        set_state(earlier, AccessRequest.State.WITHDRAWN, actor=actor)


def set_state(asked: AccessRequest, state: AccessRequest.State, *, actor: User | None) -> None:
    """Saves and journals a request's new state. One that is closed loses its password and code."""
    asked.state = state
    facts = {"request": asked.pk, "user": asked.user.username, "changes": asked.changes, "is_reset": not asked.changes}
    if state not in AccessRequest.OPEN:
        asked.password = asked.code_sha256 = ""
    asked.save()
    journal.record(f"access_{state.value}", facts, actor=actor, about=[asked])
