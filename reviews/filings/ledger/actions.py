"""Records a line's ledger balance, and raises a finding if the two differ."""

from decimal import Decimal

from django.db import transaction

from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.core.errors import WrongState
from lineage_app.core.work.actions import request_work
from lineage_app.findings.actions import Cause
from lineage_app.findings.models import FindingKind
from lineage_app.journal import actions as journal
from reviews.filings.findings import report_on_filing
from reviews.filings.ledger.models import State, Tie
from reviews.filings.models import FiledLine, Filing
from reviews.filings.queries import require_draft
from reviews.filings.tasks.line_proofs import TRACE_FILING
from reviews.proposals.actions.proposals import lock_decisions
from tieout_engine import money
from tieout_engine.errors import BadInput
from tieout_engine.text import quoted


@transaction.atomic
def tie_line(
    line: FiledLine, *, account: str, balance: Decimal, tolerance: Decimal, reference: str = "", actor: User
) -> Tie:
    actor.require(Ability.PREPARE_FILINGS)
    lock_decisions()
    require_draft(line.filing)
    if tolerance < 0:
        raise BadInput("A tolerance is zero or more.", field="tolerance")
    last = line.ties.order_by("pk").last()
    if last and last.state == State.DIFFERS and tolerance > last.tolerance:
        refusal = "The line is outside its tolerance, so one person cannot widen that. Propose a waiver of the finding."
        raise WrongState(refusal, field="tolerance")
    facts = {"account": account, "balance": balance, "tolerance": tolerance, "reference": reference}
    stated = {"filing": line.filing_id, "code": line.code, **facts}
    entry_id = journal.record("line_tied", stated, actor=actor, about=[line.filing])
    # Only the filing's own work writes its findings, so that two ties at once cannot leave the wrong one open.
    request_work(TRACE_FILING, [line.filing_id])
    return Tie.objects.create(line=line, entry_id=entry_id, stated_by=actor, **facts)


def report_ledger_breaks(filing: Filing) -> None:
    ties = Tie.objects.filter(line__filing=filing).select_related("line__proof")
    latest = {tie.line_id: tie for tie in ties.defer("line__proof__cell_json").order_by("pk")}
    report_on_filing(filing, "ledger", [_cause(filing, tie) for tie in latest.values() if tie.state == State.DIFFERS])


def _cause(filing: Filing, tie: Tie) -> Cause:
    gap, tolerance = money.dollars(tie.gap), money.dollars(tie.tolerance)
    message = f"The line is {gap} from the ledger's {quoted(tie.account)}, and the tolerance is {tolerance}."
    subject = f"{tie.line.label} in {filing}"
    address = f"{tie.line.get_absolute_url()}#ledger"
    return Cause(FindingKind.RECONCILIATION_BREAK, subject, message, address, tie.line.code, amount=tie.gap)
