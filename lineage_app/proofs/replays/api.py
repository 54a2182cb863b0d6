from django.db.models import QuerySet
from django.http import StreamingHttpResponse
from django.shortcuts import get_object_or_404
from django.urls import path
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.generics import ListAPIView
from rest_framework.request import Request
from rest_framework.views import APIView

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.roles import Ability
from lineage_app.core.web.api import NameSerializer
from lineage_app.core.web.exports import csv_response
from lineage_app.graph.models import Run
from lineage_app.proofs.replays import queries
from lineage_app.proofs.replays.models import Occasion, Replay
from tieout_engine.verdicts import Fault, Status


class ReplaySerializer(serializers.Serializer[Replay]):
    id = serializers.IntegerField()
    run_id = serializers.CharField(source="run.run_id")
    job = NameSerializer(source="run.job")
    output = serializers.CharField(help_text="The name of the dataset that was compared.")
    occasion = serializers.ChoiceField(Occasion.choices)
    status = serializers.ChoiceField(Status.choices())
    fault = serializers.CharField(source="proof.verdict.fault", allow_null=True, help_text=", ".join(Fault))
    reason = serializers.CharField(source="proof.verdict.reason")
    replayed_at = serializers.DateTimeField()


@extend_schema(parameters=[OpenApiParameter("run_id", description="Only this run's.")])
class ReplayListView(ListAPIView[Replay]):
    """Every replay so far, newest first."""

    serializer_class = ReplaySerializer
    queryset = Replay.objects.none()

    def get_queryset(self) -> QuerySet[Replay]:
        replays, run_id = queries.visible_replays(signed_in(self.request)), self.request.query_params.get("run_id")
        return replays.filter(run__in=Run.objects.named([run_id])) if run_id else replays


class DifferencesView(APIView):
    @extend_schema(responses={(200, "text/csv"): OpenApiTypes.STR})
    def get(self, request: Request, replay_id: int) -> StreamingHttpResponse:
        """Some of the rows that only the replay or only the recorded output has. Personal columns are masked."""
        reader = signed_in(request).require(Ability.READ_ROWS)
        replay = get_object_or_404(queries.visible_replays(reader), pk=replay_id)
        names, rows = queries.differing_rows(replay, reader=reader) or (["found_in"], ())
        return csv_response(f"{replay} differences", names, rows)


urlpatterns = [
    path("replays", ReplayListView.as_view(), name="api-replays"),
    path("replays/<int:replay_id>/differences.csv", DifferencesView.as_view(), name="api-replay-differences"),
]
