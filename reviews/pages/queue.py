"""Lists what waits for one person, soonest first."""

from collections.abc import Iterator
from datetime import date, timedelta
from decimal import Decimal
from typing import NamedTuple

from django.db.models import Count, Min, OuterRef, Q, Subquery
from django.urls import reverse
from django.utils import timezone

from lineage_app.accounts.models import User
from lineage_app.accounts.queries import REQUEST_LIFETIME, requests_to_confirm, users_awaiting_access
from lineage_app.accounts.roles import Ability
from lineage_app.findings.models import State as FindingState
from lineage_app.findings.queries import visible_findings
from reviews.examination.comments import Shown, count_uncommented
from reviews.filings.models import Adjustment
from reviews.filings.queries import live_filings
from reviews.incidents import queries as incidents
from reviews.proposals import queries as proposals
from reviews.proposals.models import Policy, State
from reviews.signoff import queries as signoff
from reviews.signoff.blockers import Blockers
from reviews.signoff.models import Assignment, Waiver
from reviews.signoff.schedules import reviews_of
from tieout_engine.money import in_currency
from tieout_engine.text import counted, shortened


class Item(NamedTuple):
    due_on: date
    task: str
    what: str
    address: str
    effect: Decimal | None = None
    currency: str | None = None
    effect_text: str = ""

    @property
    def is_overdue(self) -> bool:
        return self.due_on < timezone.localdate()


def queue_of(person: User, blockers: Blockers | None = None) -> list[Item]:
    policy = Policy.current()
    to_sign = _filings(person, policy, Blockers(person) if blockers is None else blockers)
    items = [*_proposals(person), *_findings(person), *_questions(person, policy), *to_sign, *_access_requests(person)]
    items += _movements(person, policy)
    items += _schedules(person, policy)
    items += _incidents(person, policy)
    return sorted(items, key=lambda item: (item.due_on, item.task))


def _access_requests(person: User) -> Iterator[Item]:
    for each in requests_to_confirm(person):
        yield Item(each.lapses_at.date(), f"Confirm access for {each.user}", each.summary, each.get_absolute_url())
    for user in users_awaiting_access(person):
        assert user.waiting_since
        due_on, what = (user.waiting_since + REQUEST_LIFETIME).date(), f"Signed in as: {user.role_names}"
        yield Item(due_on, f"Grant access to {user}", what, user.get_absolute_url())


def _proposals(person: User) -> Iterator[Item]:
    # Nobody can approve these any more, and they block nothing.
    moot = Q(pk__in=Adjustment.objects.exclude(line__filing__in=live_filings(person)).values("proposal"))
    moot |= Q(pk__in=Waiver.objects.filter(finding__state=FindingState.CLOSED).values("pk"))
    waiting = proposals.visible_proposals(person, state="open").exclude(moot)
    validated = [each for each in waiting if each.state == State.VALIDATED and person.can(Ability.DECIDE)]
    deciders = proposals.deciders_of_each(validated, [person])
    for each in waiting:
        if deciders.get(each):
            task = f"{'Ratify' if each.content.get('is_emergency') else 'Decide on'} {str(each).lower()}"
            effect = each.effect, each.effect_currency, each.effect_text
            yield Item(each.due_at.date(), task, each.title, each.get_absolute_url(), *effect)
        elif each.state in (State.FAILED, State.RETURNED) and proposals.is_owner(each, person):
            what = f"{each.title}: {each.get_state_display().lower()}"
            yield Item(each.due_at.date(), f"Edit or withdraw {str(each).lower()}", what, each.get_absolute_url())


def _findings(person: User) -> Iterator[Item]:
    findings = visible_findings(person, state="open")
    for each in findings.filter(owner=person):
        what = f"{each.get_kind_display()}: {each.subject}"
        effect = each.amount, each.amount_currency, each.amount_text
        yield Item(each.due_on, f"Correct {str(each).lower()}", what, each.get_absolute_url(), *effect)
    unowned = findings.filter(owner=None).aggregate(count=Count("pk"), due_on=Min("due_on"))
    if unowned["count"] and person.can(Ability.ASSIGN_FINDINGS):
        what = f"{counted(unowned['count'], 'open finding')} without one"
        yield Item(unowned["due_on"], "Give findings an owner", what, reverse("findings", query={"owner": "nobody"}))


def _incidents(person: User, policy: Policy) -> Iterator[Item]:
    for each in incidents.to_decide(person):
        assert each.measurement
        due_on = each.measurement.made_at.date() + timedelta(days=policy.days_to_decide)
        what, effect = f"{each.filing}, in {str(each.reached.incident).lower()}", each.measurement.largest
        stake = (abs(effect), each.filing.currency, in_currency(abs(effect), each.filing.currency)) if effect else ()
        yield Item(due_on, "Decide whether to amend", what, each.get_absolute_url(), *stake)


def _questions(person: User, policy: Policy) -> Iterator[Item]:
    if person.can(Ability.PREPARE_FILINGS):
        same = {name: OuterRef(f"line__filing__{name}") for name in ("report", "entity", "period")}
        held_up = live_filings(person).filter(**same, pk__gte=OuterRef("line__filing")).order_by("-pk")
        asked = signoff.unanswered().annotate(holds_up=Subquery(held_up.values("pk")[:1]))
        asked = asked.filter(holds_up__isnull=False).exclude(made_by=person)
        addresses = signoff.question_addresses([(each.holds_up, each) for each in asked])
        for each, address in zip(asked, addresses, strict=True):
            due_on = each.made_at.date() + timedelta(days=policy.days_to_decide)
            what = f"{each.line.short_label} in {each.line.filing}: {shortened(each.text)}"
            yield Item(due_on, f"Answer {each.made_by}", what, address)


def _movements(person: User, policy: Policy) -> Iterator[Item]:
    if not person.can(Ability.PREPARE_FILINGS):
        return
    filings = list(signoff.unfinished_filings(person).select_related("progress"))
    uncommented = count_uncommented(filings)
    for filing in filings:
        if left := uncommented[filing.pk].lines:
            what = f"{filing}: {counted(left, 'movement')} without a comment"
            address = reverse("filing-movements", args=[filing.pk], query={"show": Shown.UNCOMMENTED})
            yield Item(signoff.due_on(filing, policy), "Comment on movements", what, address)


def _schedules(person: User, policy: Policy) -> Iterator[Item]:
    theirs = Assignment.objects.in_force().filter(Q(preparer=person) | Q(reviewer=person))
    drafts = live_filings(person).filter(progress__signed_as="", report__in=theirs.values("report"))
    for review in reviews_of(list(drafts.select_related("progress"))):
        if review.next_signer == person and review.is_on_the_form:
            task = f"Sign off schedule {review.code} as {review.next_meaning}"
            what = f"{review.filing}{': a line has changed since it was signed off' * review.has_lapsed}"
            yield Item(signoff.due_on(review.filing, policy), task, what, review.get_absolute_url())


def _filings(person: User, policy: Policy, blockers: Blockers) -> Iterator[Item]:
    unfinished = signoff.unfinished_filings(person).select_related("progress").prefetch_related("signatures")
    theirs = [
        each for each in (unfinished if person.can(Ability.SIGN) else ()) if signoff.next_signers_among([person], each)
    ]
    blockers.load(theirs)
    for filing in theirs:
        blocked = len(blockers[filing.pk])
        what = f"{filing}: " + (f"blocked by {counted(blocked, 'item')}" if blocked else "ready")
        task = f"Sign as {signoff.next_meaning(filing)}"
        yield Item(signoff.due_on(filing, policy), task, what, reverse("sign-off", args=[filing.pk]))
