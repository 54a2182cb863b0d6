"""Resets, and the second person's part in a change of access.

A confirmation alone would leave the admin knowing an approver's password. So the admin holds the password, the second
person holds a code, and the change takes effect when the owner brings both and chooses a password of their own.
"""

from hmac import compare_digest

from django.contrib.auth.hashers import check_password
from django.db import transaction

from lineage_app.accounts import queries
from lineage_app.accounts.actions import access_requests, authenticators, lockouts
from lineage_app.accounts.actions.auditor_limits import set_limit
from lineage_app.accounts.actions.passwords import hash_new_password, require_password
from lineage_app.accounts.actions.tokens import revoke_all_tokens
from lineage_app.accounts.actions.users import lock_user, save_user
from lineage_app.accounts.codes import code_sha256, new_code
from lineage_app.accounts.models import AccessRequest, User
from lineage_app.accounts.roles import Ability, Role
from lineage_app.core.errors import NotAllowed, WrongState
from tieout_engine.errors import BadInput

State, Topic = AccessRequest.State, AccessRequest.Topic


def reset_credentials(user: User, *, password: str, actor: User | None) -> None:
    """Replaces the password, and removes the authenticator and tokens. For a guarded account, an admin only asks."""
    if actor:
        actor.require(Ability.MANAGE_PEOPLE)
    if actor == user:
        raise NotAllowed("You cannot reset your own account. Change your password, or ask another admin.")
    if user.uses_sso:
        raise WrongState(f"{user} signs in through the identity provider, and has no password here.")
    password_hash = hash_new_password(password, User(username=user.username))
    with transaction.atomic():
        user = lock_user(user.pk)
        if not user.is_active:
            raise WrongState(f"{user} is deactivated.")
        if actor and user.is_guarded:
            access_requests.request_change(user, changes={}, password_hash=password_hash, actor=actor)
        else:
            if actor and any(_may_hold_code(actor, each) for each in queries.open_requests(user)):
                raise WrongState(
                    f"You may know the activation code that {user} was given, so you cannot also choose their "
                    "password. Ask another admin, or refuse that request first."
                )
            access_requests.withdraw_open(user, Topic.RESET, actor=actor)
            _replace_credentials(user, password_hash, set_by=actor, actor=actor)


def _may_hold_code(person: User, asked: AccessRequest) -> bool:
    """Returns whether they may know the request's code. One person could have both a local and an SSO account."""
    holder = asked.answered_by
    return holder is not None and (holder == person or holder.uses_sso != person.uses_sso)


def confirm(asked: AccessRequest, *, password: str = "", actor: User | None) -> str:
    """Confirms a request. Returns the activation code, which cannot be seen again, or "" if it took effect at once."""
    if actor:
        actor.require(Ability.CONFIRM_ACCESS)
        require_password(actor, password)
    with transaction.atomic():
        asked = _lock_open_request(asked)
        if actor and (reason := queries.why_not_confirm(asked, actor)):
            raise NotAllowed(reason)
        if asked.state != State.ASKED:
            raise WrongState("This has been confirmed already.")
        code = new_code() if asked.password or asked.user.password_set_by_id else ""
        asked.answered_by, asked.code_sha256 = actor, code and code_sha256(code)
        access_requests.set_state(asked, State.CONFIRMED, actor=actor)
        if asked.password:
            lockouts.reset_counts(asked.user)  # which is often why it was asked for
        if not code:
            _apply(asked, actor=actor)
    return code


@transaction.atomic
def refuse(asked: AccessRequest, *, actor: User) -> None:
    actor.require(Ability.CONFIRM_ACCESS)
    asked = _lock_open_request(asked)
    asked.answered_by = actor
    access_requests.set_state(asked, State.WITHDRAWN if actor == asked.asked_by else State.REFUSED, actor=actor)


def activate(username: str, *, password: str, code: str, new_password: str) -> User:
    """Applies a confirmed request, and sets its owner's password. The two secrets say who the actor is."""
    if new_password == password:
        raise BadInput("Choose a password that nobody else knows.", field="new_password")
    password_hash = hash_new_password(new_password, User(username=username), field="new_password")
    refusal = BadInput("The username, password or code is wrong, or the code has lapsed.")
    user = User.objects.filter(username__iexact=username, is_active=True).first()
    requests = queries.open_requests(user) if user else []
    # The code comes first, so that without it the password cannot be guessed at here.
    if not (asked := next((each for each in requests if compare_digest(each.code_sha256, code_sha256(code))), None)):
        raise refusal
    is_right = check_password(password, asked.password or asked.user.password)
    if not lockouts.attempt(asked.user, "password", lambda: is_right, actor=None):
        raise refusal
    with transaction.atomic():
        asked = _lock_open_request(asked)
        _replace_credentials(asked.user, password_hash, set_by=None, actor=asked.user)
        _apply(asked, actor=asked.user)
    return asked.user


def _lock_open_request(asked: AccessRequest) -> AccessRequest:
    user = lock_user(asked.user_id)
    asked = user.access_requests.get(pk=asked.pk)
    if not asked.is_open:
        raise WrongState(f"This request is {asked.standing.lower()}. An admin can ask again.")
    return asked


def _replace_credentials(user: User, password_hash: str, *, set_by: User | None, actor: User | None) -> None:
    """Sets a new password, which ends the sessions, and removes every other way into the account."""
    user.password, user.password_set_by = password_hash, set_by
    save_user(user, "credentials_reset", actor=actor)
    lockouts.reset_counts(user)
    authenticators.delete(user, actor=actor)
    revoke_all_tokens(user, actor=actor)


def _apply(asked: AccessRequest, *, actor: User | None) -> None:
    user, changes = asked.user, asked.changes
    if asked.topic is Topic.LIMIT:
        set_limit(user, asked.limit, actor=actor)
    elif changes:
        user.is_cleared = changes.get("is_cleared", user.is_cleared)
        user.roles = [role for role in Role.values if role in (*user.roles, *changes.get("roles", ()))]
        user.full_name, user.email = changes.get("full_name", user.full_name), changes.get("email", user.email)
        save_user(user, "user_changed", actor=actor)
    access_requests.set_state(asked, State.DONE, actor=actor)
