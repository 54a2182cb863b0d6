"""The home page, and the page of a person's queue."""

from operator import itemgetter
from typing import NamedTuple

from django.db.models import Count, Q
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
from reviews.incidents.queries import visible_incidents, with_progress
from reviews.pages.first_steps import first_steps
from reviews.pages.queue import queue_of
from reviews.pages.readiness import current_filings
from reviews.pages.trends import movements_listing
from reviews.signoff.blockers import Blockers
from tieout_engine.verdicts import Status

MAX_CONCERNS = MAX_QUEUED = LINES_NAMED = 5


class Unproven(NamedTuple):
    """The lines of one filing that are unproven for one reason."""

    first_lines: list[FiledLine]
    other_lines: int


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
        "incidents": with_progress(reader, visible_incidents(reader, state="open")).items(),
        "concerns": concerns[:MAX_CONCERNS],
        "more_concerns": len(concerns) > MAX_CONCERNS,
    }
    if not reader.is_limited:
        context |= {"quarantined": intake.quarantined().count(), "pending": intake.pending_count()}
    return render_page(request, "pages/home.html", context)


def _concerns(reader: User) -> list[Unproven]:
    """Returns the first unproven lines of the latest drafts, grouped by filing and reason. Broken ones come first."""
    drafts = (
        queries.live_filings(reader).filter(progress__signed_as="").exclude(progress__broken=0, progress__recorded=0)
    )
    latest = drafts.alias(is_broken=Q(progress__broken__gt=0)).order_by("-is_broken", "-period", "id")
    ids = list(latest.values_list("pk", flat=True)[: MAX_CONCERNS + 1])
    unproven = FiledLine.objects.filter(filing__among=ids, proof__status__in=[Status.BROKEN, Status.RECORDED])
    rows = unproven.order_by("proof__status", "-filing__period", "id").values_list("pk", "filing", "proof__reason")
    groups = list(grouped(rows, itemgetter(1, 2)).values())[: MAX_CONCERNS + 1]
    lines = queries.visible_lines(reader).in_bulk([row[0] for group in groups for row in group[:LINES_NAMED]])
    return [Unproven([lines[row[0]] for row in group[:LINES_NAMED]], len(group[LINES_NAMED:])) for group in groups]


def queue_page(request: HttpRequest) -> HttpResponseBase:
    columns = [
        Column("Due", "due_on", "day"),
        Column("To do", "task", link=lambda item: item.address),
        Column("What", "what"),
        Column("Effect", "effect", "figure", on_page=lambda item: item.effect_text),
        Column("Late", lambda item: "overdue" if item.is_overdue else "", "status"),
        Column("Currency", "currency", is_shown=False),
    ]
    items = queue_of(signed_in(request))
    listing = Listing(request, "queue", "Your queue", items, columns, empty="Nothing waits for you.")
    return render_page(request, "pages/queue.html", {"listing": listing})
