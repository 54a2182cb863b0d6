"""The list of events, and the pages that show, retry and dismiss one."""

import json

from django.forms import Form
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.roles import Ability
from lineage_app.core.web.forms import text_field
from lineage_app.core.web.listings import render_page
from lineage_app.ingest.actions import dismiss_event, retry_event
from lineage_app.ingest.masking import masked_content
from lineage_app.ingest.models import Intake
from reviews.pages import listings
from tieout_engine.formats import json_text
from tieout_engine.text import storable

MAX_SHOWN_BYTES = 200_000


def event_list(request: HttpRequest) -> HttpResponseBase:
    return render_page(request, "pages/list.html", {"listing": listings.events(request, Intake.objects.all())})


class DismissalForm(Form):
    reason = text_field(label="Why it can be dismissed")


@require_POST
def dismiss(request: HttpRequest, entry_id: int) -> HttpResponseBase:
    actor, form = signed_in(request).require(Ability.SEND_LINEAGE), DismissalForm(request.POST)
    if form.is_valid():
        dismiss_event(intake := get_object_or_404(Intake, pk=entry_id), **form.cleaned_data, actor=actor)
        return redirect(intake)
    return event(request, entry_id, form)


def event(request: HttpRequest, entry_id: int, form: DismissalForm | None = None) -> HttpResponseBase:
    form = form or DismissalForm()
    related = ("entry__payload", "entry__actor", "run", "job", "dismissal__payload", "dismissal__actor")
    intake = get_object_or_404(Intake.objects.select_related(*related), pk=entry_id)
    content, text = intake.entry.payload.content if hasattr(intake.entry, "payload") else b"", None
    if 0 < len(content) <= MAX_SHOWN_BYTES:
        shown = json_text.read_object(masked_content(content, signed_in(request)))
        text = storable(json.dumps(shown, indent=2, ensure_ascii=False))
    context = {"intake": intake, "entry": intake.entry, "text": text, "size": len(content), "form": form}
    if intake.dismissal:
        context["dismissed_because"] = json_text.read_object(intake.dismissal.payload.content)["reason"]
    return render(request, "pages/event.html", context)


@require_POST
def retry(request: HttpRequest, entry_id: int) -> HttpResponseBase:
    retry_event(intake := get_object_or_404(Intake, pk=entry_id), actor=signed_in(request))
    return redirect(intake)


def payload(request: HttpRequest, entry_id: int) -> HttpResponseBase:
    content = get_object_or_404(Intake, pk=entry_id, entry__expired=None).entry.payload.content
    headers = {"Content-Disposition": f'attachment; filename="event-{entry_id}.json"'}
    return HttpResponse(masked_content(content, signed_in(request)), content_type="application/json", headers=headers)
