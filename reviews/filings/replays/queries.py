from lineage_app.core.work.queries import is_queued
from lineage_app.proofs.replays.actions import REVIEW_RUN
from reviews.filings.models import Filing
from reviews.filings.tasks.line_proofs import TRACE_FILING


def is_being_replayed(filing: Filing) -> bool:
    return is_queued(TRACE_FILING, [filing.pk]) or is_queued(REVIEW_RUN, filing.run_ids())
