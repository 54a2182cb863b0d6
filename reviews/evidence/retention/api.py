from django.shortcuts import get_object_or_404
from rest_framework.request import Request

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.roles import Ability
from lineage_app.core.web.api_views import CREATED, EndpointSet, operation
from reviews.evidence.retention import queries, serializers
from reviews.evidence.retention.actions import policies
from reviews.evidence.retention.actions.expiries import propose_expiry, request_dry_run
from reviews.evidence.retention.models import Term
from reviews.proposals.serializers import ReasonSerializer


class RetentionViewSet(EndpointSet):
    @operation(needs=Ability.READ_RETENTION, reply=serializers.TermSerializer)
    def term(self, request: Request) -> object:
        """How long evidence is kept."""
        return Term.current()

    @operation(needs=Ability.SET_POLICY, body=serializers.TermSerializer, reply=serializers.TermSerializer)
    def set_term(self, request: Request) -> object:
        """Set how long evidence is kept. A shorter term applies only to later dry runs."""
        return policies.set_term(**self.body(), actor=signed_in(request))

    @operation(needs=Ability.READ_RETENTION, reply=serializers.HoldSerializer(many=True))
    def holds(self, request: Request) -> object:
        """Legal holds, newest first, released ones included."""
        return queries.visible_holds(signed_in(request))

    @operation(needs=Ability.HOLD_EVIDENCE, body=serializers.NewHoldSerializer, reply=CREATED)
    def hold(self, request: Request) -> object:
        """Place a legal hold. It takes effect at once, also on an expiry that is under way."""
        return policies.place_hold(**self.body(), actor=signed_in(request))

    @operation(
        needs=Ability.HOLD_EVIDENCE, body=serializers.ReleaseSerializer, reply={201: serializers.ReleaseSerializer}
    )
    def release(self, request: Request, hold_id: int) -> object:
        """Release a hold. It still binds the dry runs made so far."""
        actor = signed_in(request)
        hold = get_object_or_404(queries.visible_holds(actor), pk=hold_id)
        return policies.release_hold(hold, **self.body(), actor=actor)

    @operation(needs=Ability.READ_RETENTION, reply=serializers.DryRunSerializer(many=True))
    def dry_runs(self, request: Request) -> object:
        """Dry runs, newest first, each with its expiry if one was proposed."""
        return queries.visible_dry_runs(signed_in(request))

    @operation(needs=Ability.TRY_EXPIRY, reply=CREATED)
    def start(self, request: Request) -> object:
        """Start a dry run. It removes nothing, and has a `digest` once it is worked out."""
        return request_dry_run(actor=signed_in(request))

    @operation(needs=Ability.READ_RETENTION, reply=serializers.DryRunSerializer)
    def dry_run(self, request: Request, dry_run_id: int) -> object:
        """What was past its term, what holds keep, and what its expiry has removed."""
        return get_object_or_404(queries.visible_dry_runs(signed_in(request)), pk=dry_run_id)

    @operation(needs=Ability.PROPOSE_EXPIRY, body=ReasonSerializer, reply=CREATED)
    def expire(self, request: Request, dry_run_id: int) -> object:
        """Propose to remove what a dry run lists. That starts once the proposal with this id is approved."""
        actor = signed_in(request)
        dry_run = get_object_or_404(queries.visible_dry_runs(actor), pk=dry_run_id)
        return propose_expiry(dry_run, **self.body(), actor=actor)


urlpatterns = [
    RetentionViewSet.route("retention/policy", "api-retention", get="term", put="set_term"),
    RetentionViewSet.route("retention/holds", "api-holds", get="holds", post="hold"),
    RetentionViewSet.route("retention/holds/<int:hold_id>/release", "api-release-hold", post="release"),
    RetentionViewSet.route("retention/dry-runs", "api-dry-runs", get="dry_runs", post="start"),
    RetentionViewSet.route("retention/dry-runs/<int:dry_run_id>", "api-dry-run", get="dry_run"),
    RetentionViewSet.route("retention/dry-runs/<int:dry_run_id>/expiry", "api-expiry", post="expire"),
]
