import re
from functools import partial
from typing import Any

from django import forms
from django.utils.text import slugify

from lineage_app.core.web.forms import text_field
from lineage_app.core.web.serializer_forms import form_field
from lineage_app.core.web.stale import WatchedField
from lineage_app.graph.models import TransformVersion
from lineage_app.graph.name_lookup import only_dataset_called
from reviews.filings import footing_rules, serializers
from reviews.filings.declarations import DeclarationKind, inputs_of
from reviews.filings.definitions import MAX_LINES, Rule
from reviews.proposals.forms import ReasonForm
from tieout_engine.checks.periods import Relation
from tieout_engine.errors import BadInput
from tieout_engine.names import Name
from tieout_engine.report_lines import Line

MAX_SLUG = 100
_BLANK = "(blank)"
_SPECIAL = re.compile(r"[;=\\]")
_CONDITION = re.compile(r"\s*((?:[^;=\\]|\\.)+?)\s*=\s*((?:[^;\\]|\\.)*?)\s*(?:;|\Z)")


def selector_as_text(where: dict[str, str | None]) -> str:
    def escaped(text: str) -> str:
        # Spaces at either end, and a value that spells the word for a blank, are kept by escaping them too.
        return re.sub(r"\A\s|\s\Z|\A\((?=blank\)\Z)", r"\\\g<0>", _SPECIAL.sub(r"\\\g<0>", text))

    return "; ".join(
        f"{escaped(name)} = {_BLANK if value is None else escaped(value)}" for name, value in where.items()
    )


class SelectorField(forms.CharField):
    """A field that selects a row, as in `code = RCON2200; entity = bank_001`. A backslash escapes a character."""

    def clean(self, value: Any) -> dict[str, str | None]:
        text, position = super().clean(value), 0
        where: dict[str, str | None] = {}
        while text[position:].strip():
            if not (found := _CONDITION.match(text, position)):
                raise forms.ValidationError("Write column = value, with a semicolon between several.")
            name, wanted = (re.sub(r"\\(.)", r"\1", part) for part in found.groups())
            where[name], position = None if found[2] == _BLANK else wanted, found.end()
        return where


class RulesField(forms.CharField):
    def clean(self, value: Any) -> list[Rule]:
        try:
            return [footing_rules.read_rule(text) for text in super().clean(value).splitlines() if text.strip()]
        except BadInput as problem:
            raise forms.ValidationError(problem.message) from problem


class ReportForm(forms.Form):
    title = form_field(serializers.ReportSerializer, "title")
    slug = forms.SlugField(
        label="Short name",
        max_length=MAX_SLUG,
        required=False,
        help_text="For addresses and the API. Empty to make it from the title.",
    )
    lines = WatchedField()
    rules = RulesField(
        label="Footing rules",
        required=False,
        widget=forms.Textarea({"rows": 4, "class": "mono"}),
        help_text="One a line, by code: RCONB529 = RCONB528 - RCON3123. To allow for rounding, end with: within 1000",
    )
    reason = text_field(
        required=False, help_text="This report has a signed filing. Moving or removing a line or a rule is proposed."
    )

    def clean_slug(self) -> str:
        title = self.cleaned_data.get("title", "")
        if not (slug := self.cleaned_data["slug"] or slugify(title)[:MAX_SLUG]) and title:
            raise forms.ValidationError("None can be made from this title. Give one.")
        return str(slug)


class LineForm(forms.Form):
    edits = False  # `ReportForm.lines` watches them all, since rows come and go

    number = form_field(serializers.LineSerializer, "number", label="Line", help_text="")
    code = form_field(serializers.LineSerializer, "code")
    title = form_field(serializers.LineSerializer, "title", label="Caption")
    namespace = forms.CharField(required=False, widget=forms.TextInput(attrs={"list": "namespaces"}))
    dataset = forms.CharField(widget=forms.TextInput(attrs={"list": "datasets"}))
    column = forms.CharField(widget=forms.TextInput(attrs={"list": "columns"}))
    where = SelectorField(label="Row", required=False, strip=False)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for name, field in self.fields.items():
            field.widget.attrs["aria-label"] = field.label or name.capitalize()

    def clean(self) -> dict[str, Any]:
        """Fills in an empty namespace from the only dataset that has this name."""
        given = self.cleaned_data
        if given.get("dataset") and given.get("namespace") == "":
            try:
                given["namespace"], given["dataset"] = only_dataset_called(given["dataset"]).full_name
            except BadInput as problem:
                self.add_error("dataset", problem.message)
        return given

    @staticmethod
    def initial_for(line: Line) -> dict[str, str]:
        namespace, dataset = line.dataset or ("", "")
        typed = {"code": line.code, "title": line.title, "number": line.number, "column": line.column}
        return typed | {"namespace": namespace, "dataset": dataset, "where": selector_as_text(line.where)}

    @property
    def line(self) -> Line:
        given = self.cleaned_data
        dataset = Name(given["namespace"], given["dataset"])
        return Line(given["code"], given["title"], dataset, given["column"], given["where"], given["number"])


LineFormSet = forms.formset_factory(LineForm, extra=1, can_delete=True, max_num=MAX_LINES, absolute_max=MAX_LINES + 1)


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
        typed = partial(form_field, serializers.DeclarationSerializer, widget=forms.TextInput)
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
