"""Counts wrong passwords and codes, wherever they are given."""

from collections.abc import Callable
from datetime import timedelta
from typing import Literal

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from lineage_app.accounts.models import Lockout, User
from lineage_app.accounts.roles import Ability
from lineage_app.common.errors import NotAllowed, WrongState
from lineage_app.journal import actions as journal

BETWEEN_UNLOCKS = timedelta(days=1)


def attempt(user: User, kind: Literal["password", "code"], is_right: Callable[[], bool], *, actor: User | None) -> bool:
    """Guesses that arrive together take turns here, and none past the limit is answered. `is_right` has to be quick."""
    counter = f"wrong_{kind}s"
    with transaction.atomic():
        lockout, _ = Lockout.objects.select_for_update().get_or_create(user=user)
        if not lockout.is_locked:
            if is_right():
                Lockout.objects.filter(pk=user.pk, **{f"{counter}__gt": 0}).update(**{counter: 0})
                return True
            setattr(lockout, counter, getattr(lockout, counter) + 1)
            journal.record(f"wrong_{kind}_given", {"user": user.username}, actor=actor)
            if getattr(lockout, counter) >= settings.TIEOUT_LOCKOUT_ATTEMPTS:
                setattr(lockout, counter, 0)
                lockout.locked_until = timezone.now() + settings.TIEOUT_LOCKOUT
                journal.record("user_locked", {"user": user.username, "until": lockout.locked_until}, actor=actor)
            lockout.save()
    if lockout.is_locked:
        until = f"{lockout.locked_until:%Y-%m-%d %H:%M} UTC"
        raise NotAllowed(f"Too many wrong attempts. Try after {until}, or ask an admin to unlock you.", field=kind)
    return False


def attempt_password(user: User, password: str, *, actor: User | None) -> bool:
    is_right = user.check_password(password)  # slow, so before the transaction
    return attempt(user, "password", lambda: is_right, actor=actor)


@transaction.atomic
def unlock(user: User, *, actor: User | None) -> None:
    if actor:
        actor.require(Ability.MANAGE_PEOPLE)
    if actor == user:
        raise NotAllowed("You cannot unlock yourself. Another admin has to.")
    lockout, now = Lockout.objects.select_for_update().filter(user=user).first(), timezone.now()
    if not lockout or not lockout.is_locked:
        raise WrongState(f"{user} is not locked.")
    # Or an admin could go on guessing an approver's password.
    if actor and user.is_guarded and lockout.unlocked_at and now < lockout.unlocked_at + BETWEEN_UNLOCKS:
        raise WrongState(f"{user} has been unlocked within the last day. Wait for the lock to end, or reset them.")
    Lockout(user=user, unlocked_at=now).save()
    journal.record("user_unlocked", {"user": user.username}, actor=actor)
