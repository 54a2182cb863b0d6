from drf_spectacular.utils import OpenApiParameter
from rest_framework.request import Request

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.roles import Ability
from lineage_app.core.web.api_views import CREATED, EndpointSet, operation
from lineage_app.core.web.serializers import listed
from lineage_app.findings.queries import find_finding
from reviews.incidents import queries, serializers
from reviews.incidents.actions import incidents
from reviews.incidents.actions.decisions import decide_on_filing
from reviews.incidents.faults import BadRun
from reviews.incidents.models import State
from reviews.incidents.named_rows import open_named_rows


class IncidentViewSet(EndpointSet):
    @operation(
        reply=serializers.IncidentSerializer(many=True), parameters=[OpenApiParameter("state", enum=State.values)]
    )
    def list(self, request: Request) -> object:
        """The errors that were found after filing. Newest first."""
        return queries.visible_incidents(signed_in(request), state=request.query_params.get("state", ""))

    @operation(needs=Ability.OPEN_INCIDENTS, body=serializers.NewIncidentSerializer, reply=CREATED)
    def create(self, request: Request) -> object:
        """Name what was wrong. Keys, a filter and values are taken only from those who can see source rows."""
        return incidents.open_incident(**self.body(), actor=signed_in(request))

    @operation(needs=Ability.OPEN_INCIDENTS, reply={201: listed(serializers.IncidentSerializer)})
    def from_finding(self, request: Request, finding_id: int) -> object:
        """Open an incident for each source in a `source_corrected` finding, unless one is open for it."""
        return incidents.open_from_finding(find_finding(signed_in(request), finding_id), actor=signed_in(request))

    @operation(reply=serializers.IncidentSerializer)
    def retrieve(self, request: Request, incident_id: int) -> object:
        """An incident. Its filings are all listed once it has `searched_at`."""
        return queries.find_incident(signed_in(request), incident_id)

    @operation(reply=serializers.ReachedFilingSerializer(many=True))
    def filings(self, request: Request, incident_id: int) -> object:
        """The filings that it reached, each with its misstatement and decision."""
        reader = signed_in(request)
        return queries.standings(reader, incident=queries.find_incident(reader, incident_id))

    @operation(reply=serializers.MisstatementSerializer(many=True))
    def lines(self, request: Request, incident_id: int) -> object:
        """The lines that it reached, in all of its filings."""
        reader = signed_in(request)
        return queries.lines_of(queries.standings(reader, incident=queries.find_incident(reader, incident_id)))

    @operation(needs=Ability.READ_ROWS, reply=serializers.NamedRowsSerializer)
    def rows(self, request: Request, incident_id: int) -> object:
        """The keys, filter and values that it was given, and which keys match no row. Personal data is masked."""
        return open_named_rows(queries.find_incident(signed_in(request), incident_id), reader=signed_in(request))

    @operation(needs=Ability.UNMASK, reply=serializers.NamedRowsSerializer)
    def unmask(self, request: Request, incident_id: int) -> object:
        """The same with its personal data, for someone who is cleared. That is journalled."""
        reader = signed_in(request)
        return open_named_rows(queries.find_incident(reader, incident_id), reader=reader, unmask=True)

    @operation(
        needs=Ability.OPEN_INCIDENTS,
        body=serializers.IncidentCorrectionSerializer,
        reply=serializers.IncidentSerializer,
    )
    def correct(self, request: Request, incident_id: int) -> object:
        """Name the run or the change that puts the error right, if the incident was opened without one."""
        actor = signed_in(request)
        incident, body = queries.find_incident(actor, incident_id), self.body()
        correction = body["change"]
        if isinstance(incident.fault, BadRun):
            correction = serializers.run_named(body["corrected_run_id"], "corrected_run_id")
        return incidents.name_correction(incident, correction, actor=actor)

    @operation(
        needs=Ability.DECIDE_INCIDENTS,
        body=serializers.NewAmendmentDecisionSerializer,
        reply={201: serializers.ReachedFilingSerializer},
    )
    def decide(self, request: Request, incident_id: int, filing_id: int) -> object:
        """Decide whether to amend a filing. 403 for whoever opened the incident, 409 if the figures have changed."""
        actor = signed_in(request)
        decide_on_filing(queries.find_standing(actor, incident_id, filing_id), **self.body(), actor=actor)
        return queries.find_standing(actor, incident_id, filing_id)

    @operation(
        needs=Ability.DECIDE_INCIDENTS,
        body=serializers.IncidentWithdrawalSerializer,
        reply=serializers.IncidentSerializer,
    )
    def withdraw(self, request: Request, incident_id: int) -> object:
        """Withdraw an incident that was a mistake. 403 for whoever opened it."""
        actor = signed_in(request)
        return incidents.withdraw_incident(queries.find_incident(actor, incident_id), **self.body(), actor=actor)


_ONE = "incidents/<int:incident_id>"
urlpatterns = [
    IncidentViewSet.route("incidents", "api-incidents", get="list", post="create"),
    IncidentViewSet.route("findings/<int:finding_id>/incidents", "api-finding-incidents", post="from_finding"),
    IncidentViewSet.route(_ONE, "api-incident", get="retrieve"),
    IncidentViewSet.route(f"{_ONE}/filings", "api-incident-filings", get="filings"),
    IncidentViewSet.route(f"{_ONE}/filings/<int:filing_id>/decisions", "api-incident-decisions", post="decide"),
    IncidentViewSet.route(f"{_ONE}/lines", "api-incident-lines", get="lines"),
    IncidentViewSet.route(f"{_ONE}/rows", "api-incident-rows", get="rows", post="unmask"),
    IncidentViewSet.route(f"{_ONE}/correction", "api-incident-correction", post="correct"),
    IncidentViewSet.route(f"{_ONE}/withdrawal", "api-incident-withdrawal", post="withdraw"),
]
