from typing import Any

from rest_framework import serializers

from lineage_app.ingest.backfill.models import Backfill


class UploadSerializer(serializers.Serializer[Any]):
    name = serializers.CharField(
        max_length=255, help_text="The file's. One that is not named as JSON is read as a log."
    )
    namespace = serializers.CharField(
        default="", max_length=1000, help_text="Of dbt's tables, and of a sheet's that name none."
    )
    job_namespace = serializers.CharField(
        default="", max_length=1000, help_text="Of dbt's models, and of a sheet's jobs that name none."
    )
    encoding = serializers.CharField(default="", max_length=40, help_text="Such as windows-1250. Empty to detect it.")


class BackfillSerializer(serializers.ModelSerializer[Backfill]):
    kind = serializers.CharField(help_text=", ".join(Backfill.Kind.values))
    state = serializers.CharField(help_text=", ".join(Backfill.State.values))
    known = serializers.IntegerField(help_text="Events that had arrived already.")
    quarantined = serializers.IntegerField(help_text="Of the new events, those that were then not understood.")
    started_by = serializers.CharField(source="starter")

    class Meta:
        model = Backfill
        fields = ["id", "kind", "origin", "state", "fraction", "new", "known", "bad", "problems", "started_by"]
        fields += ["started_at", "ended_at", "quarantined"]
