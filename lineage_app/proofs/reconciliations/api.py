from django.http import StreamingHttpResponse
from django.shortcuts import get_object_or_404
from rest_framework.request import Request

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.roles import Ability
from lineage_app.core.errors import WrongState
from lineage_app.core.web.api_views import CREATED, CSV, EndpointSet, operation
from lineage_app.core.web.exports import csv_response
from lineage_app.proofs.reconciliations import actions, queries, serializers
from lineage_app.proofs.reconciliations.models import State


class ReconciliationViewSet(EndpointSet):
    @operation(reply=serializers.ReconciliationSerializer(many=True))
    def list(self, request: Request) -> object:
        """Reconciliations, newest first."""
        return queries.visible_reconciliations(signed_in(request))

    @operation(needs=Ability.RECONCILE, body=serializers.NewReconciliationSerializer, reply=CREATED)
    def create(self, request: Request) -> object:
        """Compare two uploaded snapshots in the background, by key and by content hash."""
        return actions.start_reconciliation(**self.body(), actor=signed_in(request))

    @operation(reply=serializers.ReconciliationSerializer)
    def retrieve(self, request: Request, reconciliation_id: int) -> object:
        """Counts are of keys, and null where the two could not be compared. A duplicated key counts there alone."""
        return get_object_or_404(queries.visible_reconciliations(signed_in(request)), pk=reconciliation_id)

    @operation(needs=Ability.READ_ROWS, reply=CSV)
    def differences(self, request: Request, reconciliation_id: int) -> StreamingHttpResponse:
        """Every key that differs. A changed key has a row for each column that changed."""
        reader = signed_in(request)
        found = get_object_or_404(queries.visible_reconciliations(reader), pk=reconciliation_id)
        if found.state == State.PENDING:
            raise WrongState("The two are still being compared. Ask again once it is no longer pending.")
        rows = queries.differences_of(found, reader=reader) or ()
        return csv_response(f"{found} differences", ["difference", "key", "column", "left", "right"], rows)


urlpatterns = [
    ReconciliationViewSet.route("reconciliations", "api-reconciliations", get="list", post="create"),
    ReconciliationViewSet.route("reconciliations/<int:reconciliation_id>", "api-reconciliation", get="retrieve"),
    ReconciliationViewSet.route(
        "reconciliations/<int:reconciliation_id>/differences.csv", "api-reconciliation-differences", get="differences"
    ),
]
