import re
from collections.abc import Mapping
from functools import partial
from typing import Any

from django import forms
from django.utils.text import slugify

from lineage_app.core.web.forms import text_field
from lineage_app.core.web.serializer_forms import form_field
from lineage_app.core.web.stale import WatchedField
from lineage_app.graph.models import TransformVersion
from reviews.filings import footing_rules, serializers
from reviews.filings.declarations import DeclarationKind, inputs_of
from reviews.filings.definition_serializers import ReportSerializer
from reviews.filings.definitions import Rule
from reviews.filings.line_cells import LABELS, cells_of, check_cell
from reviews.filings.line_reader import LineReader
from reviews.filings.proof_serializers import DeclarationSerializer
from reviews.proposals.forms import ReasonForm
from tieout_engine.checks.periods import Relation
from tieout_engine.errors import BadInput
from tieout_engine.money import DOLLAR
from tieout_engine.report_lines import Line, LineKind

MAX_SLUG = 100
# On one page of the editor.
MAX_ROWS = 900
_OF_THE_MAIN_ROW = ("number", "code", "title", "kind", "namespace", "dataset", "column", "where")
_CODE_AND_TITLE = re.compile(r"(.{0,50}?)\s*=\s*(.{1,2000})")


class SchedulesField(forms.CharField):
    def clean(self, value: Any) -> dict[str, str] | None:
        found = [_CODE_AND_TITLE.fullmatch(text.strip()) for text in super().clean(value).splitlines() if text.strip()]
        if not all(found):
            raise forms.ValidationError("Write a schedule's code, an equals sign and its title, one a line.")
        return None if value is None else {each[1]: each[2] for each in found if each}


class ReportForm(forms.Form):
    title = form_field(ReportSerializer, "title")
    slug = forms.SlugField(
        label="Short name",
        max_length=MAX_SLUG,
        required=False,
        help_text="For addresses and the API. Empty to make it from the title.",
    )
    currency = form_field(ReportSerializer, "currency", initial=DOLLAR, help_text="Its code, such as USD or EUR.")
    lines = WatchedField()
    schedules = SchedulesField(
        label="Titles of schedules",
        required=False,
        widget=forms.Textarea({"rows": 4}),
        help_text="One a line, in the form’s order: RC = Balance sheet",
    )
    rules = forms.CharField(
        label="Footing rules",
        required=False,
        widget=forms.Textarea({"rows": 4, "class": "mono"}),
        help_text="One a line, by code: RCONB529 = RCONB528 - RCON3123. To allow for rounding, end with: within 1000",
    )
    reason = text_field(
        required=False,
        help_text="For a change that needs a second person, such as moving or removing a line or a rule.",
    )

    def clean_rules(self) -> list[Rule]:
        typed, currency = self.cleaned_data["rules"], self.cleaned_data.get("currency") or self["currency"].initial
        try:
            return [footing_rules.read_rule(text, currency) for text in typed.splitlines() if text.strip()]
        except BadInput as problem:
            raise forms.ValidationError(problem.message) from problem

    def clean_slug(self) -> str:
        title = self.cleaned_data.get("title", "")
        if not (slug := self.cleaned_data["slug"] or slugify(title)[:MAX_SLUG]) and title:
            raise forms.ValidationError("None can be made from this title. Give one.")
        return str(slug)


def _cell(listed: str = "") -> forms.CharField:
    return forms.CharField(required=False, strip=False, widget=forms.TextInput({"list": listed} if listed else None))


