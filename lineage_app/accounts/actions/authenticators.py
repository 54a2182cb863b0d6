"""Authenticator apps (RFC 6238) and recovery codes, for local accounts."""

import time
from hmac import compare_digest

import pyotp
from django.db import transaction

from lineage_app.accounts import encryption
from lineage_app.accounts.actions import lockouts
from lineage_app.accounts.actions.passwords import require_password
from lineage_app.accounts.codes import code_sha256, new_code
from lineage_app.accounts.models import Authenticator, User
from lineage_app.core.errors import NotAllowed, WrongState
from lineage_app.journal import actions as journal
from tieout_engine.errors import BadInput

STEP_SECONDS = 30
RECOVERY_CODES = 10
_KEY_HAS_CHANGED = (
    "Your app's codes cannot be checked, since the server's secret key has changed. Use a recovery code, or ask "
    "whoever runs the server to set TIEOUT_OLD_SECRET_KEY."
)


def enrol(secret: str, *, code: str, password: str, actor: User) -> list[str]:
    """Adds the actor's authenticator. Returns the recovery codes, which cannot be seen again."""
    require_password(actor, password)
    if (step := _matching_step(code, secret)) is None:
        raise BadInput("That is not the code that the app shows. Check the time on its device.", field="code")
    codes = [new_code() for _ in range(RECOVERY_CODES)]
    fields = {
        "encrypted_secret": encryption.encrypt(secret),
        "last_step": step,
        "recovery_sha256s": list(map(code_sha256, codes)),
    }
    with transaction.atomic():
        if not Authenticator.objects.get_or_create(user=actor, defaults=fields)[1]:
            raise WrongState("You have an authenticator already. Remove it first.")
        journal.record("authenticator_added", {"user": actor.username}, actor=actor)
    return codes


def remove(*, code: str, password: str, actor: User) -> None:
    require_password(actor, password)
    require_code(actor, code, actor=actor)
    with transaction.atomic():
        delete(actor, actor=actor)


def delete(user: User, *, actor: User | None) -> None:
    if Authenticator.objects.filter(user=user).delete()[0]:
        journal.record("authenticator_removed", {"user": user.username}, actor=actor)


def require_code(user: User, code: str, *, actor: User | None) -> None:
    """Raises NotAllowed unless this is the app's code or a recovery code. Each works only once."""
    if lockouts.attempt(user, "code", lambda: _use_code(user, code), actor=actor):
        return
    if any(encryption.decrypt(each.encrypted_secret) is None for each in Authenticator.objects.filter(user=user)):
        raise NotAllowed(_KEY_HAS_CHANGED, field="code")
    raise NotAllowed("That code is wrong, or has been used. Wait for the next one.", field="code")


def _use_code(user: User, code: str) -> bool:
    if not (authenticator := Authenticator.objects.select_for_update().filter(user=user).first()):
        return False
    step = None
    if secret := encryption.decrypt(authenticator.encrypted_secret):
        step = _matching_step(code, secret)
        authenticator.encrypted_secret = encryption.encrypt(secret)  # under today's key
    if step is not None and step > authenticator.last_step:
        authenticator.last_step = step
    elif (digest := code_sha256(code)) in authenticator.recovery_sha256s:
        authenticator.recovery_sha256s.remove(digest)
        facts = {"user": user.username, "left": len(authenticator.recovery_sha256s)}
        journal.record("recovery_code_used", facts, actor=user)
    else:
        return False
    authenticator.save()
    return True


def _matching_step(code: str, secret: str) -> int | None:
    """Returns the time step that has this code. One step either way is allowed, for a slow hand or a wrong clock."""
    now, typed, series = int(time.time()) // STEP_SECONDS, "".join(code.split()).encode(), pyotp.HOTP(secret)
    return next((step for step in (now + 1, now, now - 1) if compare_digest(series.at(step).encode(), typed)), None)
