"""Baselines, by which a bank that adopts Tieout has all that already runs approved in one proposal."""

from collections.abc import Iterator, Sequence
from itertools import compress

import msgspec
from django.db import transaction
from django.db.models import QuerySet

from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.core.errors import WrongState
from lineage_app.graph.aliases import with_other_names
from lineage_app.graph.keys import name_key
from lineage_app.graph.models import Job, Run, RunState, Writer
from lineage_app.graph.scope.queries import are_jobs_in_scope
from reviews.changes import queries
from reviews.changes.actions.changes import apply_decision
from reviews.changes.logic import UNKNOWN_LOGIC, Logic, has_known_logic, last_run_of_each
from reviews.changes.models import Candidate
from reviews.changes.restatements.doubts import filings_on_runs
from reviews.changes.validation.provenance import provenance_of
from reviews.proposals.actions import proposals
from reviews.proposals.kinds import RULES, Rules
from reviews.proposals.models import Proposal, ProposalKind, State
from reviews.proposals.queries import proposer_names
from reviews.proposals.uploads import Upload
from tieout_engine.names import Name
from tieout_engine.text import counted, quoted


def runs_for_baseline() -> list[Run]:
    """Returns the last run of each job in scope that change control has not reached.

    A job that has had a change or an approval, or that writes what such a job writes, goes through a change. So a
    baseline is never a way around validation.
    """
    controlled = _controlled().values("job_key")
    written = Writer.objects.filter(job__key__in=controlled).values_list("dataset__key", flat=True)
    taken_over = Writer.objects.filter(dataset__key__in=with_other_names(written)).values("job")
    ran = Run.objects.filter(scoped__isnull=False, state=RunState.COMPLETE).values("job")
    documented = Run.objects.filter(is_manual=True, scoped__proposal_id__isnull=False).values("job")
    jobs = Job.objects.filter(pk__in=ran).exclude(pk__in=documented)
    jobs = jobs.exclude(key__in=controlled).exclude(pk__in=taken_over)
    names = [job.full_name for job in jobs.order_by("namespace", "name")]
    return list(last_run_of_each(compress(names, are_jobs_in_scope([(name, []) for name in names]))).values())


def _controlled() -> QuerySet[Candidate]:
    undecided_baselines = Proposal.objects.filter(kind=ProposalKind.BASELINE, approved_at=None)
    return Candidate.objects.exclude(proposal__in=undecided_baselines).exclude(proposal__state=State.WITHDRAWN)


def propose_baseline(*, reason: str, uploads: Sequence[Upload] = (), actor: User) -> Proposal:
    """Proposes the version of each of `runs_for_baseline`, except where its logic is unknown."""
    actor.require(Ability.PROPOSE_CHANGES)
    candidates = []
    for run in filter(has_known_logic, runs_for_baseline()):
        candidates.append(candidate := Candidate().set_logic(Logic.of_run(run)))
        candidate.provenance_json = msgspec.to_builtins(provenance_of(candidate.logic, run))
    if not candidates and (left := runs_for_baseline()):
        raise WrongState(f"{quoted(left[0].job.name)} cannot be in a baseline. {UNKNOWN_LOGIC}")
    if not candidates:
        raise WrongState("No job in regulatory scope is left for a baseline. Propose a change instead.")
    versions = [
        {"fingerprint": each.fingerprint, "logic": each.logic_json, "provenance": each.provenance_json}
        for each in candidates
    ]
    with transaction.atomic():
        proposal = proposals.propose(
            ProposalKind.BASELINE,
            None,
            title=f"What already runs, in {counted(len(candidates), 'job')}",
            reason=reason,
            about="",
            content={"versions": versions},
            uploads=uploads,
            actor=actor,
        )
        for candidate in candidates:
            candidate.proposal = proposal
        Candidate.objects.bulk_create(candidates)
    return proposal


def _check_none_is_controlled(proposal: Proposal) -> None:
    if other := _controlled().filter(job_key__in=proposal.candidates.values("job_key")).first():
        job = quoted(other.logic.job.name)
        raise WrongState(f"{job} is now in {other.proposal}. Reject this baseline, so that it is proposed without it.")


def _contributors(baselines: list[Proposal]) -> Iterator[set[str]]:
    """Yields those behind a change to one of its jobs, which was withdrawn or else would keep the job out."""
    for baseline in baselines:  # at most one is open
        jobs = [name_key(Name(*version["logic"]["job"])) for version in baseline.content["versions"]]
        changes = Proposal.objects.filter(change__candidate__job_key__in=jobs)
        yield proposer_names(changes.select_related("proposer").defer("content"))


RULES[ProposalKind.BASELINE] = Rules(
    on_approval=apply_decision,
    check=_check_none_is_controlled,
    on_revocation=apply_decision,
    contributors=_contributors,
    has_effective_dates=True,
    runs_losing_cover=queries.runs_losing_cover,
    filings_on_runs=filings_on_runs,
)
