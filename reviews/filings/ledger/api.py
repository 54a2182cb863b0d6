from typing import Any

from django.shortcuts import get_object_or_404
from rest_framework.request import Request
from rest_framework.response import Response

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.roles import Ability
from lineage_app.core.web.api_views import DOWNLOAD, UPLOAD, EndpointSet, operation
from lineage_app.core.web.bodies import whole_body
from lineage_app.core.web.serializers import CreatedSerializer
from lineage_app.formats.ledger.columns import Options
from lineage_app.formats.ledger.mappings import MappedLine, Sign
from lineage_app.formats.tables.files import MAX_FILE_MB
from reviews.filings.ledger import queries, serializers
from reviews.filings.ledger.actions import mappings, trial_balances, typed_balances
from reviews.filings.models import Report
from reviews.filings.queries import find_filing, find_line
from tieout_engine.names import Name


class LedgerViewSet(EndpointSet):
    @operation(reply=serializers.LedgerSerializer)
    def summary(self, request: Request, filing_id: int) -> object:
        """The mapping and the trial balance that a filing is tied with, and how its ties stand."""
        return _ledger(request, filing_id)

    @operation(reply=serializers.LineTieSerializer(many=True))
    def ties(self, request: Request, filing_id: int) -> object:
        """The tie in force for each mapped line, and for each other line that has a typed balance."""
        return _ledger(request, filing_id).ties

    @operation(needs=Ability.READ_ROWS, reply=serializers.AccountSerializer(many=True))
    def unmapped(self, request: Request, filing_id: int) -> object:
        """The accounts that have a balance and reach no line."""
        return _ledger(request, filing_id).unmapped(signed_in(request))

    @operation(needs=Ability.READ_ROWS, reply=serializers.LackingSerializer(many=True))
    def lacking(self, request: Request, filing_id: int) -> object:
        """The mapped accounts, ranges and prefixes that match nothing in the trial balance."""
        return _ledger(request, filing_id).lacking(signed_in(request))

    @operation(needs=Ability.READ_ROWS, reply=serializers.AccountInLineSerializer(many=True))
    def accounts(self, request: Request, filing_id: int, code: str) -> object:
        """The accounts that make up a mapped line's balance."""
        line = find_line(reader := signed_in(request), filing_id, code)
        return queries.Ledger(line.filing).accounts_behind(reader, code)

    @operation(reply=serializers.TieSerializer(many=True))
    def typed(self, request: Request, filing_id: int, code: str) -> object:
        """A line's typed balances, newest first. The first is the one that counts, unless the line is mapped."""
        line = find_line(signed_in(request), filing_id, code)
        return queries.with_results(line, queries.Ledger(line.filing, code).typed[::-1])

    @operation(
        needs=Ability.PREPARE_FILINGS,
        body=serializers.NewTieSerializer,
        reply=dict.fromkeys([201, 202], serializers.TieSerializer),
    )
    def add_typed(self, request: Request, filing_id: int, code: str) -> object:
        """Type a line's ledger balance. A change to one, or a large tolerance, is a proposal, and answers 202."""
        line = find_line(actor := signed_in(request), filing_id, code)
        [tie] = queries.with_results(line, [typed_balances.tie_line(line, **self.body(), actor=actor)])
        return Response(serializers.TieSerializer(tie).data, status=202 if tie.proposal_id else 201)

    @operation(reply=serializers.LedgerRulesSerializer)
    def mapping(self, request: Request, slug: str) -> object:
        """The mapping in force from ledger accounts to a report's lines."""
        return queries.rules_of(queries.mapping_in_force(_report(slug).pk))

    @operation(
        needs=Ability.PREPARE_FILINGS, body=serializers.NewLedgerMappingSerializer, reply={202: CreatedSerializer}
    )
    def propose_mapping(self, request: Request, slug: str) -> object:
        """Propose a report's whole mapping. The reply has the proposal's id."""
        report, body = _report(slug), self.body()
        rows = {n: MappedLine(**line | {"sign": Sign(line["sign"])}) for n, line in enumerate(body["lines"], start=1)}
        dataset, options = body["dataset"] and Name(**body["dataset"]), Options(**body["options"])
        return mappings.propose_mapping(
            report, rows=rows, dataset=dataset, options=options, reason=body["reason"], actor=signed_in(request)
        )

    @operation(
        needs=Ability.PREPARE_FILINGS,
        body=UPLOAD,
        query=serializers.MappingFileSerializer,
        reply={202: CreatedSerializer},
    )
    def upload_mapping(self, request: Request, slug: str) -> object:
        """Propose a report's whole mapping from a CSV or XLSX file with Line, Accounts, Sign and Tolerance."""
        report, given = _report(slug), serializers.with_options(self.query())
        return mappings.propose_from_file(report, content=_file(request), **given, actor=signed_in(request))

    @operation(reply=serializers.TrialBalanceSerializer(many=True))
    def trial_balances(self, request: Request, slug: str) -> object:
        """A report's trial balances, newest first."""
        return queries.visible_trial_balances(signed_in(request)).filter(report=_report(slug))

    @operation(
        needs=Ability.PREPARE_FILINGS,
        body=UPLOAD,
        query=serializers.NewTrialBalanceSerializer,
        reply=dict.fromkeys([201, 202], serializers.TrialBalanceSerializer),
    )
    def add_trial_balance(self, request: Request, slug: str) -> object:
        """Send a trial balance as CSV or XLSX, or name a snapshot. A replacement is a proposal, and answers 202."""
        report, given = _report(slug), serializers.with_options(self.query())
        read = trial_balances.add_trial_balance(report, content=_file(request), **given, actor=signed_in(request))
        return Response(serializers.TrialBalanceSerializer(read).data, status=202 if read.proposal_id else 201)

    @operation(needs=Ability.READ_ROWS, reply=DOWNLOAD)
    def content(self, request: Request, trialbalance_id: int) -> Any:
        """The bytes of a trial balance that was uploaded."""
        return queries.download_trial_balance(signed_in(request), trialbalance_id)


def _ledger(request: Request, filing_id: int) -> queries.Ledger:
    return queries.Ledger(find_filing(signed_in(request), filing_id))


def _report(slug: str) -> Report:
    return get_object_or_404(Report, slug=slug)


def _file(request: Request) -> bytes:
    return whole_body(request._request, limit_mb=MAX_FILE_MB, what="A file")


_FILING, _REPORT, route = "filings/<int:filing_id>", "reports/<slug:slug>", LedgerViewSet.route
urlpatterns = [
    route(f"{_FILING}/ledger", "api-ledger", get="summary"),
    route(f"{_FILING}/ledger/ties", "api-ledger-ties", get="ties"),
    route(f"{_FILING}/ledger/unmapped", "api-ledger-unmapped", get="unmapped"),
    route(f"{_FILING}/ledger/lacking", "api-ledger-lacking", get="lacking"),
    route(f"{_FILING}/lines/<str:code>/accounts", "api-line-accounts", get="accounts"),
    route(f"{_FILING}/lines/<str:code>/ties", "api-ties", get="typed", post="add_typed"),
    route(f"{_REPORT}/ledger-mapping", "api-ledger-mapping", get="mapping", put="propose_mapping"),
    route(f"{_REPORT}/ledger-mapping/file", "api-ledger-mapping-file", post="upload_mapping"),
    route(f"{_REPORT}/trial-balances", "api-trial-balances", get="trial_balances", post="add_trial_balance"),
    route("trial-balances/<int:trialbalance_id>/content", "api-trial-balance-content", get="content"),
]
