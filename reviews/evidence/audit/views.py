from datetime import timedelta

from django.http import FileResponse, HttpRequest, HttpResponseBase
from django.shortcuts import redirect, render
from django.urls import path
from django.utils import timezone

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.roles import Ability
from lineage_app.core.errors import WrongState
from lineage_app.core.web.exports import csv_response
from lineage_app.core.web.forms import refusals_shown_on
from lineage_app.core.web.listings import Column, Listing
from lineage_app.core.web.serializer_forms import SerializerForm
from lineage_app.journal.sealing.keys import load_keys
from reviews.evidence.audit import actions, exports
from reviews.evidence.audit.models import AuditPack
from reviews.evidence.audit.serializers import DaysSerializer, checked_days
from tieout_client.audit import NOT_COVERED

_EXPORTS = {"changes-export": exports.changes, "runs-export": exports.unapproved_runs}


class DaysForm(SerializerForm):
    serializer = DaysSerializer
    edits = False


def audit(request: HttpRequest) -> HttpResponseBase:
    """Asks for a pack, or exports one of the two lists that every role may have."""
    reader, today = signed_in(request), timezone.localdate()
    days = {"first": today - timedelta(days=365), "last": today, **request.GET.dict()}
    if request.method == "POST":
        reader.require(Ability.AUDIT)
    form, export_form = DaysForm(request.POST or None, initial=days), DaysForm(days, auto_id="export-%s")
    if form.is_valid():
        with refusals_shown_on(form):
            return redirect(actions.request_pack(checked_days(**form.cleaned_data), actor=reader))
    if (name := next((name for name in _EXPORTS if name in request.GET), None)) and export_form.is_valid():
        with refusals_shown_on(export_form):
            return csv_response(*_EXPORTS[name](checked_days(**export_form.cleaned_data)))
    context: dict[str, object] = {"form": form, "export_form": export_form}
    if reader.can(Ability.AUDIT):
        columns = [
            Column("Days", lambda pack: f"{pack.first} to {pack.last}", link=""),
            Column("Asked for", "asked_at", "time"),
            Column("By", "reader.username"),
            Column("State", _state, "status"),
        ]
        packs = list(actions.visible_packs(reader).select_related("reader")[:20])
        context["packs"] = Listing(request, "packs", "Packs of the last week", packs, columns, has_controls=False)
    return render(request, "evidence/audit/audit.html", context)


def _state(pack: AuditPack) -> str:
    return "failed" if pack.refusal else "ready" if pack.is_built else "pending"


def audit_pack(request: HttpRequest, pack_id: int) -> HttpResponseBase:
    """Shows the pack's progress. With `?download` it sends the zip."""
    try:
        pack = actions.find_pack(reader := signed_in(request), pack_id)
    except WrongState as refusal:
        return render(request, "evidence/audit/pack.html", {"reason": refusal.message}, status=refusal.status)
    if pack.is_built and "download" in request.GET:
        return FileResponse(actions.open_pack(pack, reader=reader), as_attachment=True, filename=pack.file_name)
    context = {"pack": pack, "key": load_keys().current.public, "not_covered": NOT_COVERED}
    return render(request, "evidence/audit/pack.html", context)


urlpatterns = [path("audit", audit, name="audit"), path("audit/packs/<int:pack_id>", audit_pack, name="audit-pack")]
