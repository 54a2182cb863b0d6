"""Checks terms, holds, dry runs and expiries. A deleted hold or a redated dry run would let evidence go early."""

from lineage_app.journal.sealing.verification import Altered
from reviews.evidence.integrity.checks.entry_pairs import MADE, compare, label, proposed_row, with_entries, with_results
from reviews.evidence.integrity.checks.facts import (
    Stated,
    consistent_read,
    of_kinds,
    read,
    require_agreement,
    values_of,
)
from reviews.evidence.retention.models import DryRun, Expiry, Hold, Release, Term
from reviews.evidence.retention.tasks.dry_runs import digest_of_list, dry_run_facts
from reviews.proposals.models import Proposal, ProposalKind

_HOLD = "covers reason entity first_period last_period namespace job"


@consistent_read()
def check_retention() -> int:
    terms = with_entries(Term.objects.all(), ["retention_set"], **MADE)
    holds = with_entries(Hold.objects.all(), ["hold_placed"], **MADE)
    releases = with_entries(Release.objects.all(), ["hold_released"], **MADE)
    count = (
        compare(terms, "years analytics_days")
        + compare(holds, _HOLD, lambda hold: {"filing": hold.filing_id})
        + compare(releases, "reason", lambda release: {"hold": release.hold_id})
        + compare(with_results(DryRun.objects.exclude(digest=""), "dry_run_made"), "", dry_run_facts)
    )
    # The latest is in force, and that goes by the id.
    in_order = list(Term.objects.order_by("pk").values_list("entry", flat=True))
    if in_order != sorted(in_order):
        raise Altered("The terms are not in the order of their journal entries.")
    finished = {stated.facts["proposal"]: stated for stated in read(of_kinds(["expiry_finished"]))}
    for proposal in Proposal.objects.filter(kind=ProposalKind.EXPIRY) | Proposal.objects.exclude(expiry=None):
        _check_expiry(proposed_row(Expiry, proposal, ProposalKind.EXPIRY), finished.get(proposal.pk))
    return count


def _check_expiry(expiry: Expiry, finished: Stated | None) -> None:
    proposal, dry_run = expiry.proposal, expiry.dry_run
    if (dry_run.pk, dry_run.digest) != (proposal.content["dry_run"], proposal.content["digest"]):
        raise Altered(f"{label(expiry)} differs from its proposal in “dry run”.")
    if finished:
        shown = values_of(expiry, "removed spared") | {"finished": bool(expiry.finished_at)}
        require_agreement(label(expiry), shown, finished.facts | {"finished": True}, finished.entry_id)
    elif expiry.finished_at:
        raise Altered(f"{label(expiry)} is marked as finished, and no journal entry says so.")
    elif (proposal.is_open or expiry.is_under_way) and not _is_list_intact(expiry):
        raise Altered(f"The list of expiry {expiry.pk} is not the one that was proposed.")


def _is_list_intact(expiry: Expiry) -> bool:
    """Returns whether an expiry's list is as proposed. Once it has begun to use it up, only the length is checked."""
    dry_run = expiry.dry_run
    if passed := sum(expiry.removed.values()) + expiry.spared:
        return bool(passed + dry_run.listed.count() == sum(total.due for total in dry_run.totals))
    return digest_of_list(dry_run) == dry_run.digest
