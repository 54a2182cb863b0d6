"""Background work: validates a change, and does so again when what that rested on has changed."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, partial

import msgspec
from django.db import transaction

from lineage_app.core.work.actions import NotYet, request_work
from lineage_app.core.work.leases import HeldLease
from lineage_app.core.work.models import Work
from lineage_app.core.work.registry import Blocks, handles
from lineage_app.findings.notifications.actions import notify
from lineage_app.graph.fingerprints import current_fingerprint
from lineage_app.graph.keys import name_key
from lineage_app.graph.models import Run, RunState
from reviews.changes import queries
from reviews.changes.logic import UNKNOWN_JOB, Logic, last_run
from reviews.changes.models import Candidate, Change
from reviews.changes.validation import checks, impact, substitutions
from reviews.changes.validation.outcomes import Impact, Outcome, Provenance, Result
from reviews.changes.validation.provenance import provenance_of
from reviews.filings.models import Filing
from reviews.proposals.actions import proposals
from reviews.proposals.models import OPEN, Proposal, State
from reviews.proposals.queries import owners
from tieout_engine.digests import digest_of, sha256
from tieout_engine.names import Name
from tieout_engine.sql.fingerprint import PERIOD
from tieout_engine.traces import Hop, Table, Trace

VALIDATE = "changes.validate"
_KEPT_CURRENT = (State.VALIDATING, State.VALIDATED, State.FAILED)


def validate_open_changes() -> None:
    """Queues every open change. Each finds out for itself whether anything that it rests on is new."""
    request_work(VALIDATE, Change.objects.filter(proposal__state__in=_KEPT_CURRENT).values_list("pk", flat=True))


def basis_of(change: Change) -> str | None:
    """Returns a digest of all that a validation rests on, or None while one of those filings is being traced."""
    candidate = change.candidate
    evidence = impact.proofs_digest(impact.filings_on(substitutions.datasets_of(candidate.logic)))
    approved = queries.last_approved(candidate.job_key)
    return evidence and digest_of(change.proposal.revision, evidence, approved and approved.pk)


@handles(VALIDATE, blocks=Blocks.NOTHING)
def validate(work: Work, lease: HeldLease) -> None:
    """Validates an open change, unless its last validation is still current."""
    change = Change.objects.select_related("proposal", "candidate", "validation").get(pk=int(work.key))
    if change.proposal.state not in _KEPT_CURRENT:
        return
    if (basis := basis_of(change)) is None:
        raise NotYet
    if change.validation and change.validation.basis == basis and change.proposal.state != State.VALIDATING:
        return
    as_read = Proposal.objects.filter(pk=change.pk, revision=change.proposal.revision, state__in=_KEPT_CURRENT)
    with transaction.atomic():
        proposals.lock_decisions()
        as_read.update(state=State.VALIDATING)
    outcome, provenance, is_whole_effect = _run_checks(change.candidate)
    with lease.atomic():
        proposals.lock_decisions()
        if proposal := as_read.first():  # or it has been edited or withdrawn meanwhile
            proposal.set_effect(outcome.impact.largest if is_whole_effect else None, outcome.impact.currency)
            _save_validation(change, proposal, basis, outcome, provenance)


def _save_validation(change: Change, proposal: Proposal, basis: str, outcome: Outcome, provenance: Provenance) -> None:
    found, earlier = msgspec.json.encode(outcome), proposal.content.get("validation")
    change.candidate.provenance_json = msgspec.to_builtins(provenance)
    change.candidate.save(update_fields=["provenance_json"])
    proposal.state = State.FAILED if outcome.has_failed else State.VALIDATED
    proposal.content |= {"validation": sha256(found), "provenance": change.candidate.provenance_json}
    kind = "change_failed" if outcome.has_failed else "change_validated"
    entry_id = proposals.save_proposal(proposal, kind, actor=None)
    change.validation = change.validations.create(basis=basis, outcome_json=found.decode(), entry_id=entry_id)
    change.save(update_fields=["validation"])
    if outcome.has_failed and earlier != sha256(found):
        notify("validation_failed", f"{change} failed validation.", change.get_absolute_url(), owners(proposal))


def _run_checks(candidate: Candidate) -> tuple[Outcome, Provenance, bool]:
    """Returns the outcome, the provenance, and whether the impact is against approved logic and so its whole size."""
    logic, approved = candidate.logic, queries.last_approved(candidate.job_key)
    run = last_run(logic.job, version__fingerprint=candidate.fingerprint) or last_run(logic.job)
    provenance = provenance_of(logic, run)
    base, old = (approved.logic, approved.provenance) if approved else _other_version(candidate)
    base = base and base.for_period(logic.period)
    reproducibility = checks.check_reproducibility(logic, run)
    measurement = _Measurement(logic, approved)
    found = Impact() if reproducibility.result == Result.FAILED else measurement.measure()
    results = [
        checks.check_provenance(provenance, old, is_approved=approved is not None),
        checks.check_version(logic, base),
        reproducibility,
    ]
    if run is None and not logic.outputs:
        results[0].notes.insert(0, UNKNOWN_JOB)
    if reproducibility.result != Result.FAILED:
        is_whole = measurement.is_against_approved
        results.append(checks.check_impact(found, is_measured_against_approved=is_whole, is_of_rule=logic.states_rule))
    old_flows, flows = set(old.flows if old else ()), set(provenance.flows)
    added, removed = sorted(flows - old_flows), sorted(old_flows - flows)
    is_replayed = reproducibility.result != Result.NOT_RUN
    outcome = Outcome(results, found, base, approved is not None, added, removed, is_replayed)
    return outcome, provenance, measurement.is_against_approved


def _other_version(candidate: Candidate) -> tuple[Logic | None, Provenance | None]:
    runs = Run.objects.filter(job__key=candidate.job_key).exclude(version__fingerprint=candidate.fingerprint)
    run = runs.filter(state=RunState.COMPLETE).order_by("first_event_at").last()
    return (None, None) if run is None else (Logic.of_run(run), provenance_of(Logic.of_run(run), run))


@dataclass
class _Measurement:
    """Measures a version's impact by putting it in the place of its job's hops in the latest filings."""

    logic: Logic
    approved: Candidate | None
    is_against_approved: bool = True

    @cached_property
    def _replaced_in(self) -> Callable[[Filing], Callable[[Table], bool]]:
        return cache(partial(substitutions.replaced_by, self.logic))

    def measure(self) -> Impact:
        datasets = substitutions.datasets_of(self.logic)
        return impact.measure(datasets, self._before, self._after, is_excused=_is_changing_too)

    def _after(self, filing: Filing, table: Table, trace: Trace) -> Table | None:
        if not self._replaced_in(filing)(table):
            return None
        return substitutions.substitute_logic(table, self.logic, trace, filing)

    def _before(self, filing: Filing, table: Table, trace: Trace) -> Table | None:
        """Substitutes the approved version for unapproved logic, so a change that has run still shows its size."""
        if not table.hop or not self._replaced_in(filing)(table) or _is_approved(table.hop):
            return None
        if self.approved is None:
            self.is_against_approved = False
            return None
        return substitutions.substitute_logic(table, self.approved.logic, trace, filing)


def _versions_of(hop: Hop) -> list[tuple[State, bool]]:
    """Returns the state of each proposal for the hop's job, and whether it is for the hop's own version."""
    candidates = queries.candidates_of(name_key(Name(hop.job_namespace, hop.job)))
    fingerprint, period = current_fingerprint(hop), hop.parameters.get(PERIOD)
    return [(State(each.proposal.state), each.is_version(fingerprint, period)) for each in candidates]


def _is_approved(hop: Hop) -> bool:
    return (State.APPROVED, True) in _versions_of(hop)


def _is_changing_too(hop: Hop) -> bool:
    """Returns whether the hop's job has a newer version too, as after a column is renamed. It may then fail."""
    live = [is_own for state, is_own in _versions_of(hop) if state in (*OPEN, State.APPROVED)]
    return bool(live) and not live[-1]
