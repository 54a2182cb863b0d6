from django.http import StreamingHttpResponse
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import OpenApiParameter
from rest_framework import serializers
from rest_framework.request import Request

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.roles import Ability
from lineage_app.core.web.api_views import CSV, EndpointSet, operation
from lineage_app.core.web.exports import csv_response
from lineage_app.core.web.serializers import NameSerializer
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
    reason = serializers.CharField(source="proof.overall.reason")
    replayed_at = serializers.DateTimeField()


class ReplayViewSet(EndpointSet):
    @operation(reply=ReplaySerializer(many=True), parameters=[OpenApiParameter("run_id")])
    def list(self, request: Request) -> object:
        """Every replay so far, newest first. With `run_id`, only that run's."""
        return queries.visible_replays(signed_in(request), run_id=request.query_params.get("run_id", ""))

    @operation(needs=Ability.READ_ROWS, reply=CSV)
    def differences(self, request: Request, replay_id: int) -> StreamingHttpResponse:
        """Some of the rows that only the replay or only the recorded output has. Personal columns are masked."""
        reader = signed_in(request)
        replay = get_object_or_404(queries.visible_replays(reader), pk=replay_id)
        names, rows = queries.differing_rows(replay, reader=reader) or (["found_in"], ())
        return csv_response(f"{replay} differences", names, rows)


urlpatterns = [
    ReplayViewSet.route("replays", "api-replays", get="list"),
    ReplayViewSet.route("replays/<int:replay_id>/differences.csv", "api-replay-differences", get="differences"),
]
