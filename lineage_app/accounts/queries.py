from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone

from lineage_app.accounts.models import AccessRequest, AddressLockout, Authenticator, Lockout, User
from lineage_app.accounts.roles import Ability

REQUEST_LIFETIME = timedelta(days=7)
# While this many addresses are guessing at an account, it is open only to those that its owner has signed in from.
MAX_GUESSING_ADDRESSES = 20


def open_requests(user: User, topic: AccessRequest.Topic | None = None) -> list[AccessRequest]:
    return [each for each in _all_open_requests().filter(user=user).order_by("pk") if topic in (None, each.topic)]


def requested_fields(user: User) -> dict[str, Any]:
    """Returns an account's fields as an open request would leave them, so that saving its form again keeps that."""
    changes: dict[str, Any] = next((each.changes for each in open_requests(user, AccessRequest.Topic.ACCOUNT)), {})
    return changes | {"roles": [*user.roles, *changes.get("roles", ())]}


def why_not_confirm(asked: AccessRequest, person: User) -> str:
    """Returns why this person cannot confirm the request, or "" if they can."""
    if reason := person.why_not(Ability.CONFIRM_ACCESS):
        return reason
    if person.pk == asked.asked_by_id:
        return "You asked for this, so someone else has to confirm it."
    if person.pk == asked.user_id:
        return "This is about your own account, so someone else has to confirm it."
    if person.pk == asked.user.password_set_by_id:
        return "You chose this account's password, so someone else has to confirm this and hold its code."
    if person.uses_sso != asked.asked_by.uses_sso:
        return (
            "A local account and one at the identity provider could be one person's, "
            f"so someone who signs in the same way as {asked.asked_by} has to confirm this."
        )
    return ""


def requests_to_confirm(person: User) -> list[AccessRequest]:
    if not person.can(Ability.CONFIRM_ACCESS):
        return []
    unconfirmed = _all_open_requests().filter(state=AccessRequest.State.ASKED)
    return [each for each in unconfirmed if not why_not_confirm(each, person)]


def users_awaiting_access(person: User) -> list[User]:
    """Returns those who lately signed in at the provider, and whom this person could let in."""
    if not person.can(Ability.MANAGE_PEOPLE):
        return []
    return list(User.objects.filter(is_active=False, waiting_since__gt=timezone.now() - REQUEST_LIFETIME))


def _all_open_requests() -> QuerySet[AccessRequest]:
    requests = AccessRequest.objects.select_related("user", "asked_by")
    return requests.filter(state__in=AccessRequest.OPEN, lapses_at__gt=timezone.now())


def active_locks(user: User) -> list[Lockout | AddressLockout]:
    """Returns the locks that are in force: the account's first, and then those of addresses."""
    now = timezone.now()
    return [
        *Lockout.objects.filter(user=user, locked_until__gt=now),
        *user.address_lockouts.filter(locked_until__gt=now),
    ]


def is_closed_to_new_addresses(user: User) -> bool:
    guessing = user.address_lockouts.filter(last_wrong_at__gt=timezone.now() - settings.TIEOUT_LOCKOUT)
    return guessing.count() >= MAX_GUESSING_ADDRESSES


def has_authenticator(user: User) -> bool:
    return Authenticator.objects.filter(user=user).exists()
