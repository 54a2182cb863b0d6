from django.conf import settings
from django.shortcuts import get_object_or_404
from rest_framework.request import Request

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.roles import Ability
from lineage_app.core.web.api_views import CREATED, UPLOAD, EndpointSet, operation
from lineage_app.core.web.bodies import body_pieces
from lineage_app.ingest.backfill import actions, queries
from lineage_app.ingest.backfill.serializers import BackfillSerializer, UploadSerializer


class BackfillViewSet(EndpointSet):
    @operation(reply=BackfillSerializer(many=True))
    def list(self, request: Request) -> object:
        """Lists the backfills, newest first."""
        return queries.backfills()

    @operation(needs=Ability.SEND_LINEAGE, body=UPLOAD, query=UploadSerializer, reply=CREATED)
    def create(self, request: Request) -> object:
        """Backfill from a file of events or a sheet of run logs, or from a zip of such files or of dbt's artifacts."""
        pieces = body_pieces(request._request, limit_mb=settings.TIEOUT_MAX_SNAPSHOT_MB, what="A file")
        return actions.backfill_from_upload(**self.query(), pieces=pieces, actor=signed_in(request))

    @operation(reply=BackfillSerializer)
    def retrieve(self, request: Request, backfill_id: int) -> object:
        """Returns a backfill's progress, and the lines that it could not read."""
        return get_object_or_404(queries.backfills(), pk=backfill_id)


urlpatterns = [
    BackfillViewSet.route("backfills", "api-backfills", get="list", post="create"),
    BackfillViewSet.route("backfills/<int:backfill_id>", "api-backfill", get="retrieve"),
]
