"""The template tags behind a draft's tools, on the filing's page and on a line's."""

from typing import Any

from django import template

from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from reviews.filings import refreshes, revisions
from reviews.filings.adjustments import adjustments_on, left_behind
from reviews.filings.draft_forms import ValuesForm
from reviews.filings.models import FiledLine, Filing
from reviews.proposals.models import State

register = template.Library()
CHANGES_SHOWN, ADJUSTMENTS_SHOWN = 5, 50


@register.filter
def is_draft(filing: Any) -> bool:
    """Returns whether a filing from `find_filing` can still be changed."""
    return not (filing.is_frozen or filing.is_replaced or filing.progress.expired_at)


@register.simple_tag
def draft_state(reader: User, filing: Filing) -> dict[str, Any]:
    """Returns what a refresh would bring, what the last one changed, and which values have left the filed file."""
    state: dict[str, Any] = {}
    is_refreshed, has_file = filing.pinned_at != filing.created_at, hasattr(filing, "filed_file")
    every = revisions.revisions_of(filing) if filing.revision and (is_refreshed or has_file) else []
    if every and has_file:
        state["left_file"] = revisions.changed_since_start(every)
    if not is_draft(filing):
        return state
    if not reader.is_limited:
        state |= {"later_runs": refreshes.later_runs(filing), "is_redefined": refreshes.is_redefined(filing)}
    if last := next((each for each in reversed(every) if each.cause == revisions.Cause.REFRESHED), None):
        state |= {"refresh": last, "changes": revisions.changes_in(last, limit=CHANGES_SHOWN)}
        state["lapsed"] = [] if filing.progress.pending else list(revisions.lapsed_since(reader, last))
    if reader.can(Ability.PROPOSE_EXCEPTIONS):
        state["left_behind"] = left_behind(filing)
    return state


@register.simple_tag
def value_form(line: FiledLine) -> ValuesForm:
    return ValuesForm([line])


@register.simple_tag
def adjustments_of(line: FiledLine) -> list[tuple[Any, bool]]:
    """Returns the line's latest adjustments, each with whether it is approved and another one stands for it."""
    rows = list(line.adjustments.select_related("proposal").order_by("-pk")[:ADJUSTMENTS_SHOWN])[::-1]
    rolled_up = {row for row in rows if row.is_rolled_up and row.proposal.state == State.APPROVED}
    repeated = rolled_up.difference(adjustments_on(line.filing)) if rolled_up else set()
    return [(row, row in repeated) for row in rows]
