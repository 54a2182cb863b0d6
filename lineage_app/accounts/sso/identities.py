"""Accounts that belong to identities at the provider."""

import re
import time
from itertools import count
from typing import Any

from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.db import IntegrityError, transaction
from django.db.models import Q
from django.utils import timezone

from lineage_app.accounts.actions.users import lock_user, save_user
from lineage_app.accounts.models import Identity, User
from lineage_app.accounts.roles import Ability, Role
from lineage_app.accounts.sso import provider
from lineage_app.core.errors import NotAllowed
from lineage_app.journal import actions as journal
from tieout_engine.text import storable

CLOCK_SKEW_SECONDS = 30
_NO_ROLE = "None of your groups gives you a role in Tieout. Ask whoever manages the identity provider."
_NOT_AGAIN = "The identity provider did not have you sign in again, which this needs each time."


def admit(claims: dict[str, Any], *, fresh_since: float | None = None) -> User:
    """Finds or makes the identity's account. The person is the actor of what their groups change.

    `fresh_since` is when the provider was told to have them sign in again, if it was.
    """
    if fresh_since is not None:
        _require_fresh(claims, fresh_since)
    try:
        with transaction.atomic():
            identity = _find_identity(claims) or _add_account(claims)
            user = _update_from_claims(identity, claims)
            # This authentication has had its use, and cannot also stand for a signature.
            _use_auth_time(
                identity, min(_auth_time(claims) or int(claims["iat"]), int(time.time()) + CLOCK_SKEW_SECONDS)
            )
    except IntegrityError as clash:
        raise NotAllowed("Your account was being made by another sign-in. Try again.") from clash
    # After the commit, so that a lost role stays lost.
    if user.awaits_access and user.roles:
        raise NotAllowed("Your account sees nothing until an admin grants it access. Ask one to.")
    if not user.is_active and not user.awaits_access:
        raise NotAllowed("Your account is deactivated. An admin can let you in.")
    if not user.roles and user.limit_in_words:
        raise NotAllowed("Your access is limited, so only an auditors' group lets you in. An admin can lift the limit.")
    if not user.roles:
        raise NotAllowed(_NO_ROLE)
    return user


@transaction.atomic
def accept_reauthentication(claims: dict[str, Any], *, asked_at: float, act: str, actor: User) -> None:
    """Journals that the actor has just signed in again at the provider. Raises NotAllowed if they have not."""
    identity = _find_identity(claims)
    if not identity or identity.user_id != actor.pk:
        raise NotAllowed(f"You signed in at the identity provider as someone other than {actor}.")
    if not _use_auth_time(identity, auth_time := _require_fresh(claims, asked_at)):
        raise NotAllowed(_NOT_AGAIN)
    _update_from_claims(identity, claims)
    journal.record("reauthenticated", {"user": actor.username, "auth_time": auth_time, "for": act}, actor=actor)


def _require_fresh(claims: dict[str, Any], asked_at: float) -> int:
    """Returns when the person signed in at the provider, which has to be since they were sent there."""
    if (auth_time := _auth_time(claims)) is None:
        raise NotAllowed("The identity provider did not say when you signed in. It has to send auth_time.")
    if not asked_at - CLOCK_SKEW_SECONDS <= auth_time <= time.time() + CLOCK_SKEW_SECONDS:
        raise NotAllowed(_NOT_AGAIN)
    return auth_time


def _find_identity(claims: dict[str, Any]) -> Identity | None:
    subject = claims["sub"]
    if not isinstance(subject, str) or not 0 < len(subject) <= 255 or storable(subject) != subject:
        raise NotAllowed("The identity provider sent a subject that cannot be kept.")
    return Identity.objects.filter(issuer=provider.configuration().issuer, subject=subject).first()


