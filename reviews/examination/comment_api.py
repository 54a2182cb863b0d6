"""The API's routes for a filing's movements, their comments, and a report's thresholds."""

from typing import Any

from django.shortcuts import get_object_or_404
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.roles import Ability
from lineage_app.core.web.api_views import CREATED, EndpointSet, operation
from lineage_app.core.web.serializers import AmountField, CreatedSerializer, TextField, listed, optional_text
from reviews.examination import comment_actions, comments
from reviews.examination.comments import Shown
from reviews.filings import queries
from reviews.filings.actions.report_parts import set_thresholds
from reviews.filings.definition_serializers import ThresholdSerializer
from reviews.filings.definitions import MAX_LINES, Threshold
from reviews.filings.models import Report
from reviews.filings.serializers import NumberField


class MovementCommentSerializer(serializers.Serializer[Any]):
    id = serializers.IntegerField()
    filing = serializers.IntegerField(source="line.filing_id", help_text="It may be one that this filing replaced.")
    text = serializers.CharField()
    prior_value = AmountField(allow_null=True)
    value = AmountField(allow_null=True)
    made_by = serializers.CharField(source="made_by.username")
    made_at = serializers.DateTimeField()


class NewMovementCommentSerializer(serializers.Serializer[Any]):
    text = TextField(label="Why it moved", help_text="Every role can read it.")
    digest = optional_text("The movement's. The answer is 409 if its values have changed.", source="shown_digest")


class LineMovementSerializer(serializers.Serializer[Any]):
    code = serializers.CharField()
    title = serializers.CharField(source="line.definition.title")
    kind = serializers.CharField()
    prior_filing = serializers.IntegerField(source="prior_filing.pk")
    prior_value = NumberField(source="prior", kind="kind", allow_null=True, help_text="Null where the line was blank.")
    value = NumberField(kind="kind", allow_null=True)
    amount = NumberField(kind="kind", help_text="The movement, in the line's own terms.")
    percent = AmountField(allow_null=True)
    threshold = ThresholdSerializer()
    past_threshold = serializers.BooleanField(source="is_past_threshold")
    blocking = serializers.BooleanField(source="is_blocking", help_text="It blocks a signature until it has a comment.")
    comment = MovementCommentSerializer(allow_null=True, help_text="The one in force.")
    digest = serializers.CharField(help_text="Of the two values.")


class MovementsQuerySerializer(serializers.Serializer[Any]):
    show = serializers.ChoiceField(Shown.choices, default=Shown.PAST)


class ThresholdsSerializer(serializers.Serializer[Any]):
    thresholds = serializers.ListSerializer[Threshold](child=ThresholdSerializer(), max_length=MAX_LINES)
    reason = TextField(optional=True, write_only=True, help_text="Where loosening one needs a second person.")


class CommentViewSet(EndpointSet):
    @operation(query=MovementsQuerySerializer, reply=LineMovementSerializer(many=True))
    def movements(self, request: Request, filing_id: int) -> object:
        """The lines that moved past their threshold since the prior period: amounts by size, then counts and ratios."""
        reader = signed_in(request)
        return comments.movements_on(reader, queries.find_filing(reader, filing_id), **self.query())

    @operation(reply=listed(MovementCommentSerializer))
    def comments(self, request: Request, filing_id: int, code: str) -> object:
        """The comments on a line's movement, newest first, including those on values that it no longer has."""
        reader = signed_in(request)
        movement = comments.movement_on_line(reader, queries.find_line(reader, filing_id, code))
        return comments.comments_on(movement) if movement else []

    @operation(needs=Ability.EXPLAIN_MOVEMENTS, body=NewMovementCommentSerializer, reply=CREATED)
    def comment(self, request: Request, filing_id: int, code: str) -> object:
        """Say why a line moved. The comment is in force until either of the two values changes."""
        actor = signed_in(request)
        line = queries.find_line(actor, filing_id, code)
        return comment_actions.comment_on_movement(line, **self.body(), actor=actor)

    @operation(reply=ThresholdsSerializer, operation_id="reports_thresholds_retrieve")
    def thresholds(self, request: Request, slug: str) -> object:
        """How far a report's lines may move without a comment."""
        return get_object_or_404(Report, slug=slug).form

    @operation(
        needs=Ability.PREPARE_FILINGS,
        body=ThresholdsSerializer,
        reply={200: ThresholdsSerializer, 202: CreatedSerializer},
    )
    def set_thresholds(self, request: Request, slug: str) -> object:
        """Replace a report's thresholds. A draft takes them up when it is refreshed.

        Once the report has a signed filing, loosening one takes a `reason`, and 202 gives the proposal's id.
        """
        report = get_object_or_404(Report, slug=slug)
        if proposal := set_thresholds(report, **self.body(), actor=signed_in(request)).proposal:
            return Response(CreatedSerializer(proposal).data, status=202)
        return Report.objects.get(pk=report.pk).form


urlpatterns = [
    CommentViewSet.route("filings/<int:filing_id>/movements", "api-filing-movements", get="movements"),
    CommentViewSet.route(
        "filings/<int:filing_id>/lines/<str:code>/movement/comments",
        "api-movement-comments",
        get="comments",
        post="comment",
    ),
    CommentViewSet.route("reports/<str:slug>/thresholds", "api-thresholds", get="thresholds", put="set_thresholds"),
]
