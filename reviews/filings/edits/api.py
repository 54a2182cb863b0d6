from rest_framework.request import Request

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.roles import Ability
from lineage_app.core.web.api_views import EndpointSet, operation
from reviews.filings.edits import actions, serializers
from reviews.filings.edits.queries import results_on
from reviews.filings.queries import find_filing


class EditsView(EndpointSet):
    @operation(query=serializers.EditQuerySerializer, reply=serializers.EditResultSerializer(many=True))
    def results(self, request: Request, filing_id: int) -> object:
        """A filing's edits and footing rules, in the report's order, each with its state."""
        reader, state_of = signed_in(request), serializers.EditResultSerializer().get_state
        results, wanted = results_on(find_filing(reader, filing_id), reader), self.query().get("state")
        return [result for result in results if wanted in (None, state_of(result))]

    @operation(
        needs=Ability.PREPARE_FILINGS,
        body=serializers.NewExplanationSerializer,
        reply={201: serializers.EditExplanationSerializer},
    )
    def explain(self, request: Request, filing_id: int, edit: str) -> object:
        """Explain a quality edit that has failed. The explanation lapses if a value in the edit changes."""
        actor = signed_in(request)
        return actions.explain_edit(find_filing(actor, filing_id), edit, **self.body(), actor=actor)


urlpatterns = [
    EditsView.route("filings/<int:filing_id>/edits", "api-edits", get="results"),
    EditsView.route("filings/<int:filing_id>/edits/<path:edit>/explanation", "api-edit-explanation", post="explain"),
]
