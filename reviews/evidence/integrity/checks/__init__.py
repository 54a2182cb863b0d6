"""The checks of `tieout verify`. Each returns how many things it looked at, or raises `Altered` at the first fault."""

from collections.abc import Callable

from lineage_app.journal.sealing.verification import Altered, check_journal
from lineage_app.journal.triggers import missing_triggers
from reviews.evidence.integrity.checks import (
    acts,
    approvals,
    editable_rows,
    edits,
    entities,
    expiries,
    files,
    filings,
    incidents,
    ledger,
    proposals,
    retention,
    schedules,
)


def check_triggers() -> None:
    if missing := missing_triggers():
        raise Altered(f"The trigger {missing[0]} has been dropped or disabled. `tieout migrate` puts it back.")


CHECKS: dict[str, Callable[[], int | None]] = {
    "Journal entries, against their seals and every checkpoint": check_journal,
    "Expiries, and what they removed": expiries.check_expiries,
    "Filings, with their lines": filings.check_filings,
    "Signatures, with the proofs that they froze": filings.check_signatures,
    "Explanations, and the edits as they were signed": edits.check_edits,
    "Schedules' people, sign-offs and review marks": schedules.check_schedules,
    "Decisions": proposals.check_decisions,
    "Proposals, with their versions, adjustments and waivers": proposals.check_proposals,
    "Entities and their parents": entities.check_entities,
    "Incidents, with their measurements and decisions": incidents.check_incidents,
    "Terms, holds and dry runs": retention.check_retention,
    "Runs in scope, against their approvals": approvals.check_scoped_runs,
    "Findings, reports and the policy": editable_rows.check_editable_rows,
    "Requests for access": editable_rows.check_access_requests,
    "Ticks, questions, comments and samples": acts.check_acts,
    "Ledger mappings, trial balances and ties": ledger.check_ledger,
    "Validations, replays and reconciliations": acts.check_results,
    "Records of the files that were received": acts.check_receipts,
    "Snapshots, byte for byte": files.check_snapshots,
    "Attachments, filed files and item records, byte for byte": files.check_kept_files,
    "Files of proven rows, byte for byte": files.check_proven_rows,
    # Last: whoever alters a row drops its trigger first, and the row is the better thing to name.
    "The database's triggers": check_triggers,
}
