"""Finds a job's proposed versions, and the approvals that cover a run."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime
from operator import attrgetter

from django.db.models import Q, QuerySet
from django.http import Http404

from lineage_app.accounts.models import User
from lineage_app.core.batches import grouped
from lineage_app.graph.models import Run
from reviews.changes.logic import has_known_logic
from reviews.changes.models import Candidate, Change
from reviews.proposals.models import Proposal, State
from reviews.proposals.queries import proposer_names, visible_proposals
from tieout_engine.sql.fingerprint import PERIOD


def find_change(reader: User, change_id: int) -> Change:
    changes = Change.objects.filter(proposal__in=visible_proposals(reader), pk=change_id)
    if (change := changes.select_related("proposal__proposer", "candidate", "validation").first()) is None:
        raise Http404(f"There is no change {change_id}.")
    return change


def find_candidate(reader: User, proposal_id: int, candidate_id: int | None = None) -> Candidate:
    """Returns a change's version, or the one of a baseline's that is named."""
    if candidate_id is None:
        return find_change(reader, proposal_id).candidate
    versions = Candidate.objects.filter(proposal__in=visible_proposals(reader), proposal=proposal_id)
    if (candidate := versions.filter(pk=candidate_id).select_related("proposal").first()) is None:
        raise Http404(f"Proposal {proposal_id} has no version {candidate_id}.")
    return candidate


def candidates_of(*job_keys: str) -> QuerySet[Candidate]:
    """Returns the versions put forward for these jobs, oldest first. Bulky parts are read only on demand."""
    candidates = Candidate.objects.filter(job_key__among=job_keys).select_related("proposal", "change").order_by("pk")
    return candidates.defer("provenance_json", "proposal__content")


def contributors_to_versions(versions: Mapping[int, tuple[str, str, str | None]]) -> dict[int, set[str]]:
    """Returns who has put each version forward, even in a change that they then edited into another.

    A version is given as its job's key, its fingerprint and its period.
    """
    candidates = Candidate.objects.filter(job_key__among={job_key for job_key, *_ in versions.values()})
    by_job = grouped(candidates.select_related("proposal__proposer").defer("provenance_json"), attrgetter("job_key"))
    return {
        pk: proposer_names(
            each.proposal
            for each in by_job[job_key]
            if each.is_version(fingerprint, period) or fingerprint in each.proposal.content.get("earlier_versions", ())
        )
        for pk, (job_key, fingerprint, period) in versions.items()
    }


def last_approved(job_key: str) -> Candidate | None:
    return candidates_of(job_key).filter(proposal__state=State.APPROVED).order_by("proposal__approved_at").last()


def effective_approvals(candidates: Sequence[Candidate], first: date, last: date) -> list[Candidate]:
    """Returns the candidates of one version whose approval covers these days. A revocation ends all earlier ones."""
    ended = (each.proposal.revoked_at for each in candidates if not _covers(each.proposal, first, last))
    revoked_at = max(filter(None, ended), default=None)
    in_force = [each for each in candidates if _covers(each.proposal, first, last)]
    return [each for each in in_force if not revoked_at or (each.proposal.approved_at or revoked_at) > revoked_at]


def times_of(run: Run) -> tuple[datetime, datetime]:
    """Returns when it ran and when it was received, in order. Both count, so that a wrong clock hides nothing."""
    return min(run.first_event_at, run.received_at), max(run.first_event_at, run.received_at)


def approvals_of(run: Run, candidates: Iterable[Candidate]) -> list[Candidate]:
    """Returns those of its job's candidates whose approval covers the run."""
    same = [each for each in candidates if each.is_version(run.version.fingerprint, run.parameters.get(PERIOD))]
    first, last = times_of(run)
    approved = effective_approvals(same, first.date(), last.date())
    if has_known_logic(run):
        return approved
    return [each for each in approved if (until := each.covers_unknown_logic_until) and run.received_at < until]


def _covers(proposal: Proposal, first: date, last: date) -> bool:
    """Returns whether an approval covers these days. A revoked one does until its last day, if it was given one."""
    stands = proposal.state == State.APPROVED or (proposal.state == State.REVOKED and proposal.effective_until)
    return bool(stands) and proposal.is_effective(first, last)


def is_running_in_emergency(candidate: Candidate, moment: datetime) -> bool:
    """Returns whether the version is an emergency change that may run at this moment without an approval."""
    change, proposal = getattr(candidate, "change", None), candidate.proposal
    is_undecided = proposal.state in (State.VALIDATING, State.VALIDATED)
    if not (change and change.is_emergency and is_undecided and moment <= proposal.due_at):
        return False
    # One that has failed stays stopped while it is validated again, and one that was returned until it is approved.
    has_failed = change.validation and change.validation.outcome.has_failed
    return not (has_failed or proposal.last_return)


def runs_in_scope(job_key: str) -> QuerySet[Run]:
    return Run.objects.filter(job__key=job_key, scoped__isnull=False)


def runs_losing_cover(proposal: Proposal, last_day: date | None) -> QuerySet[Run]:
    """Returns the runs that would lose their approval if it were revoked with this last day, earliest first.

    A revocation ends the other approvals of the same versions too. See `effective_approvals`.
    """
    jobs, fingerprints = (proposal.candidates.values(field) for field in ("job_key", "fingerprint"))
    changes = Change.objects.filter(candidate__job_key__in=jobs, candidate__fingerprint__in=fingerprints)
    runs = Run.objects.filter(
        Q(scoped__proposal_id=proposal.pk)
        | Q(scoped__proposal_id__in=changes.values("pk"))
        | Q(scoped__proposal_id__isnull=False, scoped__fingerprint__in=fingerprints),
        job__key__in=jobs,
    )
    if last_day:
        kept = proposal.effective_from or date.min, min(last_day, proposal.effective_until or last_day)
        runs = runs.exclude(first_event_at__date__range=kept, received_at__date__range=kept)
    return runs.select_related("job").order_by("first_event_at", "pk")