class LineForm(forms.Form):
    """One row of the editor. A field that is not changed keeps its value exactly, even if an input cannot show it."""

    edits = False  # `ReportForm.lines` watches them all, since rows come and go

    number = _cell()
    code = _cell()
    title = _cell()
    kind = forms.ChoiceField(
        required=False, choices={"" if kind == LineKind.AMOUNT else kind.value: kind.capitalize() for kind in LineKind}
    )
    namespace = _cell("namespaces")
    dataset = _cell("datasets")
    column = _cell("columns")
    where = _cell()
    schedule = _cell()
    form_column = _cell()
    column_title = _cell()
    total = forms.ChoiceField(required=False, choices={"": "No, one row", "yes": "Yes, of the rows"})
    decimals = _cell()
    unit = _cell()
    also_at = forms.CharField(required=False, widget=forms.Textarea({"rows": 1, "placeholder": "RC-R,11,A,Totals"}))

    def __init__(self, *args: Any, before: Mapping[str, Line], reader: LineReader, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.before, self.reader = before, reader
        for name, field in self.fields.items():
            field.label = field.widget.attrs["aria-label"] = LABELS[name]

    def clean(self) -> dict[str, Any]:
        cells = {name: text for name, text in self.cleaned_data.items() if self.add_prefix(name) in self.data}
        if old := self.before.get(cells.get("code", "").strip()):
            shown = self.initial_for(old)
            cells = {name: text for name, text in cells.items() if _in_one_line(text) != _in_one_line(shown.get(name))}
        if cells.get("kind") == "":
            cells["kind"] = LineKind.AMOUNT
        try:
            self.line = self.reader.read(cells, old)
            check_cell(self.line)
        except BadInput as problem:
            self.add_error(problem.field, problem.message)
        return self.cleaned_data

    @staticmethod
    def initial_for(line: Line) -> dict[str, str]:
        return cells_of(line) | ({"kind": ""} if line.kind == LineKind.AMOUNT else {})

    def main_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in (*_OF_THE_MAIN_ROW, "DELETE")]

    def other_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in self.base_fields if name not in _OF_THE_MAIN_ROW]

    def has_other_errors(self) -> bool:
        return any(field.errors for field in self.other_fields())


def _in_one_line(text: object) -> str:
    return re.sub(r"[\r\n]", "", str(text))


def line_forms(data: Any = None, *, before: Mapping[str, Line], **options: Any) -> "forms.BaseFormSet[LineForm]":
    factory = forms.formset_factory(LineForm, extra=1, can_delete=True, max_num=MAX_ROWS, absolute_max=MAX_ROWS + 1)
    return factory(data, form_kwargs={"before": before, "reader": LineReader()}, **options)


def runs_field(rows: int) -> forms.Field:
    hint = "One a line. Leave it empty for the last successful runs for this period and entity."
    widget = forms.Textarea({"rows": rows})
    return form_field(serializers.NewFilingSerializer, "runs", label="Run ids", help_text=hint, widget=widget)


class DeclarationForm(ReasonForm):
    field_order = ["subject", "value"]

    def __init__(self, version: TransformVersion, kind: str, *arguments: Any, **options: Any) -> None:
        if kind not in DeclarationKind.values:
            raise BadInput(f"Use one of {', '.join(DeclarationKind.values)}.", field="kind")
        super().__init__(*arguments, **options)
        self.kind, fields = kind, self.fields
        typed = partial(form_field, DeclarationSerializer, widget=forms.TextInput)
        if kind == DeclarationKind.CONSTANT:
            self.heading = "Declare a constant"
            as_listed = "Exactly as the hop on a line’s page has it."
            fields["subject"] = typed("subject", label="Its SQL", help_text=as_listed)
            fields["value"] = typed("value", label="Its name", help_text="As the bridge will show it.")
        else:
            self.heading = f"Declare a read of another {kind}"
            inputs = [(each.key, f"{each.name} in {each.namespace}") for each in inputs_of(version)]
            fields["subject"] = forms.ChoiceField(label="The input", choices=inputs)
            fields["value"] = (
                forms.ChoiceField(label="Is for", choices=Relation.choices())
                if kind == DeclarationKind.PERIOD
                else typed("value", label="Is for the entity", help_text="")
            )
        self.order_fields(self.field_order)
