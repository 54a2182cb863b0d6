from django.http import HttpResponse
from django.urls import path
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from rest_framework.request import Request

from lineage_app.config.operations.metrics import DatabaseCollector
from lineage_app.core.web.api_views import TEXT, Endpoint, operation


class MetricsView(Endpoint):
    @operation(reply=TEXT)
    def get(self, request: Request) -> HttpResponse:
        """Returns the installation's metrics, in Prometheus's text format."""
        return HttpResponse(generate_latest(DatabaseCollector()), content_type=CONTENT_TYPE_PLAIN_0_0_4)


urlpatterns = [path("metrics", MetricsView.as_view(), name="api-metrics")]
