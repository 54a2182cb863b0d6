from django.shortcuts import get_object_or_404
from rest_framework.request import Request
from rest_framework.response import Response

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.roles import Ability
from lineage_app.core.web.api_views import CREATED, EndpointSet, operation
from lineage_app.core.web.serializers import listed
from lineage_app.findings.queries import find_finding
from reviews.filings.digests import filing_digest, stored_line_digests
from reviews.filings.models import Report
from reviews.filings.queries import find_filing, find_line
from reviews.proposals.serializers import ReasonSerializer
from reviews.signoff import queries, serializers
from reviews.signoff.actions import line_reviews
from reviews.signoff.actions.amendments import request_amendment
from reviews.signoff.actions.assignments import assign_schedules
from reviews.signoff.actions.schedule_signoffs import sign_off_schedule
from reviews.signoff.actions.signatures import sign_filing
from reviews.signoff.actions.waivers import propose_waiver
from reviews.signoff.amendment_comparison import compare_with_amended
from reviews.signoff.blockers import blockers_of
from reviews.signoff.schedules import find_schedule, people_of, signoffs_in_force
from reviews.signoff.standing import Standing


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
            "schedules": signoffs_in_force(filing),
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


class ScheduleViewSet(EndpointSet):
    @operation(reply=listed(serializers.ScheduleStandingSerializer))
    def schedules(self, request: Request, filing_id: int) -> object:
        """A filing's schedules: how much of each is proven, explained and reviewed, and its own sign-off."""
        reader = signed_in(request)
        return Standing(reader, find_filing(reader, filing_id)).schedules

    @operation(
        needs=Ability.SIGN,
        body=serializers.NewScheduleSignoffSerializer,
        reply={201: serializers.ScheduleSignoffSerializer},
    )
    def sign_off(self, request: Request, filing_id: int, schedule: str) -> object:
        """Sign off a schedule as its preparer, and then as its reviewer. Both lapse if one of its lines changes."""
        actor = signed_in(request)
        filing = find_filing(actor, filing_id)
        return sign_off_schedule(filing, find_schedule(filing, schedule), **self.body(), actor=actor)

    @operation(
        needs=Ability.REVIEW_FILINGS,
        body=serializers.ScheduleTickSerializer,
        reply={201: serializers.ScheduleTickSerializer},
    )
    def tick(self, request: Request, filing_id: int, schedule: str) -> object:
        """Mark all of a schedule's lines as reviewed. A line's mark lapses if the line changes."""
        actor = signed_in(request)
        filing = find_filing(actor, filing_id)
        return {
            "marked": line_reviews.tick_schedule(filing, find_schedule(filing, schedule), **self.body(), actor=actor)
        }

    @operation(reply=listed(serializers.SchedulePeopleSerializer))
    def assignments(self, request: Request, slug: str) -> object:
        """Who prepares and who reviews each of a report's schedules."""
        return people_of(get_object_or_404(Report, slug=slug))

    @operation(
        needs=Ability.ASSIGN_SCHEDULES,
        body=serializers.NewSchedulePeopleSerializer,
        reply={201: serializers.AssignedSerializer, 202: serializers.AssignedSerializer},
    )
    def assign(self, request: Request, slug: str) -> object:
        """Give schedules a preparer and a reviewer, or nobody. 202 if one loses its reviewer, which is proposed."""
        proposal = assign_schedules(get_object_or_404(Report, slug=slug), **self.body(), actor=signed_in(request))
        return Response({"proposal": proposal and proposal.pk}, 202 if proposal else 201)


_SCHEDULE = "filings/<int:filing_id>/schedules/<path:schedule>"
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
    ScheduleViewSet.route("filings/<int:filing_id>/schedules", "api-schedules", get="schedules"),
    ScheduleViewSet.route(f"{_SCHEDULE}/sign-offs", "api-schedule-sign-offs", post="sign_off"),
    ScheduleViewSet.route(f"{_SCHEDULE}/ticks", "api-schedule-ticks", post="tick"),
    ScheduleViewSet.route("reports/<slug:slug>/assignments", "api-assignments", get="assignments", post="assign"),
    SignoffViewSet.route("findings/<int:finding_id>/waivers", "api-waivers", post="waive"),
]
