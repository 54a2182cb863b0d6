"""Counts wrong passwords and codes.

Anyone can guess at the sign-in page, so guesses there lock out only the address that they come from. Everywhere else
the guesser already holds a session, a token, a password or an activation code, and guesses lock the account.
"""

from collections.abc import Callable
from datetime import timedelta
from typing import Literal

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from lineage_app.accounts.models import AddressLockout, Lockout, User
from lineage_app.accounts.queries import active_locks, is_closed_to_new_addresses
from lineage_app.accounts.roles import Ability
from lineage_app.core.errors import NotAllowed, WrongState
from lineage_app.journal import actions as journal

BETWEEN_UNLOCKS = timedelta(days=1)


def attempt(user: User, kind: Literal["password", "code"], is_right: Callable[[], bool], *, actor: User | None) -> bool:
    """Returns whether a password or a code is right, and counts it if not. Raises NotAllowed on a locked account.

    `is_right` runs under a row lock, so that no guess past the limit is answered. It has to be quick.
    """
    with transaction.atomic():
        lockout, _ = Lockout.objects.select_for_update().get_or_create(user=user)
        if not lockout.is_locked:
            if is_right():
                Lockout.objects.filter(pk=user.pk, **{f"wrong_{kind}s__gt": 0}).update(**{f"wrong_{kind}s": 0})
                return True
            _count_wrong(lockout, kind, {"user": user.username}, actor)
    if lockout.is_locked:
        until = f"{lockout.locked_until:%Y-%m-%d %H:%M} UTC"
        raise NotAllowed(f"Too many wrong attempts. Try after {until}, or ask an admin to unlock you.", field=kind)
    return False


def attempt_sign_in(user: User, password: str, address: str) -> bool:
    """Returns whether the password is right, and neither the account nor the address is locked."""
    is_right, now = user.check_password(password), timezone.now()
    with transaction.atomic():
        account, _ = Lockout.objects.select_for_update().get_or_create(user=user)
        own = user.address_lockouts.filter(address=address).first() or AddressLockout(user=user, address=address)
        if account.is_locked or own.is_locked or (not own.is_known and is_closed_to_new_addresses(user)):
            return False
        if is_right:
            own.wrong_passwords, own.last_wrong_at, own.is_known = 0, None, True
            own.save()
        else:
            own.last_wrong_at = now
            _count_wrong(own, "password", {"user": user.username, "address": address}, None)
            user.address_lockouts.filter(is_known=False, last_wrong_at__lte=now - settings.TIEOUT_LOCKOUT).delete()
    return is_right


def _count_wrong(lock: Lockout | AddressLockout, kind: str, facts: dict[str, str], actor: User | None) -> None:
    count = getattr(lock, f"wrong_{kind}s") + 1
    journal.record(f"wrong_{kind}_given", facts, actor=actor)
    if count >= settings.TIEOUT_LOCKOUT_ATTEMPTS:
        count, lock.locked_until = 0, timezone.now() + settings.TIEOUT_LOCKOUT
        journal.record("user_locked", {**facts, "until": lock.locked_until}, actor=actor)
    setattr(lock, f"wrong_{kind}s", count)
    lock.save()


def reset_counts(user: User) -> None:
    Lockout.objects.filter(user=user).update(wrong_passwords=0, wrong_codes=0, locked_until=None)
    user.address_lockouts.filter(is_known=False).delete()
    user.address_lockouts.update(wrong_passwords=0, last_wrong_at=None, locked_until=None)


@transaction.atomic
def unlock(user: User, *, actor: User | None) -> None:
    if actor:
        actor.require(Ability.MANAGE_PEOPLE)
    if actor == user:
        raise NotAllowed("You cannot unlock yourself. Another admin has to.")
    lockout, now = Lockout.objects.select_for_update().filter(user=user).first(), timezone.now()
    if not lockout or not (active_locks(user) or is_closed_to_new_addresses(user)):
        raise WrongState(f"{user} is not locked.")
    # Or an admin could go on guessing an approver's password.
    if actor and user.is_guarded and lockout.unlocked_at and now < lockout.unlocked_at + BETWEEN_UNLOCKS:
        raise WrongState(f"{user} has been unlocked within the last day. Wait for the lock to end, or reset them.")
    Lockout(user=user, unlocked_at=now).save()
    reset_counts(user)
    journal.record("user_unlocked", {"user": user.username}, actor=actor)
