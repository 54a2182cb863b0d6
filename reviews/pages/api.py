from typing import Any

from django.urls import path
from rest_framework import serializers
from rest_framework.request import Request

from lineage_app.accounts.authentication import signed_in
from lineage_app.core.web.api_views import Endpoint, operation
from lineage_app.core.web.serializers import listed
from reviews.pages.queue import queue_of


class QueueItemSerializer(serializers.Serializer[Any]):
    due_on = serializers.DateField()
    task = serializers.CharField()
    what = serializers.CharField()
    address = serializers.CharField()


class QueueView(Endpoint):
    @operation(reply=listed(QueueItemSerializer))
    def get(self, request: Request) -> object:
        """What waits for you, soonest first."""
        return queue_of(signed_in(request))


urlpatterns = [path("queue", QueueView.as_view(), name="api-queue")]
