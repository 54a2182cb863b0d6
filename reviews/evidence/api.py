from django.http import FileResponse, HttpResponseBase
from django.urls import path
from drf_spectacular.types import OpenApiTypes
from rest_framework.request import Request
from rest_framework.response import Response

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.roles import Ability
from lineage_app.core.web.api_views import Endpoint, operation
from reviews.evidence import actions
from reviews.examination.serializers import UnderwaySerializer


class PackView(Endpoint):
    @operation(needs=Ability.READ_ROWS, reply={(200, "application/zip"): OpenApiTypes.BINARY, 202: UnderwaySerializer})
    def get(self, request: Request, filing_id: int, code: str = "") -> HttpResponseBase:
        """The evidence pack, for `tieout-client verify`. Ask again while it is 202. The download is journalled."""
        pack = actions.request_pack(filing_id, code, reader=signed_in(request))
        if not pack.is_built:
            return Response(UnderwaySerializer(pack).data, status=202, headers={"Retry-After": "1"})
        return FileResponse(actions.open_pack(pack), as_attachment=True, filename=pack.file_name)


urlpatterns = [
    path("filings/<int:filing_id>/evidence.zip", PackView.as_view(), name="api-evidence"),
    path("filings/<int:filing_id>/lines/<str:code>/evidence.zip", PackView.as_view(), name="api-line-evidence"),
]
