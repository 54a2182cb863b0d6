"""The gate, which says whether a version of a job may run now. CI asks it before it deploys."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import compress
from operator import attrgetter

from django.utils import timezone

from lineage_app.core.batches import grouped
from lineage_app.graph.keys import name_key
from lineage_app.graph.models import Job
from lineage_app.graph.scope.queries import are_jobs_in_scope
from reviews.changes import queries
from reviews.changes.logic import UNKNOWN_JOB, Logic, last_run
from reviews.changes.models import Candidate
from reviews.changes.superseded import why_superseded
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
    candidates = grouped(queries.candidates_of(*compress(keys, in_scope)), attrgetter("job_key"))

    def answer(logic: Logic, key: str, is_in_scope: bool) -> GateAnswer:
        if not is_in_scope:
            note = "The job is outside regulatory scope." if key in retired_at else UNKNOWN_JOB
            return GateAnswer(logic.fingerprint, note=note, in_scope=False, is_new=key not in retired_at)
        if retired_at.get(key):
            return GateAnswer(logic.fingerprint, [RETIRED])
        return _by_approvals(logic, candidates[key])

    return list(map(answer, versions, keys, in_scope))


def _by_approvals(logic: Logic, every: list[Candidate]) -> GateAnswer:
    """Returns the answer for a job in scope, given every version of it that has been put forward."""
    fingerprint, now = logic.fingerprint, timezone.now()
    candidates = [each for each in every if each.is_version(fingerprint, logic.period)]
    approved = queries.effective_approvals(candidates, now.date(), now.date())
    superseded = approved and why_superseded(approved, every, logic.period, now, now)
    if approved and not superseded:
        proposal = approved[0].proposal
        return GateAnswer(fingerprint, note=f"{proposal} was approved by {proposal.approved_by}.", proposal=proposal.pk)
    for proposal in (each.proposal for each in candidates if queries.is_running_in_emergency(each, now)):
        note = f"{proposal} is an emergency change. It has to be ratified by {proposal.due_at:%Y-%m-%d %H:%M} UTC."
        return GateAnswer(fingerprint, note=note, proposal=proposal.pk)
    if candidates:
        reason = superseded or _why_not(candidates[-1])
        return GateAnswer(fingerprint, [reason], proposal=candidates[-1].proposal_id, needs_approval=True)
    reasons = ["The job is in regulatory scope, and nobody has approved this version. Propose a change."]
    if not logic.sql and (run := last_run(logic.job)) and run.script:
        reasons.append("The job runs SQL, so send that: a label alone is not trusted.")
    return GateAnswer(fingerprint, reasons, needs_approval=True)


def _why_not(candidate: Candidate) -> str:
    proposal = candidate.proposal
    if proposal.state == State.APPROVED:
        first, last = proposal.effective_from, proposal.effective_until
        if proposal.is_effective(today := timezone.localdate(), today):
            return "Another approval of this version has been revoked, which ends this one too."
        days = " ".join(f"{word} {day}" for word, day in (("from", first), ("until", last)) if day)
        return f"The approval of {proposal} covers runs only {days}."
    if proposal.is_open and hasattr(candidate, "change") and candidate.change.is_emergency:
        if proposal.is_overdue:
            return f"{proposal} is an emergency change that was not ratified in time."
        if proposal.last_return:
            return f"{proposal} is an emergency change that was returned, so it may not run until it is approved."
    return f"This version is in {proposal}: {proposal.get_state_display().lower()}."
