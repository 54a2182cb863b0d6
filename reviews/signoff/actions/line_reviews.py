"""Line-by-line review: ticks, questions and answers."""

from collections.abc import Collection

from django.db import transaction
from django.db.models import Exists, OuterRef

from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.core.errors import NotAllowed, WrongState
from lineage_app.findings.notifications.actions import notify
from lineage_app.journal import actions as journal
from reviews.filings.definitions import Schedule
from reviews.filings.models import FiledLine, Filing
from reviews.filings.queries import lock_filing, require_traced, require_unexpired
from reviews.filings.revisions import has_prepared
from reviews.proposals.actions.proposals import lock_decisions
from reviews.signoff.models import Answer, Meaning, Question, Tick
from reviews.signoff.queries import is_review_over
from reviews.signoff.schedules import schedule_digest


@transaction.atomic
def tick_line(line: FiledLine, *, shown_digest: str = "", actor: User) -> Tick:
    actor.require(Ability.REVIEW_FILINGS)
    require_traced(line)
    check_may_review(line.filing, [place.schedule for place in line.definition.places], actor)
    digest = line.proof.review_digest
    if shown_digest not in ("", digest):
        raise WrongState("This line has changed since you opened it, so it was not marked. Review it as it is now.")
    entry_id = _record("line_reviewed", line, actor, digest=digest)
    return line.ticks.create(line_digest=digest, entry_id=entry_id, made_by=actor)


@transaction.atomic
def tick_schedule(filing: Filing, schedule: Schedule, *, digest: str = "", actor: User) -> int:
    """Marks each of a schedule's lines that has a value as reviewed. Returns how many the actor had not yet marked."""
    actor.require(Ability.REVIEW_FILINGS)
    require_unexpired(filing.pk)
    lock_filing(filing.pk)  # so that its lines stay as they were checked
    check_may_review(filing, [schedule.code], actor)
    digest_as_shown(filing, schedule, digest)
    marked = Tick.objects.filter(line=OuterRef("pk"), line_digest=OuterRef("proof__review_digest"), made_by=actor)
    unmarked = filing.lines.with_values().filter(~Exists(marked), code__among=schedule.lines)
    if lines := list(unmarked.values_list("pk", "code", "proof__review_digest")):
        facts = {"filing": filing.pk, "schedule": schedule.code, "lines": {code: seen for _, code, seen in lines}}
        entry_id = journal.record("lines_reviewed", facts, actor=actor, about=[filing])
        Tick.objects.bulk_create(
            Tick(line_id=pk, line_digest=seen, entry_id=entry_id, made_by=actor) for pk, _, seen in lines
        )
    return len(lines)


def check_may_review(filing: Filing, schedules: Collection[str], person: User) -> None:
    """Raises the reason why this person cannot review lines that stand in these schedules."""
    person.require(Ability.REVIEW_FILINGS)
    if is_review_over(filing):
        raise WrongState("The review of this filing is over: it is signed as reviewed, or has been replaced.")
    as_preparer = {"meaning": Meaning.PREPARED, "made_by": person}
    if has_prepared(person, filing) or filing.signatures.filter(**as_preparer).exists():
        raise NotAllowed("You prepared this filing, so someone else has to review it.")
    if filing.schedule_signoffs.filter(schedule__in=schedules, **as_preparer).exists():
        raise NotAllowed("You prepared this schedule, so someone else has to review it.")


def digest_as_shown(filing: Filing, schedule: Schedule, shown: str) -> str:
    """Returns the schedule's digest. Raises WrongState if it is pending, or is not the one that was `shown`."""
    lines = filing.lines.filter(code__among=schedule.lines).values_list("code", "proof__review_digest")
    if not (digest := schedule_digest(schedule, dict(lines))):
        raise WrongState("Some of this schedule's lines are still being traced. Try again once none is pending.")
    if shown not in ("", digest):
        raise WrongState("This schedule has changed since you opened it. Read it as it is now.")
    return digest


@transaction.atomic
def ask_question(line: FiledLine, *, text: str, actor: User) -> Question:
    """Asks a question on a line. It blocks the next signature until it has an answer."""
    actor.require(Ability.COMMENT)
    lock_decisions()
    entry_id = _record("question_asked", line, actor, text=text)
    question = line.questions.create(text=text, entry_id=entry_id, made_by=actor)
    said = f"{actor} has a question on {line.label} in {line.filing}."
    notify("question_asked", said, question.get_absolute_url(), {line.filing.created_by} - {actor})
    return question


@transaction.atomic
def answer_question(question: Question, *, text: str, actor: User) -> Answer:
    if question.made_by != actor:  # whoever asked can settle it
        actor.require(Ability.ANSWER)
    line = question.line
    entry_id = _record("question_answered", line, actor, question=question.pk, text=text)
    said = f"{actor} answered a question on {line.label} in {line.filing}."
    filed_for = line.filing.entity, line.filing.period
    notify("question_answered", said, question.get_absolute_url(), {question.made_by} - {actor}, filed_for=filed_for)
    return question.answers.create(text=text, entry_id=entry_id, made_by=actor)


def _record(event: str, line: FiledLine, actor: User, **facts: object) -> int:
    facts = {"filing": line.filing_id, "line": line.code, **facts}
    return journal.record(event, facts, actor=actor, about=[line.filing])
