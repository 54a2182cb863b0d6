"""Finds the filings and lines that rest on runs which a revocation leaves, or would leave, without an approval."""

from datetime import date
from operator import attrgetter

from django.db.models import QuerySet

from lineage_app.core.batches import grouped
from lineage_app.graph.models import Run
from reviews.changes import queries
from reviews.filings.models import FiledLine, Filing, FilingRun
from reviews.filings.queries import is_replaced, traces_with
from reviews.proposals.models import Proposal, State
from tieout_engine.sql.fingerprint import PERIOD


def runs_in_doubt(proposal: Proposal, last_day: date | None) -> QuerySet[Run]:
    """Returns the runs under filings that revoking it with this last day would uncover, or that revoking it has."""
    under_filings = FilingRun.objects.values("run")
    if proposal.state == State.APPROVED:
        return queries.runs_losing_cover(proposal, last_day).filter(pk__in=under_filings)
    if proposal.state != State.REVOKED:
        return Run.objects.none()
    jobs = set(proposal.candidates.values_list("job_key", flat=True))
    by_job = grouped(queries.candidates_of(*jobs), attrgetter("job_key"))

    def is_uncovered(run: Run) -> bool:
        candidates, version = by_job[run.job.key], (run.version.fingerprint, run.parameters.get(PERIOD))
        was_its_version = any(each.proposal_id == proposal.pk and each.is_version(*version) for each in candidates)
        return was_its_version and not queries.approvals_of(run, candidates)

    runs = Run.objects.filter(job__key__among=jobs, pk__in=under_filings).select_related("job", "version")
    return Run.objects.filter(pk__among=[run.pk for run in runs.iterator(1000) if is_uncovered(run)])


def filings_on_runs(runs: QuerySet[Run]) -> QuerySet[Filing]:
    """Returns the unreplaced filings that rest on any of the runs, oldest period first."""
    resting = FilingRun.objects.filter(run__in=runs.order_by().values("pk")).values("filing")
    return Filing.objects.filter(~is_replaced(), pk__in=resting).order_by("period", "entity", "pk")


def lines_on_runs(filings: QuerySet[Filing], runs: QuerySet[Run]) -> QuerySet[FiledLine]:
    run_ids = set(runs.values_list("pk", flat=True))
    traces = traces_with(filings, lambda table: table.run is not None and not run_ids.isdisjoint(table.run.run_pks))
    digests = {digest for some in traces.values() for digest in some}
    return FiledLine.objects.numbers().filter(filing__among=list(traces), proof__trace_document__among=digests)
