from decimal import Decimal
from itertools import islice
from typing import Any

from django.core.paginator import Paginator
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from lineage_app.core.web.api_views import validated
from lineage_app.core.web.serializers import AmountField, CurrencyField, TextField, optional_text
from reviews.filings import units
from reviews.filings.definition_serializers import LineSerializer
from reviews.filings.definitions import MAX_LINES
from reviews.filings.filed_files.definitions import DefinitionPreview
from reviews.filings.filed_files.models import FiledFile
from reviews.filings.serializers import ValueField
from tieout_engine.formats.notations.units import UNITS

PAGE_SIZE = 100
WHOLE_PREVIEW = 2000


def _name(help_text: str, **options: Any) -> serializers.CharField:
    return optional_text(help_text, max_length=200, **options)


def _choice(label: str, choices: dict[str, str], unchosen: str = "As the file says") -> serializers.ChoiceField:
    style = {"placeholder": unchosen}
    return serializers.ChoiceField(list(choices.items()), label=label, default="", allow_blank=True, style=style)


class SheetSerializer(serializers.Serializer[Any]):
    sheet = _name("Empty for all of them.")
    encoding = _name("Such as windows-1250. Empty to detect it.")


class ReadingSerializer(SheetSerializer):
    unit = _choice(
        "The file’s amounts are in",
        {name: name.capitalize() for name in UNITS} | dict.fromkeys(["units", "dollars"], "Whole units"),
    )
    decimal_mark = _choice("Decimal mark", {"point": "Point: 1,234.56", "comma": "Comma: 1.234,56"})
    dashes = _choice("A dash is", {"zero": "Zero", "blank": "Blank"}, "Ask")
    repeats = _choice("Of two values for a code", {"first": "The first counts", "last": "The last counts"}, "Ask")
    column = _name("Letter or heading.", label="Column of values")
    filer = _name("As the file names it.")
    period_start = serializers.DateField(
        label="Flows start on", default=None, help_text="If XBRL has a quarter and a year to date."
    )
    currency = _choice("Currency", dict.fromkeys(["report", "dollars"], "The report’s, whatever the number format"))


class FileOptionsSerializer(ReadingSerializer):
    entity = _name("As the pipeline names it. Empty for the file’s own.")
    period = serializers.DateField(label="Period end", default=None, help_text="Empty for the file’s own.")
    rounding = AmountField(default=None, help_text="The unit filed: 0.01, 1, 1000 or 1000000.")

    def validate_rounding(self, rounding: Decimal | None) -> Decimal | None:
        if rounding is not None and rounding not in units.UNITS:
            raise serializers.ValidationError("Give 0.01, 1, 1000 or 1000000.")
        return rounding


class ConfirmationSerializer(serializers.Serializer[Any]):
    digest = _name("From the preview. With it, anything that has changed since is refused.")
    skip_bad_lines = serializers.BooleanField(label="Go on without the lines that could not be read", default=False)
    reason = TextField(optional=True, help_text="For an amendment, or a definition that needs a second person.")


class FileConfirmationSerializer(ConfirmationSerializer):
    name = serializers.CharField(max_length=255, help_text="The file's name.")
    runs = serializers.ListField(child=serializers.CharField(), default=list, max_length=MAX_LINES)


class DefinitionOptionsSerializer(SheetSerializer):
    title = _name("Needed for a new report.")
    currency = CurrencyField(
        default="", allow_blank=True, help_text="Its code, such as EUR. Empty for the report’s, or USD."
    )
    dataset = optional_text("For the rows that name none.")
    namespace = optional_text("Empty if only one dataset has the name.")
    value_column = optional_text("Empty if each code has a column of its own.", label="Its column of values")
    code_column = optional_text("A line’s row is the one that has its code here.", label="Its column of codes")
    where = optional_text("Such as entity = bank_001", label="Only rows where")
    total = serializers.BooleanField(default=False, label="Each line is the total of its rows")
    kinds = optional_text("Corrects proposed kinds: RCFD6724 = text; RCFA7204 = percentage", label="Corrected kinds")


