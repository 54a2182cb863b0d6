"""An actor of None is the server's command line, which has the database anyway."""

import secrets
from collections.abc import Iterable
from datetime import timedelta

from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db import IntegrityError, transaction
from django.utils import timezone

from lineage_app.accounts.limiting import check_is_only_an_auditor
from lineage_app.accounts.models import Token, User
from lineage_app.accounts.roles import Ability, Role
from lineage_app.common.digests import sha256
from lineage_app.common.errors import BadInput, NotAllowed
from lineage_app.common.text import quoted, storable
from lineage_app.journal import actions as journal

TOKEN_PREFIX = "tieout_"  # so that secret scanners can find a leaked one
MAX_TOKEN_DAYS = 3650


def add_user(
    username: str, *, roles: Iterable[str], password: str, full_name: str = "", email: str = "", actor: User | None
) -> User:
    if actor:
        actor.require(Ability.MANAGE_PEOPLE)
    user = User(username=username, full_name=full_name, email=email, roles=_checked_roles(roles))
    _set_password(user, password)
    try:
        user.clean_fields(exclude=["last_login"])
    except ValidationError as problem:
        field, messages = next(iter(problem.message_dict.items()))
        raise BadInput(" ".join(messages), field=field) from problem
    try:
        with transaction.atomic():
            _save(user, "user_added", actor=actor)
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
    actor.require(Ability.MANAGE_PEOPLE)
    user = User.objects.select_for_update().get(pk=user_id)
    roles = _checked_roles(roles)
    if user == actor and (roles != user.roles or not is_active):
        raise NotAllowed("You cannot change your own roles or deactivate yourself. Another admin has to.")
    if user == actor and is_cleared != user.is_cleared:
        raise NotAllowed("You cannot change your own clearance for personal data. Another admin has to.")
    user.roles, user.full_name, user.is_active, user.is_cleared = roles, full_name, is_active, is_cleared
    user.email = email
    _save(user, "user_changed", actor=actor)
    return user


def change_password(new_password: str, *, actor: User) -> None:
    _set_password(actor, new_password)
    with transaction.atomic():
        actor.save(update_fields=["password"])
        journal.record("password_changed", {"user": actor.username}, actor=actor)


@transaction.atomic
def add_token(
    user: User, *, label: str = "", days: int | None = None, namespaces: Iterable[str] = (), actor: User | None
) -> str:
    """Returns the secret, which cannot be seen again."""
    if actor and actor != user:
        raise NotAllowed("A token acts as its owner, so only they can create one.")
    if not user.is_active:
        raise BadInput(f"{quoted(user.username)} is deactivated.")
    if days is not None and not 1 <= days <= MAX_TOKEN_DAYS:
        raise BadInput(f"Give a number from 1 to {MAX_TOKEN_DAYS:,}.", field="days")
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


def _checked_roles(roles: Iterable[str]) -> list[str]:
    wanted = set(roles)
    if not wanted or not wanted <= set(Role.values):
        raise BadInput(f"Choose one or more of {', '.join(Role.values)}.", field="roles")
    return [role for role in Role.values if role in wanted]


def _set_password(user: User, password: str) -> None:
    try:
        validate_password(password, user)
    except ValidationError as problem:
        raise BadInput(" ".join(problem.messages), field="password") from problem
    user.set_password(password)


def _save(user: User, kind: str, *, actor: User | None) -> None:
    check_is_only_an_auditor(user)
    journal.save_with_history(user, actor=actor)
    facts = {"user": user.username, "full_name": user.full_name, "roles": user.roles, "is_active": user.is_active}
    journal.record(kind, facts | {"is_cleared": user.is_cleared, "email": user.email}, actor=actor)
