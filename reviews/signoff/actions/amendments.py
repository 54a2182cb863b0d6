"""A risk officer asks for a signed filing to be amended, or starts the draft. A request is a finding, and blocks."""

from django.db import transaction

from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.core.errors import WrongState
from lineage_app.findings.actions import Cause, assign_finding
from lineage_app.findings.models import Finding, FindingKind, State
from lineage_app.journal import actions as journal
from reviews.filings.actions.drafts import agrees_with_pipeline
from reviews.filings.actions.filings import create_filing
from reviews.filings.findings import findings_on, report_on_filing
from reviews.filings.models import Filing, Report
from reviews.filings.queries import has_been_replaced, require_unexpired, why_replaced
from reviews.filings.refreshes import later_runs
from reviews.filings.values import values_to_copy
from reviews.proposals.actions.proposals import lock_decisions

_CHECK = "amendment"


@transaction.atomic
def request_amendment(filing: Filing, *, reason: str, actor: User) -> Finding:
    actor.require(Ability.REVIEW_FILINGS)
    lock_decisions()
    require_unexpired(filing.pk)
    if has_been_replaced(filing):
        raise WrongState(why_replaced(filing))
    if not filing.signatures.exists():
        raise WrongState("Nobody has signed this filing. Ask a question on the line that is wrong.")
    if earlier := _open_request(filing):
        raise WrongState(f"{earlier} already asks for an amendment. Add a comment there.")
    facts = {"filing": filing.pk, "reason": reason}
    entry_id = journal.record("amendment_requested", facts, actor=actor, about=[filing])
    subject, message = str(filing), f"{actor} asks for an amendment: {reason}"
    # By its entry, so that the waiver of one request does not cover the next in the same words.
    cause = Cause(FindingKind.AMENDMENT_REQUESTED, subject, message, filing.get_absolute_url(), str(entry_id))
    report_on_filing(filing, _CHECK, [cause])
    finding = _open_request(filing)
    assert finding
    if filing.created_by.can(Ability.PREPARE_FILINGS):
        return assign_finding(finding, owner=filing.created_by, due_on=finding.due_on, actor=actor)
    return finding


def start_amendment(filing: Filing, *, reason: str, incident_id: int, actor: User) -> Filing:
    """Starts a draft as a refresh would leave it: on the latest runs, with the values that were not the pipeline's."""
    report = Report.objects.get(pk=filing.report_id)
    lines = filing.lines.with_proofs() if report.currency == filing.currency else ()
    typed = (line for line in lines if not (line.definition.dataset and agrees_with_pipeline(line)))
    return create_filing(
        report,
        entity=filing.entity,
        period=filing.period,
        rounding=filing.rounding,
        values=values_to_copy(typed, report.lines),
        from_pipeline=True,
        runs=() if later_runs(filing) else filing.named_runs,
        reason=reason,
        incident_id=incident_id,
        actor=actor,
    )


def _open_request(filing: Filing) -> Finding | None:
    return findings_on(filing, Finding.objects.filter(kind=FindingKind.AMENDMENT_REQUESTED, state=State.OPEN)).first()


def close_request_once_replaced(filing: Filing) -> None:
    if has_been_replaced(filing):
        report_on_filing(filing, _CHECK, ())
