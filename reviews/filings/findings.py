"""The findings that a filing's own lines raise."""

from collections.abc import Iterable, Iterator

import msgspec
from django.db.models import F, Q, QuerySet
from django.urls import reverse

from lineage_app.findings.actions import Cause, report_causes
from lineage_app.findings.models import Finding, Kind
from lineage_app.graph.keys import run_key
from lineage_app.graph.models import ExpiredRun, Run
from reviews.filings import footing, pinning, queries, replaying
from reviews.filings.models import FiledLine, Filing, LaterProof, Proof
from tieout_engine import bridges, money
from tieout_engine.digests import digest_of
from tieout_engine.text import counted
from tieout_engine.traces import Trace
from tieout_engine.verdicts import Status


def report_on_filing(filing: Filing, check: str, causes: Iterable[Cause]) -> None:
    """A correction is a new filing, so one that has been replaced has nothing left to mend."""
    report_causes(f"filing:{filing.pk}:{check}", () if queries.has_been_replaced(filing) else causes)


def causes_in(filing: Filing, proofs: list[Proof]) -> Iterator[Cause]:
    subject = f"{filing}, {filing.entity}"
    for run in Run.objects.filter(key__in={run_key(proof.pinned_run_id) for proof in proofs}):
        if mismatch := pinning.mismatch(filing, run):
            yield Cause(Kind.PERIOD_MISMATCH, subject, mismatch, filing.get_absolute_url(), run.key, run.pk)
    yield from _unproven(filing, proofs, subject)
    if expired := ExpiredRun.objects.filter(pk__in=filing.filing_runs.values("run")).count():
        message = f"The events of {counted(expired, 'run')} on its traces have expired, and cannot be examined."
        yield Cause(Kind.EVENTS_MISSING, subject, message, filing.get_absolute_url())
    for footed in footing.check(filing, {proof.line.code: proof.line.filed for proof in proofs}):
        if not footed.holds:
            message = f"{footed.rule} is out by {money.dollars(abs(footed.difference))}."
            address = f"{filing.get_absolute_url()}#footing"
            yield Cause(Kind.FOOTING_BREAK, subject, message, address, str(footed.rule), amount=abs(footed.difference))
    for proof in proofs:
        line = proof.line
        if amount := proof.unexplained:
            about, address = f"{line.label} in {subject}", line.get_absolute_url()
            message = bridges.unexplained_in_words(amount)
            yield Cause(Kind.UNEXPLAINED_AMOUNT, about, message, address, line.code, amount=abs(amount))
        for table in proof.trace.tables.values():
            if table.hop and table.reconciliation_pk and table.hop.conflicts:
                address = reverse("reconciliation", args=[table.reconciliation_pk])
                yield Cause(Kind.RECONCILIATION_BREAK, subject, table.hop.conflicts[0], address, table.snapshot)


def _unproven(filing: Filing, proofs: list[Proof], subject: str) -> Iterator[Cause]:
    """One for the lines that share all their reasons, so that a waiver never covers a reason that nobody read."""
    by_reasons: dict[tuple[str, ...], list[FiledLine]] = {}
    for proof in proofs:
        if reasons := {verdict.reason for verdict in proof.cell.verdicts if verdict.status != Status.PROVEN}:
            by_reasons.setdefault(tuple(sorted(reasons)), []).append(proof.line)
    for all_reasons, lines in by_reasons.items():
        codes = ", ".join(line.definition.number or line.code for line in lines)
        message = f"{counted(len(lines), 'line')} cannot be proven ({codes}). {' '.join(filter(None, all_reasons))}"
        yield Cause(Kind.LINE_NOT_PROVEN, subject, message, lines[0].get_absolute_url(), digest_of(all_reasons))


def runs_since_signing(filing: Filing) -> set[int]:
    """Those on the traces that later evidence has changed. The filing's own list of runs stays as it was signed."""
    changed = LaterProof.objects.filter(line__filing=filing).exclude(trace_json=F("line__proof__trace_json"))
    traces = (msgspec.json.decode(each, type=Trace) for each in changed.values_list("trace_json", flat=True).distinct())
    return {run for trace in traces for run in replaying.runs_in(trace)}


def findings_on(filing: Filing, findings: QuerySet[Finding]) -> QuerySet[Finding]:
    """Of these, the ones about the filing itself, or about a run or a snapshot on its traces."""
    is_on_a_trace = Q(run__in=filing.filing_runs.values("run")) | Q(run__in=runs_since_signing(filing))
    return findings.filter(
        Q(origin__startswith=f"filing:{filing.pk}:")
        | is_on_a_trace & ~Q(origin__startswith="filing:")
        | Q(snapshot__in=filing.traced_files.values("name"))
    )
