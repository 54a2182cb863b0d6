"""The list of datasets, and a dataset's page."""

from functools import partial
from typing import Any

from django.contrib import messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.catalog.queries import entry_of
from lineage_app.core.web.forms import refusals_shown_on
from lineage_app.core.web.listings import Column, Listing, render_page
from lineage_app.formats.catalog import Topic
from lineage_app.graph import aliases
from lineage_app.graph import models as graph
from lineage_app.graph.quality.listings import tests_listing
from lineage_app.graph.quality.queries import latest_tests
from lineage_app.graph.quality.tested_data import Evidence, worst_first
from lineage_app.graph.scope.queries import why_in_scope
from lineage_app.graph.tags import DatasetMetadata, metadata_of
from lineage_app.proofs.reconciliations.listings import of_announcements
from reviews.changes.actions.scope_removals import can_leave
from reviews.changes.corrections.actions import add_tag
from reviews.changes.corrections.forms import TagForm
from reviews.changes.corrections.queries import corrections_of
from reviews.changes.corrections.sources import add_suggestions, sources_behind
from reviews.examination.studies import InProgress
from reviews.filings import queries
from reviews.filings.views.filings import filings_listing
from reviews.pages import listings
from reviews.pages.lineage.network import Node
from reviews.pages.lineage.views import graph_context
from tieout_engine.tags import TagKey


def dataset_list(request: HttpRequest) -> HttpResponseBase:
    listing = listings.named(request, graph.Dataset.objects.all(), "dataset")
    return render_page(request, "pages/list.html", {"listing": listing})


def dataset(request: HttpRequest, dataset_id: int) -> HttpResponseBase:
    reader = signed_in(request)
    if request.method == "POST":
        reader.require(Ability.TAG_DATASETS)
    shown, form = get_object_or_404(graph.Dataset, pk=dataset_id), TagForm(request.POST or None)
    if form.is_valid():
        with refusals_shown_on(form):
            if proposal := add_tag(shown, **form.cleaned_data, actor=reader):
                return redirect(proposal)
            messages.success(request, "Tagged. Filings that rest on this dataset will be traced again.")
            return redirect(shown)
    known, names = metadata_of(shown.pk), aliases.ids_of(shown)
    context = {
        "dataset": shown,
        **graph_context(request, Node(False, shown.pk)),
        "form": form,
        "tags": known.tags,
        "has_removable_tags": any(tag.key != TagKey.SCOPE for tag in known.tags),
        "has_symlinks": len(names) > 1 and aliases.symlinks_of(shown).exists(),
        **_as_source(shown, reader),
        "snapshots": of_announcements(request, shown),
        "other_names": aliases.other_names(shown),
        "corrections": corrections_of(reader, shown),
        "because": why_in_scope(shown),
        "can_leave_scope": partial(can_leave, shown),
        "writers": graph.Job.objects.filter(writes__dataset__in=names).distinct().order_by("name"),
        "columns": _columns(request, shown, known),
        "tests": _tests(request, shown),
        "writes": listings.runs(request, _runs("outputs", "written_at", names), name="writes", caption="Written by"),
        "reads": listings.runs(request, _runs("inputs", "read_at", names), name="reads", caption="Read by"),
        "filings": filings_listing(request, queries.filings_resting_on(reader, shown)),
    }
    return render_page(request, "pages/dataset.html", context)


def _as_source(shown: graph.Dataset, reader: User) -> dict[str, Any]:
    """Returns what a source lacks, with a key to offer, for someone who could propose that."""
    if not (reader.can(Ability.CORRECT_LINEAGE) and (sources := sources_behind(shown, reader))):
        return {}
    try:
        add_suggestions(each for each in sources if not each.key)
    except InProgress:
        return {"source": sources[0], "is_looking_for_key": True}
    return {"source": sources[0]}


def _tests(request: HttpRequest, shown: graph.Dataset) -> Listing:
    latest = map(Evidence, latest_tests([shown.pk])[shown.pk])
    return tests_listing(request, worst_first(latest), "Latest result of each test")


def _runs(side: str, time: str, names: list[int]) -> QuerySet[graph.Run]:
    """Returns the runs that use it, latest first. That is an index's order, so a page does not read all history."""
    runs = graph.Run.objects.filter(**{f"{side}__dataset__in": names})
    if len(names) > 1:  # a run that uses two of them is listed once
        return graph.Run.objects.filter(pk__in=runs)
    return runs.order_by(f"-{side}__{time}", "-id")


def _columns(request: HttpRequest, shown: graph.Dataset, known: DatasetMetadata) -> Listing:
    types, order = dict(known.fields), {field.name: position for position, field in enumerate(known.fields)}
    entry = entry_of(shown)

    def remark(each: graph.Column) -> str:
        if not each.is_declared:
            return "In no schema; known from lineage"
        return "" if each.name in types or each.name.partition(".")[0] in types else "Not in the latest schema"

    columns = [
        Column("Column", "name", "code", link=""),
        Column("Type", lambda each: types.get(each.name), "code"),
        Column("Tags", lambda each: ", ".join(tag.key for tag in known.tags if tag.field == each.name), "code"),
        Column("Definition", lambda each: entry.definition(each.name).text),
        Column("Note", remark),
    ]
    if any(topic == Topic.OWNERS and column for topic, column in entry.stated | entry.manual):
        columns.insert(-1, Column("Owner", lambda each: entry.owners(each.name).listed))
    # Under this name first, and then those that only another name has.
    every = graph.Column.objects.filter(dataset__in=aliases.ids_of(shown))
    by_name = {each.name: each for each in sorted(every, key=lambda each: (each.dataset_id == shown.pk, each.pk))}
    rows = sorted(by_name.values(), key=lambda each: (order.get(each.name.partition(".")[0], len(order)), each.name))
    return Listing(request, "columns", "Columns", rows, columns, empty="No event has named its columns.")
