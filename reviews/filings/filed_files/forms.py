from contextlib import suppress
from dataclasses import fields
from decimal import Decimal
from typing import Any, cast

from django import forms
from django.core.files.uploadedfile import UploadedFile
from django.http import QueryDict
from django.utils.text import capfirst

from lineage_app.core.web.forms import text_field
from lineage_app.core.web.serializer_forms import SerializerForm, form_field
from lineage_app.formats.filed_files.statements import Options
from lineage_app.formats.tables.files import MAX_FILE_MB, check_size
from reviews.filings.definition_serializers import ReportSerializer
from reviews.filings.filed_files import serializers
from reviews.filings.forms import MAX_SLUG, runs_field
from reviews.filings.line_cells import read_selector, selector_as_text
from reviews.filings.serializers import NewFilingSerializer
from reviews.filings.units import UNITS, in_words
from tieout_engine.errors import BadInput, TooLarge
from tieout_engine.money import DOLLAR, name_of

# With a line's code, it names the choice of its kind in a preview.
KIND = "kind:"


class FileForm(SerializerForm):
    """A form that previews a file. The browser sends the file again with each request, so a preview saves nothing."""

    serializer = serializers.SheetSerializer
    USUAL: tuple[str, ...]
    RARE: tuple[tuple[str, ...], ...] = (("sheet", "encoding"),)

    file = forms.FileField(
        widget=forms.FileInput({"hx-preserve": "true", "data-max-mb": MAX_FILE_MB}),
        help_text=f"Up to {MAX_FILE_MB} MB.",
    )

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
    skip_bad_lines = form_field(serializers.ConfirmationSerializer, "skip_bad_lines")


class ReadingForm(FileForm):
    """A form for a file of filed values, with the options that say how to read it."""

    serializer = serializers.ReadingSerializer
    USUAL: tuple[str, ...] = ("file", "unit")
    RARE = (
        ("rounding", "decimal_mark", "dashes", "repeats"),
        ("sheet", "column", "filer"),
        ("period_start", "currency", "encoding"),
    )

    def __init__(self, *arguments: Any, currency: str, **options: Any) -> None:
        super().__init__(*arguments, **options)
        name = name_of(currency)
        whole = {"dollars" if currency == DOLLAR else "units": capfirst(name)}
        self._offer("unit", whole | {"thousands": "Thousands", "millions": "Millions"})
        self._offer("currency", {"report": f"In {name}, whatever the number format"})
        if "rounding" in self.fields:
            self._offer("rounding", {str(unit): capfirst(in_words(unit, currency)) for unit in UNITS})

    def _offer(self, name: str, choices: dict[str, str]) -> None:
        cast(forms.ChoiceField, self.fields[name]).choices = {"": "As the file says"} | choices

    @property
    def options(self) -> Options:
        return Options(**self.given(*(each.name for each in fields(Options) if each.name in self.fields)))


class FiledFileForm(ReadingForm, SavedFileForm):
    serializer = serializers.FileOptionsSerializer
    edits = False

    USUAL = ("file", "entity", "period", "unit")

    rounding = forms.TypedChoiceField(label="Rounding, as filed", coerce=Decimal, empty_value=None, required=False)
    runs = runs_field(rows=3)
    reason = form_field(NewFilingSerializer, "reason")


class DefinitionFileForm(SavedFileForm):
    serializer = serializers.DefinitionOptionsSerializer
    USUAL = ("file", "title", "slug", "currency")
    RULE = (("dataset", "namespace", "value_column", "code_column"), ("where", "kinds", "total"))

    title = form_field(ReportSerializer, "title")
    slug = forms.SlugField(
        label="Short name", max_length=MAX_SLUG, help_text="For addresses and the API: call-report-rc"
    )
    reason = text_field(
        required=False, help_text="Once the report has a signed filing, moving or removing a line is proposed."
    )

    def __init__(self, data: QueryDict | None, *arguments: Any, **options: Any) -> None:
        super().__init__(data and _with_chosen_kinds(data), *arguments, **options)

    def rule_fields(self) -> list[list[forms.BoundField]]:
        return [[self[name] for name in row] for row in self.RULE]

    @property
    def options(self) -> dict[str, Any]:
        return self.given("slug", *self.serializer().fields)


def _with_chosen_kinds(data: QueryDict) -> QueryDict:
    """Adds the kinds that were chosen in the preview's rows to the field of corrections, which outlasts a page."""
    chosen = {
        name.removeprefix(KIND): str(kind) for name, kind in data.dict().items() if name.startswith(KIND) and kind
    }
    data = data.copy()
    with suppress(BadInput):  # the preview names the mistake
        data["kinds"] = selector_as_text(read_selector(data.get("kinds", "")) | chosen)
    return data
