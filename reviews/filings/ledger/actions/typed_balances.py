"""Records a ledger balance that a preparer types for a line, or proposes it where it takes a second person."""

from decimal import Decimal

from django.db import transaction

from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.core.errors import WrongState
from lineage_app.journal import actions as journal
from reviews.filings.ledger import queries
from reviews.filings.ledger.models import Tie
from reviews.filings.ledger.tasks import tie_again
from reviews.filings.ledger.ties import amounts_in
from reviews.filings.models import FiledLine
from reviews.filings.queries import require_draft, same_as
from reviews.proposals.actions.proposals import lock_decisions, propose
from reviews.proposals.kinds import RULES, Rules
from reviews.proposals.models import OPEN, Proposal, ProposalKind
from tieout_engine import money
from tieout_engine.errors import BadInput
from tieout_engine.text import quoted

# Of the balance. One person may allow no more than this, and no more than the filing's rounding.
MAX_OWN_SHARE = Decimal("0.01")


@transaction.atomic
def tie_line(
    line: FiledLine,
    *,
    account: str,
    balance: Decimal,
    tolerance: Decimal,
    reference: str = "",
    reason: str = "",
    actor: User,
) -> Tie:
    """Stores a typed balance. If the result has a `proposal`, it counts only once that is approved."""
    actor.require(Ability.PREPARE_FILINGS)
    lock_decisions()
    _check_may_be_typed(line)
    if tolerance < 0:
        raise BadInput("A tolerance is zero or more.", field="tolerance")
    if waiting := Proposal.objects.filter(tie__line=line, state__in=OPEN).first():
        raise WrongState(f"{waiting} is already open for this line. Withdraw that one first.")
    facts = {"account": account, "balance": balance, "tolerance": tolerance, "reference": reference}
    tie = Tie(line=line, stated_by=actor, counts_adjustments=True, **facts)
    # Those of earlier drafts count too, or replacing the draft would be a way to retype a balance.
    earlier = Tie.objects.accepted().filter(same_as(line.filing, "line__filing__"), line__code=line.code)
    last = earlier.order_by("pk").last()
    if why := _why_proposed(tie, last):
        tie.proposal = _propose(tie, last, why, reason)
    stated = {"filing": line.filing_id, "code": line.code, "proposal": tie.proposal_id, "counts_adjustments": True}
    tie.entry_id = journal.record("line_tied", stated | facts, actor=actor, about=[line.filing])
    tie.save()
    tie_again([line.filing])
    return tie


def _check_may_be_typed(line: FiledLine) -> None:
    require_draft(line.filing)
    if not line.is_amount:
        raise WrongState("Only an amount can be tied to the ledger.")
    if line.code in queries.rules_of(queries.mapping_in_force(line.filing.report_id)).by_code:
        raise WrongState("Accounts are mapped to this line, so its balance is read from the trial balance.")


def _why_proposed(tie: Tie, last: Tie | None) -> str:
    """Returns why the balance takes a second person, or nothing if it does not."""
    if last and (last.balance, last.tolerance) != (tie.balance, tie.tolerance):
        return "It changes a typed balance or its tolerance."
    most = min(max(tie.line.filing.rounding, Decimal(1)), max(abs(tie.balance) * MAX_OWN_SHARE, money.CENT))
    if tie.tolerance > most and not (last and last.proposal_id):
        return f"One person can allow a tolerance of {amounts_in(tie.line.filing.currency)(most)} at most here."
    return ""


def _propose(tie: Tie, last: Tie | None, why: str, reason: str) -> Proposal:
    line, written = tie.line, amounts_in(tie.line.filing.currency)
    result = queries.with_results(line, [tie])[0].result

    def described(each: Tie) -> str:
        own = amounts_in(each.line.filing.currency)
        return f"{own(each.balance)} for {quoted(each.account)}, with a tolerance of {own(each.tolerance)}"

    details = [why, f"The typed balance {f'was {described(last)}, and ' if last else ''}becomes {described(tie)}."]
    if result.value is not None:
        details.append(f"The line would be {written(result.gap)} from it, which is {result.state.label.lower()}.")
    effect = money.total([tie.tolerance, abs(tie.balance - last.balance) if last else money.ZERO])
    return propose(
        ProposalKind.TYPED_BALANCE,
        line.pk,
        title=f"A typed ledger balance for {line.label} in {line.filing}",
        reason=reason or why,
        about=result.get_absolute_url(),
        details=details,
        content={"noun": "line", "filing": line.filing_id, "line": line.code}
        | {"balance": money.plain(tie.balance), "tolerance": money.plain(tie.tolerance)},
        effect=None if last and last.line.filing.currency != line.filing.currency else effect,
        currency=line.filing.currency,
        actor=tie.stated_by,
    )


RULES[ProposalKind.TYPED_BALANCE] = Rules(
    lambda proposal, actor: tie_again([proposal.tie.line.filing]),
    check=lambda proposal: _check_may_be_typed(proposal.tie.line),
)
