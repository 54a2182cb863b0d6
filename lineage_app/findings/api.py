from django.db.models import QuerySet
from django.urls import path
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.generics import ListAPIView, RetrieveAPIView

from lineage_app.accounts.authentication import signed_in
from lineage_app.findings.models import Finding, Kind, State
from lineage_app.findings.queries import visible_findings


class FindingSerializer(serializers.ModelSerializer[Finding]):
    kind = serializers.CharField(help_text=f"The list may grow: {', '.join(Kind.values)}.")
    state = serializers.CharField(help_text=" or ".join(State.values))
    run_id = serializers.CharField(source="run.run_id", allow_null=True)
    blocking = serializers.BooleanField()

    class Meta:
        model = Finding
        fields = ["id", "kind", "state", "run_id", "blocking", "subject", "message", "opened_at", "closed_at"]


@extend_schema(parameters=[OpenApiParameter("state", enum=State.values), OpenApiParameter("kind", enum=Kind.values)])
class FindingListView(ListAPIView[Finding]):
    """Findings, newest first. Each closes by itself when its cause is gone."""

    serializer_class = FindingSerializer
    queryset = Finding.objects.none()

    def get_queryset(self) -> QuerySet[Finding]:
        asked = self.request.query_params
        return visible_findings(signed_in(self.request), state=asked.get("state", ""), kind=asked.get("kind", ""))


class FindingView(RetrieveAPIView[Finding]):
    """One finding."""

    serializer_class = FindingSerializer
    queryset = Finding.objects.none()
    lookup_url_kwarg = "finding_id"

    def get_queryset(self) -> QuerySet[Finding]:
        return visible_findings(signed_in(self.request))


urlpatterns = [
    path("findings", FindingListView.as_view(), name="api-findings"),
    path("findings/<int:finding_id>", FindingView.as_view(), name="api-finding"),
]
