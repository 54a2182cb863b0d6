from django.urls import path
from drf_spectacular.utils import OpenApiParameter
from rest_framework.request import Request

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.roles import Ability
from lineage_app.core.web.api import Endpoint, operation
from lineage_app.findings import actions
from lineage_app.findings.models import FindingKind, State
from lineage_app.findings.queries import find_finding, visible_findings
from lineage_app.findings.serializers import (
    AssignmentSerializer,
    CommentSerializer,
    FindingDetailSerializer,
    FindingSerializer,
)


class FindingListView(Endpoint):
    @operation(
        reply=FindingSerializer(many=True),
        parameters=[OpenApiParameter("state", enum=State.values), OpenApiParameter("kind", enum=FindingKind.values)],
    )
    def get(self, request: Request) -> object:
        """Findings, newest first. Each closes by itself when its cause is gone."""
        asked = request.query_params
        return visible_findings(signed_in(request), state=asked.get("state", ""), kind=asked.get("kind", ""))


class FindingView(Endpoint):
    @operation(reply=FindingDetailSerializer)
    def get(self, request: Request, finding_id: int) -> object:
        """One finding, with its comments."""
        return find_finding(signed_in(request), finding_id)


class AssignmentView(Endpoint):
    @operation(body=AssignmentSerializer, reply=FindingSerializer)
    def put(self, request: Request, finding_id: int) -> object:
        """Give a finding an owner and a due date."""
        actor = signed_in(request).require(Ability.ASSIGN_FINDINGS)
        return actions.assign_finding(find_finding(actor, finding_id), **self.body(), actor=actor)


class CommentsView(Endpoint):
    @operation(body=CommentSerializer, reply={201: CommentSerializer})
    def post(self, request: Request, finding_id: int) -> object:
        """Comment on a finding."""
        actor = signed_in(request).require(Ability.COMMENT)
        return actions.comment_on(find_finding(actor, finding_id), **self.body(), actor=actor)


urlpatterns = [
    path("findings", FindingListView.as_view(), name="api-findings"),
    path("findings/<int:finding_id>", FindingView.as_view(), name="api-finding"),
    path("findings/<int:finding_id>/assignment", AssignmentView.as_view(), name="api-finding-assignment"),
    path("findings/<int:finding_id>/comments", CommentsView.as_view(), name="api-finding-comments"),
]
