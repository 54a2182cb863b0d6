from django.http import FileResponse, HttpResponseBase, StreamingHttpResponse
from drf_spectacular.types import OpenApiTypes
from rest_framework.request import Request
from rest_framework.response import Response

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.roles import Ability
from lineage_app.core.web.api_views import CREATED, CSV, EndpointSet, operation
from lineage_app.core.web.exports import csv_response
from reviews.evidence.audit import actions, exports
from reviews.evidence.audit.serializers import DaysSerializer, checked_days
from reviews.examination.serializers import UnderwaySerializer


class AuditViewSet(EndpointSet):
    @operation(needs=Ability.AUDIT, body=DaysSerializer, reply=CREATED)
    def request_pack(self, request: Request) -> object:
        """Has a worker build the audit pack for these days, from the journal as it now is."""
        return actions.request_pack(checked_days(**self.body()), actor=signed_in(request))

    @operation(needs=Ability.AUDIT, reply={(200, "application/zip"): OpenApiTypes.BINARY, 202: UnderwaySerializer})
    def pack(self, request: Request, pack_id: int) -> HttpResponseBase:
        """The audit pack, for `tieout-client verify`. Ask again while it is 202. The download is journalled."""
        pack = actions.find_pack(reader := signed_in(request), pack_id)
        if not pack.is_built:
            return Response(UnderwaySerializer(pack).data, status=202, headers={"Retry-After": "1"})
        return FileResponse(actions.open_pack(pack, reader=reader), as_attachment=True, filename=pack.file_name)

    @operation(query=DaysSerializer, reply=CSV)
    def changes(self, request: Request) -> StreamingHttpResponse:
        """Every proposal of every kind that was open or acted on in these days, with a row for each of its versions."""
        return csv_response(*exports.changes(checked_days(**self.query())))

    @operation(query=DaysSerializer, reply=CSV)
    def unapproved_runs(self, request: Request) -> StreamingHttpResponse:
        """Every successful run in scope in these days that had no approval when it ran."""
        return csv_response(*exports.unapproved_runs(checked_days(**self.query())))


urlpatterns = [
    AuditViewSet.route("audit/packs", "api-audit-packs", post="request_pack"),
    AuditViewSet.route("audit/packs/<int:pack_id>.zip", "api-audit-pack", get="pack"),
    AuditViewSet.route("audit/changes.csv", "api-audited-changes", get="changes"),
    AuditViewSet.route("audit/runs-without-approval.csv", "api-unapproved-runs", get="unapproved_runs"),
]
