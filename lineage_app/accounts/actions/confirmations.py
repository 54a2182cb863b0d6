"""Resets, and the second person's part in a change of access.

A confirmation alone would leave the admin knowing an approver's password. So the admin holds the password, the second
person holds a code, and the change takes effect when the owner brings both and chooses a password of their own.
"""

from hmac import compare_digest

from django.contrib.auth.hashers import check_password
from django.db import transaction

from lineage_app.accounts import lockout, totp
from lineage_app.accounts.actions import access_requests
from lineage_app.accounts.actions.auditor_limits import set_limit
from lineage_app.accounts.actions.users import locked_user, revoke_tokens_of, save_user, set_password
from lineage_app.accounts.codes import code_sha256, new_code
from lineage_app.accounts.models import AccessRequest, User
from lineage_app.accounts.roles import Ability, Role
from lineage_app.core.errors import NotAllowed, WrongState
from tieout_engine.errors import BadInput

State, Topic = AccessRequest.State, AccessRequest.Topic


def reset_credentials(user: User, *, password: str, actor: User | None) -> None:
    """At once, unless an admin asks it for a guarded account."""
    if actor:
        actor.require(Ability.MANAGE_PEOPLE)
    if actor == user:
        raise NotAllowed("You cannot reset your own account. Change your password, or ask another admin.")
    if user.uses_sso:
        raise WrongState(f"{user} signs in through the identity provider, and has no password here.")
    password_hash = _hashed(password, user.username, field="password")
    with transaction.atomic():
        user = locked_user(user.pk)
        if not user.is_active:
            raise WrongState(f"{user} is deactivated.")
        if actor and user.is_guarded:
            access_requests.ask(user, changes={}, password_hash=password_hash, actor=actor)
        else:
            if actor and any(_may_hold_code(actor, each) for each in access_requests.open_for(user)):
                raise WrongState(
                    f"You may know the activation code that {user} was given, so you cannot also choose their "
                    "password. Ask another admin, or refuse that request first."
                )
            access_requests.withdraw_open(user, Topic.RESET, actor=actor)
            _replace_credentials(user, password_hash, set_by=actor, actor=actor)


def _may_hold_code(person: User, asked: AccessRequest) -> bool:
    """A local account and one at the identity provider could be one person's."""
    holder = asked.answered_by
    return holder is not None and (holder == person or holder.uses_sso != person.uses_sso)


def confirm(asked: AccessRequest, *, password: str = "", actor: User | None) -> str:
    """Returns the activation code, which cannot be seen again, or nothing if the change has taken effect."""
    if actor:
        actor.require(Ability.CONFIRM_ACCESS)
        actor.require_password(password)
    with transaction.atomic():
        asked = _locked(asked)
        if actor and (reason := access_requests.why_not_confirm(asked, actor)):
            raise NotAllowed(reason)
        if asked.state != State.ASKED:
            raise WrongState("This has been confirmed already.")
        code = new_code() if asked.password or asked.user.password_set_by_id else ""
        asked.answered_by, asked.code_sha256 = actor, code and code_sha256(code)
        access_requests.move(asked, State.CONFIRMED, actor=actor)
        if asked.password:
            lockout.clear(asked.user)  # which is often why it was asked for
        if not code:
            _carry_out(asked, actor=actor)
    return code


@transaction.atomic
def refuse(asked: AccessRequest, *, actor: User) -> None:
    actor.require(Ability.CONFIRM_ACCESS)
    asked = _locked(asked)
    asked.answered_by = actor
    access_requests.move(asked, State.WITHDRAWN if actor == asked.asked_by else State.REFUSED, actor=actor)


def activate(username: str, *, password: str, code: str, new_password: str) -> User:
    """Nobody is signed in: the two secrets say who the actor is."""
    if new_password == password:
        raise BadInput("Choose a password that nobody else knows.", field="new_password")
    password_hash = _hashed(new_password, username, field="new_password")
    refusal = BadInput("The username, password or code is wrong, or the code has lapsed.")
    user = User.objects.filter(username__iexact=username, is_active=True).first()
    requests = access_requests.open_for(user) if user else []
    # The code comes first, so that without it the password cannot be guessed at here.
    if not (asked := next((each for each in requests if compare_digest(each.code_sha256, code_sha256(code))), None)):
        raise refusal
    is_right = check_password(password, asked.password or asked.user.password)
    if not lockout.attempt(asked.user, "password", lambda: is_right, actor=None):
        raise refusal
    with transaction.atomic():
        asked = _locked(asked)
        _replace_credentials(asked.user, password_hash, set_by=None, actor=asked.user)
        _carry_out(asked, actor=asked.user)
    return asked.user


def _locked(asked: AccessRequest) -> AccessRequest:
    user = locked_user(asked.user_id)
    asked = user.access_requests.get(pk=asked.pk)
    if not asked.is_open:
        raise WrongState(f"This request is {asked.standing.lower()}. An admin can ask again.")
    return asked


def _hashed(password: str, username: str, *, field: str) -> str:
    stand_in = User(username=username)
    set_password(stand_in, password, field=field)
    return stand_in.password


def _replace_credentials(user: User, password_hash: str, *, set_by: User | None, actor: User | None) -> None:
    """Whoever held the account keeps nothing. Its sessions end with the old password."""
    user.password, user.password_set_by = password_hash, set_by
    save_user(user, "credentials_reset", actor=actor)
    lockout.clear(user)
    totp.forget(user, actor=actor)
    revoke_tokens_of(user, actor=actor)


def _carry_out(asked: AccessRequest, *, actor: User | None) -> None:
    user, changes = asked.user, asked.changes
    if asked.topic is Topic.LIMIT:
        set_limit(user, asked.limit, actor=actor)
    elif changes:
        user.is_cleared = changes.get("is_cleared", user.is_cleared)
        user.roles = [role for role in Role.values if role in (*user.roles, *changes.get("roles", ()))]
        user.full_name, user.email = changes.get("full_name", user.full_name), changes.get("email", user.email)
        save_user(user, "user_changed", actor=actor)
    access_requests.move(asked, State.DONE, actor=actor)
