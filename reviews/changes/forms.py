from functools import partial
from typing import Any

from django import forms
from django.core.files.uploadedfile import UploadedFile

from lineage_app.accounts.models import User
from lineage_app.core.web.serializer_forms import form_field
from lineage_app.snapshots.actions import store_snapshot
from reviews.changes.logic import RELATIVE_DATES, Logic, logic_from
from reviews.changes.serializers import NewChangeSerializer
from reviews.proposals.forms import ReasonForm
from tieout_engine.digests import stream_sha256
from tieout_engine.errors import BadInput, TooLarge
from tieout_engine.names import Name
from tieout_engine.workbooks.files import check_workbook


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
    workbook = forms.FileField(
        required=False, help_text="Leave it empty to keep the same one. Set reporting_date to the date that is in it."
    )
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

    field_order = [
        "label",
        "sql",
        "states_rule",
        "workbook",
        "reason",
        "ticket",
        "fallback_plan",
        "attachments",
        "is_emergency",
    ]
    SELDOM_CHANGED = ("dialect", "inputs", "outputs", "parameters", "relative_dates")

    def __init__(self, start: Logic, data: Any, files: Any, *, initial: dict[str, Any], actor: User) -> None:
        start = start.masked
        texts = {side: "\n".join(map(" | ".join, getattr(start, side))) for side in ("inputs", "outputs")}
        texts["parameters"] = "\n".join(map(" = ".join, start.parameters.items()))
        shown: dict[str, Any] = {"sql": start.sql, "dialect": start.dialect, "relative_dates": start.relative_dates}
        shown["states_rule"] = start.states_rule
        self.start, self.actor = start, actor
        super().__init__(data, files, initial={**shown, **texts, **initial})
        for name in ("sql", "states_rule", "dialect", "relative_dates") if start.workbook else ("workbook",):
            del self.fields[name]
        if start.workbook:
            self.fields["label"].required, self.fields["label"].help_text = False, "A name for it, if it has one."

    def arguments(self) -> dict[str, Any]:
        typed = super().arguments()
        version = {
            name: typed.pop(name) for name in ("label", "sql", "states_rule", *self.SELDOM_CHANGED) if name in typed
        }
        if self.start.workbook:
            file = typed.pop("workbook")
            version["workbook"] = self._stored(file) if file else self.start.workbook.snapshot
        elif "\r\n" not in self.start.sql:
            # A browser sends CRLF, which inside a string literal would make another version.
            version["sql"] = version["sql"].replace("\r\n", "\n")
        version["parameters"] = dict(version["parameters"])
        version |= {side: list(map(Name._make, version[side])) for side in ("inputs", "outputs")}
        # What was not touched is kept exactly, even a name that these fields could not spell.
        untouched = {"inputs", "outputs", "parameters"} - set(self.changed_data)
        version |= {name: getattr(self.start, name) for name in untouched}
        return typed | {"logic": logic_from(job=self.start.job, **version)}

    def _stored(self, file: "UploadedFile[bytes]") -> str:
        name = f"sha256:{stream_sha256(file)}"
        try:
            store_snapshot(name, file.chunks(), ability=self.start.to_propose, check=check_workbook, actor=self.actor)
        except (BadInput, TooLarge) as refusal:
            raise BadInput(refusal.message, field="workbook") from refusal
        return name
