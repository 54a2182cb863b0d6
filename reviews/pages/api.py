from typing import Any

from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from lineage_app.accounts.authentication import signed_in
from lineage_app.core.web.api import listed
from reviews.pages.queue import queue_of


class QueueItemSerializer(serializers.Serializer[Any]):
    due_on = serializers.DateField()
    task = serializers.CharField()
    what = serializers.CharField()
    address = serializers.CharField()


class QueueView(APIView):
    @extend_schema(responses=listed(QueueItemSerializer))
    def get(self, request: Request) -> Response:
        """What waits for you, soonest first."""
        return Response({"results": QueueItemSerializer(queue_of(signed_in(request)), many=True).data, "next": None})


urlpatterns = [path("queue", QueueView.as_view(), name="api-queue")]
