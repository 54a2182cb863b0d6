from collections.abc import Callable
from typing import Any

from django.urls import path
from rest_framework.request import Request
from rest_framework.response import Response

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.roles import Ability
from lineage_app.core.web.api_views import Endpoint, operation
from reviews.changes.corrections import actions, rules, serializers
from reviews.examination.serializers import UnderwaySerializer
from reviews.examination.studies import InProgress
from reviews.proposals.models import Proposal
from reviews.proposals.serializers import ProposalSerializer, ReasonSerializer


def _route(name: str, body: type[ReasonSerializer], action: Callable[..., Proposal], summary: str) -> Any:
    class CorrectionView(Endpoint):
        @operation(
            needs=Ability.CORRECT_LINEAGE,
            body=body,
            reply={201: ProposalSerializer},
            description=f"{summary} Its state is `done`, or in regulatory scope `validated`, for a risk officer.",
        )
        def post(self, request: Request) -> object:
            return action(**self.body(), actor=signed_in(request))

    return path(f"mends/{name}", CorrectionView.as_view(), name=f"api-correction-{name}")


class RuleView(Endpoint):
    @operation(
        needs=Ability.CORRECT_LINEAGE,
        body=serializers.NewRuleSerializer,
        reply={201: ProposalSerializer, 202: UnderwaySerializer},
    )
    def post(self, request: Request) -> object:
        """State a rule for a version that is code. It answers 202 until the rule has been tried: send it again."""
        try:
            return rules.propose_rule(**self.body(), actor=signed_in(request))
        except InProgress as progress:
            return Response(UnderwaySerializer(progress).data, status=202, headers={"Retry-After": "1"})


urlpatterns = [
    path("mends/rule", RuleView.as_view(), name="api-correction-rule"),
    _route("join", serializers.JoinSerializer, actions.join_names, "Join two names of one dataset."),
    _route(
        "split",
        serializers.JoinSerializer,
        actions.split_names,
        "Undo a wrong symlink, which always needs a risk officer.",
    ),
    _route(
        "manual-hop",
        serializers.ManualHopSerializer,
        actions.document_manual_hop,
        "Document a step that was done by hand.",
    ),
    _route(
        "system-of-record",
        serializers.DatasetCorrectionSerializer,
        actions.mark_system_of_record,
        "Mark a system of record.",
    ),
    _route(
        "sources", serializers.SourcesSerializer, actions.confirm_sources, "Confirm many systems of record at once."
    ),
    _route("retire", serializers.RetirementSerializer, actions.retire_job, "Retire a job."),
]
