from typing import Any

from django.conf import settings
from django.shortcuts import get_object_or_404
from django.urls import path
from rest_framework import serializers
from rest_framework.request import Request

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.roles import Ability
from lineage_app.core.web.api import CREATED, UPLOAD, Endpoint, operation
from lineage_app.core.web.bodies import body_pieces
from lineage_app.ingest.backfill import actions, queries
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
    encoding = serializers.CharField(
        default="", max_length=40, help_text="Such as windows-1250. Otherwise it is detected."
    )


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


class BackfillsView(Endpoint):
    @operation(reply=BackfillSerializer(many=True))
    def get(self, request: Request) -> object:
        """Backfills, newest first."""
        return queries.backfills()

    @operation(body=UPLOAD, query=UploadSerializer, reply=CREATED)
    def post(self, request: Request) -> object:
        """Backfill from a file of events or a sheet of run logs, or from a zip of such files or of dbt's artifacts."""
        actor = signed_in(request).require(Ability.SEND_LINEAGE)
        pieces = body_pieces(request._request, limit_mb=settings.TIEOUT_MAX_SNAPSHOT_MB, what="A file")
        return actions.backfill_from_upload(**self.query(), pieces=pieces, actor=actor)


class BackfillView(Endpoint):
    @operation(reply=BackfillSerializer)
    def get(self, request: Request, backfill_id: int) -> object:
        """A backfill's progress, and the lines that it could not read."""
        return get_object_or_404(queries.backfills(), pk=backfill_id)


urlpatterns = [
    path("backfills", BackfillsView.as_view(), name="api-backfills"),
    path("backfills/<int:backfill_id>", BackfillView.as_view(), name="api-backfill"),
]
