"""The page of a report's thresholds for comments on movements."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse
from msgspec import structs

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.roles import Ability
from lineage_app.core.web.forms import refusals_shown_on, set_currency, text_field
from lineage_app.core.web.listings import Column, Listing, render_page
from lineage_app.core.web.serializer_forms import SerializerForm
from reviews.filings.actions.report_parts import set_thresholds
from reviews.filings.definition_serializers import ThresholdSerializer
from reviews.filings.definitions import Threshold
from reviews.filings.models import Report
from tieout_engine import money


class ThresholdForm(SerializerForm):
    serializer = ThresholdSerializer
    schedule = forms.ChoiceField(required=False)
    reason = text_field(required=False, help_text="Loosening or removing a threshold needs a second person.")

    def __init__(self, report: Report, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        codes = [each.code for each in report.form.schedules if each.code]
        self.fields["schedule"] = forms.ChoiceField(choices={"": "All"} | {c: c for c in codes}, required=False)
        set_currency(self, report.currency, "amount")
        self.fields["line"].help_text = "Its code. Leave it empty for a schedule or for the whole report."
        if not report.has_signed_filing:
            del self.fields["reason"]

    def clean(self) -> None:
        given = {name: str(value) for name, value in self.cleaned_data.items() if value is not None}
        if not self.errors and not (checked := ThresholdSerializer(data=given)).is_valid():
            for name, problems in checked.errors.items():
                self.add_error(name if name in self.fields else None, problems[0])
        elif not self.errors:
            self.threshold: Threshold = checked.validated_data


def report_thresholds(request: HttpRequest, slug: str) -> HttpResponseBase:
    """Lists a report's thresholds, with a form for the one whose `schedule` or `line` the address names."""
    reader, report = signed_in(request), get_object_or_404(Report, slug=slug)
    stated = {each.scope: each for each in report.form.thresholds}
    scope = request.GET.get("schedule", ""), request.GET.get("line", "")
    unset = dict.fromkeys(Threshold.__struct_fields__, "") | {"schedule": scope[0], "line": scope[1]}
    initial = structs.asdict(stated[scope]) if scope in stated else unset
    form = ThresholdForm(report, request.POST or None, initial=initial)
    if request.method == "POST":
        reader.require(Ability.PREPARE_FILINGS)
    if form.is_valid() and form.threshold.scope in stated.keys() - {scope}:
        # Only the one that the page was opened for has been shown, and is watched for changes.
        form.add_error(
            None, f"Nothing was saved: {form.threshold.applies_to} already has a threshold. Open it from the list."
        )
    if form.is_valid():
        wanted = stated | {form.threshold.scope: form.threshold}
        if "remove" in request.POST:
            del wanted[form.threshold.scope]
        with refusals_shown_on(form):
            reason = form.cleaned_data.get("reason", "")
            defined = set_thresholds(
                report, thresholds=[*wanted.values()], based_on=report, reason=reason, actor=reader
            )
            if defined.proposal:
                messages.success(request, "Proposed. The thresholds stay as they are until a risk officer approves.")
                return redirect(defined.proposal)
            messages.success(request, "Saved. A draft takes up the thresholds when it is refreshed.")
            return redirect("thresholds", slug)

    def its_form(each: Threshold) -> str:
        return reverse("thresholds", args=[slug], query={"schedule": each.schedule, "line": each.line})

    columns = [
        Column("For", lambda each: each.applies_to[0].upper() + each.applies_to[1:], link=its_form),
        Column("More than (%)", "percent", "number"),
        Column(f"Least amount ({money.symbol_of(report.currency).strip()})", "amount", "number"),
        Column("Least count", "count", "number"),
        Column("Least ratio", "ratio", "number"),
    ]
    empty = "None is set, so a movement asks for a comment and does not block a signature."
    listing = Listing(request, "thresholds", "Thresholds", report.form.thresholds, columns, empty=empty)
    context = {"report": report, "thresholds": listing, "form": form, "is_set": scope in stated}
    return render_page(request, "filings/thresholds.html", context, export_prefix=slug)
