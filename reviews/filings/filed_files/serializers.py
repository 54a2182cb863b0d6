from decimal import Decimal
from typing import Any

from rest_framework import serializers

from lineage_app.core.web.serializers import AmountField, TextField
from reviews.filings import models as filings
from reviews.filings.filed_files.models import FiledFile
from reviews.filings.serializers import LineSerializer
from tieout_engine.formats.notations.units import UNITS


def _name(help_text: str) -> serializers.CharField:
    return serializers.CharField(max_length=200, default="", allow_blank=True, help_text=help_text)


def _choice(choices: list[str], help_text: str) -> serializers.ChoiceField:
    return serializers.ChoiceField(choices, default="", allow_blank=True, help_text=help_text)


class FileOptionsSerializer(serializers.Serializer[Any]):
    entity = _name("As the pipeline names it. Otherwise the filer that the file names.")
    period = serializers.DateField(default=None, help_text="Where the file states none, or several.")
    unit = _choice(list(UNITS), "What the file's amounts count in.")
    rounding = AmountField(default=None, help_text="The unit filed: 0.01, 1, 1000 or 1000000.")
    decimal_mark = _choice(["point", "comma"], "Whether 1,234 is a thousand (point) or one and a bit (comma).")
    dashes = _choice(["zero", "blank"], "What a dash is.")
    repeats = _choice(["first", "last"], "Which counts, of two values for one code.")
    period_start = serializers.DateField(default=None, help_text="Where XBRL has a quarter and a year to date.")
    currency = _choice(["dollars"], "Where a workbook's number format shows another.")
    encoding = _name("Such as windows-1250. Otherwise it is detected.")
    sheet = _name("To read only one of a workbook's sheets.")
    column = _name("The letter or heading of the column of values.")
    filer = _name("As the file names it: one of several, or another name for the entity.")

    def validate_rounding(self, rounding: Decimal | None) -> Decimal | None:
        if rounding is not None and rounding not in filings.UNITS:
            raise serializers.ValidationError("Give 0.01, 1, 1000 or 1000000.")
        return rounding


class ConfirmationSerializer(serializers.Serializer[Any]):
    digest = _name("From the preview. With it, anything that has changed since is refused.")
    skip_bad_lines = serializers.BooleanField(default=False, help_text="Otherwise a bad line is a refusal.")
    reason = TextField(optional=True, help_text="For an amendment, or a definition that needs a second person.")


class FileConfirmationSerializer(ConfirmationSerializer):
    name = serializers.CharField(max_length=255, help_text="The file's name.")
    runs = serializers.ListField(child=serializers.CharField(), default=list, max_length=filings.MAX_LINES)


class DefinitionOptionsSerializer(serializers.Serializer[Any]):
    title = _name("Needed for a new report.")
    sheet = _name("To read only one of a workbook's sheets.")
    encoding = _name("Such as windows-1250. Otherwise it is detected.")


class BadLineSerializer(serializers.Serializer[Any]):
    line = serializers.IntegerField()
    message = serializers.CharField()


class ReadValueSerializer(serializers.Serializer[Any]):
    amount = AmountField(help_text="In dollars.")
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
    changes = LineChangeSerializer(many=True)
    bad_lines = BadLineSerializer(many=True)


class FiledFileSerializer(serializers.ModelSerializer[FiledFile]):
    bad_lines = BadLineSerializer(many=True)

    class Meta:
        model = FiledFile
        fields = ["name", "stored_as", "size", "format", "unit", "filer", "options", "bad_lines", "notes"]
