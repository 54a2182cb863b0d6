from django.shortcuts import get_object_or_404
from rest_framework.request import Request

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.roles import Ability
from lineage_app.core.web.api_views import CREATED, EndpointSet, operation
from lineage_app.core.web.serializers import listed
from lineage_app.findings.queries import find_finding
from reviews.filings.digests import filing_digest, stored_line_digests
from reviews.filings.queries import find_filing, find_line
from reviews.proposals.serializers import ReasonSerializer
from reviews.signoff import queries, serializers
from reviews.signoff.actions import line_reviews
from reviews.signoff.actions.amendments import request_amendment
from reviews.signoff.actions.signatures import sign_filing
from reviews.signoff.actions.waivers import propose_waiver
from reviews.signoff.amendment_comparison import compare_with_amended
from reviews.signoff.blockers import blockers_of


class SignoffViewSet(EndpointSet):
    @operation(reply=serializers.SignoffSerializer)
    def retrieve(self, request: Request, filing_id: int) -> object:
        """A filing's signatures, and all that blocks the next."""
        reader = signed_in(request)
        filing = find_filing(reader, filing_id)
        meaning = queries.next_meaning(filing)
        state = {
            "digest": filing_digest(filing, stored_line_digests(filing)),
            "next": meaning,
            "signatures": filing.signatures.all(),
        }
        blockers = blockers_of(filing, reader=reader) if meaning else []
        return state | {"blockers": blockers}

    @operation(
        needs=Ability.SIGN, body=serializers.NewSignatureSerializer, reply={201: serializers.SignatureSerializer}
    )
    def sign(self, request: Request, filing_id: int) -> object:
        """Sign a filing. 403 for the wrong person or password; 409 out of order, or while anything blocks it."""
        actor = signed_in(request)
        return sign_filing(find_filing(actor, filing_id), **self.body(), actor=actor)

    @operation(reply=listed(serializers.ComparedSerializer))
    def comparison(self, request: Request, filing_id: int) -> object:
        """An amendment's lines beside those of the filing that it amends."""
        reader = signed_in(request)
        return compare_with_amended(reader, find_filing(reader, filing_id))

    @operation(needs=Ability.REVIEW_FILINGS, body=serializers.AmendmentRequestSerializer, reply=CREATED)
    def request_amendment(self, request: Request, filing_id: int) -> object:
        """Ask for a signed filing to be amended. The finding with this id is open until it is replaced."""
        actor = signed_in(request)
        return request_amendment(find_filing(actor, filing_id), **self.body(), actor=actor)

    @operation(needs=Ability.REVIEW_FILINGS, reply=CREATED)
    def tick(self, request: Request, filing_id: int, code: str) -> object:
        """Mark a line as reviewed. The mark lapses if the line changes."""
        actor = signed_in(request)
        return line_reviews.tick_line(find_line(actor, filing_id, code), actor=actor)

    @operation(reply=listed(serializers.QuestionSerializer))
    def questions(self, request: Request, filing_id: int, code: str) -> object:
        """A line's questions, with their answers."""
        return queries.questions_on_line(find_line(signed_in(request), filing_id, code))

    @operation(needs=Ability.COMMENT, body=serializers.SaidSerializer, reply={201: serializers.SaidSerializer})
    def ask(self, request: Request, filing_id: int, code: str) -> object:
        """Ask a question on a line. It blocks the next signature until it has an answer."""
        actor = signed_in(request)
        return line_reviews.ask_question(find_line(actor, filing_id, code), **self.body(), actor=actor)

    @operation(needs=Ability.COMMENT, body=serializers.SaidSerializer, reply={201: serializers.SaidSerializer})
    def answer(self, request: Request, filing_id: int, code: str, question_id: int) -> object:
        """Answer a question."""
        actor = signed_in(request)
        question = get_object_or_404(queries.questions_on_line(find_line(actor, filing_id, code)), pk=question_id)
        return line_reviews.answer_question(question, **self.body(), actor=actor)

    @operation(needs=Ability.PROPOSE_EXCEPTIONS, body=ReasonSerializer, reply=CREATED)
    def waive(self, request: Request, finding_id: int) -> object:
        """Propose to waive a finding. It stops blocking once the proposal with this id is approved."""
        actor = signed_in(request)
        return propose_waiver(find_finding(actor, finding_id), **self.body(), actor=actor)


_LINE = "filings/<int:filing_id>/lines/<str:code>"
urlpatterns = [
    SignoffViewSet.route("filings/<int:filing_id>/sign-off", "api-sign-off", get="retrieve"),
    SignoffViewSet.route("filings/<int:filing_id>/signatures", "api-signatures", post="sign"),
    SignoffViewSet.route("filings/<int:filing_id>/comparison", "api-comparison", get="comparison"),
    SignoffViewSet.route(
        "filings/<int:filing_id>/amendment-requests", "api-amendment-requests", post="request_amendment"
    ),
    SignoffViewSet.route(f"{_LINE}/ticks", "api-ticks", post="tick"),
    SignoffViewSet.route(f"{_LINE}/questions", "api-questions", get="questions", post="ask"),
    SignoffViewSet.route(f"{_LINE}/questions/<int:question_id>/answers", "api-answers", post="answer"),
    SignoffViewSet.route("findings/<int:finding_id>/waivers", "api-waivers", post="waive"),
]