class PreviewPageSerializer(serializers.Serializer[Any]):
    page = serializers.IntegerField(default=1, min_value=1, help_text="Of `changes`.")


class BadLineSerializer(serializers.Serializer[Any]):
    line = serializers.IntegerField()
    message = serializers.CharField()


class ReadValueSerializer(serializers.Serializer[Any]):
    filed = ValueField(kind="kind", help_text="A number in full, or text.")
    kind = serializers.CharField(help_text="amount, count, ratio or text")
    amount = AmountField(allow_null=True, help_text="The number. Null for text.")
    line = serializers.IntegerField(help_text="In the file.")
    written = serializers.CharField()
    sheet = serializers.CharField(help_text="Where several are read.")
    is_count = serializers.BooleanField(help_text="Then no unit was applied.")


class FilingPreviewSerializer(serializers.Serializer[Any]):
    digest = serializers.CharField()
    format = serializers.CharField(source="reading.format")
    entity = serializers.CharField()
    filer = serializers.CharField(source="reading.filer", help_text="As the file names it.")
    period = serializers.DateField(source="reading.period")
    unit = serializers.CharField(source="reading.unit")
    rounding = AmountField(source="reading.rounding")
    sheet = serializers.CharField(source="reading.sheet")
    column = serializers.CharField(source="reading.column")
    values = serializers.DictField(source="reading.values", child=ReadValueSerializer())
    blank_codes = serializers.ListField(source="reading.blank_codes", child=serializers.CharField())
    unknown_codes = serializers.ListField(source="reading.unknown_codes", child=serializers.CharField())
    bad_lines = BadLineSerializer(many=True)
    notes = serializers.ListField(source="reading.notes", child=serializers.CharField())


class LineChangeSerializer(serializers.Serializer[Any]):
    kind = serializers.CharField(help_text="new, changed, same or removed")
    line = LineSerializer()


class DefinitionPreviewSerializer(serializers.Serializer[Any]):
    digest = serializers.CharField()
    title = serializers.CharField()
    currency = serializers.CharField()
    change_counts = serializers.DictField(child=serializers.IntegerField(), help_text="Of the whole file.")
    kind_counts = serializers.DictField(child=serializers.IntegerField())
    proposed_kinds = serializers.DictField(
        child=serializers.CharField(), help_text="By code, where the file states none. The rest are taken for amounts."
    )
    lines_with_a_cell = serializers.IntegerField(source="coverage.bound")
    lines_with_a_row = serializers.IntegerField(source="coverage.found", help_text="In the latest run's output.")
    lines_without_a_row = serializers.SerializerMethodField(help_text="Why, for the first 100, by code.")
    pages = serializers.SerializerMethodField()
    changes = serializers.SerializerMethodField(help_text="All of up to 2,000 lines. Of more, a page of 100.")
    bad_lines = BadLineSerializer(many=True)
    notes = serializers.ListField(child=serializers.CharField())

    def get_lines_without_a_row(self, preview: DefinitionPreview) -> dict[str, str]:
        return dict(islice(preview.coverage.missing.items(), PAGE_SIZE))

    def get_pages(self, preview: DefinitionPreview) -> int:
        return _paginator(preview).num_pages

    @extend_schema_field(LineChangeSerializer(many=True))
    def get_changes(self, preview: DefinitionPreview) -> Any:
        page = validated(PreviewPageSerializer, self.context["request"].query_params)["page"]
        return LineChangeSerializer(list(_paginator(preview).get_page(page)), many=True).data


def _paginator(preview: DefinitionPreview) -> Paginator[Any]:
    is_whole = len(preview.lines) <= WHOLE_PREVIEW and preview.change_counts.get("removed", 0) <= WHOLE_PREVIEW
    return Paginator(preview.changes, max(len(preview.changes), 1) if is_whole else PAGE_SIZE)


class FiledFileSerializer(serializers.ModelSerializer[FiledFile]):
    bad_lines = BadLineSerializer(many=True)

    class Meta:
        model = FiledFile
        fields = ["name", "stored_as", "size", "format", "unit", "filer", "options", "bad_lines", "notes"]
