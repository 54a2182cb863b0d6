"""Adding and changing accounts."""

from collections.abc import Iterable
from typing import Any

from django.core.exceptions import ValidationError
from django.db import IntegrityError, transaction

from lineage_app.accounts.actions import access_requests
from lineage_app.accounts.actions.auditor_limits import check_is_only_an_auditor
from lineage_app.accounts.actions.passwords import hash_new_password
from lineage_app.accounts.actions.tokens import expire_open_ended_tokens, revoke_all_tokens
from lineage_app.accounts.models import AccessRequest, User
from lineage_app.accounts.roles import GUARDED_ROLES, Ability, Role
from lineage_app.core.errors import NotAllowed
from lineage_app.core.work.hooks import flow
from lineage_app.journal import actions as journal
from tieout_engine.errors import BadInput
from tieout_engine.text import quoted


def add_user(
    username: str, *, roles: Iterable[str], password: str, full_name: str = "", email: str = "", actor: User | None
) -> User:
    """Adds a local account. The guarded roles that an admin gives it wait for a second person."""
    if actor:
        actor.require(Ability.MANAGE_PEOPLE)
    wanted = _checked_roles(roles)
    waiting = [role for role in wanted if actor and role in GUARDED_ROLES]
    user = User(username=username, full_name=full_name, email=email, password_set_by=actor)
    user.roles = [role for role in wanted if role not in waiting]
    user.password = hash_new_password(password, user)
    try:
        user.clean_fields(exclude=["last_login", "roles"])
    except ValidationError as problem:
        field, messages = next(iter(problem.message_dict.items()))
        raise BadInput(" ".join(messages), field=field) from problem
    try:
        with transaction.atomic():
            save_user(user, "user_added", actor=actor)
            if actor and waiting:
                access_requests.request_change(user, changes={"roles": waiting}, actor=actor)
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
    """Changes an account. What it loses goes at once, and what it gains may wait for a second person."""
    actor.require(Ability.MANAGE_PEOPLE)
    user = lock_user(user_id)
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
    waiting = _needing_confirmation(user, wanted, is_returning=is_active and not user.is_active)
    user.roles = [role for role in roles if role not in waiting.get("roles", ())]
    user.full_name = user.full_name if "full_name" in waiting else full_name
    user.email = user.email if "email" in waiting else email
    user.is_active, user.is_cleared = is_active, is_cleared and user.is_cleared
    save_user(user, "user_changed", actor=actor)
    if waiting and is_active:
        access_requests.request_change(user, changes=waiting, actor=actor)
    else:
        access_requests.withdraw_open(user, AccessRequest.Topic.ACCOUNT if is_active else None, actor=actor)
    return user


def lock_user(user_id: int) -> User:
    """Returns the user, locked for a change to them or their requests. Rows that point at them are not held up."""
    return User.objects.select_for_update(no_key=True).get(pk=user_id)


def _checked_roles(roles: Iterable[str]) -> list[str]:
    wanted = set(roles)
    if not wanted or not wanted <= set(Role.values):
        raise BadInput(f"Choose one or more of {', '.join(Role.values)}.", field="roles")
    return [role for role in Role.values if role in wanted]


def save_user(user: User, kind: str, *, actor: User | None) -> None:
    """Saves and journals an account, and ends the tokens and sessions that it should no longer have."""
    check_is_only_an_auditor(user, user.roles)
    if user.is_active:
        user.waiting_since = None
    before = User.objects.filter(pk=user.pk).first()
    if before and not (user.is_active and user.roles):
        user.session_generation = before.session_generation + 1
        revoke_all_tokens(user, actor=actor)
    elif before and user.can(Ability.READ_ROWS) and set(before.roles).isdisjoint(Ability.READ_ROWS.held_by):
        expire_open_ended_tokens(user, actor=actor)
    journal.save_with_history(user, actor=actor)
    facts = {"user": user.username, "full_name": user.full_name, "roles": user.roles, "is_active": user.is_active}
    journal.record(kind, facts | {"is_cleared": user.is_cleared, "email": user.email}, actor=actor)
    flow.owners_changed()


def _needing_confirmation(user: User, wanted: dict[str, Any], *, is_returning: bool) -> dict[str, Any]:
    """Returns the changes that wait for a second person: a clearance, and a guarded account's new roles and names.

    Names count because they say whose proposal is whose, and are printed beside a signature.
    """
    waiting: dict[str, Any] = {"is_cleared": True} if wanted["is_cleared"] and not user.is_cleared else {}
    if user.uses_sso or GUARDED_ROLES.isdisjoint(wanted["roles"]):
        return waiting
    waiting |= {name: wanted[name] for name in ("full_name", "email") if wanted[name] != getattr(user, name)}
    gained = [role for role in wanted["roles"] if role in GUARDED_ROLES and (is_returning or role not in user.roles)]
    return waiting | ({"roles": gained} if gained else {})
