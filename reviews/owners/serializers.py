from typing import Any

from rest_framework import serializers

from lineage_app.core.web.serializers import optional_text
from reviews.owners.elements import ANY_LACK, CODES_LISTED, Element, Lack
from reviews.owners.feeds import Stage, Use


class ElementsQuery(serializers.Serializer[Any]):
    filing = serializers.IntegerField(
        default=None, min_value=1, max_value=2**60, help_text="Without it, the latest of each report and entity."
    )
    line = optional_text("The code of one of that filing's lines.")
    missing = serializers.ChoiceField([*Lack.choices(), (ANY_LACK, "Any")], default="", allow_blank=True)


class ElementTestSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    outcome = serializers.CharField()
    tested_at = serializers.DateTimeField()


class DataElementSerializer(serializers.Serializer[Element]):
    namespace = serializers.CharField(source="feed.table.namespace")
    dataset = serializers.CharField(source="feed.table.name")
    column = serializers.CharField(source="feed.column")
    stage = serializers.CharField(source="feed.stage", help_text=" or ".join(Stage))
    use = serializers.CharField(
        source="feed.use", help_text=f"{' or '.join(Use)}. A selection filters, joins or groups."
    )
    owners = serializers.ListField(source="owners.names", child=serializers.CharField())
    definition = serializers.CharField(source="definition.text")
    tests = ElementTestSerializer(many=True)
    line_count = serializers.IntegerField(source="feed.line_count")
    lines = serializers.ListField(
        source="codes", child=serializers.CharField(), help_text=f"The codes of the first {CODES_LISTED}."
    )
    missing = serializers.ListField(child=serializers.CharField(), help_text=f"Any of {', '.join(Lack)}.")
