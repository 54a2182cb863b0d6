from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework.generics import ListAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.roles import Ability
from lineage_app.core.web.api import CreatedSerializer, json_body, validated
from reviews.evidence.retention import queries, serializers
from reviews.evidence.retention.actions import policies
from reviews.evidence.retention.actions.expiries import propose_expiry
from reviews.evidence.retention.models import DryRun, Hold, Term
from reviews.evidence.retention.tasks.dry_runs import request_dry_run
from reviews.proposals.serializers import ReasonSerializer


class TermView(APIView):
    @extend_schema(responses=serializers.TermSerializer)
    def get(self, request: Request) -> Response:
        """How long evidence is kept."""
        signed_in(request).require(Ability.READ_RETENTION)
        return Response(serializers.TermSerializer(Term.current()).data)

    @extend_schema(request=serializers.TermSerializer, responses=serializers.TermSerializer)
    def put(self, request: Request) -> Response:
        """Set how long evidence is kept. A shorter term applies only to later dry runs."""
        actor = signed_in(request).require(Ability.SET_POLICY)
        term = policies.set_term(**validated(serializers.TermSerializer, json_body(request)), actor=actor)
        return Response(serializers.TermSerializer(term).data)


class HoldsView(ListAPIView[Hold]):
    """Legal holds, newest first, released ones included."""

    serializer_class = serializers.HoldSerializer
    queryset = Hold.objects.none()

    def get_queryset(self) -> QuerySet[Hold]:
        return queries.visible_holds(signed_in(self.request))

    @extend_schema(request=serializers.NewHoldSerializer, responses={201: CreatedSerializer})
    def post(self, request: Request) -> Response:
        """Place a legal hold. It takes effect at once, also on an expiry that is under way."""
        actor = signed_in(request).require(Ability.HOLD_EVIDENCE)
        hold = policies.place_hold(**validated(serializers.NewHoldSerializer, json_body(request)), actor=actor)
        return Response({"id": hold.pk}, status=201)


class ReleaseView(APIView):
    @extend_schema(request=serializers.ReleaseSerializer, responses={201: serializers.ReleaseSerializer})
    def post(self, request: Request, hold_id: int) -> Response:
        """Release a hold. It still binds the dry runs made so far."""
        actor = signed_in(request).require(Ability.HOLD_EVIDENCE)
        hold = get_object_or_404(queries.visible_holds(actor), pk=hold_id)
        made = policies.release_hold(hold, **validated(serializers.ReleaseSerializer, json_body(request)), actor=actor)
        return Response(serializers.ReleaseSerializer(made).data, status=201)


class DryRunsView(ListAPIView[DryRun]):
    """Dry runs, newest first, each with its expiry if one was proposed."""

    serializer_class = serializers.DryRunSerializer
    queryset = DryRun.objects.none()

    def get_queryset(self) -> QuerySet[DryRun]:
        return queries.visible_dry_runs(signed_in(self.request))

    @extend_schema(request=None, responses={201: CreatedSerializer})
    def post(self, request: Request) -> Response:
        """Start a dry run. It removes nothing, and has a `digest` once it is worked out."""
        return Response({"id": request_dry_run(actor=signed_in(request)).pk}, status=201)


class DryRunView(APIView):
    @extend_schema(responses=serializers.DryRunSerializer)
    def get(self, request: Request, dry_run_id: int) -> Response:
        """What was past its term, what holds keep, and what its expiry has removed."""
        dry_run = get_object_or_404(queries.visible_dry_runs(signed_in(request)), pk=dry_run_id)
        return Response(serializers.DryRunSerializer(dry_run, context={"request": request}).data)


class ExpiryView(APIView):
    @extend_schema(request=ReasonSerializer, responses={201: CreatedSerializer})
    def post(self, request: Request, dry_run_id: int) -> Response:
        """Propose to remove what a dry run lists. That starts once the proposal with this id is approved."""
        actor = signed_in(request).require(Ability.PROPOSE_EXPIRY)
        dry_run = get_object_or_404(queries.visible_dry_runs(actor), pk=dry_run_id)
        proposal = propose_expiry(dry_run, **validated(ReasonSerializer, json_body(request)), actor=actor)
        return Response({"id": proposal.pk}, status=201)


urlpatterns = [
    path("retention/policy", TermView.as_view(), name="api-retention"),
    path("retention/holds", HoldsView.as_view(), name="api-holds"),
    path("retention/holds/<int:hold_id>/release", ReleaseView.as_view(), name="api-release-hold"),
    path("retention/dry-runs", DryRunsView.as_view(), name="api-dry-runs"),
    path("retention/dry-runs/<int:dry_run_id>", DryRunView.as_view(), name="api-dry-run"),
    path("retention/dry-runs/<int:dry_run_id>/expiry", ExpiryView.as_view(), name="api-expiry"),
]
