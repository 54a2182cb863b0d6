from django.urls import path
from rest_framework import serializers
from rest_framework.request import Request

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.roles import Ability
from lineage_app.core.web.api import Endpoint, operation
from lineage_app.core.web.serializers import AmountField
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


class TiesView(Endpoint):
    @operation(reply=TieSerializer(many=True))
    def get(self, request: Request, filing_id: int, code: str) -> object:
        """A line's ties to the general ledger, newest first. The first is the one that counts."""
        return queries.ties_of(find_line(signed_in(request), filing_id, code))

    @operation(body=NewTieSerializer, reply={201: TieSerializer})
    def post(self, request: Request, filing_id: int, code: str) -> object:
        """Tie a line to a general-ledger balance. A difference beyond the tolerance is a finding."""
        actor = signed_in(request).require(Ability.PREPARE_FILINGS)
        line = find_line(actor, filing_id, code)
        return actions.tie_line(line, **self.body(), actor=actor)


urlpatterns = [path("filings/<int:filing_id>/lines/<str:code>/ties", TiesView.as_view(), name="api-ties")]
