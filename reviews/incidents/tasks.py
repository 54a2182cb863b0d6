"""Background work: finds and measures the filings that an incident or a correction reached, and closes incidents."""

import msgspec
from django.utils import timezone

from lineage_app.core.work.actions import NotYet, request_work
from lineage_app.core.work.leases import HeldLease
from lineage_app.core.work.models import Work
from lineage_app.core.work.registry import Blocks, handles
from lineage_app.findings.notifications.actions import notify
from lineage_app.journal import actions as journal
from reviews.changes.validation.impact import proofs_digest
from reviews.filings.findings import report_on_filing
from reviews.filings.models import Filing, LaterProof, LineProof
from reviews.filings.proof_saves import require_unchanged
from reviews.filings.queries import DEFINITION, has_been_replaced, lock_filing
from reviews.filings.tasks.line_proofs import TRACE_FILING
from reviews.incidents import corrections, queries, reach
from reviews.incidents.accepted_findings import settle_findings
from reviews.incidents.actions.incidents import close_incident
from reviews.incidents.faults import Fault
from reviews.incidents.figures import Figures, Misstatement
from reviews.incidents.models import Incident, Measurement, ReachedFiling, State
from reviews.incidents.standings import TO_DECIDE, standings_of
from reviews.incidents.work import (
    CLOSE,
    FIND_OLD_ROWS,
    MEASURE,
    SEARCH,
    SETTLE_FINDINGS,
    close_settled_incidents,
    measure_unfinished_filings,
)
from reviews.proposals.actions.proposals import lock_decisions
from tieout_engine.digests import digest_of
from tieout_engine.errors import Refused
from tieout_engine.verdicts import Unproven


@handles(SEARCH, blocks=Blocks.NOTHING)
def search(work: Work, lease: HeldLease) -> None:
    """Lists the filings that rest on the fault, and the keys that match no row. Later filings are measured anyway."""
    incident = Incident.objects.get(pk=work.key)
    if incident.searched_at or not incident.is_open:
        return
    filings, unmatched = reach.filings_reached(incident.fault), reach.unmatched_keys(incident.fault)
    with lease.atomic():
        lock_decisions()
        rows = [ReachedFiling(incident=incident, filing=filing) for filing in filings]
        ReachedFiling.objects.bulk_create(rows, ignore_conflicts=True)
        incident.unmatched_keys, incident.searched_at = [list(key) for key in unmatched], timezone.now()
        incident.save(update_fields=["unmatched_keys", "searched_at"])
        facts = {"incident": incident.pk, "subject": incident.subject, "filings": queries.filings_named(incident)}
        facts |= {"unmatched_keys": len(unmatched), "unmatched_digest": incident.salted_digest(incident.unmatched_keys)}
        journal.record("incident_searched", facts | {"searched_at": incident.searched_at}, actor=None, about=[incident])
        request_work(MEASURE, [filing.pk for filing in filings])
        # One that was being traced just as the incident was opened may have been missed on both sides.
        measure_unfinished_filings()
        request_work(CLOSE, [incident.pk])


@handles(MEASURE, blocks=Blocks.FILING)
def measure_filing(work: Work, lease: HeldLease) -> None:
    """Measures a filing for each open incident, unless nothing that its figures rest on has changed."""
    filing = Filing.objects.select_related("report", "progress").defer(*DEFINITION).get(pk=work.key)
    is_gone = has_been_replaced(filing)
    if filing.progress.pending and not (is_gone or filing.progress.expired_at):
        return  # it comes here again once it has been traced
    evidence = _evidence_of(filing)
    known = {row.incident_id: row for row in filing.reached_by.all()}
    for incident in Incident.objects.filter(state=State.OPEN).order_by("pk"):
        row, basis = known.get(incident.pk), incident.salted_digest([incident.fault, evidence])
        if (row and row.basis == basis) or (is_gone and (row is None or row.measurement_id or not filing.is_frozen)):
            continue
        figures = figures_of(incident.fault, filing)
        if row or figures.lines or (figures.problem and filing in reach.filings_reached(incident.fault)):
            with lease.atomic():
                lock_decisions()
                require_unchanged(filing)
                _save(incident, filing, figures, basis)
    close_settled_incidents()


