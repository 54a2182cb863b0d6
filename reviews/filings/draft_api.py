"""The API's routes that change a draft, and list its revisions and adjustments."""

from rest_framework.request import Request

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.roles import Ability
from lineage_app.core.web.api_views import CREATED, EndpointSet, operation
from reviews.filings import draft_serializers as serializers
from reviews.filings import refreshes, revisions
from reviews.filings.actions.adjustments import propose_adjustment
from reviews.filings.actions.drafts import refresh_draft, set_values
from reviews.filings.definitions import MAX_FORM_MB
from reviews.filings.models import Adjustment
from reviews.filings.queries import find_filing, require_draft

_REVISION = {201: serializers.RevisionSerializer}


class DraftViewSet(EndpointSet):
    @operation(needs=Ability.PREPARE_FILINGS, body=serializers.NewValuesSerializer, reply=_REVISION)
    def set_values(self, request: Request, filing_id: int) -> object:
        """Give some of a draft's lines values, or the pipeline's. They are pending until they are judged again."""
        filing = find_filing(actor := signed_in(request), filing_id)
        set_values(filing, **self.body(MAX_FORM_MB), actor=actor)
        return revisions.last_by(actor, filing)

    @operation(needs=Ability.PREPARE_FILINGS, reply=serializers.RefreshSerializer)
    def outdated(self, request: Request, filing_id: int) -> object:
        """What a refresh would bring to a draft, and which values have left the file that it was made from."""
        require_draft(filing := find_filing(signed_in(request), filing_id))
        left = revisions.changed_since_start(revisions.revisions_of(filing)) if hasattr(filing, "filed_file") else []
        runs = [run.run_id for run in refreshes.later_runs(filing)]
        return {"later_runs": runs, "is_redefined": refreshes.is_redefined(filing), "changed_since_file": left}

    @operation(needs=Ability.PREPARE_FILINGS, body=serializers.NewRefreshSerializer, reply=_REVISION)
    def refresh(self, request: Request, filing_id: int) -> object:
        """Rest a draft on the latest runs and definition. Once it is traced, the revision says what that changed."""
        filing = find_filing(actor := signed_in(request), filing_id)
        refresh_draft(filing, **self.body(), actor=actor)
        return revisions.last_by(actor, filing)

    @operation(reply=serializers.RevisionSerializer(many=True))
    def list_revisions(self, request: Request, filing_id: int) -> object:
        """Every state of a filing, newest first."""
        return revisions.revisions_of(find_filing(signed_in(request), filing_id))[::-1]

    @operation(reply=serializers.RevisionDetailSerializer)
    def revision(self, request: Request, filing_id: int, number: int) -> object:
        """What one revision changed."""
        return revisions.find_revision(find_filing(signed_in(request), filing_id), number)

    @operation(reply=serializers.AdjustedLineSerializer(many=True))
    def adjustments(self, request: Request, filing_id: int) -> object:
        """Each amount that has been proposed for a filing's lines, newest first."""
        filing = find_filing(signed_in(request), filing_id)
        return Adjustment.objects.filter(line__filing=filing).select_related("proposal", "line")

    @operation(needs=Ability.PROPOSE_EXCEPTIONS, body=serializers.NewEntrySerializer, reply=CREATED)
    def adjust(self, request: Request, filing_id: int) -> object:
        """Propose one adjustment over several lines. They move, with their totals, once this proposal is approved."""
        actor = signed_in(request)
        return propose_adjustment(find_filing(actor, filing_id), **self.body(), actor=actor)


_FILING = "filings/<int:filing_id>"
urlpatterns = [
    DraftViewSet.route(f"{_FILING}/values", "api-set-values", post="set_values"),
    DraftViewSet.route(f"{_FILING}/refresh", "api-refresh", get="outdated", post="refresh"),
    DraftViewSet.route(f"{_FILING}/revisions", "api-revisions", get="list_revisions"),
    DraftViewSet.route(f"{_FILING}/revisions/<int:number>", "api-revision", get="revision"),
    DraftViewSet.route(f"{_FILING}/adjustments", "api-filing-adjustments", get="adjustments", post="adjust"),
]
