"""Finds a filing's adjustments, and works out which of their amounts count."""

from collections.abc import Collection, Iterable, Iterator
from decimal import Decimal
from operator import attrgetter

from lineage_app.core.batches import grouped
from reviews.filings.models import Adjustment, Filing
from reviews.proposals.models import OPEN, State
from tieout_engine import money

OPEN_OR_APPROVED = (*OPEN, State.APPROVED)
# Set in the content of a proposal that was undecided when its draft was replaced or discarded.
LEFT = "left_with_draft"


def adjustments_on(filing: Filing) -> list[Adjustment]:
    """Returns the approved amounts that move the filing's lines, oldest first: one for each proposal and line."""
    return without_repeats(adjustments_in(filing, [State.APPROVED]))


def adjustments_in(filing: Filing, states: Collection[str]) -> list[Adjustment]:
    """Returns every amount of the filing's proposals in these states, oldest first."""
    rows = Adjustment.objects.filter(line__filing=filing, proposal__state__in=states)
    found = list(rows.select_related("line").prefetch_related("proposal__proposer"))
    for each in found:
        each.line.filing = filing
    return found


def left_behind(draft: Filing) -> list[Adjustment]:
    """Returns the first line of each adjustment that the draft's predecessors had, and that is not proposed again.

    A proposal on the same line stands for an earlier one, and for one of the same amount before any other.
    """
    filings = Filing.objects.filter(report=draft.report_id, entity=draft.entity, period=draft.period)
    filings = filings.filter(currency=draft.currency, pk__range=(draft.amends_id or 0, draft.pk))
    rows = Adjustment.objects.filter(line__filing__in=filings, is_rolled_up=False).order_by("pk")
    entered = grouped(rows.select_related("line", "proposal"), attrgetter("proposal_id"))
    left: list[Adjustment] = []
    for filing_id, own in grouped((some[0] for some in entered.values()), attrgetter("line.filing_id")).items():
        for row in own:
            if on_line := [each for each in left if each.line.code == row.line.code]:
                left.remove(next((each for each in on_line if each.amount == row.amount), on_line[0]))
        if filing_id != draft.pk:
            left += [row for row in own if row.proposal.state in OPEN_OR_APPROVED or LEFT in row.proposal.content]
    return left


def without_repeats(rows: list[Adjustment]) -> list[Adjustment]:
    """Leaves out what rolls up into a total where the same amount is entered on that total alone.

    Someone who adjusts a part and then its total means one correction. The total's own adjustment then stands for the
    rolled-up amounts, there and in the totals above it, whichever came first.
    """
    by_proposal = grouped(rows, attrgetter("proposal_id"))
    entered = ([row for row in some if not row.is_rolled_up] for some in by_proposal.values())
    alone = [some[0] for some in entered if len(some) == 1]
    alone.sort(key=lambda row: -len(by_proposal[row.proposal_id]))  # a subtotal moves more lines than its total
    rolled_up = grouped((row for row in rows if row.is_rolled_up), attrgetter("line_id"))
    repeated: set[tuple[int, int]] = set()

    def counts(row: Adjustment) -> bool:
        return not row.is_rolled_up or (row.proposal_id, row.line_id) not in repeated

    for line_id, own in grouped(alone, attrgetter("line_id")).items():
        for part, total in _repeats(list(filter(counts, rolled_up[line_id])), own):
            repeated.update((part.proposal_id, row.line_id) for row in by_proposal[total.proposal_id])
    return list(filter(counts, rows))


def _repeats(rolled_up: list[Adjustment], own: list[Adjustment]) -> Iterator[tuple[Adjustment, Adjustment]]:
    """Pairs a total's rolled-up amounts with its own that repeat them: one for one, and then the rest by their sum."""
    unmatched = []
    for row in own:
        if same := next((each for each in rolled_up if each.amount == row.amount), None):
            rolled_up = [each for each in rolled_up if each is not same]
            yield same, row
        else:
            unmatched.append(row)
    if unmatched and net(unmatched) == net(rolled_up):
        yield from ((each, unmatched[0]) for each in rolled_up)


def net(rows: Iterable[Adjustment]) -> Decimal:
    return money.total(row.amount for row in rows)


def effect_of(own: list[Adjustment], earlier: list[Adjustment]) -> tuple[Decimal | None, int]:
    """Returns a proposal's effect, and how many earlier proposals add to it. Counts and ratios have no effect in money.

    The effect is all that is moved by hand, ignoring signs, on the lines that it is entered on, or in any one of their
    totals if that is more. So a large adjustment cannot pass the threshold in parts, on one line or on several.
    """
    if not (amounts := [row for row in own if row.line.is_amount]):
        return None, 0
    by_line = grouped(without_repeats([*earlier, *own]), attrgetter("line_id"))
    entered = [each for row in amounts if not row.is_rolled_up for each in by_line[row.line_id]]
    largest = max([entered, *(by_line[row.line_id] for row in amounts)], key=_gross)
    return _gross(largest), len({row.proposal_id for row in largest} - {own[0].proposal_id})


def _gross(rows: Iterable[Adjustment]) -> Decimal:
    return money.total(row.amount.copy_abs() for row in rows)
