"""Reads a filing's sign-off: who signs next, its questions, ticks and waivers."""

from collections.abc import Collection, Iterable
from datetime import date, timedelta

from django.db.models import Exists, Max, OuterRef, Q, QuerySet

from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.findings.models import Finding
from lineage_app.findings.models import State as FindingState
from reviews.filings.findings import findings_on, findings_on_each
from reviews.filings.models import FiledLine, Filing
from reviews.filings.queries import has_been_replaced, live_filings, same_as
from reviews.filings.revisions import CAN_LAPSE, has_prepared
from reviews.proposals.models import Policy, State
from reviews.signoff.models import Answer, Meaning, Question, Signature, Tick, Waiver


def next_meaning(filing: Filing) -> Meaning | None:
    signed = {signature.meaning for signature in filing.signatures.all()}
    return next((meaning for meaning in Meaning if meaning not in signed), None)


def next_signers_among(people: Iterable[User], filing: Filing) -> list[User]:
    """Returns those of these people who may give the filing its next signature."""
    if (meaning := next_meaning(filing)) is None:
        return []
    barred = {signature.made_by_id for signature in filing.signatures.all()}
    able = [person for person in people if person.can(ability_for(meaning)) and person.pk not in barred]
    if meaning == Meaning.PREPARED:
        return able
    # Few people hold both roles, so the journal is seldom read.
    in_doubt = [each for each in able if each.can(Ability.PREPARE_FILINGS) or each.pk == filing.created_by_id]
    return [person for person in able if not (person in in_doubt and has_prepared(person, filing))]


def ability_for(meaning: Meaning) -> Ability:
    return Ability.PREPARE_FILINGS if meaning == Meaning.PREPARED else Ability.REVIEW_FILINGS


def due_on(filing: Filing, policy: Policy) -> date:
    days = timedelta(days=policy.days_to_file)
    return min(filing.period, date.max - days) + days


def unfinished_filings(reader: User) -> QuerySet[Filing]:
    """Returns the filings that can still take a signature: not attested, replaced or expired."""
    return live_filings(reader).exclude(progress__signed_as=Meaning.ATTESTED)


def is_review_over(filing: Filing) -> bool:
    return filing.signatures.filter(meaning=Meaning.REVIEWED).exists() or has_been_replaced(filing)


def unanswered() -> QuerySet[Question]:
    return Question.objects.filter(answers=None).select_related("line__filing", "made_by")


def questions_on(filing: Filing) -> QuerySet[Question]:
    """Returns its own questions, and those on earlier filings of its period that had no answer when it was created.

    Without those, replacing a draft would be a way around a question.
    """
    answered_before = Answer.objects.filter(question=OuterRef("pk"), entry__lt=filing.entry_id)
    carried = Q(same_as(filing, "line__filing__"), ~Exists(answered_before), line__filing__lt=filing.pk)
    return Question.objects.filter(Q(line__filing=filing) | carried).select_related("line__filing", "made_by")


def questions_on_line(line: FiledLine) -> QuerySet[Question]:
    return questions_on(line.filing).filter(line__code=line.code).prefetch_related("answers__made_by")


def question_addresses(asked: list[tuple[int, Question]]) -> list[str]:
    """Returns where each filing, given by id, shows its question, or where that was asked if it has no such line."""
    carrying = {pk for pk, question in asked if question.line.filing_id != pk}
    lines = FiledLine.objects.filter(filing__among=carrying, code__in={question.line.code for _, question in asked})
    own = {(line.filing_id, line.code): line for line in lines}
    return [f"{own.get((pk, each.line.code), each.line).get_absolute_url()}#review" for pk, each in asked]


def independent_ticks() -> QuerySet[Tick]:
    """Returns the ticks of anyone but the person who signed the filing as its preparer."""
    prepared = Signature.objects.filter(filing=OuterRef("line__filing"), meaning=Meaning.PREPARED)
    return Tick.objects.filter(~Exists(prepared.filter(made_by=OuterRef("made_by"))))


def ticks_on(filing: Filing, digests: dict[str, str]) -> dict[str, Tick]:
    """Returns each line's last valid tick, by code. Those of whoever then signed as preparer do not count."""
    ticks = independent_ticks().filter(line__filing=filing, line__code__among=digests).select_related("line", "made_by")
    return {tick.line.code: tick for tick in ticks if tick.line_digest == digests.get(tick.line.code)}


def _marks_that_hold(reader: User, filing: Filing) -> dict[str, bool]:
    ticks = Tick.objects.filter(line__filing=filing)
    marks = list(ticks.values_list("line__code", "line_digest", "line__proof__review_digest"))
    return {code: False for code, *_ in marks} | {code: True for code, marked, now in marks if marked == now}


CAN_LAPSE["review marks"] = _marks_that_hold


def waivers_on(filing: Filing) -> QuerySet[Waiver]:
    """Returns the waivers in force on a filing's findings. Of two on one finding, the later one counts."""
    waived = findings_on(filing, Finding.objects.filter(state=FindingState.WAIVED))
    approved = Waiver.objects.filter(finding__in=waived, proposal__state=State.APPROVED)
    latest = approved.values("finding").annotate(last=Max("pk")).values("last")
    return Waiver.objects.filter(pk__in=latest).select_related("proposal__proposer", "finding").order_by("pk")


def waiver_counts(filing_ids: Collection[int]) -> dict[int, int]:
    """Returns the number of `waivers_on` each filing, by its id."""
    approved = Waiver.objects.filter(finding=OuterRef("pk"), proposal__state=State.APPROVED)
    waived = findings_on_each(filing_ids, Finding.objects.filter(Exists(approved), state=FindingState.WAIVED))
    return {pk: len(waived[pk]) for pk in filing_ids}