def _evidence_of(filing: Filing) -> str:
    proofs = (model.objects.filter(line__filing=filing).order_by("pk") for model in (LineProof, LaterProof))
    evidence = [list(each.values_list("evidence_digest", flat=True)) for each in proofs]
    return digest_of(filing.revision, filing.progress.expired_at, evidence)


def figures_of(fault: Fault, filing: Filing) -> Figures:
    try:
        impact = reach.measure(fault, filing, with_rows=False)
    except Refused as refusal:
        return Figures(problem=refusal.message)
    except Unproven as unproven:
        return Figures(problem=unproven.verdict.reason)
    filed = dict(filing.lines.filter(code__among=[line.code for line in impact.lines]).values_list("code", "filed"))
    # The files of moved rows would be named differently each time, and so end a decision on the same figures.
    lines = [Misstatement(msgspec.structs.replace(line, rows={}), filed[line.code]) for line in impact.lines]
    return Figures(lines, " ".join(impact.failures), impact.assumptions)


def _save(incident: Incident, filing: Filing, figures: Figures, basis: str) -> None:
    if not Incident.objects.filter(pk=incident.pk, state=State.OPEN).exists():
        return
    row, _ = incident.reached.get_or_create(filing=filing)
    measurement = Measurement(reached=row, figures_json=msgspec.json.encode(figures).decode(), **figures.summary)
    if row.measurement is None or row.measurement.digest != measurement.digest:
        facts = row.facts | figures.summary | {"figures": measurement.digest}
        facts["misstatement"] = measurement.in_words(filing.currency)
        # A filing that was only checked stays out of it: its limited auditor may not know of the incident.
        is_reached = any(each.lines_reached or each.why_unmeasured for each in (row.measurement, measurement) if each)
        about = [incident, filing] if is_reached else [incident]
        measurement.entry_id = journal.record("incident_measured", facts, actor=None, about=about)
        measurement.save()
        row.measurement = measurement
        row.save(update_fields=["measurement"])
        request_work(SETTLE_FINDINGS, [filing.pk])
        if standings_of(incident.reached.filter(pk=row.pk))[0].stage in TO_DECIDE:
            text = f"{incident} reached {filing}. It awaits a decision whether to amend."
            notify("incident_measured", text, row.get_absolute_url(), queries.deciders(incident))
    row.basis = basis
    row.save(update_fields=["basis"])


@handles(SETTLE_FINDINGS, blocks=Blocks.FILING)
def settle(work: Work, lease: HeldLease) -> None:
    settle_findings(Filing.objects.select_related("report").defer(*DEFINITION).get(pk=work.key), lease)


@handles(CLOSE, blocks=Blocks.NOTHING, is_low_priority=True)
def close_if_settled(work: Work, lease: HeldLease) -> None:
    """Closes an incident once every filing is settled.

    One that has misstated nothing stays open: it may have been named wrongly, or the filing may be yet to come.
    """
    with lease.atomic():
        lock_decisions()
        incident = Incident.objects.filter(pk=work.key, state=State.OPEN).exclude(searched_at=None).first()
        standings = standings_of(incident.reached.all()) if incident else []
        if incident and all(each.is_settled for each in standings) and any(each.was_affected for each in standings):
            # Their filings may rest on the fault. Work that has stopped asks for this again once it is done.
            unfinished = Work.objects.filter(kind__in=[TRACE_FILING, MEASURE])
            stops = set(unfinished.values_list("stopped_at", flat=True))
            if None in stops:
                raise NotYet
            if not stops:
                close_incident(incident)


@handles(FIND_OLD_ROWS, blocks=Blocks.FILING)
def find_old_rows(work: Work, lease: HeldLease) -> None:
    """Raises a finding for each signed correction whose old rows the filing rests on, and closes the others."""
    filing = Filing.objects.select_related("report", "progress").defer(*DEFINITION).get(pk=work.key)
    if filing.progress.expired_at:
        return
    causes = []
    if not has_been_replaced(filing):
        if (version := proofs_digest([filing])) is None:
            return  # tracing asks for this work again when it ends
        causes = list(corrections.causes_in(filing, version))
    with lease.atomic():
        if lock_filing(filing.pk).revision == filing.revision:
            report_on_filing(filing, corrections.CHECK, causes)
            if causes and filing.reached_by.exists():  # a risk officer may have accepted the same error already
                request_work(SETTLE_FINDINGS, [filing.pk])
