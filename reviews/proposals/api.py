from django.http import FileResponse
from django.urls import path
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.roles import Ability
from lineage_app.core.web.api_views import DOWNLOAD, Endpoint, EndpointSet, json_body, operation, validated
from reviews.proposals import queries, serializers
from reviews.proposals.actions import policies, proposals
from reviews.proposals.actions.decisions import decide
from reviews.proposals.models import Policy, ProposalKind, State
from tieout_engine.errors import BadInput
from tieout_engine.text import quoted

BY_STATE = OpenApiParameter("state", enum=["open", *State.values])


@extend_schema(parameters=[BY_STATE, OpenApiParameter("kind", enum=ProposalKind.values)])
class ProposalListView(Endpoint):
    """Everything that needs, or has had, a second person. Newest first."""

    kind = ""

    @operation(reply=serializers.ProposalSerializer(many=True))
    def get(self, request: Request) -> object:
        asked = request.query_params
        kind = self.kind or asked.get("kind", "")
        return queries.visible_proposals(signed_in(request), state=asked.get("state", ""), kind=kind)


class ProposalViewSet(EndpointSet):
    kind = ""

    @operation(reply=serializers.ProposalDetailSerializer)
    def retrieve(self, request: Request, proposal_id: int) -> object:
        """A proposal of any kind, with its decisions."""
        return queries.find_proposal(signed_in(request), proposal_id)

    @operation(body=serializers.ReasonSerializer, reply=serializers.ProposalDetailSerializer)
    def update(self, request: Request, proposal_id: int) -> object:
        """Submit it again, with a new reason and more files. That voids the approvals given so far.

        Needs the engineer, preparer or risk officer role, or admin for a change of policy.
        """
        actor = signed_in(request)
        proposal = queries.find_proposal(actor, proposal_id)
        actor.require(queries.ability_for(proposal, actor))
        if others := sorted((body := json_body(request)).keys() - {"reason", "attachments"}):
            raise BadInput(f"{quoted(others[0])} cannot be edited. Withdraw the proposal, and make another.")
        proposals.resubmit(proposal, **validated(serializers.ReasonSerializer, body), actor=actor)
        return self.retrieve(request, proposal_id)

    @operation(body=serializers.NewDecisionSerializer, reply={201: serializers.DecisionSerializer})
    def decide(self, request: Request, proposal_id: int) -> object:
        """Approve, reject, return, withdraw or revoke. 403 for the wrong person or password, 409 in the wrong state.

        Needs the engineer, preparer or risk officer role, or admin for a change of policy.
        """
        actor = signed_in(request)
        proposal = queries.find_proposal(actor, proposal_id, self.kind)
        actor.require(queries.ability_for(proposal, actor))
        return decide(proposal, **self.body(), actor=actor)

    @operation(reply=DOWNLOAD)
    def attachment(self, request: Request, proposal_id: int, attachment_id: int) -> FileResponse:
        """An attached file. Needs the preparer, risk officer or auditor role, unless you added it."""
        return queries.download_attachment(signed_in(request), proposal_id, attachment_id)

    @operation(reply=serializers.PolicySerializer)
    def policy(self, request: Request) -> object:
        """How many approvers are needed, and by when."""
        return Policy.current()

    @operation(
        needs=Ability.SET_POLICY,
        body=serializers.PolicySerializer,
        reply={200: serializers.PolicySerializer, 202: serializers.ProposedPolicySerializer},
    )
    def set_policy(self, request: Request) -> object:
        """Set the policy. Values that loosen it are proposed instead, and the answer is then 202."""
        proposal = policies.set_policy(**self.body(), actor=signed_in(request))
        current = self.policy(request)
        return Response({**current.data, "proposal": proposal.pk}, status=202) if proposal else current


urlpatterns = [
    path("proposals", ProposalListView.as_view(), name="api-proposals"),
    ProposalViewSet.route("proposals/<int:proposal_id>", "api-proposal", get="retrieve", put="update"),
    ProposalViewSet.route("proposals/<int:proposal_id>/decisions", "api-decisions", post="decide"),
    ProposalViewSet.route(
        "proposals/<int:proposal_id>/attachments/<int:attachment_id>", "api-attachment", get="attachment"
    ),
    ProposalViewSet.route("policy", "api-policy", get="policy", put="set_policy"),
]
