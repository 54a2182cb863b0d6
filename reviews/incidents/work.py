"""Names the kinds of background work, which `tasks` does, and requests it when a filing changes."""

from lineage_app.core.work.actions import request_work
from reviews.filings.models import ATTESTED, Filing
from reviews.filings.queries import is_replaced
from reviews.incidents.models import Incident, State

# For an incident.
SEARCH = "incidents.search"
CLOSE = "incidents.close"
# For a filing.
FIND_OLD_ROWS = "incidents.find_old_rows"
MEASURE = "incidents.measure"
SETTLE_FINDINGS = "incidents.settle_findings"


def measure_for_open_incidents(filing: Filing) -> None:
    if Incident.objects.filter(state=State.OPEN).exists():
        request_work(MEASURE, [filing.pk])


def measure_unfinished_filings() -> None:
    """Has each filing that still lacks a signature measured. Until then, it cannot be signed."""
    unfinished = Filing.objects.filter(~is_replaced()).exclude(progress__signed_as=ATTESTED)
    request_work(MEASURE, unfinished.values_list("pk", flat=True))


def close_settled_incidents() -> None:
    request_work(CLOSE, Incident.objects.filter(state=State.OPEN).values_list("pk", flat=True))
