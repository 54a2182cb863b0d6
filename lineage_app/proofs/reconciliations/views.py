from django.contrib import messages
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.roles import Ability
from lineage_app.core.web.forms import refusals_shown_on
from lineage_app.core.web.listings import render_page
from lineage_app.proofs.reconciliations import actions, listings, queries, sides
from lineage_app.proofs.reconciliations.forms import ReconciliationForm
from lineage_app.snapshots.queries import snapshot_statuses, when_expired
from tieout_engine.formats.encodings import is_code_page


def reconciliation_list(request: HttpRequest) -> HttpResponseBase:
    reader = signed_in(request)
    sides.index_dataset_events()
    context = {"listing": listings.of_reconciliations(request, list(queries.visible_reconciliations(reader)))}
    return render_page(request, "reconciliations/reconciliations.html", context)


def new_reconciliation(request: HttpRequest) -> HttpResponseBase:
    actor = signed_in(request).require(Ability.RECONCILE)
    form = ReconciliationForm(request.POST or None, request.FILES or None, initial=request.GET.dict())
    for note in form.store_files(actor) if form.is_bound else ():
        messages.info(request, note)
    if form.is_valid():
        with refusals_shown_on(form):
            return redirect(actions.start_reconciliation(**form.arguments(), actor=actor))
    return render(request, "reconciliations/new_reconciliation.html", {"form": form})


def reconciliation(request: HttpRequest, reconciliation_id: int) -> HttpResponseBase:
    reader = signed_in(request)
    shown = get_object_or_404(queries.visible_reconciliations(reader), pk=reconciliation_id)
    both = shown.left, shown.right
    context: dict[str, object] = {
        "reconciliation": shown,
        "found": shown.comparison,
        "datasets": [sides.datasets_with(snapshot)[:5] for snapshot in both],
    }
    if any(is_code_page(each.encoding or "") for each in snapshot_statuses(both).values()):
        context["encodings"] = [sides.table_of(snapshot).csv_encoding for snapshot in both]
    if expired_at := when_expired(shown.comparison.differences):
        context["expired_at"] = expired_at
    elif reader.can(Ability.READ_ROWS) and (rows := queries.differences_of(shown, reader=reader)):
        context["differences"] = listings.of_differences(request, rows)
    return render_page(request, "reconciliations/reconciliation.html", context)


urlpatterns = [
    path("reconciliations", reconciliation_list, name="reconciliations"),
    path("new-reconciliation", new_reconciliation, name="new-reconciliation"),
    path("reconciliations/<int:reconciliation_id>", reconciliation, name="reconciliation"),
]
