"""The two lists that an audit of a period asks for: every change, and every run that had no approval."""

from datetime import date

from django.db.models import Q, QuerySet

from lineage_app.accounts.models import User
from lineage_app.core.web.listings import Column
from lineage_app.graph.models import RunState
from lineage_app.graph.scope.models import ScopedRun
from reviews.changes.models import Candidate, Change
from reviews.proposals.models import State
from reviews.proposals.queries import visible_proposals
from tieout_engine.errors import BadInput


def _decisions(candidate: Candidate) -> str:
    made = candidate.proposal.decisions.all()
    return "; ".join(
        f"{each}{' (void)' if each.is_void else ''} on {each.made_at:%Y-%m-%d}: {each.comment}" for each in made
    )


def _change_of(candidate: Candidate) -> Change:
    return getattr(candidate, "change", None) or Change()  # a version in a baseline has none


CHANGE_COLUMNS = [
    Column("Proposal", lambda each: str(each.proposal), link="proposal", sort="proposal_id"),
    Column("Job", lambda each: each.logic.job.name),
    Column("Version", lambda each: each.logic.label, "code"),
    Column("Fingerprint", "fingerprint", "hash"),
    Column("Proposed by", "proposal.proposer.username"),
    Column("Author", "proposal.author"),
    Column("Proposed", "proposal.proposed_at", "time"),
    Column("Effect", lambda each: each.proposal.effect, "figure", on_page=lambda each: each.proposal.effect_text),
    Column("Approved by", "proposal.approved_by"),
    Column("State", lambda each: State(each.proposal.state).label, "status", sort="proposal__state"),
    Column("Approved", "proposal.approved_at", "time", is_shown=False),
    Column("Namespace", lambda each: each.logic.job.namespace, is_shown=False),
    Column("Reason", "proposal.reason", is_shown=False),
    Column("Ticket", lambda each: _change_of(each).ticket, is_shown=False),
    Column("Fall-back plan", lambda each: _change_of(each).fallback_plan, is_shown=False),
    Column("Emergency", lambda each: "Yes" if _change_of(each).is_emergency else "No", is_shown=False),
    Column("Effective from", "proposal.effective_from", is_shown=False),
    Column("Effective until", "proposal.effective_until", is_shown=False),
    Column("Decisions", _decisions, is_shown=False),
    Column("Currency", lambda each: each.proposal.effect_currency, is_shown=False),
]
RUN_COLUMNS = [
    Column("Run", "run.run_id", "code", link="run"),
    Column("Job", "run.job.name", link="run.job"),
    Column("Version", "run.declared_version", "code"),
    Column("Fingerprint", "fingerprint", "hash"),
    Column("Ran", "run.first_event_at", "time"),
    Column("Ratified by", "approved_by"),
    Column("Ratified", "approved_at", "time"),
    Column("Namespace", "run.job.namespace", is_shown=False),
    Column("Proposal", "proposal_id", is_shown=False),
]


def changes_in(reader: User, first: date, last: date) -> QuerySet[Candidate]:
    """Returns each version that was proposed or decided on in these days, including those of a baseline."""
    _check(first, last)
    within = Q(proposed_at__date__range=(first, last)) | Q(decisions__made_at__date__range=(first, last))
    candidates = Candidate.objects.filter(proposal__in=visible_proposals(reader).filter(within).values("pk"))
    candidates = candidates.select_related("proposal__proposer", "change").defer("proposal__content")
    return candidates.prefetch_related("proposal__decisions__made_by").order_by("pk")


def runs_without_approval(first: date, last: date) -> QuerySet[ScopedRun]:
    """Returns the successful runs in scope that had no approval when they ran, even if they were ratified later."""
    _check(first, last)
    runs = ScopedRun.objects.filter(run__state=RunState.COMPLETE, run__first_event_at__date__range=(first, last))
    runs = runs.exclude(proposal_id__isnull=False, is_ratified=False)
    return runs.select_related("run__job").order_by("run__first_event_at", "run")


def _check(first: date, last: date) -> None:
    if last < first:
        raise BadInput("The last day is before the first.", field="last")
