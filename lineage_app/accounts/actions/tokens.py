import secrets
from collections.abc import Iterable
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from lineage_app.accounts.models import Token, User
from lineage_app.accounts.roles import Ability
from lineage_app.core.errors import NotAllowed
from lineage_app.journal import actions as journal
from tieout_engine.digests import sha256
from tieout_engine.errors import BadInput
from tieout_engine.text import quoted, storable

TOKEN_PREFIX = "tieout_"  # so that secret scanners can find a leaked one
MAX_TOKEN_DAYS = 3650
ROW_READER_TOKEN_DAYS = 90


@transaction.atomic
def add_token(
    user: User,
    *,
    label: str = "",
    days: int | None = None,
    never_expires: bool = False,
    namespaces: Iterable[str] = (),
    actor: User | None,
) -> str:
    """Adds a token and returns its secret, once. Without `days`, it expires only if its owner can read rows."""
    if actor and actor != user:
        raise NotAllowed("A token acts as its owner, so only they can create one.")
    if not user.is_active:
        raise BadInput(f"{quoted(user.username)} is deactivated.")
    if days is not None and not 1 <= days <= MAX_TOKEN_DAYS:
        raise BadInput(f"Give a number from 1 to {MAX_TOKEN_DAYS:,}.", field="days")
    if days is None and not never_expires and user.can(Ability.READ_ROWS):
        days = ROW_READER_TOKEN_DAYS
    namespaces = sorted(set(namespaces))
    if not all(each.strip() and storable(each) == each for each in namespaces):
        raise BadInput("One of them is empty, or is not plain text.", field="namespaces")
    if namespaces and not user.can(Ability.SEND_LINEAGE):
        raise BadInput("Only an engineer's token can be limited to namespaces.", field="namespaces")
    limits = {"expires_at": timezone.now() + timedelta(days=days) if days else None, "namespaces": namespaces}
    secret = TOKEN_PREFIX + secrets.token_urlsafe(32)
    token = user.tokens.create(
        label=label, secret_sha256=sha256(secret.encode()), last_characters=secret[-4:], **limits
    )
    journal.record("token_added", {"user": user.username, "token": token.pk, "label": label, **limits}, actor=actor)
    return secret


@transaction.atomic
def revoke_token(token: Token, *, actor: User) -> None:
    if token.user != actor:
        actor.require(Ability.MANAGE_PEOPLE)
    _revoke(token, actor=actor)


def revoke_all_tokens(user: User, *, actor: User | None) -> None:
    for token in user.tokens.filter(revoked_at=None):
        _revoke(token, actor=actor)


def _revoke(token: Token, *, actor: User | None) -> None:
    if Token.objects.filter(pk=token.pk, revoked_at=None).update(revoked_at=timezone.now()):
        journal.record("token_revoked", {"user": token.user.username, "token": token.pk}, actor=actor)


def expire_open_ended_tokens(user: User, *, actor: User | None) -> None:
    """Gives an expiry to the tokens that have none, since their owner can now read rows."""
    expires_at = timezone.now() + timedelta(days=ROW_READER_TOKEN_DAYS)
    for token in user.tokens.filter(revoked_at=None, expires_at=None):
        Token.objects.filter(pk=token.pk).update(expires_at=expires_at)
        facts = {"user": user.username, "token": token.pk, "expires_at": expires_at}
        journal.record("token_expiry_set", facts, actor=actor)
