"""Proof, at the moment of an act, that the person is still the one who signed in."""

from lineage_app.accounts.lockout import attempt_password
from lineage_app.accounts.models import User
from lineage_app.core.errors import NotAllowed
from tieout_engine.errors import Refused

_ANSWER = "_provider_answer"


class ProviderMustConfirm(Refused):
    """On a page, `held_acts` catches it and sends the person to the provider. It is not an error on a form."""

    status = 403


def reauthenticate(user: User, password: str) -> None:
    if not user.uses_sso:
        if not attempt_password(user, password, actor=user):
            raise NotAllowed("That is not your password.", field="password")
        return
    problem = getattr(user, _ANSWER, None)
    if problem is None:
        raise ProviderMustConfirm("You sign in through the identity provider, so do this on its page, in a browser.")
    delattr(user, _ANSWER)
    if problem:
        raise NotAllowed(problem, field="password")


def carry_answer(user: User, *, problem: str) -> None:
    """Lends the provider's answer to one act of this request. Without a problem, it was yes."""
    setattr(user, _ANSWER, problem)
