from dataclasses import dataclass, field

from django.db.models import Count
from django.http import HttpRequest, HttpResponseBase

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.models import User
from lineage_app.core.web.listings import render_page
from lineage_app.findings.models import FindingKind, State
from lineage_app.findings.queries import visible_findings
from lineage_app.ingest import queries as intake
from reviews.filings import queries
from reviews.filings.models import FiledLine, Filing
from reviews.filings.views.filings import filings_listing
from reviews.pages.first_steps import first_steps
from reviews.pages.queue import queue_of
from reviews.pages.readiness import current_filings
from reviews.pages.trends import movements_listing
from reviews.signoff.queries import Blockers
from tieout_engine.verdicts import Status

MAX_LINES_LOOKED_AT = 500
MAX_CONCERNS = MAX_QUEUED = 5


@dataclass
class Concern:
    """The lines of one filing that are not proven for one reason."""

    filing: Filing
    status: str
    reason: str
    lines: list[FiledLine] = field(default_factory=list)


def home(request: HttpRequest) -> HttpResponseBase:
    reader = signed_in(request)
    blockers = Blockers(reader)
    guide = first_steps(reader, blockers)  # first, since it stops refreshing the page once it finds no work under way
    filings, concerns = queries.visible_filings(reader), _concerns(reader)
    queue = queue_of(reader, blockers)
    by_kind = visible_findings(reader, state=State.OPEN).order_by("kind").values_list("kind").annotate(Count("id"))
    context = {
        "current": [(each, movements_listing(request, each.trends)) for each in current_filings(reader, blockers)],
        "first_steps": guide,
        "filings": filings_listing(request, filings),
        "queue": queue[:MAX_QUEUED],
        "queue_length": len(queue),
        "open_findings": [(FindingKind(kind), count) for kind, count in by_kind],
        "concerns": concerns[:MAX_CONCERNS],
        "more_concerns": len(concerns) > MAX_CONCERNS,
    }
    if not reader.is_limited:
        context |= {"quarantined": intake.quarantined().count(), "pending": intake.pending_count()}
    return render_page(request, "pages/home.html", context)


def _concerns(reader: User) -> list[Concern]:
    """Broken first. A filing that is signed, replaced or expired needs nobody."""
    replaced = queries.is_replaced("filing__")
    lines = queries.visible_lines(reader).filter(
        ~replaced,
        filing__progress__expired_at=None,
        proof__is_frozen=False,
        proof__status__in=[Status.BROKEN, Status.RECORDED],
    )
    concerns: dict[tuple[int, str], Concern] = {}
    for line in lines.order_by("proof__status", "-filing__period", "id")[:MAX_LINES_LOOKED_AT]:
        concern = Concern(line.filing, line.proof.status, line.proof.reason)
        concerns.setdefault((line.filing_id, line.proof.reason), concern).lines.append(line)
    return list(concerns.values())
