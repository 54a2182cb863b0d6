"""Records comments on movements."""

from django.db import transaction

from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.core.errors import WrongState
from lineage_app.journal import actions as journal
from reviews.examination import comments
from reviews.examination.comments import LineMovement
from reviews.examination.models import COMMENTED, MovementComment
from reviews.filings import queries
from reviews.filings.models import ATTESTED, FiledLine
from reviews.proposals.actions.proposals import lock_decisions


@transaction.atomic
def comment_on_movement(line: FiledLine, *, text: str, shown_digest: str = "", actor: User) -> MovementComment:
    """Explains a line's movement as it stands. `shown_digest` names the values that the writer saw."""
    actor.require(Ability.EXPLAIN_MOVEMENTS)
    lock_decisions()
    line = queries.find_line(actor, line.filing_id, line.code)
    if (movement := comments.movement_on_line(actor, line)) is None:
        raise WrongState("This line has no movement: there is no number to compare it with, or none yet.")
    if refusal := why_closed(movement):
        raise WrongState(refusal)
    if shown_digest not in ("", movement.digest):
        raise WrongState("The line's values have changed since you opened it. Check your comment against the new ones.")
    facts = {
        "prior_period": movement.prior_filing.period,
        "prior_value": movement.prior,
        "value": movement.value,
        "text": text,
    }
    entry_id = journal.record(
        COMMENTED, {"filing": line.filing_id, "line": line.code, **facts}, actor=actor, about=[line.filing]
    )
    return MovementComment.objects.create(line=line, entry_id=entry_id, made_by=actor, **facts)


def why_closed(movement: LineMovement) -> str:
    """Returns why the movement takes no more comments, if it does not.

    A signed filing can still be given one that it lacks, since a correction to the prior period can make that needed.
    """
    filing = movement.line.filing
    if filing.progress.expired_at:
        return "The filing's evidence has expired, so it takes no more comments."
    if queries.has_been_replaced(filing):
        return queries.why_replaced(filing)
    if filing.progress.signed_as == ATTESTED:
        return "The filing is attested, so its comments are final. Ask a question on the line instead."
    if filing.progress.signed_as and movement.comment:
        return "The filing is signed, so this comment cannot be replaced. Ask a question on the line instead."
    return ""
