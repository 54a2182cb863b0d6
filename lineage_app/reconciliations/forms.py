from typing import Any

from django import forms


class ReconciliationForm(forms.Form):
    left = forms.CharField(label="Left snapshot", help_text="sha256:… Usually the original.")
    right = forms.CharField(label="Right snapshot", help_text="Usually the export.")
    key = forms.CharField(help_text="The columns that identify a row, as named on the left, with commas between.")
    columns = forms.CharField(
        label="Renamed columns",
        required=False,
        widget=forms.Textarea({"rows": 3}),
        help_text="One a line, as left = right. Columns with the same name are compared anyway.",
    )
    ignore = forms.CharField(
        label="Columns to ignore", required=False, help_text="A line that depends on one of them is not proven."
    )

    def clean_key(self) -> list[str]:
        return _names(self.cleaned_data["key"])

    def clean_ignore(self) -> list[str]:
        return _names(self.cleaned_data["ignore"])

    def clean_columns(self) -> dict[str, Any]:
        renamed = {}
        for number, line in enumerate(self.cleaned_data["columns"].splitlines(), start=1):
            left, _, right = (part.strip() for part in line.partition("="))
            if line.strip() and (not left or not right or left in renamed):
                raise forms.ValidationError(f"Write line {number} like principal = amount, and name each column once.")
            if left:
                renamed[left] = right
        return renamed


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]
