"""Proposing and editing a change, and what a decision on it does."""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import Any

import msgspec
from django.db import transaction
from django.utils import timezone

from lineage_app.accounts.limits import require_within
from lineage_app.accounts.models import User
from lineage_app.core.errors import WrongState
from lineage_app.core.work.actions import request_work
from lineage_app.findings.notifications.actions import notify
from lineage_app.graph.keys import name_key
from lineage_app.graph.models import Job
from lineage_app.journal import actions as journal
from reviews.changes import queries
from reviews.changes.logic import Logic, last_run
from reviews.changes.models import Candidate, Change
from reviews.changes.restatements.doubts import filings_on_runs
from reviews.changes.tasks.run_approvals import check_runs_of_job
from reviews.changes.tasks.validation import VALIDATE, basis_of, validate_open_changes
from reviews.proposals.actions import proposals
from reviews.proposals.kinds import RULES, Rules
from reviews.proposals.models import Choice, Proposal, ProposalKind, State
from reviews.proposals.queries import deciders
from reviews.proposals.uploads import Upload
from tieout_engine.errors import BadInput
from tieout_engine.text import shortened


def propose_change(
    logic: Logic,
    *,
    reason: str,
    ticket: str = "",
    fallback_plan: str = "",
    author: str = "",
    is_emergency: bool = False,
    uploads: Sequence[Upload] = (),
    actor: User,
) -> Change:
    """Proposes a version of a job, and queues its validation. An emergency change may run at once."""
    actor.require(logic.to_propose)
    _check_namespaces(logic, actor)
    change = Change(ticket=ticket, fallback_plan=fallback_plan, is_emergency=is_emergency)
    candidate = Candidate().set_logic(_with_sql_of_label(logic))
    job = Job.objects.filter(key=candidate.job_key).first()
    with transaction.atomic():
        policy = proposals.lock_decisions()
        _check_emergency(change, candidate)
        candidate.proposal = change.proposal = proposals.propose(
            ProposalKind.CHANGE,
            (candidate.job_key, candidate.fingerprint),
            title=_title(change, candidate),
            reason=reason,
            about=job.get_absolute_url() if job else "",
            content=_content(change, candidate),
            uploads=uploads,
            author=author,
            state=State.VALIDATING,
            due_at=timezone.now() + timedelta(days=policy.days_to_ratify) if is_emergency else None,
            actor=actor,
        )
        candidate.save()
        change.candidate = candidate
        change.save()
        _queue_checks(change)
        if is_emergency:
            text = f"{change} may run at once, and has to be ratified by {change.proposal.due_at:%Y-%m-%d}."
            notify("emergency_proposed", text, change.get_absolute_url(), deciders(change.proposal))
    return change


def edit_change(
    change_id: int,
    logic: Logic,
    *,
    reason: str,
    ticket: str = "",
    fallback_plan: str = "",
    uploads: Sequence[Upload] = (),
    actor: User,
) -> Change:
    """Edits an open change and validates it again. Approvals so far are void, and an emergency keeps its deadline."""
    actor.require(logic.to_propose)
    _check_namespaces(logic, actor)
    logic = _with_sql_of_label(logic)
    with transaction.atomic():
        proposal = proposals.open_for_editing(change_id, uploads, actor=actor)
        change = proposal.change
        if name_key(logic.job) != change.candidate.job_key:
            raise BadInput("A change stays with its job. Propose another for this one.", field="job")
        earlier = sorted({*proposal.content.get("earlier_versions", ()), change.candidate.fingerprint})
        candidate = change.candidate.set_logic(logic)
        change.ticket, change.fallback_plan, change.validation = ticket, fallback_plan, None
        _check_emergency(change, candidate)
        proposals.set_subject(proposal, (candidate.job_key, candidate.fingerprint))
        proposal.title = _title(change, candidate)
        proposal.content = _content(change, candidate) | {"earlier_versions": earlier}
        proposal.reason, proposal.state, proposal.effect = reason, State.VALIDATING, None
        proposals.save_proposal(proposal, "change_edited", actor=actor)
        candidate.save()
        change.save()
        _queue_checks(change)
    return change


def _check_namespaces(logic: Logic, actor: User) -> None:
    for name in (logic.job, *logic.outputs):
        require_within(actor.namespaces, name, "propose a change to")


