"""The page of critical data elements."""

from collections import Counter
from functools import partial

from django.http import Http404, HttpRequest, HttpResponseBase
from django.urls import path, reverse

from lineage_app.accounts.authentication import signed_in
from lineage_app.core.web.addresses import address_with
from lineage_app.core.web.listings import Column, Listing, render_page
from reviews.owners.elements import ANY_LACK, CODES_LISTED, Element, Lack, elements_of, filings_in_view, lacking
from reviews.owners.serializers import ElementsQuery
from tieout_engine.errors import BadInput

_FILTERS = {"": "All", ANY_LACK: "Anything missing", **dict(Lack.choices())}


def data_elements(request: HttpRequest) -> HttpResponseBase:
    reader, query = signed_in(request), ElementsQuery(data=request.GET)
    if not query.is_valid():
        raise BadInput(f"The address has a value for {' and '.join(query.errors)} that this page cannot use.")
    asked = query.validated_data
    filings = filings_in_view(reader, asked["filing"], asked["line"])
    elements = elements_of(reader, filings, asked["line"])
    context = {
        "filings": filings,
        "filing": filings[0] if asked["filing"] else None,
        "code": asked["line"],
        "pending": sum(each.progress.pending for each in filings),
    }
    if "column" in request.GET:
        chosen = next((each for each in elements if str(each.column_id) == request.GET["column"]), None)
        if chosen is None:
            raise Http404("That column feeds none of these lines.")
        context |= {"element": chosen, "listing": _lines(request, chosen)}
        return render_page(request, "owners/element.html", context)
    address = partial(address_with, request, **{"elements-page": None})
    context["filters"] = [
        (label, len(lacking(elements, value)), address(missing=value or None), value == asked["missing"])
        for value, label in _FILTERS.items()
    ]
    empty = "None lacks that." if elements else "No filed line has been traced yet."
    context["listing"] = _elements(request, lacking(elements, asked["missing"]), empty)
    return render_page(request, "owners/elements.html", context)


def _elements(request: HttpRequest, rows: list[Element], empty: str) -> Listing:
    def its_lines(element: Element) -> str | None:
        return address_with(request, column=element.column_id) if element.column_id else None

    columns = [
        Column("Namespace", "feed.table.namespace", is_shown=False),
        Column("Dataset", "feed.table.name", link=lambda row: reverse("dataset", args=[row.feed.table.dataset_pk])),
        Column("Column", "feed.column", "code", link=lambda row: row.address),
        Column("Stage", "feed.stage.label"),
        Column("Used for", "feed.use.label"),
        Column("Owner", "owners.listed"),
        Column("Definition", "definition.text"),
        Column("Tests", lambda row: "; ".join(f"{t.name}: {t.outcome}" for t in row.tests), on_page=_outcomes),
        Column("Lines", "feed.line_count", "count", link=its_lines),
        Column("Line codes", _codes, is_shown=False),
        Column("Missing", lambda row: ", ".join(row.missing).capitalize()),
    ]
    return Listing(request, "elements", "Critical data elements", rows, columns, empty=empty)


def _outcomes(element: Element) -> str:
    return ", ".join(f"{count} {outcome}" for outcome, count in Counter(t.outcome for t in element.tests).items())


def _codes(element: Element) -> str:
    more = element.feed.line_count - CODES_LISTED
    return ", ".join(element.codes) + f" and {more:,} more lines" * (more > 0)


def _lines(request: HttpRequest, element: Element) -> Listing:
    columns = [
        Column("Line", "code", "code", link=lambda row: reverse("line", args=[row.filing.pk, row.code])),
        Column("Report", "filing.title", link="filing"),
        Column("Entity", "filing.entity"),
        Column("Period", "filing.period", "day"),
    ]
    return Listing(request, "lines", "Lines that it feeds", list(element.feed.lines()), columns)


urlpatterns = [path("data-elements", data_elements, name="data-elements")]
