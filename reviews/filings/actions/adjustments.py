"""Proposes manual adjustments to a draft's lines, and applies them once they are decided."""

import uuid
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from operator import attrgetter

from django.db import transaction

from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.core.batches import grouped
from lineage_app.core.errors import WrongState
from lineage_app.journal import actions as journal
from reviews.filings import roll_ups
from reviews.filings.actions.drafts import prove_again
from reviews.filings.adjustments import OPEN_OR_APPROVED, adjustments_in, net, without_repeats
from reviews.filings.edits.totals import equations_of, totals_of
from reviews.filings.lapses import effect_with_remarks, restate_effects
from reviews.filings.models import Adjustment, FiledLine, Filing
from reviews.filings.queries import lock_filing, require_draft
from reviews.filings.revisions import record_revision
from reviews.proposals.actions.proposals import lock_decisions, propose
from reviews.proposals.kinds import RULES, Rules
from reviews.proposals.models import Proposal, ProposalKind, State
from reviews.proposals.queries import proposer_names
from reviews.proposals.uploads import Upload
from tieout_engine import money
from tieout_engine.errors import BadInput
from tieout_engine.text import counted, quoted, shortened
from tieout_engine.verdicts import Status

MAX_ENTERED = 200


@transaction.atomic
def propose_adjustment(
    filing: Filing,
    *,
    amounts: Mapping[str, Decimal],
    reason: str,
    uploads: Sequence[Upload],
    must_balance: bool = False,
    actor: User,
) -> Proposal:
    """Proposes one entry, which adds each amount to the line with its code, and rolls up into their totals."""
    actor.require(Ability.PROPOSE_EXCEPTIONS)
    lock_decisions()
    require_draft(filing := Filing.objects.get(pk=filing.pk))
    totals = totals_of(filing)
    entered = _entered(filing, amounts)
    if not uploads:
        raise BadInput("Attach what supports the adjustment.", field="attachments")
    followed = list(_rolled_up(filing, amounts, totals))
    rows = entered + [row for row in followed if row.computed is not None]
    is_balanced, balance = _balance(filing, entered, rows)
    if must_balance and not is_balanced:
        raise BadInput(f"{balance} Correct it, or do not require that it balances.", field="must_balance")
    details = [*map(_in_words, rows), *([balance] if len(entered) > 1 else [])]
    details += [
        f"Line {each.line} has no computed value, so it does not follow." for each in followed if each.computed is None
    ]
    if len(entered) == 1 and entered[0].line.code in totals:
        details.append("This line is a total. If the same amount rolls up into it from its parts, it is counted once.")
    effect, remarks = effect_with_remarks(rows, adjustments_in(filing, OPEN_OR_APPROVED))
    first, more = entered[0], f" and {counted(len(entered) - 1, 'other line')}" if len(entered) > 1 else ""
    proposal = propose(
        ProposalKind.ADJUSTMENT,
        uuid.uuid4(),
        title=f"{first.amount_text} on {shortened(first.line.label, 200)}{more} in {filing}",
        reason=reason,
        about=first.line.get_absolute_url(),
        details=details + remarks,
        content={
            "filing": filing.pk,
            "lines": {row.line.code: money.plain(row.amount) for row in rows},
            "computed": {row.line.code: None if row.computed is None else money.plain(row.computed) for row in rows},
            "entered": list(amounts),
            "balances": is_balanced,
            "is_unmeasured": not all(row.line.is_amount for row in rows),
        },
        effect=effect,
        currency=filing.currency,
        uploads=uploads,
        actor=actor,
    )
    for row in rows:
        row.proposal = proposal
    Adjustment.objects.bulk_create(rows)
    return proposal


def _entered(filing: Filing, amounts: Mapping[str, Decimal]) -> list[Adjustment]:
    if not 0 < len(amounts) <= MAX_ENTERED:
        raise BadInput(f"An adjustment is entered on at least one line, and on {MAX_ENTERED} at most.", field="lines")
    lines, rows = _traced_lines(filing, amounts), []
    for code, amount in amounts.items():
        # The route and the page for one line call it `amount`.
        field, name = "amount" if len(amounts) == 1 else "lines", f"Line {quoted(code)}"
        if not (line := lines.get(code)):
            raise BadInput(f"The filing has no line {quoted(code)}.", field="lines")
        if line.proof.computed is None and not line.proof.cell.is_blank:
            way_out = "Correct its trace, or propose a waiver." if line.definition.dataset else "Type its value."
            raise WrongState(f"{name} has no computed value to adjust. {way_out}")
        if not amount:
            raise BadInput(f"An adjustment of nothing explains nothing. {name} needs an amount.", field=field)
        step = min(filing.rounding, money.CENT) if line.is_amount else line.scale.step
        if money.to_nearest(amount, step) != amount:
            cents = "has a fraction of a cent. Write thousands without a point: 1234.00"
            problem = cents if line.is_amount else f"is not a multiple of {step:f}, which is the line's precision"
            raise BadInput(f"The adjustment of line {quoted(code)} {problem}.", field=field)
        rows.append(Adjustment(line=line, amount=amount, computed=line.proof.computed))
    return rows


def _rolled_up(
    filing: Filing, amounts: Mapping[str, Decimal], totals: Mapping[str, roll_ups.ByCode]
) -> Iterator[Adjustment]:
    moved = {code: amount for code, amount in roll_ups.rolled_up(amounts, totals).items() if code not in amounts}
    for code, line in _traced_lines(filing, moved).items():
        yield Adjustment(line=line, amount=moved[code], computed=line.proof.computed, is_rolled_up=True)