def _with_sql_of_label(logic: Logic) -> Logic:
    """Fills in the SQL or workbook that has run under the label, if neither was given, for the officer to read."""
    run = None if logic.can_run else last_run(logic.job, declared_version=logic.label)
    if run and run.version.workbook and (workbook := Logic.of_run(run).workbook):
        return logic.with_workbook(workbook.snapshot)
    if run and run.script:
        script, states_rule = run.script, run.version.states_rule
        return msgspec.structs.replace(logic, sql=script.sql, dialect=script.dialect, states_rule=states_rule)
    return logic


def _title(change: Change, candidate: Candidate) -> str:
    label = candidate.logic.label or candidate.fingerprint[:10]
    title = f"{shortened(candidate.logic.job.name, 200)}, version {shortened(label)}"
    return f"{title}, in an emergency" if change.is_emergency else title


def _content(change: Change, candidate: Candidate) -> dict[str, Any]:
    plan = {"ticket": change.ticket, "fallback_plan": change.fallback_plan, "is_emergency": change.is_emergency}
    return {"fingerprint": candidate.fingerprint, "logic": candidate.logic_json, **plan}


def _queue_checks(change: Change) -> None:
    request_work(VALIDATE, [change.pk])
    if change.is_emergency:
        check_runs_of_job(change.candidate.job_key)


def _check_emergency(change: Change, candidate: Candidate) -> None:
    """Refuses an emergency change that lacks a ticket or plan, or would outlast a deadline or undo a refusal."""
    if not change.is_emergency:
        return
    for field in ("ticket", "fallback_plan"):
        if not getattr(change, field).strip():
            raise BadInput("An emergency change needs it.", field=field)
    for other in queries.candidates_of(candidate.job_key).exclude(pk=candidate.pk):
        proposal, was_emergency = other.proposal, hasattr(other, "change") and other.change.is_emergency
        is_same = other.is_version(candidate.fingerprint, candidate.logic.period)
        if is_same and (was_emergency or proposal.state in (State.REJECTED, State.REVOKED)):
            raise WrongState(f"This version was already in {proposal}, so it cannot run now as an emergency.")
    last = Change.objects.filter(candidate__job_key=candidate.job_key).exclude(pk=change.pk).order_by("pk")
    decided = last.filter(proposal__decisions__choice__in=[Choice.APPROVE, Choice.REJECT, Choice.RETURN]).last()
    if undecided := last.filter(is_emergency=True, pk__gt=decided.pk if decided else 0).first():
        raise WrongState(f"No risk officer has decided on the job since its last emergency, {undecided}.")


def _check_validation_is_current(proposal: Proposal) -> None:
    change = proposal.change
    if change.validation is None or change.validation.basis != basis_of(change):
        raise WrongState(f"A filing or an approval is newer than the validation of {change}. It is validated again.")


def _contributors(changes: list[Proposal]) -> Iterator[set[str]]:
    candidates = Candidate.objects.filter(change__in=[each.pk for each in changes]).defer("provenance_json")
    by_change = {each.proposal_id: (each.job_key, each.fingerprint, each.logic.period) for each in candidates}
    contributors = queries.contributors_to_versions(by_change)
    return (contributors[each.pk] for each in changes)


def apply_decision(proposal: Proposal, actor: User) -> None:
    """Journals a decision on versions, and queues their jobs' runs and all open changes to be checked again."""
    proposal.candidates.filter(is_frozen=False).update(is_frozen=proposal.state == State.APPROVED)
    for candidate in proposal.candidates.all():
        facts = {"job": candidate.logic.job._asdict(), "label": candidate.logic.label, "proposal": proposal.pk}
        facts["fingerprint"] = candidate.fingerprint
        journal.record(f"version_{proposal.state}", facts, actor=actor, about=Job.objects.filter(key=candidate.job_key))
        check_runs_of_job(candidate.job_key)
    validate_open_changes()


RULES[ProposalKind.CHANGE] = Rules(
    on_approval=apply_decision,
    check=_check_validation_is_current,
    on_revocation=apply_decision,
    on_refusal=apply_decision,
    contributors=_contributors,
    has_effective_dates=True,
    runs_losing_cover=queries.runs_losing_cover,
    filings_on_runs=filings_on_runs,
)
