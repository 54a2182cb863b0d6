"""Signs off a schedule as prepared or as reviewed, and checks who may."""

from django.db import transaction

from lineage_app.accounts.actions.passwords import require_password
from lineage_app.accounts.models import User
from lineage_app.core.errors import NotAllowed, WrongState
from lineage_app.findings.notifications.actions import notify
from lineage_app.journal import actions as journal
from reviews.filings.definitions import Schedule
from reviews.filings.models import Filing
from reviews.filings.queries import lock_filing, require_draft
from reviews.proposals.actions.proposals import lock_decisions
from reviews.signoff.actions.line_reviews import check_may_review, digest_as_shown, tick_schedule
from reviews.signoff.models import SCHEDULE_STATEMENTS, Meaning, ScheduleSignoff
from reviews.signoff.queries import ability_for
from reviews.signoff.schedules import ScheduleReview, review_of


def sign_off_schedule(
    filing: Filing, schedule: Schedule, *, meaning: Meaning, password: str, digest: str = "", actor: User
) -> ScheduleSignoff:
    """Signs off a schedule. `digest` is that of its lines as the actor saw them. A review also marks each line."""
    actor.require(ability_for(meaning))
    require_password(actor, password)
    with transaction.atomic():
        lock_decisions()
        if lock_filing(filing.pk).form_document_id != filing.form_document_id:
            raise WrongState("The draft has just been refreshed. Read the schedule again, and then sign it off.")
        if (review := review_of(filing, schedule)) is None:
            raise WrongState("This schedule has no preparer and reviewer of its own. They are set on the report.")
        check_may_sign_off(review, meaning, actor)
        signed = {
            "schedule": schedule.code,
            "meaning": meaning,
            "name": actor.signing_name,
            "statement": SCHEDULE_STATEMENTS[meaning],
            "digest": digest_as_shown(filing, schedule, digest),
        }
        entry_id = journal.record("schedule_signed_off", {"filing": filing.pk, **signed}, actor=actor, about=[filing])
        if meaning == Meaning.REVIEWED:
            tick_schedule(filing, schedule, actor=actor)
        told = review.reviewer if meaning == Meaning.PREPARED else filing.created_by
        text = f"Schedule {schedule.code} of {filing} was signed off as {meaning} by {actor.signing_name}."
        notify("schedule_signed_off", text, review.get_absolute_url(), filter(None, [told]))
        return filing.schedule_signoffs.create(**signed, entry_id=entry_id, made_by=actor)


def check_may_sign_off(review: ScheduleReview, meaning: Meaning, person: User) -> None:
    """Raises the reason why this person cannot give this sign-off."""
    person.require(ability_for(meaning))
    require_draft(review.filing)
    if review.next_meaning is None:
        raise WrongState("This schedule needs no further sign-off.")
    if meaning != review.next_meaning:
        raise WrongState(f"A schedule is signed off as prepared and then reviewed. The next is {review.next_meaning}.")
    if person != review.next_signer:
        raise NotAllowed(f"Schedule {review.code} is signed off as {meaning} by {review.next_signer}.")
    if meaning == Meaning.REVIEWED:
        check_may_review(review.filing, [review.code], person)
