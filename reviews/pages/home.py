"""The home page, and the page of a person's queue."""

from operator import attrgetter

from django.db.models import Count
from django.http import HttpRequest, HttpResponseBase

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.models import User
from lineage_app.core.batches import grouped
from lineage_app.core.web.listings import Column, Listing, render_page
from lineage_app.findings.models import FindingKind, State
from lineage_app.findings.queries import visible_findings
from lineage_app.ingest import queries as intake
from reviews.filings import queries
from reviews.filings.models import FiledLine
from reviews.filings.views.filings import filings_listing
from reviews.pages.first_steps import first_steps
from reviews.pages.queue import queue_of
from reviews.pages.readiness import current_filings
from reviews.pages.trends import movements_listing
from reviews.signoff.blockers import Blockers
from tieout_engine.verdicts import Status

MAX_LINES_LOOKED_AT = 500
MAX_CONCERNS = MAX_QUEUED = 5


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


def _concerns(reader: User) -> list[list[FiledLine]]:
    """Returns the unproven lines of unsigned filings, grouped by filing and reason. Broken ones come first."""
    lines = queries.visible_lines(reader).filter(filing__in=queries.live_filings(reader), proof__is_frozen=False)
    unproven = lines.filter(proof__status__in=[Status.BROKEN, Status.RECORDED])
    first = unproven.order_by("proof__status", "-filing__period", "id")[:MAX_LINES_LOOKED_AT]
    return list(grouped(first, attrgetter("filing_id", "proof.reason")).values())


def queue_page(request: HttpRequest) -> HttpResponseBase:
    columns = [
        Column("Due", "due_on", "day"),
        Column("To do", "task", link=lambda item: item.address),
        Column("What", "what"),
        Column("Effect ($)", "effect", "amount"),
        Column("Late", lambda item: "overdue" if item.is_overdue else "", "status"),
    ]
    items = queue_of(signed_in(request))
    listing = Listing(request, "queue", "Your queue", items, columns, empty="Nothing waits for you.")
    return render_page(request, "pages/queue.html", {"listing": listing})
