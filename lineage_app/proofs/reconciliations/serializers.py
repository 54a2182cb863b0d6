from typing import Any

from rest_framework import serializers

from lineage_app.proofs.reconciliations.models import State
from tieout_engine.text import storable

MAX_COLUMNS = 2000


class NewReconciliationSerializer(serializers.Serializer[Any]):
    left = serializers.CharField(help_text="sha256:… Usually the original.")
    right = serializers.CharField(help_text="Usually the export.")
    key = serializers.ListField(
        child=serializers.CharField(), max_length=MAX_COLUMNS, help_text="As named on the left."
    )
    columns = serializers.DictField(
        child=serializers.CharField(), default=dict, help_text="From a name on the left to another on the right."
    )
    ignore = serializers.ListField(
        child=serializers.CharField(),
        default=list,
        max_length=MAX_COLUMNS,
        help_text="A line that depends on one of them is not proven.",
    )

    def validate_columns(self, columns: dict[str, str]) -> dict[str, str]:
        return {storable(left): right for left, right in columns.items()}


def _count(name: str) -> serializers.IntegerField:
    return serializers.IntegerField(source=f"comparison.{name}", allow_null=True)


class ReconciliationSerializer(NewReconciliationSerializer):
    id = serializers.IntegerField()
    state = serializers.CharField(help_text=", ".join(State.values))
    has_failed = serializers.BooleanField(help_text="True where the two could not be compared. `summary` says why.")
    summary = serializers.CharField(source="comparison.summary")
    only_left = _count("only_left")
    only_right = _count("only_right")
    changed = _count("changed")
    duplicated = _count("duplicated")
    left_rows = _count("left_rows")
    right_rows = _count("right_rows")
    columns_only_left = serializers.ListField(child=serializers.CharField(), source="comparison.columns_only_left")
    columns_only_right = serializers.ListField(child=serializers.CharField(), source="comparison.columns_only_right")
    left_hash = serializers.CharField(source="comparison.left_hash", allow_null=True)
    right_hash = serializers.CharField(source="comparison.right_hash", allow_null=True)
    started_by = serializers.CharField()
    started_at = serializers.DateTimeField()
