"""The forms that start, change and adjust a draft."""

from decimal import Decimal
from typing import Any

from django import forms

from lineage_app.core.web.forms import TypedAmountField
from lineage_app.core.web.serializer_forms import form_field
from reviews.filings import serializers
from reviews.filings.forms import runs_field
from reviews.filings.models import Report
from reviews.filings.units import UNITS, in_words, unit_for
from reviews.proposals.forms import FilesField, ReasonForm
from tieout_engine import money
from tieout_engine.report_lines import Line


class AdjustmentForm(ReasonForm):
    serializer = serializers.NewAdjustmentSerializer
    attachments = FilesField(help_text="What supports it: a journal voucher, a memo.")

    field_order = ["amount"]


class FilingForm(forms.Form):
    edits = False

    entity = form_field(serializers.NewFilingSerializer, "entity")
    period = form_field(serializers.NewFilingSerializer, "period", label="Period end")
    rounding = forms.TypedChoiceField(
        label="The values below are",
        choices=[(str(unit), in_words(unit, money.DOLLAR)) for unit in UNITS],
        coerce=Decimal,
        initial="1000",
    )
    runs = runs_field(rows=2)
    reason = form_field(serializers.NewFilingSerializer, "reason")
    replaces = forms.IntegerField(required=False)  # the filing that its sender has agreed to replace

    def __init__(self, report: Report, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.report, self.lines = report, report.lines
        self.could_amend = report.filings.exclude(freeze=None).exists()
        for line in self.lines:
            widget = forms.TextInput({"inputmode": "decimal", "autocomplete": "off"})
            self.fields[f"value-{line.code}"] = TypedAmountField(label=line.title, required=False, widget=widget)

    def clean(self) -> dict[str, Any]:
        given = self.cleaned_data
        same = {name: given.get(name) for name in ("entity", "period")}
        if given.get("reason") == "" and self.report.filings.filter(**same).exclude(freeze=None).exists():
            self.add_error("reason", "This amends a signed filing. Say why.")
        return given

    def heading_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in ("entity", "period", "rounding", "runs", *["reason"] * self.could_amend)]

    def line_fields(self) -> list[tuple[Line, forms.BoundField]]:
        return [(line, self[f"value-{line.code}"]) for line in self.lines]

    @property
    def filing(self) -> dict[str, Any]:
        """Returns the arguments of `create_filing`, with the values in currency units."""
        given = self.cleaned_data
        typed = ((line.code, given[f"value-{line.code}"]) for line in self.lines)
        values = {code: money.from_units(each, unit_for(given["rounding"])) for code, each in typed if each is not None}
        return {name: given[name] for name in ("entity", "period", "rounding", "runs", "reason")} | {"values": values}
