"""Takes a trial balance that a preparer gives. One that would take the place of another needs a second person."""

from datetime import date

from django.db import transaction
from django.urls import reverse

from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.core.errors import WrongState
from lineage_app.formats.ledger.columns import Options
from lineage_app.snapshots.actions import snapshot_name
from reviews.filings.ledger import effects, queries, sources
from reviews.filings.ledger.models import TrialBalance
from reviews.filings.ledger.tasks import drafts_of, tie_again
from reviews.filings.ledger.ties import amounts_in
from reviews.filings.models import Report
from reviews.proposals.actions.proposals import lock_decisions, propose
from reviews.proposals.kinds import RULES, Rules
from reviews.proposals.models import Proposal, ProposalKind
from tieout_engine.errors import BadInput
from tieout_engine.text import counted


def add_trial_balance(
    report: Report,
    *,
    entity: str,
    period: date,
    name: str = "",
    content: bytes = b"",
    snapshot: str = "",
    options: Options,
    reason: str = "",
    actor: User,
) -> TrialBalance:
    """Reads a file or a stored snapshot. If the result has a `proposal`, it counts only once that is approved."""
    actor.require(Ability.PREPARE_FILINGS)
    if bool(content) == bool(snapshot):
        raise BadInput("Give either a file that is not empty, or a snapshot.", field="file")
    if snapshot:
        read = sources.from_snapshot(report, entity, period, options, snapshot_name(snapshot, field="snapshot"))
    else:
        read = sources.from_file(report, entity, period, options, name, content)
    read.made_by, drafts = actor, drafts_of(report.pk, entity=entity, period=period)
    known = (
        TrialBalance.objects.unexpired().accepted().filter(report=report, entity=entity, period=period).order_by("pk")
    )
    rules, last = queries.rules_of(queries.mapping_in_force(report.pk)), known.last()
    if last and last.made_by_id and last.accounts_file == read.accounts_file and not rules.dataset:
        raise WrongState(f"{last} is in force, and has the same accounts and balances.", field="file")
    effect = None
    if last or rules.dataset:
        if not reason.strip():
            whose = str(last).lower() if last else "the pipeline’s"
            raise BadInput(f"Say why it should take the place of {whose}. A second person decides.", field="reason")
        effect = effects.effect_on(drafts, rules, read)
        effect.details[:0] = _described(read, last)
    with transaction.atomic():
        lock_decisions()
        if known.last() != last:
            raise WrongState("Another trial balance has just arrived for this period. Look at it, and try again.")
        if effect:
            read.proposal = propose(
                ProposalKind.TRIAL_BALANCE,
                (report.pk, entity, period),
                title=f"Another trial balance for {report}, {period}, {entity}",
                reason=reason,
                about=reverse("ledger-mapping", args=[report.slug]),
                details=effect.details,
                content={"noun": "report’s ledger", "stored_as": read.stored_as, "accounts_file": read.accounts_file},
                effect=effect.amount,
                currency=report.currency,
                actor=actor,
            )
        sources.save_trial_balance(read, drafts)
        _tie_drafts(read)
    return read


def _described(read: TrialBalance, last: TrialBalance | None) -> list[str]:
    out = amounts_in(read.report.currency)(abs(read.out_of_balance))
    whether = f"is out of balance by {out}" if read.out_of_balance else "balances"
    details = [f"It has {counted(read.accounts, 'account')}, and {whether}."]
    if last:
        changed = sum(each.before != each.balance for each in effects.accounts_beside(last, read))
        details.append(f"It differs from {str(last).lower()} in {counted(changed, 'account')}.")
    return details


def _tie_drafts(read: TrialBalance) -> None:
    tie_again(drafts_of(read.report_id, entity=read.entity, period=read.period))


def _put_in_force(proposal: Proposal, actor: User) -> None:
    _tie_drafts(proposal.trial_balance)


RULES[ProposalKind.TRIAL_BALANCE] = Rules(_put_in_force)