def _traced_lines(filing: Filing, amounts: Mapping[str, Decimal]) -> dict[str, FiledLine]:
    """Returns the lines by code. One that is only being judged again still has its run and its cell, and will do."""
    lines = {line.code: line for line in filing.lines.filter(code__among=set(amounts)).with_proofs()}
    for line in lines.values():
        proof = line.proof
        if proof.status == Status.PENDING and not (proof.pinned_run_id and proof.cell_json):
            raise WrongState(f"Line {quoted(line.code)} is still being traced. Ask again once it is no longer pending.")
    return lines


def _balance(filing: Filing, entered: list[Adjustment], rows: list[Adjustment]) -> tuple[bool, str]:
    """Returns whether the entry's amounts of money balance, or its counts if it has no others, and says how."""
    is_money = any(row.line.is_amount for row in entered)
    entered, rows = ([row for row in some if row.line.is_amount == is_money] for some in (entered, rows))
    if not (left := net(entered)):
        return True, "It balances: its amounts net to zero."
    own, moved = ({row.line.code: row.amount for row in some} for some in (entered, rows))
    if roll_ups.keeps_footing(moved, own, equations_of(filing)):
        return True, "It balances: it moves both sides of the form alike, and leaves every footing edit as it was."
    return False, f"It does not balance: its amounts net to {entered[0].line.scale.text(left, exact=True)}."


def _in_words(row: Adjustment) -> str:
    line = row.line
    filed, computed = ("blank" if each is None else line.scale.text(each) for each in (line.filed, row.computed))
    moves = "is a total, and follows" if row.is_rolled_up else "moves"
    name = f"Line {line.code} ({shortened(line.label, 200)})"
    return f"{name} {moves} by {row.amount_text}. It is filed as {filed}, and computed as {computed}."


def _filing_of(proposal: Proposal) -> Filing:
    return Filing.objects.get(pk=proposal.content["filing"])


def _check_is_draft(proposal: Proposal) -> None:
    require_draft(_filing_of(proposal))


def _move_lines(proposal: Proposal, actor: User) -> None:
    """Has the lines proved again with the adjustment, or without it once it is revoked."""
    require_draft(filing := lock_filing(proposal.content["filing"]))
    rows = adjustments_in(filing, OPEN_OR_APPROVED)  # the decision is not saved yet
    others = [row for row in rows if row.proposal.state == State.APPROVED and row.proposal != proposal]
    own = [row for row in rows if row.proposal == proposal]
    without, with_it = (grouped(without_repeats(some), attrgetter("line_id")) for some in (others, others + own))
    moved = {row.line_id for row in own} | {pk for pk in list(without) if without[pk] != with_it[pk]}
    lines, released = list(filing.lines.filter(pk__among=moved).with_statuses()), []
    if proposal.state == State.APPROVED:
        released = [line for line in lines if line.is_given and _has_to_follow(line, without, with_it)]
        FiledLine.objects.filter(pk__among=[line.pk for line in released]).update(is_given=False)
    facts = {"proposal": proposal.pk, **proposal.content}
    journal.record(f"adjustment_{proposal.state}", facts, actor=actor, about=[filing])
    codes, from_pipeline = ([line.code for line in some] for some in (lines, released))
    record_revision(filing, proposal.state, actor=actor, proposal=proposal.pk, codes=codes, from_pipeline=from_pipeline)
    prove_again(filing, lines)
    _restate_others(proposal, actor)


def _has_to_follow(line: FiledLine, without: dict[int, list[Adjustment]], with_it: dict[int, list[Adjustment]]) -> bool:
    """Returns whether a given value is the pipeline's, and would not be with the adjustment.

    A value that already holds the adjustment stays, and so does one that differs for some other reason. The line may
    be pending, so this goes by the numbers and not by its status.
    """
    before, after = without[line.pk], with_it[line.pk]
    computed = line.proof.computed
    if computed is None and after:
        computed = after[-1].computed
    was, will_be = (line.adjusted_value(computed, [row.amount for row in rows]) for rows in (before, after))
    return line.filed == was != will_be


def _restate_others(proposal: Proposal, actor: User) -> None:
    if proposal.state not in OPEN_OR_APPROVED:
        restate_effects(_filing_of(proposal), without=proposal)


def _contributors(proposals: list[Proposal]) -> Iterator[set[str]]:
    """Yields those who entered the same amount on one of the same lines before."""
    filings = {each.content["filing"] for each in proposals}
    entered = Adjustment.objects.filter(line__filing__among=filings, is_rolled_up=False)
    every = list(entered.select_related("proposal__proposer"))
    own, alike = grouped(every, attrgetter("proposal_id")), grouped(every, attrgetter("line_id", "amount"))
    for proposal in proposals:
        same = (each for row in own[proposal.pk] for each in alike[row.line_id, row.amount])
        yield proposer_names(each.proposal for each in same if each.proposal_id < proposal.pk)


RULES[ProposalKind.ADJUSTMENT] = Rules(
    _move_lines,
    check=_check_is_draft,
    on_revocation=_move_lines,
    on_refusal=_restate_others,
    contributors=_contributors,
    check_revocation=_check_is_draft,
)
