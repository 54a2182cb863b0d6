import json

from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from lineage_app.accounts.authentication import signed_in
from lineage_app.ingest.actions import retry_event
from lineage_app.ingest.models import Intake
from lineage_app.web.listings import render_page
from reviews.pages import listings
from tieout_engine.formats import json_text
from tieout_engine.text import storable

MAX_SHOWN_BYTES = 200_000


def event_list(request: HttpRequest) -> HttpResponseBase:
    return render_page(request, "pages/list.html", {"listing": listings.events(request, Intake.objects.all())})


def event(request: HttpRequest, entry_id: int) -> HttpResponseBase:
    intake = get_object_or_404(
        Intake.objects.select_related("entry__payload", "entry__actor", "run", "job"), pk=entry_id
    )
    content, text = intake.entry.payload.content if hasattr(intake.entry, "payload") else b"", None
    if 0 < len(content) <= MAX_SHOWN_BYTES:
        text = storable(json.dumps(json_text.read_object(content), indent=2, ensure_ascii=False))
    return render(
        request, "pages/event.html", {"intake": intake, "entry": intake.entry, "text": text, "size": len(content)}
    )


@require_POST
def retry(request: HttpRequest, entry_id: int) -> HttpResponseBase:
    retry_event(intake := get_object_or_404(Intake, pk=entry_id), actor=signed_in(request))
    return redirect(intake)


def payload(request: HttpRequest, entry_id: int) -> HttpResponseBase:
    content = get_object_or_404(Intake, pk=entry_id, entry__expired=None).entry.payload.content
    disposition = f'attachment; filename="event-{entry_id}.json"'
    return HttpResponse(content, content_type="application/json", headers={"Content-Disposition": disposition})
