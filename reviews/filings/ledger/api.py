from django.urls import path
from rest_framework.request import Request

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.roles import Ability
from lineage_app.core.web.api_views import Endpoint, operation
from reviews.filings.ledger import actions
from reviews.filings.ledger.serializers import NewTieSerializer, TieSerializer
from reviews.filings.queries import find_line


class TiesView(Endpoint):
    @operation(reply=TieSerializer(many=True))
    def get(self, request: Request, filing_id: int, code: str) -> object:
        """A line's ties to the general ledger, newest first. The first is the one that counts."""
        return find_line(signed_in(request), filing_id, code).ties.select_related("stated_by").order_by("-id")

    @operation(needs=Ability.PREPARE_FILINGS, body=NewTieSerializer, reply={201: TieSerializer})
    def post(self, request: Request, filing_id: int, code: str) -> object:
        """Tie a line to a general-ledger balance. A difference beyond the tolerance is a finding."""
        actor = signed_in(request)
        return actions.tie_line(find_line(actor, filing_id, code), **self.body(), actor=actor)


urlpatterns = [path("filings/<int:filing_id>/lines/<str:code>/ties", TiesView.as_view(), name="api-ties")]
