"""A risk officer decides whether to amend a filing that an incident reached."""

from django.db import transaction

from lineage_app.accounts.actions.passwords import require_password
from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.core.errors import WrongState
from lineage_app.core.work.actions import request_work
from lineage_app.findings.notifications.actions import notify
from lineage_app.journal import actions as journal
from reviews.incidents import queries
from reviews.incidents.actions.incidents import locked_for_second_person
from reviews.incidents.models import AmendmentDecision
from reviews.incidents.standings import TO_DECIDE, Stage, Standing
from reviews.incidents.work import CLOSE, SETTLE_FINDINGS
from reviews.proposals.actions.proposals import require_reason
from reviews.signoff.actions.amendments import start_amendment


def choices_for(standing: Standing) -> list[bool]:
    """Returns the values of `amend` that can be decided. A draft that was to be corrected can still be accepted."""
    return [True, False] if standing.stage in TO_DECIDE else [False] if standing.stage == Stage.TO_CORRECT else []


def decide_on_filing(
    standing: Standing, *, amend: bool, reason: str, digest: str, password: str, actor: User
) -> AmendmentDecision:
    """Records the decision. To amend a signed filing starts a draft, unless there is one. `digest` is what was read."""
    actor.require(Ability.DECIDE_INCIDENTS)
    require_password(actor, password)
    with transaction.atomic():
        incident = locked_for_second_person(standing.reached.incident, actor)
        standing = queries.find_standing(actor, incident.pk, standing.filing.pk)
        if amend not in choices_for(standing):
            raise WrongState(f"This filing does not await that decision. It is shown as “{standing.stage.label}”.")
        require_reason(reason)
        if digest != standing.digest:
            raise WrongState("The figures or the policy have changed since you read them. Read them again.")
        measurement, judgement, filing = standing.measurement, standing.by_todays_policy, standing.filing
        assert measurement
        assert judgement
        draft = (standing.successor if filing.is_frozen else filing) if amend else None
        if amend and not draft:
            draft = start_amendment(filing, reason=f"{incident}: {reason}", incident_id=incident.pk, actor=actor)
        decided = {"amend": amend, "reason": reason, "measurement_id": measurement.pk, **judgement._asdict()}
        facts = standing.reached.facts | decided | {"misstatement": standing.in_words, "largest": measurement.largest}
        facts |= {"figures": measurement.digest, "draft": draft and draft.pk}
        entry_id = journal.record("incident_decided", facts, actor=actor, about=[incident, filing])
        request_work(SETTLE_FINDINGS, [filing.pk])
        request_work(CLOSE, [incident.pk])
        text = f"{actor} decided {'to' if amend else 'not to'} amend {filing}, in {str(incident).lower()}."
        people = {incident.opened_by, *(User.objects.able_to(Ability.PREPARE_FILINGS) if amend else ())}
        notify("incident_decided", text, (draft or standing).get_absolute_url(), people - {actor})
        return AmendmentDecision.objects.create(**decided, entry_id=entry_id, made_by=actor)
