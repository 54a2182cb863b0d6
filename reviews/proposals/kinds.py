"""What each kind of proposal does once it is decided. The app that owns the kind registers that."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import date

from django.db.models import QuerySet

from lineage_app.accounts.models import User
from lineage_app.graph.models import Run
from reviews.proposals.models import Proposal

Effect = Callable[[Proposal, User], None]


def _nothing(*arguments: object) -> None:
    return None


@dataclass(frozen=True)
class Rules:
    """The callbacks of one kind of proposal. Each runs in the decision's transaction, and can refuse it by raising."""

    on_approval: Effect
    # Before each approval, the first of two as well.
    check: Callable[[Proposal], None] = _nothing
    # Without one, an approval of this kind is final.
    on_revocation: Effect | None = None
    # When it is rejected, returned or withdrawn.
    on_refusal: Effect = _nothing
    # For each proposal, the names of others who put the same thing forward in another way, and so cannot decide either.
    contributors: Callable[[list[Proposal]], Iterable[set[str]]] = lambda proposals: [set() for _ in proposals]
    has_effective_dates: bool = False
    # Returns the runs that a revocation with this last day would leave without an approval.
    runs_losing_cover: Callable[[Proposal, date | None], QuerySet[Run]] = lambda proposal, day: Run.objects.none()
    # Returns the unreplaced filings that rest on those runs.
    filings_on_runs: Callable[[QuerySet[Run]], Iterable[object]] = lambda runs: ()
    # Before a revocation, and before a withdrawal. The pages ask these too, so that they offer only what would work.
    check_revocation: Callable[[Proposal], None] = _nothing
    check_withdrawal: Callable[[Proposal], None] = _nothing


RULES: dict[str, Rules] = {}
