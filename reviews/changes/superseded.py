"""The rule that, once a newer version is approved, the older one may only run again for the periods that it made."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime, time
from typing import NamedTuple

from django.db.models import Min
from django.db.models.fields.json import KT

from lineage_app.core.batches import grouped
from lineage_app.graph.models import Run, RunState
from reviews.changes.logic import Logic
from reviews.changes.models import Candidate
from reviews.changes.queries import effective_approvals
from tieout_engine.sql.fingerprint import ENTITY, PERIOD, with_strings_replaced
from tieout_engine.text import quoted


class FirstRun(NamedTuple):
    """When a version of a job first completed a run for a period."""

    job_key: str
    fingerprint: str
    period: str | None
    received_at: datetime
    ran_at: datetime


def first_runs(*job_keys: str) -> dict[str, list[FirstRun]]:
    """Returns those of each job, by its key."""
    runs = Run.objects.filter(job__key__among=job_keys, state=RunState.COMPLETE)
    groups = runs.values_list("job__key", "version__fingerprint", KT(f"parameters__{PERIOD}"))
    return grouped(
        map(FirstRun._make, groups.annotate(Min("received_at"), Min("first_event_at"))), lambda run: run.job_key
    )


def why_superseded(
    approved: Sequence[Candidate],
    candidates: Sequence[Candidate],
    period: str | None,
    first: datetime,
    last: datetime,
    runs_of: Callable[[str], list[FirstRun]] = lambda job_key: first_runs(job_key)[job_key],
) -> str:
    """Returns why an approved version may not run for a period between these times, or "" if it may.

    `approved` are the approvals that cover it, and `candidates` are all of its job's. A caller with many jobs reads
    their `first_runs` together, and passes `runs_of`.
    """
    own = max(approved, key=_in_force_from)
    later = [
        each
        for each in candidates
        if each.proposal.approved_at and _in_force_from(own) < _in_force_from(each) <= last
        if each.fingerprint != own.fingerprint and _is_in_force(each, candidates, last)
    ]
    if not later:
        return ""
    runs = runs_of(own.job_key)
    made = {run.period: run.received_at for run in runs if run.period and own.is_version(run.fingerprint, run.period)}
    for newer in sorted(later, key=_in_force_from):
        since = _in_force_from(newer)
        before = [each for each, at in made.items() if at < since]
        # A backfill brings old runs late, and they are dated before the newer version.
        if period and (period in before or (first < since and period < max(before, default=""))):
            return ""
        # Without a period there is no telling a rerun from a new one, so the newer version has to be in use.
        is_in_use = period or any(run.fingerprint == newer.fingerprint and run.received_at < last for run in runs)
        if is_in_use and _replaces(newer.logic, own.logic) and _is_newer(newer, own, candidates, runs):
            return (
                f"{newer.proposal} has superseded this version, which may only run again for a period that it made"
                f"{f', and not for {quoted(period)}' if period else ''}. To go back to it, propose it again."
            )
    return ""


def _in_force_from(candidate: Candidate) -> datetime:
    approved_at, day = candidate.proposal.approved_at, candidate.proposal.effective_from
    assert approved_at
    return max(approved_at, datetime.combine(day, time.min, UTC)) if day else approved_at


def _is_in_force(candidate: Candidate, candidates: Sequence[Candidate], moment: datetime) -> bool:
    same = [each for each in candidates if each.fingerprint == candidate.fingerprint]
    return candidate in effective_approvals(same, moment.date(), moment.date())


def _replaces(newer: Logic, older: Logic) -> bool:
    """Returns False for versions that run side by side: for other outputs or entities, or as load and rebuild."""
    has_other_outputs = newer.outputs and older.outputs and set(newer.outputs).isdisjoint(older.outputs)
    is_incremental = [not set(each.inputs).isdisjoint(each.outputs) for each in (newer, older)]
    return not (has_other_outputs or _is_for_another_entity(newer, older) or is_incremental[0] != is_incremental[1])


def _is_for_another_entity(newer: Logic, older: Logic) -> bool:
    """Returns whether both have the same SQL, apart from the entity that a template may have written into it."""
    old, new = older.parameters.get(ENTITY, ""), newer.parameters.get(ENTITY, "")
    rewritten = with_strings_replaced(older.sql, older.dialect, {old: new} if old else {})
    return old != new and newer.sql != "" and newer.sql in (older.sql, rewritten)


def _is_newer(one: Candidate, other: Candidate, candidates: Sequence[Candidate], runs: list[FirstRun]) -> bool:
    """Returns whether `one` was first seen after `other`, so that ratifying an old version supersedes nothing."""

    def first_seen(candidate: Candidate) -> datetime:
        proposed = [each.proposal.proposed_at for each in candidates if each.fingerprint == candidate.fingerprint]
        return min(proposed + [run.ran_at for run in runs if run.fingerprint == candidate.fingerprint])

    return first_seen(one) > first_seen(other)
