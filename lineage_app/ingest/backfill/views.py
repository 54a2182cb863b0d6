from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect
from django.urls import path
from django.views.decorators.http import require_POST

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.roles import Ability
from lineage_app.core.web.forms import refusals_shown_on
from lineage_app.core.web.listings import Column, Listing, render_page
from lineage_app.ingest.backfill import actions, queries
from lineage_app.ingest.backfill.forms import SourceForm, UploadForm
from lineage_app.ingest.backfill.models import Backfill, Source


def backfills(request: HttpRequest) -> HttpResponseBase:
    actor = signed_in(request)
    if request.method == "POST":
        actor.require(Ability.SEND_LINEAGE)
    form = UploadForm(request.POST or None, request.FILES or None)
    if form.is_valid():
        file = form.cleaned_data["file"]
        given = {name: form.cleaned_data[name] for name in ("namespace", "encoding")}
        with refusals_shown_on(form):
            return redirect(actions.backfill_from_upload(file.name, file.chunks(), **given, actor=actor))
    return _page(request, form, SourceForm())


@require_POST
def add_source(request: HttpRequest) -> HttpResponseBase:
    actor, form = signed_in(request).require(Ability.REGISTER_SOURCES), SourceForm(request.POST)
    if form.is_valid():
        with refusals_shown_on(form):
            actions.add_source(**form.cleaned_data, actor=actor)
            return redirect("backfills")
    return _page(request, UploadForm(), form)


def _page(request: HttpRequest, upload_form: UploadForm, source_form: SourceForm) -> HttpResponseBase:
    columns = [
        Column("Backfill", str, link="", sort="id"),
        Column("From", "origin"),
        Column("By", "starter", sort="started_by__username"),
        Column("Started", "started_at", "time"),
        Column("New", "new", "count"),
        Column("Bad", "bad", "count"),
        Column("Quarantined", "quarantined", "count"),
        Column("State", "state", "status"),
    ]
    rows = queries.backfills()
    context = {
        "listing": Listing(request, "backfills", "Backfills", rows, columns, ["origin", "state"], empty="None yet."),
        "upload_form": upload_form,
        "source_form": source_form,
        "sources": Source.objects.select_related("added_by").order_by("address"),
    }
    return render_page(request, "backfill/backfills.html", context)


@require_POST
def try_source(request: HttpRequest, source_id: int) -> HttpResponseBase:
    return redirect(actions.backfill_from_source(get_object_or_404(Source, pk=source_id), actor=signed_in(request)))


@require_POST
def remove_source(request: HttpRequest, source_id: int) -> HttpResponseBase:
    actions.remove_source(get_object_or_404(Source, pk=source_id), actor=signed_in(request))
    return redirect("backfills")


def backfill(request: HttpRequest, backfill_id: int) -> HttpResponseBase:
    shown = get_object_or_404(Backfill, pk=backfill_id)
    # Asked first, or an event could pass from pending to quarantined unseen.
    is_under_way = shown.state == Backfill.State.RUNNING or queries.has_pending(shown)
    columns = [
        Column("Event", str, link="", sort="pk"),
        Column("From", "entry.backfilled.origin"),
        Column("Reason", "reason"),
        Column("State", "state", "status"),
    ]
    rows = queries.quarantined_of(shown).select_related("entry__backfilled")
    context = {
        "backfill": shown,
        "notes": shown.notes(with_words=shown.started_by_id == signed_in(request).pk),
        "is_under_way": is_under_way,
        "quarantined": (count := rows.count()),
        "new": shown.new - count,
        "bad": shown.bad + count,
        "listing": Listing(request, "quarantined", "Kept in quarantine", rows, columns, ["reason"]),
    }
    return render_page(request, "backfill/backfill.html", context)


urlpatterns = [
    path("backfills", backfills, name="backfills"),
    path("backfills/<int:backfill_id>", backfill, name="backfill"),
    path("backfills/sources", add_source, name="add-source"),
    path("backfills/sources/<int:source_id>/try", try_source, name="try-source"),
    path("backfills/sources/<int:source_id>/remove", remove_source, name="remove-source"),
]
