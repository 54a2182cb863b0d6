from typing import Any

from django import forms

from lineage_app.accounts.models import User
from lineage_app.core.web.middleware import MAX_UPLOAD_MB
from lineage_app.core.web.serializer_forms import form_field
from lineage_app.proofs.reconciliations.actions import upload_side
from lineage_app.proofs.reconciliations.serializers import NewReconciliationSerializer
from tieout_engine.errors import BadInput
from tieout_engine.formats.encodings import UnclearEncoding

SIDES = ("left", "right")


def _columns(name: str, **options: Any) -> forms.Field:
    return form_field(NewReconciliationSerializer, name, separator=",", widget=forms.TextInput, **options)


class ReconciliationForm(forms.Form):
    """Asks for the two sides, each the name of a stored snapshot or a file to store."""

    left = form_field(NewReconciliationSerializer, "left", label="Left snapshot", required=False)
    left_file = forms.FileField(label="Or upload the left side", required=False)
    right = form_field(NewReconciliationSerializer, "right", label="Right snapshot", required=False)
    right_file = forms.FileField(
        label="Or upload the right side",
        required=False,
        help_text=f"Up to {MAX_UPLOAD_MB} MB together. An engineer can send a larger one through the API.",
    )
    encoding = forms.CharField(
        label="Encoding of an uploaded CSV", required=False, help_text="Such as windows-1252. Empty to detect it."
    )
    key = _columns("key", help_text="The columns that identify a row, as named on the left, with commas between.")
    columns = forms.CharField(
        label="Renamed columns",
        required=False,
        widget=forms.Textarea({"rows": 3}),
        help_text="One a line, as left = right. Columns with the same name are compared anyway.",
    )
    ignore = _columns("ignore", label="Columns to ignore")

    def clean(self) -> None:
        for side in SIDES:
            if not self.cleaned_data.get(side) and f"{side}_file" not in self.files:
                self.add_error(side, "Give a snapshot's name, or upload a file.")

    def store_files(self, actor: User) -> list[str]:
        """Stores each file, and puts its name in its side's field, so that an error elsewhere does not lose it.

        Returns a note for each that was read in a code page.
        """
        notes = []
        self.full_clean()
        self.data = typed = dict(self.data.items())
        for side in SIDES:
            if file := self.cleaned_data.get(f"{side}_file"):
                try:
                    name, note = upload_side(file, encoding=self.cleaned_data.get("encoding", ""), actor=actor)
                    self.cleaned_data[side] = typed[side] = name
                    notes += [f"{file.name}: {note}"] if note else []
                except UnclearEncoding as doubt:
                    self.add_error(f"{side}_file", doubt.question)
                except BadInput as problem:
                    self.add_error(f"{side}_file", problem.message)
        return notes

    def arguments(self) -> dict[str, Any]:
        return {name: self.cleaned_data[name] for name in (*SIDES, "key", "columns", "ignore")}

    def clean_columns(self) -> dict[str, Any]:
        renamed = {}
        for number, line in enumerate(self.cleaned_data["columns"].splitlines(), start=1):
            left, _, right = (part.strip() for part in line.partition("="))
            if line.strip() and (not left or not right or left in renamed):
                raise forms.ValidationError(f"Write line {number} like principal = amount, and name each column once.")
            if left:
                renamed[left] = right
        return renamed
