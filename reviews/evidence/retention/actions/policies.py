"""Sets the policy, and places and releases legal holds. Each takes the lock that a batch of an expiry takes."""

from datetime import date

from django.db import transaction
from django.utils import timezone

from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.core.errors import WrongState
from lineage_app.graph.models import Dataset, Job, Run
from lineage_app.journal import actions as journal
from reviews.evidence.retention.models import MAX_DAYS, MAX_YEARS, MIN_DAYS, MIN_YEARS, Cover, Hold, Release, Term
from reviews.filings.models import Filing
from reviews.filings.queries import visible_filings
from reviews.proposals.actions.proposals import lock_decisions, require_reason
from tieout_engine.errors import BadInput
from tieout_engine.sql.fingerprint import ENTITY
from tieout_engine.text import quoted

# The first of each is required.
_FIELDS_OF: dict[str, tuple[str, ...]] = {
    Cover.EVERYTHING: (),
    Cover.FILING: ("filing",),
    Cover.PERIODS: ("entity", "first_period", "last_period"),
    Cover.NAMESPACE: ("namespace", "job"),
}


@transaction.atomic
def set_term(*, years: int, analytics_days: int, actor: User) -> Term:
    actor.require(Ability.SET_POLICY)
    if not MIN_YEARS <= years <= MAX_YEARS:
        raise BadInput(f"What is in scope is kept for {MIN_YEARS} to {MAX_YEARS} years.", field="years")
    if not MIN_DAYS <= analytics_days <= MAX_DAYS:
        raise BadInput(f"Analytics is kept for {MIN_DAYS} to {MAX_DAYS:,} days.", field="analytics_days")
    lock_decisions()
    facts = {"years": years, "analytics_days": analytics_days}
    return Term.objects.create(**facts, entry_id=journal.record("retention_set", facts, actor=actor), made_by=actor)


@transaction.atomic
def place_hold(
    *,
    covers: str,
    reason: str,
    filing: int | None = None,
    entity: str = "",
    first_period: date | None = None,
    last_period: date | None = None,
    namespace: str = "",
    job: str = "",
    actor: User,
) -> Hold:
    actor.require(Ability.HOLD_EVIDENCE)
    require_reason(reason)
    named = {"entity": entity, "first_period": first_period, "last_period": last_period}
    named |= {"namespace": namespace, "job": job}
    _check_fields(Cover(covers), {"filing": filing, **named})
    hold = Hold(covers=covers, reason=reason, filing_id=filing, made_by=actor, **named)
    _check_subject(hold, actor)
    lock_decisions()
    facts = {"covers": covers, "reason": reason, "filing": filing, **named}
    hold.entry_id, hold.made_at = journal.record("hold_placed", facts, actor=actor), timezone.now()
    hold.save()
    return hold


@transaction.atomic
def release_hold(hold: Hold, *, reason: str, actor: User) -> Release:
    """Releases a legal hold. It still binds every dry run made so far."""
    actor.require(Ability.HOLD_EVIDENCE)
    require_reason(reason)
    lock_decisions()
    if Release.objects.filter(hold=hold).exists():
        raise WrongState(f"{hold} has been released already.")
    facts = {"hold": hold.pk, "placed_in_entry": hold.entry_id, "reason": reason}
    entry_id = journal.record("hold_released", facts, actor=actor)
    return Release.objects.create(hold=hold, reason=reason, entry_id=entry_id, made_by=actor)


def _check_fields(covers: Cover, given: dict[str, object]) -> None:
    fields, what = _FIELDS_OF[covers], f"A hold on {covers.label.lower()}"
    if fields and not given[fields[0]]:
        raise BadInput(f"{what} needs this.", field=fields[0])
    if stray := [name for name, value in given.items() if value and name not in fields]:
        raise BadInput(f"{what} does not take this. Leave it empty, or place another hold.", field=stray[0])


def _check_subject(hold: Hold, actor: User) -> None:
    """Refuses a hold on something that does not exist, since a misspelt name would silently hold nothing."""
    if hold.filing_id and not visible_filings(actor).filter(pk=hold.filing_id).exists():
        raise BadInput(f"There is no filing {hold.filing_id}.", field="filing")
    if hold.first_period and hold.last_period and hold.last_period < hold.first_period:
        raise BadInput("The last period is before the first.", field="last_period")
    if hold.entity and not (
        Filing.objects.filter(entity=hold.entity).exists()
        or Run.objects.filter(**{f"parameters__{ENTITY}": hold.entity}).exists()
    ):
        raise BadInput(f"No filing or run is for the entity {quoted(hold.entity)}.", field="entity")
    jobs = Job.objects.filter(namespace=hold.namespace)
    if hold.namespace and not (jobs.exists() or Dataset.objects.filter(namespace=hold.namespace).exists()):
        raise BadInput(f"No job or dataset is in the namespace {quoted(hold.namespace)}.", field="namespace")
    if hold.job and not jobs.filter(name=hold.job).exists():
        raise BadInput(f"That namespace has no job {quoted(hold.job)}.", field="job")
