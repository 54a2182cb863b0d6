from django.db.models import QuerySet
from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.generics import ListAPIView
from rest_framework.request import Request
from rest_framework.response import Response

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.roles import Ability
from lineage_app.core.web.api import AmountField, json_body, validated
from reviews.filings.ledger import actions, queries
from reviews.filings.ledger.models import State, Tie
from reviews.filings.queries import find_line


class NewTieSerializer(serializers.Serializer[Tie]):
    account = serializers.CharField(max_length=200)
    balance = AmountField(help_text="With the line's sign.")
    tolerance = AmountField()
    reference = serializers.CharField(max_length=500, default="", allow_blank=True, help_text="Where it was read.")


class TieSerializer(NewTieSerializer):
    id = serializers.IntegerField()
    state = serializers.CharField(help_text=", ".join(State.values))
    difference = AmountField(allow_null=True, help_text="The line's computed value less the balance.")
    stated_by = serializers.CharField()
    stated_at = serializers.DateTimeField()


class TiesView(ListAPIView[Tie]):
    """A line's ties to the general ledger, newest first. The first is the one that counts."""

    serializer_class = TieSerializer
    queryset = Tie.objects.none()

    def get_queryset(self) -> QuerySet[Tie]:
        if getattr(self, "swagger_fake_view", False):
            return Tie.objects.none()
        return queries.ties_of(find_line(signed_in(self.request), **self.kwargs))

    @extend_schema(request=NewTieSerializer, responses={201: TieSerializer})
    def post(self, request: Request, filing_id: int, code: str) -> Response:
        """Tie a line to a general-ledger balance. A difference beyond the tolerance is a finding."""
        actor = signed_in(request).require(Ability.PREPARE_FILINGS)
        line = find_line(actor, filing_id, code)
        tie = actions.tie_line(line, **validated(NewTieSerializer, json_body(request)), actor=actor)
        return Response(TieSerializer(tie).data, status=201)


urlpatterns = [path("filings/<int:filing_id>/lines/<str:code>/ties", TiesView.as_view(), name="api-ties")]
