from typing import Any

from rest_framework import serializers

from lineage_app.core.web.serializers import NameSerializer
from reviews.changes.corrections.serializers import KnownDatasetSerializer
from reviews.proposals.serializers import FileSerializer
from reviews.workbooks.previews import MAX_SHEETS
from reviews.workbooks.suggestions import MAX_NAME
from reviews.workbooks.uploads import Paste

MAX_CELLS = 5000


class PasteSerializer(serializers.Serializer[Any]):
    sheet = serializers.CharField(trim_whitespace=False)
    dataset = KnownDatasetSerializer()
    snapshot = serializers.CharField(help_text="The one that was pasted. A pipeline's run has to have named it.")

    def validate(self, attrs: dict[str, Any]) -> Paste:
        return Paste(attrs["sheet"], attrs["dataset"], attrs["snapshot"].lower())


class NewWorkbookSerializer(serializers.Serializer[Any]):
    file = FileSerializer()
    name = serializers.CharField(
        label="The workbook’s name", max_length=MAX_NAME, help_text="Keep it the same in every period."
    )
    entity = serializers.CharField(max_length=200, help_text="Who files it, as the pipelines name them.")
    period = serializers.DateField(label="Period end")
    sheets = serializers.ListSerializer[Any](child=PasteSerializer(), max_length=MAX_SHEETS)
    cells = serializers.ListField(
        label="Other output cells",
        child=serializers.CharField(),
        default=list,
        max_length=MAX_CELLS,
        help_text="Such as form!B7. A cell with a defined name is an output already.",
    )


class WorkbookUploadSerializer(serializers.Serializer[Any]):
    id = serializers.IntegerField()
    run_id = serializers.CharField()
    job = NameSerializer(source="name")
    dataset = NameSerializer(source="name", help_text="It has one row, with a column for each output.")
