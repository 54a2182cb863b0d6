"""A column's page: what it comes from or goes into. A wide trace is folded into its datasets."""

from datetime import UTC, datetime, time
from operator import attrgetter
from typing import NamedTuple

from django import forms
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404
from django.urls import reverse

from lineage_app.core.batches import grouped
from lineage_app.core.web.addresses import address_with
from lineage_app.core.web.listings import Column, Listing, render_page
from lineage_app.core.web.serializer_forms import form_field
from lineage_app.graph import models as graph
from lineage_app.graph.serializers import TraceQuery
from lineage_app.graph.walks import DEFAULT_DEPTH, walk_columns
from reviews.pages.lineage.network import Node
from reviews.pages.lineage.views import graph_context

FOLDED_ABOVE = 200
# `unfold` is this, or the id of the first column of the dataset to show.
EVERYTHING = "all"


class WalkForm(forms.Form):
    direction = form_field(TraceQuery, "direction")
    edges = form_field(TraceQuery, "edges", label="Follow")
    as_of = forms.DateField(label="As of the end of (UTC)", required=False, widget=forms.DateInput({"type": "date"}))
    depth = form_field(
        TraceQuery, "depth", label="Hops", min_value=1, widget=forms.NumberInput({"placeholder": DEFAULT_DEPTH})
    )

    def clean_as_of(self) -> datetime | None:
        day = self.cleaned_data["as_of"]
        return datetime.combine(day, time.max, UTC) if day else None


class Reached(NamedTuple):
    distance: int
    namespace: str
    dataset: str
    name: str
    is_by_value: bool
    pk: int


def column(request: HttpRequest, column_id: int) -> HttpResponseBase:
    start = get_object_or_404(graph.Column.objects.select_related("dataset"), pk=column_id)
    form = WalkForm(request.GET)
    if not form.is_valid():
        return render_page(request, "pages/column.html", {"column": start, "form": form})
    asked = form.cleaned_data
    options = {
        "upstream": asked["direction"] != "downstream",
        "depth": asked["depth"] or DEFAULT_DEPTH,
        "as_of": asked["as_of"],
    }
    by_value = walk_columns(start, direct_only=True, **options)
    walk = by_value if asked["edges"] == "direct" else walk_columns(start, **options)
    reached = (Reached(hops, *walk.names[pk], pk in by_value.distances, pk) for pk, hops in walk.distances.items())
    rows = sorted(reached)[1:]  # without the column itself
    context = {"column": start, "form": form, "truncated": walk.truncated}
    context |= graph_context(request, Node(False, start.dataset_id), start.pk)
    side = "Upstream" if options["upstream"] else "Downstream"
    if len(rows) <= FOLDED_ABOVE:
        return render_page(request, "pages/column.html", context | {"reached": _columns(request, side, rows)})

    folds, unfold = list(grouped(rows, attrgetter("namespace", "dataset")).values()), request.GET.get("unfold")
    opened = rows if unfold == EVERYTHING else next((each for each in folds if str(each[0].pk) == unfold), None)
    context |= {
        "reached": _columns(request, side, opened) if opened else _datasets(request, side, folds),
        "wide": {"columns": len(rows), "datasets": len(folds), "hops": rows[-1].distance, "is_folded": not opened},
        "folded": _address(request, None),
        "unfolded": _address(request, EVERYTHING),
    }
    return render_page(request, "pages/column.html", context)


def _columns(request: HttpRequest, side: str, rows: list[Reached]) -> Listing:
    columns = [
        Column("Hops", "distance", "count"),
        Column("Namespace", "namespace"),
        Column("Dataset", "dataset"),
        Column("Column", "name", "code", link=lambda row: reverse("column", args=[row.pk])),
        Column("Through", lambda row: "Value" if row.is_by_value else "Filter, join or grouping"),
    ]
    return Listing(request, "reached", f"{side} columns", rows, columns, empty="None is known.")


def _datasets(request: HttpRequest, side: str, folds: list[list[Reached]]) -> Listing:
    columns = [
        Column("Hops", lambda fold: fold[0].distance, "count"),
        Column("Namespace", lambda fold: fold[0].namespace),
        Column("Dataset", lambda fold: fold[0].dataset, link=lambda fold: _address(request, fold[0].pk)),
        Column("Columns", len, "count"),
        Column("Through values", lambda fold: sum(row.is_by_value for row in fold), "count"),
    ]
    return Listing(request, "folds", f"{side} datasets", folds, columns)


def _address(request: HttpRequest, unfold: object) -> str:
    """Returns this page's address with another fold open, and its table's filter, sort and page reset."""
    return address_with(request, **{name: None for name in request.GET if name.startswith("reached-")}, unfold=unfold)
