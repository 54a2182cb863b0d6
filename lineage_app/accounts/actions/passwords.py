"""Checking and changing passwords."""

from django.contrib.auth.hashers import make_password
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db import transaction

from lineage_app.accounts.actions import lockouts
from lineage_app.accounts.models import User
from lineage_app.core.errors import NotAllowed
from lineage_app.journal import actions as journal
from tieout_engine.errors import BadInput, Refused

_ANSWER = "_provider_answer"


class ProviderMustConfirm(Refused):
    """The person has to sign in again at the provider. On a page, `sso.held_forms` sends them there."""

    status = 403


def authenticate(username: str, password: str, address: str) -> User:
    """Returns the user who is signing in. An unknown name, a wrong password and a lock get the same NotAllowed."""
    user = User.objects.filter(username__iexact=username, is_active=True, uses_sso=False).first()
    refusal = NotAllowed("The username or password is wrong, or the account is locked after too many attempts.")
    if not user:
        make_password(password)  # takes as long as a check would
        raise refusal
    if not lockouts.attempt_sign_in(user, password, address):
        raise refusal
    if not user.roles:
        raise NotAllowed(
            "Your role is not in effect yet. A second person confirms it, and gives you an activation code."
        )
    return user


def require_password(user: User, password: str) -> None:
    """Raises NotAllowed unless the person has just proved who they are, by password or at the provider.

    Call it before a transaction: hashing is slow on purpose, and a wrong attempt must not be rolled back.
    """
    if not user.uses_sso:
        is_right = user.check_password(password)
        if not lockouts.attempt(user, "password", lambda: is_right, actor=user):
            raise NotAllowed("That is not your password.", field="password")
        return
    problem = getattr(user, _ANSWER, None)
    if problem is None:
        raise ProviderMustConfirm("You sign in through the identity provider, so do this on its page, in a browser.")
    delattr(user, _ANSWER)
    if problem:
        raise NotAllowed(problem, field="password")


def set_provider_answer(user: User, *, problem: str) -> None:
    """Keeps the provider's answer for one call of `require_password`. An empty `problem` means yes."""
    setattr(user, _ANSWER, problem)


def change_password(new_password: str, *, actor: User) -> None:
    unchanged = User.objects.filter(pk=actor.pk, password=actor.password)
    actor.password = hash_new_password(new_password, actor)
    with transaction.atomic():
        # A change that was under way during a reset would hand the account back to whoever held it before.
        if not unchanged.update(password=actor.password):
            raise NotAllowed("Your password has just been changed elsewhere. Sign in again.")
        journal.record("password_changed", {"user": actor.username}, actor=actor)


def hash_new_password(password: str, user: User, *, field: str = "password") -> str:
    """Returns the hash of a password. Raises BadInput if it is too weak."""
    try:
        validate_password(password, user)
    except ValidationError as problem:
        raise BadInput(" ".join(problem.messages), field=field) from problem
    return make_password(password)
