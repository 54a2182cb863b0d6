"""The gate, which says whether a version of a job may run now. CI asks it before it deploys."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import compress
from operator import attrgetter

from django.db.models import prefetch_related_objects
from django.utils import timezone

from lineage_app.core.batches import grouped
from lineage_app.graph.keys import name_key
from lineage_app.graph.models import Job
from lineage_app.graph.scope.queries import are_jobs_in_scope
from reviews.changes import queries
from reviews.changes.logic import UNKNOWN_JOB, Logic, last_run_of_each
from reviews.changes.models import Candidate
from reviews.changes.superseded import FirstRun, first_runs, why_superseded
from reviews.proposals.models import State
from tieout_engine.names import Name

RETIRED = "The job has been retired. Remove it, or have a risk officer revoke its retirement."


@dataclass
class GateAnswer:
    fingerprint: str
    # Why not.
    reasons: list[str] = field(default_factory=list)
    # Why so.
    note: str = ""
    # The change or the baseline that the answer rests on.
    proposal: int | None = None
    in_scope: bool = True
    # Whether an approval of this version is what is missing.
    needs_approval: bool = False
    # No event has named the job.
    is_new: bool = False

    @property
    def allowed(self) -> bool:
        return not self.reasons


def ask_gate(logic: Logic) -> GateAnswer:
    return ask_gate_for_each([logic])[0]


def ask_gate_for_each(versions: Sequence[Logic], *, entering_scope: Collection[Name] = ()) -> list[GateAnswer]:
    """Returns the answer for each. `entering_scope` has the jobs that these very versions would bring into scope."""
    keys = [name_key(each.job) for each in versions]
    retired_at = dict(Job.objects.filter(key__among=keys).values_list("key", "retired_at"))
    found = are_jobs_in_scope([(each.job, each.outputs) for each in versions])
    in_scope = [is_found or each.job in entering_scope for each, is_found in zip(versions, found, strict=True)]
    proposed = list(queries.candidates_of(*compress(keys, in_scope)))
    emergencies = [each for each in proposed if _is_open_emergency(each)]
    prefetch_related_objects(emergencies, "change__validation", "proposal__decisions")
    candidates = grouped(proposed, attrgetter("job_key"))
    # Most answers need neither of these, so each is read when it is first asked for.
    history = cache(lambda: first_runs(*(key for key, some in candidates.items() if len(some) > 1)))
    last_runs = cache(lambda: last_run_of_each(each.job for each in compress(versions, in_scope) if not each.sql))

    def answer(logic: Logic, key: str, is_in_scope: bool) -> GateAnswer:
        if not is_in_scope:
            note = "The job is outside regulatory scope." if key in retired_at else UNKNOWN_JOB
            return GateAnswer(logic.fingerprint, note=note, in_scope=False, is_new=key not in retired_at)
        if retired_at.get(key):
            return GateAnswer(logic.fingerprint, [RETIRED])
        if decided := _by_proposals(logic, candidates[key], lambda job_key: history()[job_key]):
            return decided
        reasons = ["The job is in regulatory scope, and nobody has approved this version. Propose a change."]
        run = None if logic.can_run else last_runs().get(logic.job)
        if run and run.version.workbook and not logic.workbook_digest:
            reasons.append("The job is a workbook, so upload and name that: a label alone is not trusted.")
        elif run and run.script:
            has = "states a rule" if run.version.states_rule else "runs SQL"
            reasons.append(f"The job {has}, so send that: a label alone is not trusted.")
        return GateAnswer(logic.fingerprint, reasons, needs_approval=True)

    return list(map(answer, versions, keys, in_scope))


def _by_proposals(logic: Logic, every: list[Candidate], runs_of: Callable[[str], list[FirstRun]]) -> GateAnswer | None:
    """Returns the answer for a job in scope, given all of its proposed versions. None if this is not among them."""
    fingerprint, now = logic.fingerprint, timezone.now()
    candidates = [each for each in every if each.is_version(fingerprint, logic.period)]
    approved = queries.effective_approvals(candidates, now.date(), now.date())
    superseded = approved and why_superseded(approved, every, logic.period, now, now, runs_of)
    if approved and not superseded:
        proposal = approved[0].proposal
        return GateAnswer(fingerprint, note=f"{proposal} was approved by {proposal.approved_by}.", proposal=proposal.pk)
    for proposal in (each.proposal for each in candidates if queries.is_running_in_emergency(each, now)):
        note = f"{proposal} is an emergency change. It has to be ratified by {proposal.due_at:%Y-%m-%d %H:%M} UTC."
        return GateAnswer(fingerprint, note=note, proposal=proposal.pk)
    if candidates:
        reason = superseded or _why_not(candidates[-1])
        return GateAnswer(fingerprint, [reason], proposal=candidates[-1].proposal_id, needs_approval=True)
    return None


def _is_open_emergency(candidate: Candidate) -> bool:
    return candidate.proposal.is_open and hasattr(candidate, "change") and candidate.change.is_emergency


def _why_not(candidate: Candidate) -> str:
    proposal = candidate.proposal
    if proposal.state == State.APPROVED:
        first, last = proposal.effective_from, proposal.effective_until
        if proposal.is_effective(today := timezone.localdate(), today):
            return "Another approval of this version has been revoked, which ends this one too."
        days = " ".join(f"{word} {day}" for word, day in (("from", first), ("until", last)) if day)
        return f"The approval of {proposal} covers runs only {days}."
    if _is_open_emergency(candidate):
        if proposal.is_overdue:
            return f"{proposal} is an emergency change that was not ratified in time."
        if proposal.last_return:
            return f"{proposal} is an emergency change that was returned, so it may not run until it is approved."
    return f"This version is in {proposal}: {proposal.get_state_display().lower()}."
