"""Line-by-line review: ticks, questions and answers."""

from django.db import transaction

from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.core.errors import NotAllowed, WrongState
from lineage_app.findings.notifications.actions import notify
from lineage_app.journal import actions as journal
from reviews.filings.models import FiledLine
from reviews.filings.queries import require_traced
from reviews.proposals.actions.proposals import lock_decisions
from reviews.signoff.models import Answer, Meaning, Question, Tick
from reviews.signoff.queries import is_review_over


@transaction.atomic
def tick_line(line: FiledLine, *, shown_digest: str = "", actor: User) -> Tick:
    actor.require(Ability.REVIEW_FILINGS)
    require_traced(line)
    filing = line.filing
    if is_review_over(filing):
        raise WrongState("The review of this filing is over: it is signed as reviewed, or has been replaced.")
    if filing.created_by_id == actor.pk or filing.signatures.filter(meaning=Meaning.PREPARED, made_by=actor).exists():
        raise NotAllowed("You prepared this filing, so someone else has to review it.")
    digest = line.proof.review_digest
    if shown_digest not in ("", digest):
        raise WrongState("This line has changed since you opened it, so it was not marked. Review it as it is now.")
    entry_id = _record("line_reviewed", line, actor, digest=digest)
    return line.ticks.create(line_digest=digest, entry_id=entry_id, made_by=actor)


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
