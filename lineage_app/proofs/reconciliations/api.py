from typing import Any

from django.http import StreamingHttpResponse
from django.shortcuts import get_object_or_404
from django.urls import path
from rest_framework import serializers
from rest_framework.request import Request

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.roles import Ability
from lineage_app.core.errors import WrongState
from lineage_app.core.web.api import CREATED, CSV, Endpoint, operation
from lineage_app.core.web.exports import csv_response
from lineage_app.proofs.reconciliations import actions, queries
from lineage_app.proofs.reconciliations.models import State
from tieout_engine.text import storable

MAX_COLUMNS = 2000


class NewReconciliationSerializer(serializers.Serializer[Any]):
    left = serializers.CharField(help_text="A snapshot's name.")
    right = serializers.CharField()
    key = serializers.ListField(
        child=serializers.CharField(), max_length=MAX_COLUMNS, help_text="As named on the left."
    )
    columns = serializers.DictField(
        child=serializers.CharField(), default=dict, help_text="From a name on the left to another on the right."
    )
    ignore = serializers.ListField(child=serializers.CharField(), default=list, max_length=MAX_COLUMNS)

    def validate_columns(self, columns: dict[str, str]) -> dict[str, str]:
        return {storable(left): right for left, right in columns.items()}


def _count(name: str) -> serializers.IntegerField:
    return serializers.IntegerField(source=f"comparison.{name}", allow_null=True)


class ReconciliationSerializer(NewReconciliationSerializer):
    id = serializers.IntegerField()
    state = serializers.CharField(help_text=", ".join(State.values))
    has_failed = serializers.BooleanField(help_text="True where the two could not be compared. `summary` says why.")
    summary = serializers.CharField(source="comparison.summary")
    only_left = _count("only_left")
    only_right = _count("only_right")
    changed = _count("changed")
    duplicated = _count("duplicated")
    left_rows = _count("left_rows")
    right_rows = _count("right_rows")
    columns_only_left = serializers.ListField(child=serializers.CharField(), source="comparison.columns_only_left")
    columns_only_right = serializers.ListField(child=serializers.CharField(), source="comparison.columns_only_right")
    left_hash = serializers.CharField(source="comparison.left_hash", allow_null=True)
    right_hash = serializers.CharField(source="comparison.right_hash", allow_null=True)
    started_by = serializers.CharField()
    started_at = serializers.DateTimeField()


class ReconciliationListView(Endpoint):
    @operation(reply=ReconciliationSerializer(many=True))
    def get(self, request: Request) -> object:
        """Reconciliations, newest first."""
        return queries.visible_reconciliations(signed_in(request))

    @operation(body=NewReconciliationSerializer, reply=CREATED)
    def post(self, request: Request) -> object:
        """Compare two uploaded snapshots in the background, by key and by content hash."""
        actor = signed_in(request).require(Ability.RECONCILE)
        return actions.start_reconciliation(**self.body(), actor=actor)


class ReconciliationView(Endpoint):
    @operation(reply=ReconciliationSerializer)
    def get(self, request: Request, reconciliation_id: int) -> object:
        """Counts are of keys, and null where the two could not be compared. A duplicated key counts there alone."""
        return get_object_or_404(queries.visible_reconciliations(signed_in(request)), pk=reconciliation_id)


class DifferencesView(Endpoint):
    @operation(reply=CSV)
    def get(self, request: Request, reconciliation_id: int) -> StreamingHttpResponse:
        """Every key that differs. A changed key has a row for each column that changed."""
        reader = signed_in(request).require(Ability.READ_ROWS)
        found = get_object_or_404(queries.visible_reconciliations(reader), pk=reconciliation_id)
        if found.state == State.PENDING:
            raise WrongState("The two are still being compared. Ask again once it is no longer pending.")
        rows = queries.differences_of(found, reader=reader) or ()
        return csv_response(f"{found} differences", ["difference", "key", "column", "left", "right"], rows)


urlpatterns = [
    path("reconciliations", ReconciliationListView.as_view(), name="api-reconciliations"),
    path("reconciliations/<int:reconciliation_id>", ReconciliationView.as_view(), name="api-reconciliation"),
    path(
        "reconciliations/<int:reconciliation_id>/differences.csv",
        DifferencesView.as_view(),
        name="api-reconciliation-differences",
    ),
]
