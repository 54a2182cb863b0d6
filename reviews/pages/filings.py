"""A filing's page, from which a close is run: its schedules, what needs attention, and its tools."""

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponseBase

from lineage_app.accounts.authentication import signed_in
from lineage_app.core.web.listings import is_asked_for, render_page
from reviews.filings import queries
from reviews.filings.models import FiledLine, Filing
from reviews.pages.figures import Figures
from reviews.signoff import queries as signoff
from reviews.signoff.blockers import blockers_of
from reviews.signoff.listings import schedules_listing
from reviews.signoff.standing import Standing
from tieout_engine.verdicts import Status


def filing(request: HttpRequest, filing_id: int) -> HttpResponseBase:
    reader = signed_in(request)
    shown = queries.find_filing(reader, filing_id)
    standing = Standing(reader, shown)
    counts = standing.counts
    context = {
        "filing": shown,
        "standing": standing,
        "counts": [(status, counts[status]) for status in reversed(Status) if counts[status]],
        "signoff": {
            "signatures": list(shown.signatures.all()),
            "next": signoff.next_meaning(shown),
            "blockers": blockers_of(shown, reader=reader),
            "is_replaced": queries.has_been_replaced(shown),
        },
        "overturned": _overturned(shown),
        "is_pending": counts[Status.PENDING],
        "has_unproven": counts[Status.RECORDED] or counts[Status.BROKEN],
    }
    if standing.is_short or is_asked_for(request, "lines"):
        context["lines"] = Figures(standing).listing(request, standing.lines)
    if not standing.is_short:
        context["schedules"] = schedules_listing(request, standing)
    return render_page(request, "pages/filing.html", context, export_prefix=shown.export_prefix)


def _overturned(shown: Filing) -> QuerySet[FiledLine]:
    """Returns the lines that were signed as proven, and that today's engine does not prove on the same evidence."""
    lines = shown.lines.filter(proof__status=Status.PROVEN, later_proof__is_due_to_engine=True)
    return lines.filter(later_proof__status__in=[Status.BROKEN, Status.RECORDED])
