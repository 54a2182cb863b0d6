from dataclasses import fields
from decimal import Decimal
from typing import Any

from django import forms
from django.core.files.uploadedfile import UploadedFile

from lineage_app.core.web.forms import day_field, text_field
from lineage_app.formats.filed_files.statements import Options
from lineage_app.formats.tables.files import MAX_FILE_MB, check_size
from reviews.filings import models as filings
from tieout_engine.errors import TooLarge
from tieout_engine.formats.notations.units import UNITS


def _choice(label: str, choices: dict[str, str], unchosen: str = "As the file says") -> forms.ChoiceField:
    return forms.ChoiceField(label=label, choices={"": unchosen} | choices, required=False)


class FileForm(forms.Form):
    """The browser keeps the file and sends it again with each request, so a preview saves nothing."""

    USUAL: tuple[str, ...]
    RARE: tuple[tuple[str, ...], ...] = (("sheet", "encoding"),)

    file = forms.FileField(
        widget=forms.FileInput({"hx-preserve": "true", "data-max-mb": MAX_FILE_MB}),
        help_text=f"Up to {MAX_FILE_MB} MB.",
    )
    sheet = forms.CharField(max_length=100, required=False, help_text="Empty for all of them.")
    encoding = forms.CharField(max_length=40, required=False, help_text="Such as windows-1250. Empty to detect it.")

    def clean_file(self) -> "UploadedFile[bytes]":
        file: UploadedFile[bytes] = self.cleaned_data["file"]
        try:
            check_size(file.size or 0)
        except TooLarge as refusal:
            raise forms.ValidationError(refusal.message) from refusal
        return file

    def given(self, *names: str) -> dict[str, Any]:
        return {name: self.cleaned_data[name] for name in names}

    def usual_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in self.USUAL]

    def rare_fields(self) -> list[list[forms.BoundField]]:
        return [[self[name] for name in row if name in self.fields] for row in self.RARE]

    def uses_rare_fields(self) -> bool:
        return any(field.errors or field.value() for row in self.rare_fields() for field in row)


class SavedFileForm(FileForm):
    skip_bad_lines = forms.BooleanField(label="Go on without the lines that could not be read", required=False)


class ReadingForm(FileForm):
    """A file of filed values, and what settles the doubts about it."""

    USUAL: tuple[str, ...] = ("file", "unit")
    RARE = (
        ("rounding", "decimal_mark", "dashes", "repeats"),
        ("sheet", "column", "filer"),
        ("period_start", "currency", "encoding"),
    )

    unit = _choice("The file’s amounts are in", {name: name.capitalize() for name in UNITS})
    decimal_mark = _choice("Decimal mark", {"point": "Point: 1,234.56", "comma": "Comma: 1.234,56"})
    dashes = _choice("A dash is", {"zero": "Zero", "blank": "Blank"}, "Ask")
    repeats = _choice("Of two values for a code", {"first": "The first counts", "last": "The last counts"}, "Ask")
    column = forms.CharField(label="Column of values", max_length=200, required=False, help_text="Letter or heading.")
    filer = forms.CharField(max_length=200, required=False, help_text="As the file names it.")
    period_start = day_field(
        label="Flows start on", required=False, help_text="If XBRL has a quarter and a year to date."
    )
    currency = _choice("Currency", {"dollars": "Dollars, whatever the number format"})

    @property
    def options(self) -> Options:
        return Options(**self.given(*(each.name for each in fields(Options) if each.name in self.fields)))


class FiledFileForm(ReadingForm, SavedFileForm):
    edits = False

    USUAL = ("file", "entity", "period", "unit")

    entity = forms.CharField(
        max_length=200, required=False, help_text="As the pipeline names it. Empty for the file’s own."
    )
    period = day_field(label="Period end", required=False, help_text="Empty for the file’s own.")
    rounding = forms.TypedChoiceField(
        label="Rounding, as filed",
        choices={"": "As the file says"} | {str(unit): words.capitalize() for unit, words in filings.UNITS.items()},
        coerce=Decimal,
        empty_value=None,
        required=False,
    )
    runs = forms.CharField(
        label="Run ids",
        required=False,
        widget=forms.Textarea({"rows": 3}),
        help_text="One a line. Leave it empty for the last successful runs for this period and entity.",
    )
    reason = text_field(label="Reason, if it amends a signed filing", required=False)

    def clean_runs(self) -> list[str]:
        return [run.strip() for run in self.cleaned_data["runs"].splitlines() if run.strip()]


class DefinitionFileForm(SavedFileForm):
    USUAL = ("file", "title", "slug")

    title = forms.CharField(max_length=200)
    slug = forms.SlugField(label="Short name", max_length=100, help_text="For addresses and the API: call-report-rc")
    reason = text_field(
        required=False, help_text="Once the report has a signed filing, moving or removing a line is proposed."
    )
