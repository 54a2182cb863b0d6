from django.conf import settings
from django.urls import path
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiResponse
from rest_framework.exceptions import NotFound
from rest_framework.request import Request
from rest_framework.response import Response

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.roles import Ability
from lineage_app.core.web.api_views import CREATED, UPLOAD, Endpoint, operation
from lineage_app.core.web.bodies import body_pieces
from lineage_app.formats.events import SNAPSHOT_NAME
from lineage_app.snapshots import store
from lineage_app.snapshots.actions import allow_root, store_snapshot, touch_snapshot
from lineage_app.snapshots.parts import lacking
from lineage_app.snapshots.queries import snapshot_status
from lineage_app.snapshots.serializers import RootSerializer


class SnapshotView(Endpoint):
    @operation(needs=Ability.SEND_LINEAGE, reply=OpenApiTypes.OBJECT)
    def get(self, request: Request, name: str) -> object:
        """Whether a snapshot is stored and whole, so that it need not be uploaded. It does not give the bytes."""
        if not (SNAPSHOT_NAME.fullmatch(name) and touch_snapshot(name) and store.is_intact(name)) or lacking(name):
            raise NotFound("No such snapshot is stored.")
        return {"snapshot": name}

    @operation(
        needs=Ability.SEND_LINEAGE,
        body=UPLOAD,
        reply={201: OpenApiResponse(description="Stored."), 200: OpenApiResponse(description="Already stored.")},
    )
    def put(self, request: Request, name: str) -> Response:
        """Upload a Parquet, CSV or XLSX file, or a list of parts, under its name: `sha256:` and its bytes' hash.

        A `charset` in the Content-Type declares a CSV's encoding. The reply has the one that is stored with it,
        which is `unknown` if none was declared and the text does not show it.

        A list counts as stored once its parts are. The reply's `missing` has those of its own that are still needed.
        """
        pieces = body_pieces(request._request, limit_mb=settings.TIEOUT_MAX_SNAPSHOT_MB, what="A snapshot")
        declared = (request.content_params or {}).get("charset", "")
        # `file --mime` says "binary" of Parquet, and "unknown-8bit" where it cannot tell.
        declared = "" if declared.lower() in ("binary", "unknown-8bit") else declared
        is_new = store_snapshot(name, pieces, encoding=declared, actor=signed_in(request))
        encoding = snapshot_status(name.lower()).encoding or None
        reply = {"snapshot": name.lower(), "encoding": encoding, "missing": lacking(name.lower())}
        return Response(reply, status=201 if is_new else 200)


class RootsView(Endpoint):
    @operation(needs=Ability.MANAGE_ROOTS, body=RootSerializer, reply=CREATED)
    def post(self, request: Request) -> object:
        """Allow a folder or an S3 prefix, under which pointers and lake tables are fetched."""
        return allow_root(**self.body(), actor=signed_in(request))


urlpatterns = [
    path("snapshots/<str:name>", SnapshotView.as_view(), name="api-snapshot"),
    path("snapshot-roots", RootsView.as_view(), name="api-snapshot-roots"),
]
