"""Background work: compares the two sides of a reconciliation, and reports the breaks."""

import msgspec

from lineage_app.core.work.actions import NotYet
from lineage_app.core.work.hooks import flow
from lineage_app.core.work.leases import HeldLease
from lineage_app.core.work.models import Work
from lineage_app.core.work.registry import Blocks, handles
from lineage_app.findings.actions import Cause, report_causes
from lineage_app.findings.models import FindingCheck, FindingKind, FindingOrigin
from lineage_app.ingest import queries as intake
from lineage_app.journal import actions as journal
from lineage_app.proofs.reconciliations import comparison, queries, sides
from lineage_app.proofs.reconciliations.actions import COMPARE
from lineage_app.proofs.reconciliations.models import Outcome, Reconciliation, State
from tieout_engine.sql.parser import folded


@handles(COMPARE, blocks=Blocks.NOTHING)
def finish_reconciliation(work: Work, lease: HeldLease) -> None:
    asked = Reconciliation.objects.get(pk=work.key)
    if asked.state != State.PENDING:
        return
    if intake.is_any_pending_before(asked.entry_id):
        raise NotYet  # an event that was acknowledged before may hold a side's schema
    sides.index_dataset_events()
    found = comparison.compare(asked)
    state = State.MATCHED if found.is_match else State.DIFFERS
    with lease.atomic():
        Outcome.objects.create(reconciliation=asked, state=state, found=msgspec.to_builtins(found))
        facts = {"id": asked.pk, "state": state, "found": msgspec.structs.replace(found, detail="")}
        journal.record("reconciliation_ended", facts, actor=None)
        _report_breaks(asked)
        flow.evidence_changed({asked.left, asked.right})


def _report_breaks(ended: Reconciliation) -> None:
    """Raises a finding for each break, until a later match of either side. Only a filing's own finding blocks."""
    for each in queries.reconciliations_of(ended.left, ended.right).filter(outcome__state=State.DIFFERS):
        matches = queries.reconciliations_of(each.left, each.right).filter(pk__gt=each.pk, outcome__state=State.MATCHED)
        is_corrected = any(_covers(match, each) for match in matches)
        summary = each.comparison.summary
        cause = Cause(
            FindingKind.RECONCILIATION_BREAK, str(each), summary, each.get_absolute_url(), blocks_while_open=False
        )
        origin = FindingOrigin(FindingCheck.RECONCILIATION, each.pk)
        report_causes(origin, [] if is_corrected or each.has_failed else [cause])


def _covers(match: Reconciliation, earlier: Reconciliation) -> bool:
    """Returns whether the match ignores nothing that the earlier one compared, under either side's name for it."""
    shared = {match.left, match.right} & {earlier.left, earlier.right}
    return not match.ignore or all(_compared(earlier, each) <= _compared(match, each) for each in shared)


def _compared(reconciliation: Reconciliation, snapshot: str) -> set[str]:
    side = 0 if snapshot == reconciliation.left else 1
    return {folded(pair[side]) for pair in reconciliation.comparison.compared}
