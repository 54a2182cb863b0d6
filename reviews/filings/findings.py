"""The findings that a filing's own lines raise."""

from collections.abc import Iterable, Iterator

from django.urls import reverse

from lineage_app.common import money
from lineage_app.findings.actions import Cause, report_causes
from lineage_app.findings.models import Kind
from lineage_app.graph.keys import run_key
from lineage_app.graph.models import Run
from reviews.filings import bridges, pinning, queries
from reviews.filings.models import Filing, LineProof


def report_on_filing(filing: Filing, check: str, causes: Iterable[Cause]) -> None:
    """A correction is a new filing, so one that has been replaced has nothing left to mend."""
    is_replaced = Filing.objects.filter(queries.is_replaced(), pk=filing.pk).exists()
    report_causes(f"filing:{filing.pk}:{check}", () if is_replaced else causes)


def causes_in(filing: Filing, proofs: list[LineProof]) -> Iterator[Cause]:
    subject = f"{filing}, {filing.entity}"
    for run in Run.objects.filter(key__in={run_key(proof.pinned_run_id) for proof in proofs}):
        if mismatch := pinning.mismatch(filing, run):
            yield Cause(Kind.PERIOD_MISMATCH, subject, mismatch, filing.get_absolute_url(), run.key, run.pk)
    for proof in proofs:
        line = proof.line
        for part in proof.bridge:
            if part.kind == bridges.Kind.UNEXPLAINED and part.amount:
                message = f"{money.accounting(part.amount, symbol='$')} of the filed value is unexplained."
                yield Cause(
                    Kind.UNEXPLAINED_AMOUNT, f"{line.label} in {subject}", message, line.get_absolute_url(), line.code
                )
        for table in proof.trace.tables.values():
            if table.hop and table.reconciliation_pk and table.hop.conflicts:
                address = reverse("reconciliation", args=[table.reconciliation_pk])
                yield Cause(Kind.RECONCILIATION_BREAK, subject, table.hop.conflicts[0], address, table.snapshot)
