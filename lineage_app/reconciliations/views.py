from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.roles import Ability
from lineage_app.reconciliations import actions, queries, sides
from lineage_app.reconciliations.differences import listing_columns
from lineage_app.reconciliations.forms import ReconciliationForm
from lineage_app.web.forms import refusals_shown_on
from lineage_app.web.listings import Column, Listing, render_page


def reconciliation_list(request: HttpRequest) -> HttpResponseBase:
    reader = signed_in(request)
    columns = [
        Column("Reconciliation", str, link="", sort="id"),
        Column("Left", "left", "hash"),
        Column("Right", "right", "hash"),
        Column("State", lambda each: each.state.label, sort="outcome__state"),
        Column("Result", lambda each: each.comparison.summary),
        Column("Started by", "started_by.username"),
        Column("Started", "started_at", "time"),
    ]
    rows, search = queries.visible_reconciliations(reader), ["left", "right", "outcome__state", "started_by__username"]
    empty = "None yet. Upload an export and a snapshot of its original, and an engineer or preparer can compare them."
    listing = Listing(request, "reconciliations", "Reconciliations", rows, columns, search, empty=empty)
    context = {"listing": listing}
    return render_page(request, "reconciliations/reconciliations.html", context)


def new_reconciliation(request: HttpRequest) -> HttpResponseBase:
    actor = signed_in(request, able_to=Ability.RECONCILE)
    form = ReconciliationForm(request.POST or None, initial=request.GET.dict())
    if form.is_valid():
        with refusals_shown_on(form):
            return redirect(actions.start_reconciliation(**form.cleaned_data, actor=actor))
    return render(request, "reconciliations/new_reconciliation.html", {"form": form})


def reconciliation(request: HttpRequest, reconciliation_id: int) -> HttpResponseBase:
    reader = signed_in(request)
    shown = get_object_or_404(queries.visible_reconciliations(reader), pk=reconciliation_id)
    context = {
        "reconciliation": shown,
        "found": shown.comparison,
        "datasets": [sides.datasets_with(snapshot)[:5] for snapshot in (shown.left, shown.right)],
    }
    if reader.can(Ability.READ_ROWS) and (rows := queries.differences_of(shown, reader=reader)):
        columns = listing_columns(["Difference", "Key", "Column", "Left", "Right"])
        context["differences"] = Listing(request, "differences", "Differences", rows, columns)
    return render_page(request, "reconciliations/reconciliation.html", context)


urlpatterns = [
    path("reconciliations", reconciliation_list, name="reconciliations"),
    path("new-reconciliation", new_reconciliation, name="new-reconciliation"),
    path("reconciliations/<int:reconciliation_id>", reconciliation, name="reconciliation"),
]
