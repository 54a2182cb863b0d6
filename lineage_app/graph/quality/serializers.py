from typing import Any

from rest_framework import serializers

from lineage_app.core.web.serializers import NameSerializer
from lineage_app.graph.quality.models import OUTCOMES


class QualityResultSerializer(serializers.Serializer[Any]):
    dataset = NameSerializer(source="result.dataset")
    name = serializers.CharField(source="result.name")
    column = serializers.CharField(source="result.column", help_text="Empty for a test of the whole dataset.")
    outcome = serializers.ChoiceField(OUTCOMES, source="result.outcome")
    blocks = serializers.BooleanField(help_text="Whether a filing on this data gets a finding.")
    tested_at = serializers.DateTimeField(source="result.tested_at")
    run_id = serializers.CharField(source="result.run.run_id", allow_null=True, help_text="Of the run that tested.")
    snapshot = serializers.CharField(source="result.snapshot", help_text="Empty if the test named none.")
    remark = serializers.CharField()
