"""The pages that list, change and upload a report's edits."""

from typing import Any

import msgspec
from django import forms
from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.http import urlencode

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.roles import Ability
from lineage_app.core.web.forms import refusals_shown_on, text_field
from lineage_app.core.web.listings import Column, Listing, render_page
from lineage_app.core.web.serializer_forms import SerializerForm, form_field
from lineage_app.formats.tables.files import MAX_FILE_MB, check_size
from reviews.filings import edit_uploads
from reviews.filings.actions.report_parts import change_edits
from reviews.filings.actions.reports import Defined
from reviews.filings.definition_serializers import EditSerializer
from reviews.filings.definitions import Edit
from reviews.filings.models import Report
from tieout_engine.text import quoted


class ReasonedForm(forms.Form):
    reason = text_field(
        required=False, help_text="This report has a signed filing, so a change or removal is proposed."
    )

    def __init__(self, report: Report, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        reason = self.fields.pop("reason")
        if report.has_signed_filing:
            self.fields["reason"] = reason


class EditForm(ReasonedForm, SerializerForm):
    serializer = EditSerializer

    formula = form_field(EditSerializer, "formula", widget=forms.Textarea({"rows": 4, "class": "mono"}))


class UploadForm(ReasonedForm):
    file = forms.FileField(
        widget=forms.FileInput({"data-max-mb": MAX_FILE_MB}), help_text=f"CSV or XLSX, up to {MAX_FILE_MB} MB."
    )
    remove_others = forms.BooleanField(required=False, label="Remove the edits that are not in the file")
    encoding = forms.CharField(required=False, max_length=40, help_text="Only if you are asked for it: cp1252")


def report_edits(request: HttpRequest, slug: str) -> HttpResponseBase:
    report, may_change = get_object_or_404(Report, slug=slug), signed_in(request).can(Ability.PREPARE_FILINGS)
    address = reverse("define-edit", args=[slug])
    columns = [
        Column("Id", "id", link=lambda edit: f"{address}?{urlencode({'edit': edit.id})}" if may_change else None),
        Column("Kind", "kind", on_page=lambda edit: edit.kind.label),
        Column("Formula", "formula", "code"),
        Column("Message", "message"),
    ]
    empty = "No edits yet. A preparer adds one, or uploads the regulator’s list."
    context = {"report": report, "edits": Listing(request, "edits", "Edits", report.form.edits, columns, empty=empty)}
    return render_page(request, "edits/report_edits.html", context, export_prefix=slug)


def define_edit(request: HttpRequest, slug: str) -> HttpResponseBase:
    actor, report = signed_in(request).require(Ability.PREPARE_FILINGS), get_object_or_404(Report, slug=slug)
    old = next((edit for edit in report.form.edits if edit.id == request.GET.get("edit")), None)
    if "edit" in request.GET and not old:
        raise Http404(f"The report has no edit {quoted(request.GET['edit'])}.")
    form = EditForm(report, request.POST or None, initial=msgspec.to_builtins(old) if old else {})
    form.fields["id"].disabled = old is not None
    if form.is_valid():
        edit, reason = msgspec.convert(form.cleaned_data, Edit), form.cleaned_data.get("reason", "")
        change: dict[str, Any] = {"remove": [edit.id]} if "remove" in request.POST else {"put": [edit]}
        with refusals_shown_on(form):
            defined = change_edits(report, **change, may_replace=bool(old), reason=reason, actor=actor)
            return _after(request, report, defined)
    return render(request, "edits/define_edit.html", {"report": report, "edit": old, "form": form})


def upload_edits(request: HttpRequest, slug: str) -> HttpResponseBase:
    actor, report = signed_in(request).require(Ability.PREPARE_FILINGS), get_object_or_404(Report, slug=slug)
    form = UploadForm(report, request.POST, request.FILES) if request.method == "POST" else UploadForm(report)
    if form.is_valid():
        with refusals_shown_on(form):
            check_size((file := form.cleaned_data.pop("file")).size)
            defined = edit_uploads.upload_edits(report, content=file.read(), **form.cleaned_data, actor=actor)
            return _after(request, report, defined)
    return render(request, "edits/upload_edits.html", {"report": report, "form": form})


def _after(request: HttpRequest, report: Report, defined: Defined) -> HttpResponseBase:
    if defined.proposal:
        messages.success(request, "Proposed. The report stays as it is until a risk officer approves.")
        return redirect(defined.proposal)
    messages.success(request, "Saved. A draft takes the new edits when it is refreshed.")
    return redirect("report-edits", report.slug)
