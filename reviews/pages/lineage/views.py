"""The lineage page, and the graph as other pages include it."""

from typing import Any

from django.http import Http404, HttpRequest, HttpResponseBase

from lineage_app.core.web.listings import Column, Listing, render_page
from lineage_app.graph import models as graph
from reviews.pages.lineage.graph import Graph
from reviews.pages.lineage.network import Node
from reviews.pages.lineage.state import State


def lineage(request: HttpRequest) -> HttpResponseBase:
    centre = State(request).at
    if centre and not (graph.Job if centre.is_job else graph.Dataset).objects.filter(pk=centre.pk).exists():
        raise Http404(f"There is no {centre.noun} {centre.pk}.")
    return render_page(request, "pages/lineage.html", graph_context(request, centre))


def graph_context(request: HttpRequest, centre: Node | None, column_id: int | None = None) -> dict[str, Any]:
    """Returns what `pages/graph.html` needs. `column_id` is the column that is chosen until the reader chooses one."""
    shown = Graph(request, centre, column_id)
    columns = [
        Column("From", "start", link="start_page"),
        Column("Link", "verb"),
        Column("To", "end", link="end_page"),
        Column("Note", "note"),
    ]
    return {"graph": shown, "links": Listing(request, "links", "Links", list(shown.links()), columns, page_size=25)}
