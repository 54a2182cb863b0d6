"""Limits on an auditor's entities, periods and last day."""

from collections.abc import Iterable
from datetime import date

import msgspec
from django.db import transaction

from lineage_app.accounts import queries
from lineage_app.accounts.actions import access_requests
from lineage_app.accounts.models import AccessRequest, Limit, User
from lineage_app.accounts.roles import Ability, Role
from lineage_app.journal import actions as journal
from tieout_engine.errors import BadInput


@transaction.atomic
def limit_access(
    user_id: int,
    *,
    entities: Iterable[str] = (),
    first_period: date | None = None,
    last_period: date | None = None,
    last_day: date | None = None,
    actor: User,
) -> User:
    """Replaces the whole limit, so naming nothing lifts it. A wider limit waits for a second person."""
    actor.require(Ability.MANAGE_PEOPLE)
    # Locked so that another admin cannot add a role meanwhile.
    user = User.objects.select_for_update().get(pk=user_id)
    if first_period and last_period and last_period < first_period:
        raise BadInput("The last period is before the first.", field="last_period")
    wanted = Limit(sorted(set(entities)), first_period, last_period, last_day)
    if wanted.is_within(user.limit):
        set_limit(user, wanted, actor=actor)
        access_requests.withdraw_open(user, AccessRequest.Topic.LIMIT, actor=actor)
    else:
        access_requests.request_change(user, changes={"limit": list(msgspec.to_builtins(wanted))}, actor=actor)
    return user


def set_limit(user: User, limit: Limit, *, actor: User | None) -> None:
    user.entities, user.first_period, user.last_period, user.last_day = limit
    check_is_only_an_auditor(user, queries.requested_fields(user)["roles"])
    journal.save_with_history(user, actor=actor)
    journal.record("access_limited", {"user": user.username, **limit._asdict()}, actor=actor)


def check_is_only_an_auditor(user: User, roles: Iterable[str]) -> None:
    """Raises BadInput if a limited user would have another role. Pass the requested roles too."""
    if user.limit_in_words and set(roles) - {Role.AUDITOR}:
        raise BadInput(
            "Access can be limited only for someone whose one role is auditor, since any other role reads everything. "
            "Lift the limit, or take the other roles away.",
            field="roles",
        )
