"""Background work: traces and proves a filing's lines, and does so again when evidence that bears on them arrives."""

from operator import itemgetter

from django.db import transaction
from django.db.models import QuerySet

from lineage_app.core.database.bulk import insert_rows
from lineage_app.core.work.actions import NotYet, request_work
from lineage_app.core.work.hooks import flow
from lineage_app.core.work.leases import HeldLease
from lineage_app.core.work.models import Work
from lineage_app.core.work.queries import is_queued
from lineage_app.core.work.registry import Blocks, handles
from lineage_app.findings.models import Finding
from lineage_app.graph.quality.tested_data import tests_in
from lineage_app.graph.scope.models import ScopedRun
from lineage_app.graph.streams import only_added_to
from lineage_app.ingest import queries as intake
from lineage_app.proofs.items.actions import SUMMARISE
from lineage_app.proofs.items.queries import runs_of_pipelines
from lineage_app.proofs.reconciliations import traces
from lineage_app.proofs.replays.actions import REVIEW_RUN
from reviews.filings import failed_tests, findings
from reviews.filings.line_traces import trace_and_watch
from reviews.filings.models import Filing, FilingRun, NoNumber, TracedRun, Watch
from reviews.filings.proof_saves import require_unchanged
from reviews.filings.proof_updates import proofs_in, update_proofs
from reviews.filings.queries import DEFINITION, last_pinned_by
from reviews.filings.traced_files import add_traced_files
from tieout_engine.daily.builds import repeated_runs
from tieout_engine.traces import Trace

TRACE_FILING = "filings.trace"
FIND_WATCHERS = "filings.find_watchers"
FIND_WATCHERS_OF_RUNS = "filings.find_watchers_of_runs"


def is_being_replayed(filing: Filing) -> bool:
    return is_queued(TRACE_FILING, [filing.pk]) or is_queued(REVIEW_RUN, filing.run_ids())


@handles(FIND_WATCHERS, blocks=Blocks.WATCHERS)
def find_watchers(work: Work, lease: HeldLease) -> None:
    """Queues every filing that watches a dataset or snapshot for which evidence has arrived."""
    request_work(TRACE_FILING, _watches_of(work.detail or []).values_list("filing_id", flat=True))


@handles(FIND_WATCHERS_OF_RUNS, blocks=Blocks.WATCHERS, subjects_in=itemgetter("subjects"))
def find_watchers_of_runs(work: Work, lease: HeldLease) -> None:
    """Does the same for some runs' events, but passes over the filings that a stream's later batches cannot change."""
    assert work.detail
    watches = list(_watches_of(work.detail["subjects"]).values_list("filing", "subject", "until"))
    began = only_added_to(work.detail["runs"]) if any(until for *_, until in watches) else {}
    request_work(TRACE_FILING, (pk for pk, key, until in watches if not (until and began.get(key, until) > until)))


def _watches_of(arrived: list[str]) -> QuerySet[Watch]:
    return Watch.objects.filter(subject__among=[*arrived, *traces.subjects_for(arrived)])


@handles(TRACE_FILING, blocks=Blocks.FILING)
def trace_filing(work: Work, lease: HeldLease) -> None:
    """Traces a filing's lines, proves those whose evidence has changed, and brings its findings up to date."""
    filing = Filing.objects.select_related("report").defer(*DEFINITION).get(pk=work.key)
    if filing.progress.expired_at:
        return
    if intake.is_any_pending_before(last_pinned_by(filing)):
        raise NotYet  # what was acknowledged before the filing was made or refreshed is part of it
    # Read before the trace, which has whatever was summarised by then.
    awaited = runs_of_pipelines(Work.objects.filter(kind=SUMMARISE, failures=0).values_list("key", flat=True))
    whole, groups = trace_and_watch(filing)
    if awaited & whole.run_pks:
        raise NotYet  # without its item records, a hop would be called broken
    _add_traced_runs(filing, whole.run_pks)
    add_traced_files([filing.pk], {table.snapshot for table in whole.tables.values() if table.snapshot})

    update_proofs(filing, whole, groups, lease)
    # A filing does not rest on a run that only blank lines point at.
    used = [group for group in groups if any(proof.status not in list(NoNumber) for proof in group.proofs)]
    run_ids = {pk for group in used for pk in group.trace.run_pks}
    causes = list(findings.causes_in(filing, sorted(proofs_in(groups), key=lambda proof: proof.line.position)))
    rests_on = Trace({key: table for group in used for key, table in group.trace.tables.items()})
    tests = tests_in(rests_on)
    causes += failed_tests.causes_in(filing, used, tests)
    # So that a test's events are kept for as long as the filing is.
    _add_traced_runs(filing, {pk for some in tests.values() for each in some if (pk := each.result.run_id)})
    approvals = dict(ScopedRun.objects.filter(run__among=run_ids).values_list("run", "proposal_id"))
    repeated = repeated_runs(rests_on, approvals)
    # A run with a finding is checked itself, so that the finding can close.
    repeated -= set(Finding.objects.filter(run__among=repeated, closed_at=None).values_list("run", flat=True))
    with lease.atomic():
        require_unchanged(filing)
        _update_filing_runs(filing, run_ids)
        findings.report_on_filing(filing, "lines", causes)
        flow.filing_traced(filing, run_ids, whole.folded_run_pks | repeated)


def _add_traced_runs(filing: Filing, run_ids: set[int]) -> None:
    # Only the holder of the filing's lease adds any.
    if new := run_ids and run_ids.difference(filing.traced_runs.values_list("run", flat=True)):
        with transaction.atomic():
            insert_rows(TracedRun, ["filing_id", "run_id"], ((filing.pk, pk) for pk in sorted(new)))


def _update_filing_runs(filing: Filing, run_ids: set[int]) -> None:
    if not filing.is_frozen:
        known = filing.run_ids()
        filing.filing_runs.filter(run__among=known - run_ids).delete()
        insert_rows(FilingRun, ["filing_id", "run_id"], ((filing.pk, pk) for pk in sorted(run_ids - known)))
