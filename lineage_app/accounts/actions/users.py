"""An actor of None is the server's command line, which has the database anyway."""

import secrets
from collections.abc import Iterable
from datetime import timedelta

from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db import IntegrityError, transaction
from django.utils import timezone

from lineage_app.accounts.actions import access_requests
from lineage_app.accounts.actions.auditor_limits import check_is_only_an_auditor
from lineage_app.accounts.models import AccessRequest, Token, User
from lineage_app.accounts.roles import GUARDED_ROLES, Ability, Role
from lineage_app.core.errors import NotAllowed
from lineage_app.journal import actions as journal
from tieout_engine.digests import sha256
from tieout_engine.errors import BadInput
from tieout_engine.text import quoted, storable

TOKEN_PREFIX = "tieout_"  # so that secret scanners can find a leaked one
MAX_TOKEN_DAYS = 3650
ROW_READER_TOKEN_DAYS = 90


def add_user(
    username: str, *, roles: Iterable[str], password: str, full_name: str = "", email: str = "", actor: User | None
) -> User:
    if actor:
        actor.require(Ability.MANAGE_PEOPLE)
    wanted = _checked_roles(roles)
    waiting = [role for role in wanted if actor and role in GUARDED_ROLES]
    user = User(username=username, full_name=full_name, email=email, password_set_by=actor)
    user.roles = [role for role in wanted if role not in waiting]
    set_password(user, password)
    try:
        user.clean_fields(exclude=["last_login", "roles"])
    except ValidationError as problem:
        field, messages = next(iter(problem.message_dict.items()))
        raise BadInput(" ".join(messages), field=field) from problem
    try:
        with transaction.atomic():
            save_user(user, "user_added", actor=actor)
            if actor and waiting:
                access_requests.ask(user, changes={"roles": waiting}, actor=actor)
    except IntegrityError as clash:
        raise BadInput(f"There is already a user named {quoted(username)}.", field="username") from clash
    return user


@transaction.atomic
def update_user(
    user_id: int,
    *,
    roles: Iterable[str],
    full_name: str,
    email: str = "",
    is_active: bool,
    is_cleared: bool = False,
    actor: User,
) -> User:
    """Takes away at once. A clearance, and what a guarded account would gain or be known by, waits for a second."""
    actor.require(Ability.MANAGE_PEOPLE)
    user = locked_user(user_id)
    roles = list(roles)
    if not user.uses_sso:
        roles = _checked_roles(roles) if roles or is_active else []
    elif (roles, full_name, email) != (user.roles, user.full_name, user.email):
        raise BadInput(f"The roles, name and e-mail address of {user} come from the identity provider.")
    if user == actor and (roles != user.roles or not is_active):
        raise NotAllowed("You cannot change your own roles or deactivate yourself. Another admin has to.")
    if user == actor and is_cleared != user.is_cleared:
        raise NotAllowed("You cannot change your own clearance for personal data. Another admin has to.")
    check_is_only_an_auditor(user, roles)
    wanted = {"roles": roles, "full_name": full_name, "email": email, "is_cleared": is_cleared}
    waiting = access_requests.needing_confirmation(user, wanted, is_returning=is_active and not user.is_active)
    user.roles = [role for role in roles if role not in waiting.get("roles", ())]
    user.full_name = user.full_name if "full_name" in waiting else full_name
    user.email = user.email if "email" in waiting else email
    user.is_active, user.is_cleared = is_active, is_cleared and user.is_cleared
    save_user(user, "user_changed", actor=actor)
    if waiting and is_active:
        access_requests.ask(user, changes=waiting, actor=actor)
    else:
        access_requests.withdraw_open(user, AccessRequest.Topic.ACCOUNT if is_active else None, actor=actor)
    return user


def locked_user(user_id: int) -> User:
    """Every change to an account and its requests takes this lock. It does not hold up rows that point at the user."""
    return User.objects.select_for_update(no_key=True).get(pk=user_id)


def change_password(new_password: str, *, actor: User) -> None:
    unchanged = User.objects.filter(pk=actor.pk, password=actor.password)
    set_password(actor, new_password)
    with transaction.atomic():
        # A change that was under way during a reset would hand the account back to whoever held it before.
        if not unchanged.update(password=actor.password):
            raise NotAllowed("Your password has just been changed elsewhere. Sign in again.")
        journal.record("password_changed", {"user": actor.username}, actor=actor)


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
    """Returns the secret, which cannot be seen again. Without `days`, it expires only if it can read rows."""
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
    if Token.objects.filter(pk=token.pk, revoked_at=None).update(revoked_at=timezone.now()):
        journal.record("token_revoked", {"user": token.user.username, "token": token.pk}, actor=actor)


def revoke_tokens_of(user: User, *, actor: User | None) -> None:
    for token in user.tokens.filter(revoked_at=None):
        Token.objects.filter(pk=token.pk).update(revoked_at=timezone.now())
        journal.record("token_revoked", {"user": user.username, "token": token.pk}, actor=actor)


def _expire_tokens_of(user: User, *, actor: User | None) -> None:
    """A token that was made to send lineage for ever must not come to read rows for ever."""
    expires_at = timezone.now() + timedelta(days=ROW_READER_TOKEN_DAYS)
    for token in user.tokens.filter(revoked_at=None, expires_at=None):
        Token.objects.filter(pk=token.pk).update(expires_at=expires_at)
        facts = {"user": user.username, "token": token.pk, "expires_at": expires_at}
        journal.record("token_expiry_set", facts, actor=actor)


def _checked_roles(roles: Iterable[str]) -> list[str]:
    wanted = set(roles)
    if not wanted or not wanted <= set(Role.values):
        raise BadInput(f"Choose one or more of {', '.join(Role.values)}.", field="roles")
    return [role for role in Role.values if role in wanted]


def set_password(user: User, password: str, *, field: str = "password") -> None:
    try:
        validate_password(password, user)
    except ValidationError as problem:
        raise BadInput(" ".join(problem.messages), field=field) from problem
    user.set_password(password)


def save_user(user: User, kind: str, *, actor: User | None) -> None:
    """Saves and journals an account, and ends the tokens and sessions that it should no longer have."""
    check_is_only_an_auditor(user, user.roles)
    if user.is_active:
        user.waiting_since = None
    before = User.objects.filter(pk=user.pk).first()
    if before and not (user.is_active and user.roles):
        user.session_generation = before.session_generation + 1
        revoke_tokens_of(user, actor=actor)
    elif before and user.can(Ability.READ_ROWS) and set(before.roles).isdisjoint(Ability.READ_ROWS.held_by):
        _expire_tokens_of(user, actor=actor)
    journal.save_with_history(user, actor=actor)
    facts = {"user": user.username, "full_name": user.full_name, "roles": user.roles, "is_active": user.is_active}
    journal.record(kind, facts | {"is_cleared": user.is_cleared, "email": user.email}, actor=actor)
