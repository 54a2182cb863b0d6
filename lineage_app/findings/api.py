from django.db.models import prefetch_related_objects
from drf_spectacular.utils import OpenApiParameter
from rest_framework.request import Request

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.roles import Ability
from lineage_app.core.web.api_views import EndpointSet, operation
from lineage_app.findings import actions, serializers
from lineage_app.findings.models import FindingKind, State
from lineage_app.findings.queries import find_finding, visible_findings


class FindingViewSet(EndpointSet):
    @operation(
        reply=serializers.FindingSerializer(many=True),
        parameters=[OpenApiParameter("state", enum=State.values), OpenApiParameter("kind", enum=FindingKind.values)],
    )
    def list(self, request: Request) -> object:
        """Findings, newest first. Each closes by itself when its cause is gone."""
        asked = request.query_params
        return visible_findings(signed_in(request), state=asked.get("state", ""), kind=asked.get("kind", ""))

    @operation(reply=serializers.FindingDetailSerializer)
    def retrieve(self, request: Request, finding_id: int) -> object:
        """One finding, with its comments."""
        finding = find_finding(signed_in(request), finding_id)
        prefetch_related_objects([finding], "comments__made_by")
        return finding

    @operation(
        needs=Ability.ASSIGN_FINDINGS, body=serializers.AssignmentSerializer, reply=serializers.FindingSerializer
    )
    def assign(self, request: Request, finding_id: int) -> object:
        """Give a finding an owner and a due date."""
        actor = signed_in(request)
        return actions.assign_finding(find_finding(actor, finding_id), **self.body(), actor=actor)

    @operation(needs=Ability.COMMENT, body=serializers.CommentSerializer, reply={201: serializers.CommentSerializer})
    def comment(self, request: Request, finding_id: int) -> object:
        """Comment on a finding."""
        actor = signed_in(request)
        return actions.comment_on(find_finding(actor, finding_id), **self.body(), actor=actor)


urlpatterns = [
    FindingViewSet.route("findings", "api-findings", get="list"),
    FindingViewSet.route("findings/<int:finding_id>", "api-finding", get="retrieve"),
    FindingViewSet.route("findings/<int:finding_id>/assignment", "api-finding-assignment", put="assign"),
    FindingViewSet.route("findings/<int:finding_id>/comments", "api-finding-comments", post="comment"),
]
