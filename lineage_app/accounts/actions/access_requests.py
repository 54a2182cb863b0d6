"""What an admin may only ask for. Whoever writes here holds the lock of `actions.locked_user`."""

from datetime import timedelta
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from lineage_app.accounts.models import AccessRequest, User
from lineage_app.accounts.roles import GUARDED_ROLES, Ability
from lineage_app.journal import actions as journal

LAPSES_AFTER = timedelta(days=7)


def needing_confirmation(user: User, wanted: dict[str, Any], *, is_returning: bool) -> dict[str, Any]:
    """Names count, since they say whose proposal is whose, and are printed beside a signature."""
    waiting: dict[str, Any] = {"is_cleared": True} if wanted["is_cleared"] and not user.is_cleared else {}
    if user.uses_sso or GUARDED_ROLES.isdisjoint(wanted["roles"]):
        return waiting
    waiting |= {name: wanted[name] for name in ("full_name", "email") if wanted[name] != getattr(user, name)}
    gained = [role for role in wanted["roles"] if role in GUARDED_ROLES and (is_returning or role not in user.roles)]
    return waiting | ({"roles": gained} if gained else {})


def ask(user: User, *, changes: dict[str, Any], password_hash: str = "", actor: User) -> None:
    """Replaces the open request on the same topic, unless that asks for the same."""
    asked = AccessRequest(user=user, changes=changes, password=password_hash, asked_by=actor)
    if any((each.changes, each.password) == (changes, password_hash) for each in open_for(user)):
        return
    withdraw_open(user, asked.topic, actor=actor)
    asked.lapses_at = timezone.now() + LAPSES_AFTER
    asked.save()
    move(asked, AccessRequest.State.ASKED, actor=actor)


def withdraw_open(user: User, topic: AccessRequest.Topic | None = None, *, actor: User | None) -> None:
    for earlier in open_for(user, topic):
        move(earlier, AccessRequest.State.WITHDRAWN, actor=actor)


def move(asked: AccessRequest, state: AccessRequest.State, *, actor: User | None) -> None:
    asked.state = state
    facts = {"request": asked.pk, "user": asked.user.username, "changes": asked.changes, "is_reset": not asked.changes}
    if state not in AccessRequest.OPEN:
        asked.password = asked.code_sha256 = ""
    asked.save()
    journal.record(f"access_{state.value}", facts, actor=actor, about=[asked])


def open_for(user: User, topic: AccessRequest.Topic | None = None) -> list[AccessRequest]:
    return [each for each in _open().filter(user=user).order_by("pk") if topic in (None, each.topic)]


def as_asked(user: User) -> dict[str, Any]:
    """For the person's form, so that saving it again does not withdraw what waits."""
    changes: dict[str, Any] = next((each.changes for each in open_for(user, AccessRequest.Topic.ACCOUNT)), {})
    return changes | {"roles": [*user.roles, *changes.get("roles", ())]}


def why_not_confirm(asked: AccessRequest, person: User) -> str:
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


def awaiting(person: User) -> list[AccessRequest]:
    if not person.can(Ability.CONFIRM_ACCESS):
        return []
    return [each for each in _open().filter(state=AccessRequest.State.ASKED) if not why_not_confirm(each, person)]


def newcomers(person: User) -> list[User]:
    """Returns those who lately signed in at the provider, and whom this person could let in."""
    if not person.can(Ability.MANAGE_PEOPLE):
        return []
    return list(User.objects.filter(is_active=False, waiting_since__gt=timezone.now() - LAPSES_AFTER))


def _open() -> QuerySet[AccessRequest]:
    return AccessRequest.objects.filter(state__in=AccessRequest.OPEN, lapses_at__gt=timezone.now()).select_related(
        "user", "asked_by"
    )
