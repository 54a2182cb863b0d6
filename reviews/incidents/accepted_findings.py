"""Waives a `source_corrected` finding once a risk officer has decided not to amend the filing for that same error."""

from lineage_app.core.work.leases import HeldLease
from lineage_app.findings.actions import set_waived
from lineage_app.findings.models import Finding, FindingCheck, FindingKind, State
from lineage_app.journal import actions as journal
from reviews.filings.models import Filing
from reviews.incidents import corrections, reach
from reviews.incidents.faults import BadRows
from reviews.incidents.figures import Misstatement
from reviews.incidents.standings import Stage, Standing, standings_of
from reviews.proposals.actions.proposals import lock_decisions
from reviews.proposals.models import Policy
from reviews.signoff.queries import waivers_on


def settle_findings(filing: Filing, lease: HeldLease) -> None:
    """Waives the findings that a decision covers, and opens again those whose decision has lapsed."""
    own = Finding.objects.filter(raised_by=FindingCheck.FILING, checked_id=filing.pk, kind=FindingKind.SOURCE_CORRECTED)
    accepted = [each for each in standings_of(filing.reached_by.all()) if each.stage == Stage.ACCEPTED]
    for finding in own.exclude(state=State.CLOSED):
        faults = corrections.faults_of(finding) if accepted else []
        covers = [next((each for each in accepted if _is_same_error(each, fault)), None) for fault in faults]
        is_covered = bool(covers) and all(covers)
        with lease.atomic():
            policy = lock_decisions()
            now = own.select_for_update().get(pk=finding.pk)
            if now.message != finding.message:
                continue  # whatever changed it has asked for this work again
            if is_covered and now.state == State.OPEN:
                _waive(now, list(filter(None, covers)), policy)
            elif not is_covered and now.state == State.WAIVED and not waivers_on(filing).filter(finding=now).exists():
                set_waived(now, False, actor=None)


def _waive(finding: Finding, covers: list[Standing], policy: Policy) -> None:
    """Waives it, unless the policy wants two officers for that. A decision is one's, so it then needs a proposal."""
    is_measured = not any(each.measurement and each.measurement.why_unmeasured for each in covers)
    if policy.approvers_for_effect(finding.amount if is_measured else None, finding.currency) > 1:
        return
    for each in covers:
        assert each.decision
        facts = each.reached.facts | {"finding": finding.pk, "decision_entry": each.decision.entry_id}
        facts["decided_by"] = each.decision.made_by.username
        journal.record("incident_settled_finding", facts, actor=None, about=[each.reached.incident, finding])
    set_waived(finding, True, actor=None)


def _is_same_error(accepted: Standing, fault: BadRows) -> bool:
    """Returns whether a correction is the error that was accepted, and moves the same lines by the same amounts.

    Where the incident named the rows in another way, the correction has to end that error, and all be measured.
    """
    incident, measurement = accepted.reached.incident, accepted.measurement
    assert measurement
    others = incident.reached.select_related("measurement").defer("measurement__figures_json")

    def is_misstated_on(snapshot: str) -> bool:
        rows = others.filter(filing__traced_files__name=snapshot)
        return any(row.measurement is None or row.measurement.is_affected for row in rows)

    if incident.fault != fault and (
        measurement.why_unmeasured or not is_misstated_on(fault.wrong) or is_misstated_on(fault.corrected)
    ):
        return False
    found = [Misstatement(line, None) for line in reach.measure(fault, accepted.filing, with_rows=False).lines]
    return _amounts(found) == _amounts(measurement.figures.lines)


def _amounts(lines: list[Misstatement]) -> dict[str, object]:
    return {line.impact.code: line.amount for line in lines if line.amount != 0}
