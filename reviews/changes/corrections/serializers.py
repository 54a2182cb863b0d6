from typing import Any

from rest_framework import serializers

from lineage_app.core.web.serializers import NameSerializer, TextField, optional_text
from lineage_app.graph.aliases import find_dataset
from lineage_app.graph.keys import name_key
from lineage_app.graph.models import Dataset, Job, Run
from reviews.changes.corrections import actions
from reviews.proposals.serializers import ReasonSerializer
from tieout_engine.names import Name
from tieout_engine.sql.parser import MAX_SQL_LENGTH

MAX_INPUTS, MAX_COLUMNS, MAX_SOURCES = 100, 2000, 1000


class KnownDatasetSerializer(NameSerializer):
    unknown = "No event has named this dataset."

    def validate(self, attrs: dict[str, str]) -> Dataset:
        if (dataset := find_dataset(Name(**attrs))) is None:
            raise serializers.ValidationError(self.unknown)
        return dataset


class KnownJobSerializer(NameSerializer):
    def validate(self, attrs: dict[str, str]) -> Job:
        if (job := Job.objects.filter(key=name_key(Name(**attrs))).first()) is None:
            raise serializers.ValidationError("No event has named this job.")
        return job


class ManualReadSerializer(NameSerializer):
    snapshot = serializers.CharField(default="")

    def validate(self, attrs: dict[str, str]) -> actions.ManualInput:
        return actions.ManualInput(Name(attrs["namespace"], attrs["name"]), attrs["snapshot"].lower())


class ManualColumnSerializer(NameSerializer):
    field = serializers.CharField(help_text="The input's column.")
    to = serializers.CharField(help_text="The output's.")

    def validate(self, attrs: dict[str, str]) -> actions.CopiedColumn:
        return actions.CopiedColumn(Name(attrs["namespace"], attrs["name"]), attrs["field"], attrs["to"])


class DatasetCorrectionSerializer(ReasonSerializer):
    dataset = KnownDatasetSerializer()


class JoinSerializer(DatasetCorrectionSerializer):
    other = KnownDatasetSerializer()


class ManualOutputSerializer(KnownDatasetSerializer):
    unknown = f"{KnownDatasetSerializer.unknown} If it is a workbook, a preparer uploads it with POST /workbooks."


class ManualHopSerializer(DatasetCorrectionSerializer):
    dataset = ManualOutputSerializer()
    name = serializers.CharField(max_length=200)
    inputs = serializers.ListSerializer[Any](child=ManualReadSerializer(), max_length=MAX_INPUTS)
    snapshot = serializers.CharField(
        label="The snapshot that it wrote", default="", help_text="sha256:…, if it has one."
    )
    done_at = serializers.DateTimeField()
    parameters = serializers.DictField(child=serializers.CharField(), default=dict)
    columns = serializers.ListSerializer[Any](child=ManualColumnSerializer(), default=list, max_length=MAX_COLUMNS)


class ConfirmedSourceSerializer(NameSerializer):
    key = serializers.ListField(
        child=serializers.CharField(), default=list, max_length=MAX_COLUMNS, help_text="The columns that name a row."
    )
    amounts = serializers.ListField(
        child=serializers.CharField(), default=list, max_length=MAX_COLUMNS, help_text="The columns that hold money."
    )

    def validate(self, attrs: dict[str, Any]) -> actions.Confirmation:
        dataset = KnownDatasetSerializer().validate({"namespace": attrs["namespace"], "name": attrs["name"]})
        return actions.Confirmation(dataset, attrs["key"], attrs["amounts"])


class SourcesSerializer(ReasonSerializer):
    sources = serializers.ListSerializer[Any](child=ConfirmedSourceSerializer(), max_length=MAX_SOURCES)


class RuleSerializer(serializers.Serializer[Any]):
    sql = TextField(
        label="The rule, as SQL",
        max_length=MAX_SQL_LENGTH,
        help_text="Name each input as a table. $name takes the value of the run's parameter.",
    )
    dialect = optional_text("Empty for DuckDB's.", max_length=100)


class NewRuleSerializer(RuleSerializer, ReasonSerializer):
    run_id = serializers.CharField(source="run", help_text="A run to try it on. It is for that run's version.")

    def validate_run_id(self, run_id: str) -> Run:
        if (run := Run.objects.named([run_id]).select_related("job", "version", "script").first()) is None:
            raise serializers.ValidationError("No event has named this run.")
        return run


class RetirementSerializer(ReasonSerializer):
    job = KnownJobSerializer()
