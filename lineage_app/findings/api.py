from django.urls import path
from drf_spectacular.utils import OpenApiParameter
from rest_framework import serializers
from rest_framework.request import Request

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.core.web.api import Endpoint, operation
from lineage_app.core.web.forms import validate_day
from lineage_app.core.web.serializers import AmountField, TextField
from lineage_app.findings import actions
from lineage_app.findings.models import Comment, Finding, FindingKind, State
from lineage_app.findings.queries import find_finding, visible_findings


class FindingSerializer(serializers.ModelSerializer[Finding]):
    kind = serializers.CharField(help_text=f"The list may grow: {', '.join(FindingKind.values)}.")
    state = serializers.CharField(help_text=" or ".join(State.values))
    run_id = serializers.CharField(source="run.run_id", allow_null=True)
    blocking = serializers.BooleanField()
    owner = serializers.CharField(allow_null=True)
    amount = AmountField(allow_null=True)

    class Meta:
        model = Finding
        fields = ["id", "kind", "state", "run_id", "blocking", "subject", "message", "amount"]
        fields += ["owner", "due_on", "opened_at", "closed_at", "declaration"]


class CommentSerializer(serializers.Serializer[Comment]):
    text = TextField()
    made_by = serializers.CharField(read_only=True)
    made_at = serializers.DateTimeField(read_only=True)


class FindingDetailSerializer(FindingSerializer):
    comments = CommentSerializer(many=True)

    class Meta(FindingSerializer.Meta):
        fields = [*FindingSerializer.Meta.fields, "comments"]


class AssignmentSerializer(serializers.Serializer[Finding]):
    owner = serializers.SlugRelatedField("username", queryset=User.objects.all(), allow_null=True)
    due_on = serializers.DateField(validators=[validate_day])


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
        finding = find_finding(actor, finding_id)
        return actions.assign_finding(finding, **self.body(), actor=actor)


class CommentsView(Endpoint):
    @operation(body=CommentSerializer, reply={201: CommentSerializer})
    def post(self, request: Request, finding_id: int) -> object:
        """Comment on a finding."""
        actor = signed_in(request).require(Ability.COMMENT)
        finding = find_finding(actor, finding_id)
        return actions.comment_on(finding, **self.body(), actor=actor)


urlpatterns = [
    path("findings", FindingListView.as_view(), name="api-findings"),
    path("findings/<int:finding_id>", FindingView.as_view(), name="api-finding"),
    path("findings/<int:finding_id>/assignment", AssignmentView.as_view(), name="api-finding-assignment"),
    path("findings/<int:finding_id>/comments", CommentsView.as_view(), name="api-finding-comments"),
]
