"""Makes retention wait while other work may be about to show that some evidence is needed."""

from lineage_app.core.work.actions import NotYet
from lineage_app.core.work.models import Work
from lineage_app.graph.scope.actions import UPDATE_SCOPE
from lineage_app.ingest import queries as intake
from lineage_app.proofs.items.actions import SUMMARISE
from lineage_app.proofs.reconciliations.actions import COMPARE
from lineage_app.snapshots.actions import FETCH_POINTERS
from reviews.examination.actions import STUDY
from reviews.filings.tasks.line_proofs import FIND_WATCHERS, FIND_WATCHERS_OF_RUNS, TRACE_FILING
from reviews.incidents.work import SEARCH

MAY_NEED_EVIDENCE = (
    UPDATE_SCOPE,
    FETCH_POINTERS,
    SUMMARISE,
    COMPARE,
    FIND_WATCHERS,
    FIND_WATCHERS_OF_RUNS,
    TRACE_FILING,
    STUDY,
    SEARCH,
)


def wait_for_other_work() -> None:
    """Raises NotYet, so that the worker tries again later, while an event or such work is pending."""
    # In the order in which the work is handed on, or it could be missed on its way.
    if intake.pending().exists() or Work.objects.filter(kind__in=MAY_NEED_EVIDENCE).exists():
        raise NotYet
