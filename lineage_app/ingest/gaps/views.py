from django.http import HttpRequest, HttpResponseBase
from django.urls import path

from lineage_app.accounts.authentication import signed_in
from lineage_app.core.web.listings import Column, Listing, render_page
from lineage_app.findings.models import Finding, State
from lineage_app.graph.scope.models import Root
from lineage_app.ingest.gaps import queries

BAR_WIDTH, CHART_HEIGHT = 40, 120


def gaps(request: HttpRequest) -> HttpResponseBase:
    reader = signed_in(request)
    days = queries.by_day(reader)
    tallest = max(1, *(day.open_at_end + day.closed for day in days))
    bars = [
        {
            "day": day,
            "x": number * BAR_WIDTH,
            "open": (open_height := round(CHART_HEIGHT * day.open_at_end / tallest)),
            "closed": (closed_height := round(CHART_HEIGHT * day.closed / tallest)),
            "open_top": CHART_HEIGHT - open_height,
            "closed_top": CHART_HEIGHT - open_height - closed_height,
        }
        for number, day in enumerate(days)
    ]
    at_risk: dict[Finding, list[Root]] = {}

    def count_at_risk(gap: Finding) -> int:
        if gap not in at_risk:  # first for the page's rows, and then for the rest of an export
            at_risk.update(queries.lines_at_risk([gap, *(listing.selected if at_risk else listing.page)]))
        return len(at_risk[gap])

    columns = [
        Column("Gap", Finding.get_kind_display, link="", sort="kind"),
        Column("About", "subject", link=lambda gap: gap.address),
        Column("What is missing", "message"),
        Column("Lines at risk", count_at_risk, "count", link=""),
        Column("Opened", "opened_at", "time"),
    ]
    rows, search = queries.visible_gaps(reader, state=State.OPEN), ["kind", "subject", "message"]
    by_day = [
        Column("Day", "day", "day"),
        Column("Opened", "opened", "count"),
        Column("Closed", "closed", "count"),
        Column("Open at its end", "open_at_end", "count"),
    ]
    listing = Listing(request, "gaps", "Open gaps", rows, columns, search, 20, "No evidence is known to be missing.")
    context = {
        "bars": bars,
        "gaps": listing,
        "days": Listing(request, "days", "Gaps by day", days[::-1], by_day),
    }
    return render_page(request, "gaps/gaps.html", context)


urlpatterns = [path("gaps", gaps, name="gaps")]
