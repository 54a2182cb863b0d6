from functools import cached_property

from django.urls import path
from drf_spectacular.utils import OpenApiParameter
from rest_framework import serializers
from rest_framework.request import Request

from lineage_app.accounts.authentication import signed_in
from lineage_app.core.web.api_views import Endpoint, operation
from lineage_app.findings.models import Finding, State
from lineage_app.findings.serializers import FindingSerializer
from lineage_app.graph.scope.models import Root
from lineage_app.ingest.gaps import queries


class GapSerializer(FindingSerializer):
    lines_at_risk = serializers.SerializerMethodField()

    class Meta(FindingSerializer.Meta):
        fields = [*FindingSerializer.Meta.fields, "lines_at_risk"]

    def get_lines_at_risk(self, gap: Finding) -> list[str]:
        return list(map(str, self._of_the_page[gap]))

    @cached_property
    def _of_the_page(self) -> dict[Finding, list[Root]]:
        return queries.lines_at_risk(self.parent.instance or [])


class GapListView(Endpoint):
    @operation(reply=GapSerializer(many=True), parameters=[OpenApiParameter("state", enum=State.values)])
    def get(self, request: Request) -> object:
        """Lists the findings that are about missing evidence, newest first."""
        return queries.visible_gaps(signed_in(request), state=request.query_params.get("state", ""))


urlpatterns = [path("gaps", GapListView.as_view(), name="api-gaps")]
