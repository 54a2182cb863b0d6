from typing import Any

from django.urls import path
from rest_framework import serializers
from rest_framework.request import Request

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.roles import Ability
from lineage_app.core.web.api_views import Endpoint, operation
from reviews.evidence.integrity import actions, queries


class HeldCheckSerializer(serializers.Serializer[Any]):
    what = serializers.CharField()
    count = serializers.IntegerField(allow_null=True)


class VerificationSerializer(serializers.Serializer[Any]):
    result = serializers.CharField(help_text="passed, failed, or unfinished where a check could not be made.")
    problem = serializers.CharField(help_text="The first thing that is wrong.")
    checks = HeldCheckSerializer(many=True, help_text="Those that held.")
    started_at = serializers.DateTimeField()
    ended_at = serializers.DateTimeField()


class IntegritySerializer(serializers.Serializer[Any]):
    last = VerificationSerializer(allow_null=True)
    is_under_way = serializers.BooleanField()
    checkpoint = serializers.CharField(source="checkpoint.note", allow_null=True)
    entries_since_checkpoint = serializers.IntegerField()
    public_key = serializers.CharField(allow_null=True)
    checkpoints_kept_in = serializers.CharField(allow_null=True)


class IntegrityView(Endpoint):
    @operation(reply=IntegritySerializer)
    def get(self, request: Request) -> object:
        """The last verification, and the latest checkpoint."""
        return queries.status()

    @operation(needs=Ability.VERIFY, reply={202: IntegritySerializer})
    def post(self, request: Request) -> object:
        """Has a worker verify everything now."""
        actions.request_verification(actor=signed_in(request))
        return queries.status()


urlpatterns = [path("integrity", IntegrityView.as_view(), name="api-integrity")]
