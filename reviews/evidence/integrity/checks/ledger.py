"""Checks mappings, trial balances and ties against their entries and proposals."""

from typing import Any

from lineage_app.journal.sealing.verification import Altered
from reviews.evidence.integrity.checks.entry_pairs import compare, with_entries
from reviews.evidence.integrity.checks.facts import consistent_read
from reviews.filings.ledger.models import Mapping, Tie, TrialBalance, Tying
from reviews.filings.models import Document
from reviews.proposals.models import Proposal, ProposalKind


@consistent_read()
def check_ledger() -> int:
    typed = with_entries(Tie.objects.prefetch_related("line"), ["line_tied"], by="stated_by", at="stated_at")
    kept = with_entries(TrialBalance.objects.all(), ["trial_balance_kept"], by="made_by", at="made_at")
    _check_documents()
    return (
        compare(typed, "account balance tolerance reference", _facts_of_typed)
        + compare(kept, TrialBalance.JOURNALLED, lambda read: {"report": read.report_id, "proposal": read.proposal_id})
        + compare(with_entries(Tying.objects.all(), ["ledger_tied"]), "", lambda tying: tying.facts)
        + _check_mappings()
    )


def _facts_of_typed(tie: Tie) -> dict[str, Any]:
    place = {"filing": tie.line.filing_id, "code": tie.line.code}
    return place | {"proposal": tie.proposal_id, "counts_adjustments": tie.counts_adjustments or None}


def _check_mappings() -> int:
    proposed = Proposal.objects.filter(kind=ProposalKind.LEDGER_MAPPING).values_list("pk", "content")
    stated = {(pk, content.get("report"), content.get("document")) for pk, content in proposed}
    if differing := stated ^ set(Mapping.objects.values_list("pk", "report", "document")):
        raise Altered(f"Ledger mapping {min(pk for pk, _, _ in differing)} is not the one that was proposed.")
    return len(stated)


def _check_documents() -> None:
    """Checks that they are all there. `check_filings` checks what they hold."""
    if any(model.objects.exclude(document__in=Document.objects.values("pk")).exists() for model in (Mapping, Tying)):
        raise Altered("A document that holds a ledger mapping or its balances has been deleted.")
