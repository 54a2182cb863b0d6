from django.db.models import QuerySet
from django.urls import path
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.generics import ListAPIView

from lineage_app.accounts.authentication import signed_in
from lineage_app.findings.api import FindingSerializer
from lineage_app.findings.models import Finding, State
from lineage_app.ingest.gaps import queries


class GapSerializer(FindingSerializer):
    lines_at_risk = serializers.SerializerMethodField()

    class Meta(FindingSerializer.Meta):
        fields = [*FindingSerializer.Meta.fields, "lines_at_risk"]

    def get_lines_at_risk(self, gap: Finding) -> list[str]:
        return list(map(str, queries.lines_at_risk(gap)))


@extend_schema(parameters=[OpenApiParameter("state", enum=State.values)])
class GapListView(ListAPIView[Finding]):
    """The findings that are about missing evidence, newest first."""

    serializer_class = GapSerializer
    queryset = Finding.objects.none()

    def get_queryset(self) -> QuerySet[Finding]:
        return queries.visible_gaps(signed_in(self.request), state=self.request.query_params.get("state", ""))


urlpatterns = [path("gaps", GapListView.as_view(), name="api-gaps")]
