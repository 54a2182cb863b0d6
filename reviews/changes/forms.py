from functools import partial
from typing import Any

from django import forms

from lineage_app.core.web.serializer_forms import form_field
from reviews.changes.logic import RELATIVE_DATES, Logic, logic_from
from reviews.changes.serializers import NewChangeSerializer
from reviews.proposals.forms import ReasonForm
from tieout_engine.names import Name


class PairsField(forms.CharField):
    """A text area with one pair a line, such as `name = value`."""

    widget = forms.Textarea({"rows": 3, "class": "mono"})

    def __init__(self, separator: str, example: str, **options: Any) -> None:
        super().__init__(required=False, help_text=f"One a line: {example}", **options)
        self.separator, self.example = separator, example

    def clean(self, value: Any) -> list[tuple[str, str]]:
        parts = [line.partition(self.separator) for line in super().clean(value).splitlines() if line.strip()]
        if not all(first.strip() and separator for first, separator, _ in parts):
            raise forms.ValidationError(f"Write each line like {self.example}.")
        return [(first.strip(), second.strip()) for first, _, second in parts]


_input = partial(form_field, NewChangeSerializer)


class ChangeForm(ReasonForm):
    label = _input("transform_version", label="Version", help_text="As its runs will declare it: a git hash.")
    sql = _input("sql", label="SQL", widget=forms.Textarea({"rows": 14, "class": "mono", "spellcheck": "false"}))
    states_rule = forms.BooleanField(label="The job is code, and the SQL states its rule", required=False)
    ticket = _input("ticket")
    fallback_plan = _input("fallback_plan")
    is_emergency = _input("emergency")
    dialect = _input("dialect")
    inputs = PairsField("|", "namespace | name")
    outputs = PairsField("|", "namespace | name")
    parameters = PairsField("=", "name = value")
    relative_dates = forms.MultipleChoiceField(
        label="Dates in it that move with the period",
        choices=[(name, name.replace("_", " ").capitalize()) for name in RELATIVE_DATES],
        widget=forms.CheckboxSelectMultiple,
        required=False,
    )

    field_order = ["label", "sql", "states_rule", "reason", "ticket", "fallback_plan", "attachments", "is_emergency"]
    SELDOM_CHANGED = ("dialect", "inputs", "outputs", "parameters", "relative_dates")

    def __init__(self, start: Logic, data: Any, files: Any, *, initial: dict[str, Any]) -> None:
        start = start.masked
        texts = {side: "\n".join(map(" | ".join, getattr(start, side))) for side in ("inputs", "outputs")}
        texts["parameters"] = "\n".join(map(" = ".join, start.parameters.items()))
        shown: dict[str, Any] = {"sql": start.sql, "dialect": start.dialect, "relative_dates": start.relative_dates}
        shown["states_rule"] = start.states_rule
        self.start = start
        super().__init__(data, files, initial={**shown, **texts, **initial})

    def arguments(self) -> dict[str, Any]:
        typed = super().arguments()
        version = {name: typed.pop(name) for name in ("label", "sql", "states_rule", *self.SELDOM_CHANGED)}
        # A browser sends CRLF, which inside a string literal would make another version.
        version["sql"] = version["sql"] if "\r\n" in self.start.sql else version["sql"].replace("\r\n", "\n")
        version["parameters"] = dict(version["parameters"])
        version |= {side: list(map(Name._make, version[side])) for side in ("inputs", "outputs")}
        # What was not touched is kept exactly, even a name that these fields could not spell.
        untouched = {"inputs", "outputs", "parameters"} - set(self.changed_data)
        version |= {name: getattr(self.start, name) for name in untouched}
        return typed | {"logic": logic_from(job=self.start.job, **version)}