def _add_account(claims: dict[str, Any]) -> Identity:
    user = User(uses_sso=True, **_profile(claims))
    if not user.roles:
        raise NotAllowed(_NO_ROLE)
    _hold_for_an_admin(user, claims, roles_before=[])
    name = _username(claims)
    names = (name if number == 1 else f"{name}-{number}" for number in count(1))
    user.username = next(each for each in names if not User.objects.filter(username__iexact=each).exists())
    user.set_unusable_password()
    user.save_without_historical_record()  # type: ignore[attr-defined]  # it needs an id to be its own actor
    save_user(user, "user_added", actor=user)
    identity = Identity.objects.create(user=user, issuer=provider.configuration().issuer, subject=claims["sub"])
    facts = {"user": user.username, "issuer": identity.issuer, "subject": identity.subject}
    journal.record("identity_added", facts, actor=user)
    return identity


def _update_from_claims(identity: Identity, claims: dict[str, Any]) -> User:
    user, profile = lock_user(identity.user_id), _profile(claims)
    if user.limit_in_words:
        profile["roles"] = [role for role in profile["roles"] if role == Role.AUDITOR]
    if any(role in profile["roles"] for role in Ability.SIGN.held_by):
        _check_has_no_local_signer(claims)
    if any(getattr(user, name) != value for name, value in profile.items()):
        roles_before = user.roles
        user.roles, user.full_name, user.email = profile["roles"], profile["full_name"], profile["email"]
        _hold_for_an_admin(user, claims, roles_before=roles_before)
        save_user(user, "user_changed_by_provider", actor=user)
    return user


def _hold_for_an_admin(user: User, claims: dict[str, Any], *, roles_before: list[str]) -> None:
    """Deactivates someone whose new roles call for a limit, which an admin could not set before they had them."""
    became_an_auditor = user.roles == [Role.AUDITOR] != roles_before
    is_waiting_member = not provider.configuration().waiting_groups.isdisjoint(_groups(claims))
    is_due = became_an_auditor or (is_waiting_member and not set(user.roles) <= set(roles_before))
    if is_due and user.is_active and not user.limit_in_words:
        user.is_active, user.waiting_since = False, timezone.now()


def _use_auth_time(identity: Identity, auth_time: int) -> bool:
    """Marks a sign-in at the provider as used. Returns False if it, or a later one, was used already."""
    return bool(Identity.objects.filter(pk=identity.pk, last_auth_time__lt=auth_time).update(last_auth_time=auth_time))


def _check_has_no_local_signer(claims: dict[str, Any]) -> None:
    email = _email(claims)
    alike = Q(username__iexact=_username(claims)) | (Q(email__iexact=email) if email else Q())
    if any(each.can(Ability.SIGN) for each in User.objects.filter(alike, uses_sso=False)):
        raise NotAllowed(
            "A local account with your name or e-mail address can sign already, and one person must not sign twice. "
            "Ask an admin to deactivate it."
        )


def _profile(claims: dict[str, Any]) -> dict[str, Any]:
    roles = provider.configuration().roles_of(_groups(claims))
    return {"roles": roles, "full_name": _text(claims, "name")[:200], "email": _email(claims)}


def _groups(claims: dict[str, Any]) -> list[str]:
    """Returns the person's groups. Raises NotAllowed if they are unknown, so that no role is given or taken away."""
    if (groups := provider.configuration().groups_in(claims)) is not None:
        return groups
    if "_claim_names" in claims or "hasgroups" in claims:
        raise NotAllowed(
            "You are in too many groups for the identity provider to list, so your roles are unknown. Ask whoever "
            "manages it to send only the groups that are assigned to Tieout."
        )
    raise NotAllowed(
        "The identity provider did not say which groups you are in, so your roles are unknown. Ask whoever manages it."
    )


def _username(claims: dict[str, Any]) -> str:
    given = _text(claims, "preferred_username") or _email(claims) or claims["sub"]
    return re.sub(r"[^\w.@+-]", "_", given, flags=re.ASCII)[:140]


def _email(claims: dict[str, Any]) -> str:
    try:
        validate_email(email := _text(claims, "email"))
    except ValidationError:
        return ""
    return email if len(email) <= 254 else ""


def _text(claims: dict[str, Any], name: str) -> str:
    return storable(value).strip() if isinstance(value := claims.get(name), str) else ""


def _auth_time(claims: dict[str, Any]) -> int | None:
    return int(value) if isinstance(value := claims.get("auth_time"), int | float) else None
