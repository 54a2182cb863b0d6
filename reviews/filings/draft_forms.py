"""The forms that start, change and adjust a draft."""

from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any

from django import forms
from django.utils.html import format_html

from lineage_app.core.web.forms import LinesField, TypedAmountField
from lineage_app.core.web.serializer_forms import SerializerForm, form_field
from lineage_app.formats import amounts
from lineage_app.formats.filed_files.statements import MAX_TEXT_LENGTH
from reviews.filings import draft_serializers, serializers
from reviews.filings.actions.adjustments import MAX_ENTERED
from reviews.filings.forms import runs_field
from reviews.filings.models import FiledLine, Report
from reviews.filings.units import UNITS, in_words
from reviews.filings.values import Value
from reviews.proposals.forms import FilesField, ReasonForm
from reviews.proposals.uploads import Upload
from tieout_engine import money
from tieout_engine.errors import BadInput
from tieout_engine.report_lines import LineKind
from tieout_engine.text import quoted, shortened


class FilingForm(forms.Form):
    edits = False

    entity = form_field(serializers.NewFilingSerializer, "entity")
    period = form_field(serializers.NewFilingSerializer, "period", label="Period end")
    rounding = forms.Field()
    carry_text = form_field(serializers.NewFilingSerializer, "carry_text")
    reason = form_field(serializers.NewFilingSerializer, "reason")
    runs = runs_field(rows=2)
    replaces = forms.IntegerField(required=False)  # the filing that its sender has agreed to replace

    def __init__(self, report: Report, *args: Any, is_copy: bool = False, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.report = report
        # A program can file in any unit, and a copy of its filing keeps that.
        units = dict.fromkeys([*UNITS, self.initial.get("rounding", Decimal(1))])
        self.fields["rounding"] = forms.TypedChoiceField(
            label="Amounts are filed",
            choices=[(money.plain(unit, places=0), in_words(unit, report.currency)) for unit in units],
            coerce=Decimal,
        )
        self.initial["rounding"] = money.plain(self.initial.get("rounding", Decimal(1000)), places=0)
        has_text = any(line.get("kind") == LineKind.TEXT for line in report.definition)
        if is_copy or not (has_text and report.filings.exists()):
            del self.fields["carry_text"]
        if is_copy:
            self.fields["runs"].help_text = "One a line. If it is empty, an amendment keeps the runs that were signed."
        if not report.has_signed_filing:
            del self.fields["reason"]

    def clean(self) -> dict[str, Any]:
        given = self.cleaned_data
        same = {name: given.get(name) for name in ("entity", "period")}
        if given.get("reason") == "" and self.report.filings.filter(**same).exclude(freeze=None).exists():
            self.add_error("reason", "This amends a signed filing. Say why.")
        return given

    def shown_fields(self) -> list[forms.BoundField]:
        return [field for field in self if field.name != "replaces"]


class RefreshForm(SerializerForm):
    serializer = draft_serializers.NewRefreshSerializer
    runs = runs_field(rows=2)


def read_number(line: FiledLine, text: str) -> Decimal:
    """Parses a number as it is typed for the line, with or without its currency or unit. Raises BadInput."""
    currency = line.filing.currency if line.is_amount else ""
    return amounts.read_typed(text.removesuffix(line.scale.suffix.strip()), currency)


class ValueField(forms.CharField):
    """A line's value as the form has it: an amount in the filing's unit, a count or a ratio in full, or text."""

    def __init__(self, line: FiledLine) -> None:
        self.line, self.is_text = line, line.definition.kind == LineKind.TEXT
        attributes = {"autocomplete": "off"} | ({} if self.is_text else {"inputmode": "decimal"})
        widget = forms.Textarea({"rows": 2}) if self.is_text else forms.TextInput(attributes)
        super().__init__(label=shortened(line.label, 700), required=False, max_length=MAX_TEXT_LENGTH, widget=widget)

    def to_python(self, value: Any) -> str:
        return str(super().to_python(value)).replace("\r\n", "\n")

    def clean(self, value: Any) -> Value:
        if not (text := super().clean(value)) or self.is_text:
            return text or None
        try:
            number = read_number(self.line, text)
        except BadInput as problem:
            raise forms.ValidationError(problem.message) from problem
        return money.from_units(number, self.line.filing.unit) if self.line.is_amount else number


class ValuesForm(forms.Form):
    """Has a field for each of some lines. Only those that were changed are saved, so the rest follow the pipeline."""

    def __init__(self, lines: Iterable[FiledLine], data: Any = None) -> None:
        self.lines = list(lines)
        super().__init__(data, initial={f"values.{line.code}": _as_typed(line) for line in self.lines})
        for line in self.lines:
            self.fields[f"values.{line.code}"] = ValueField(line)

    def rows(self) -> list[tuple[FiledLine, forms.BoundField]]:
        return [(line, self[f"values.{line.code}"]) for line in self.lines]

    def taken_from_pipeline(self) -> list[str]:
        asked = set(self.data.getlist("from_pipeline")) if self.is_bound else set()  # type: ignore[attr-defined]
        return [line.code for line in self.lines if line.code in asked]

    def arguments(self) -> dict[str, Any]:
        """Returns the arguments of `set_values`."""
        taken, changed = self.taken_from_pipeline(), set(self.changed_data).intersection(self.data)
        typed = [(line, field) for line, field in self.rows() if field.name in changed and line.code not in taken]
        values = {line.code: self.cleaned_data[field.name] for line, field in typed}
        return {"values": values, "from_pipeline": taken, "expected": {line.code: line.value for line, _ in typed}}


def _as_typed(line: FiledLine) -> str:
    """Returns the value without its unit. A ratio keeps its last zeros, which say how precise it is."""
    if line.filed is not None and line.definition.kind == LineKind.RATIO:
        return format(line.filed, "f")
    return line.on_form.removesuffix(line.scale.suffix) if line.filed is not None else line.text


class AdjustmentForm(ReasonForm):
    """Proposes an entry on one line, and on any others that are typed or pasted below it."""

    edits = False

    amount = forms.CharField()
    lines = LinesField(
        label="Other lines in the same entry",
        max_items=MAX_ENTERED - 1,
        help_text="One a line: a code, and then an amount, as in RCON6636 (1,250.00). Totals follow by themselves.",
    )
    must_balance = form_field(draft_serializers.NewEntrySerializer, "must_balance")
    attachments = FilesField(help_text="What supports it: a journal voucher, a memo.")

    field_order = ["amount", "lines", "must_balance"]

    def __init__(self, line: FiledLine, *args: Any, kept: Sequence[Upload] = (), **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.line, self.kept, amount, files = line, kept, self.fields["amount"], self.fields["attachments"]
        if kept:
            names = ", ".join(each.name for each in kept)
            files.required, files.help_text = False, format_html("Leave it empty to attach {} again.", names)
        amount.label = f"Amount, in {money.name_of(line.filing.currency)}" if line.is_amount else "Change"
        amount.help_text = f"Added to the computed value.{' Not in thousands.' if line.is_amount else ''}"

    def clean_amount(self) -> Decimal:
        try:
            return read_number(self.line, self.cleaned_data["amount"])
        except BadInput as problem:
            raise forms.ValidationError(problem.message) from problem

    def clean_lines(self) -> dict[str, Decimal | None]:
        found, field = dict[str, Decimal | None](), TypedAmountField()
        field.currency = self.line.filing.currency
        for row in self.cleaned_data["lines"]:
            if len(words := row.rsplit(maxsplit=1)) < 2:
                raise forms.ValidationError(f"{quoted(row)} needs a code, a space and an amount.")
            if words[0] in found or words[0] == self.line.code:
                raise forms.ValidationError(f"Line {quoted(words[0])} is in the entry twice.")
            found[words[0]] = field.clean(words[1])
        return found

    def arguments(self) -> dict[str, Any]:
        typed = super().arguments()
        entered = {self.line.code: typed.pop("amount"), **typed.pop("lines")}
        return typed | {"amounts": entered, "uploads": typed["uploads"] or self.kept}
