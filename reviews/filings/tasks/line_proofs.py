"""Background work: traces and proves a filing's lines, and does so again when evidence that bears on them arrives."""

from lineage_app.core.work.actions import NotYet, request_work
from lineage_app.core.work.hooks import flow
from lineage_app.core.work.leases import HeldLease
from lineage_app.core.work.models import Work
from lineage_app.core.work.queries import is_queued
from lineage_app.core.work.registry import Blocks, handles
from lineage_app.ingest import queries as intake
from lineage_app.proofs.reconciliations import traces
from lineage_app.proofs.replays.actions import REVIEW_RUN
from reviews.filings import findings
from reviews.filings.line_traces import trace_and_watch
from reviews.filings.models import Filing, FilingRun, TracedRun, Watch
from reviews.filings.proof_updates import update_proofs
from reviews.filings.traced_files import add_traced_files

TRACE_FILING = "filings.trace"
FIND_WATCHERS = "filings.find_watchers"


def is_being_replayed(filing: Filing) -> bool:
    return is_queued(TRACE_FILING, [filing.pk]) or is_queued(REVIEW_RUN, filing.run_ids())


@handles(FIND_WATCHERS, blocks=Blocks.WATCHERS)
def find_watchers(work: Work, lease: HeldLease) -> None:
    """Queues every filing that watches a dataset or snapshot for which evidence has arrived."""
    arrived = work.detail or []
    watches = Watch.objects.filter(subject__among=[*arrived, *traces.subjects_for(arrived)])
    request_work(TRACE_FILING, watches.values_list("filing_id", flat=True))


@handles(TRACE_FILING, blocks=Blocks.FILING)
def trace_filing(work: Work, lease: HeldLease) -> None:
    """Traces a filing's lines, proves those whose evidence has changed, and brings its findings up to date."""
    filing = Filing.objects.get(pk=work.key)
    if filing.progress.expired_at:
        return
    if intake.is_any_pending_before(filing.entry_id):
        raise NotYet  # what was acknowledged before the filing was made is part of it
    whole, lines = trace_and_watch(filing)
    run_ids = whole.run_pks
    TracedRun.objects.bulk_create([TracedRun(filing=filing, run_id=pk) for pk in run_ids], ignore_conflicts=True)
    add_traced_files([filing.pk], {table.snapshot for table in whole.tables.values() if table.snapshot})

    update_proofs(filing, whole, lines, lease)
    with lease.atomic():
        _update_filing_runs(filing, run_ids)
        findings.report_on_filing(filing, "lines", findings.causes_in(filing, [line.proof for line in lines]))
        flow.filing_traced(filing, run_ids)


def _update_filing_runs(filing: Filing, run_ids: set[int]) -> None:
    if not hasattr(filing, "freeze"):
        known = filing.run_ids()
        filing.filing_runs.filter(run__in=known - run_ids).delete()
        FilingRun.objects.bulk_create(FilingRun(filing=filing, run_id=pk) for pk in run_ids - known)
