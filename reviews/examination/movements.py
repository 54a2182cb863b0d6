"""Explains why a line moved: prior filed value + data + logic + rounding and the rest = filed value."""

from dataclasses import dataclass
from decimal import Decimal

from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.proofs.rows.engine import on_failure
from reviews.examination import prior_logic, row_changes, studies
from reviews.examination.outcomes import Bar, Cause, Outcome, Progress, Topic
from reviews.examination.prior_logic import LineValue, LogicChange
from reviews.filings import queries
from reviews.filings.models import FiledLine
from tieout_engine import money
from tieout_engine.bridges import PartKind
from tieout_engine.tags import TagKey
from tieout_engine.verdicts import CellProof, Unproven

_FILING_BARS = {
    PartKind.ROUNDING: (Cause.FILING, "Rounding to the unit filed"),
    PartKind.ADJUSTMENT: (Cause.FILING, "Approved adjustments"),
    PartKind.UNEXPLAINED: (Cause.UNEXPLAINED, "Change in what is unexplained"),
}


@dataclass
class Movement:
    prior: FiledLine
    line: FiledLine
    outcome: Outcome

    @property
    def amount(self) -> Decimal:
        return money.difference(self.line.filed_or_zero, self.prior.filed_or_zero)

    @property
    def bars(self) -> list[Bar]:
        if self.prior.proof.computed is None or self.line.proof.computed is None:
            return [Bar("filed", Cause.UNSPLIT, "Change in the filed value", self.amount)]
        bars = list(self.outcome.bars)
        for kind, (cause, title) in _FILING_BARS.items():
            if amount := money.difference(_after_computed(self.line, kind), _after_computed(self.prior, kind)):
                bars.append(Bar(kind.value, cause, title, amount))
        assert money.total(bar.amount for bar in bars) == self.amount, "the bars have to add up"
        return bars

    @property
    def by_cause(self) -> dict[Cause, Decimal]:
        """Returns the total for each cause. A split movement has both data and logic, even where one is zero."""
        bars = self.bars
        causes = {bar.cause for bar in bars} | (set() if self.outcome.not_split else {Cause.DATA, Cause.LOGIC})
        return {each: money.total(bar.amount for bar in bars if bar.cause == each) for each in Cause if each in causes}

    @property
    def logic_changes(self) -> list[LogicChange]:
        return prior_logic.logic_changes(self.prior, self.line)

    @property
    def is_repointed(self) -> bool:
        return prior_logic.is_repointed(self.prior, self.line)

    @property
    def changed_references(self) -> list[str]:
        """Returns the mapping tables that changed. They count as data, although logic can hide in them."""
        before = self.prior.proof.trace.tables.values()
        datasets, snapshots = {each.dataset_key for each in before}, {each.snapshot for each in before}
        mappings = (each for each in self.line.proof.trace.tables.values() if each.tag(TagKey.REFERENCE))
        return [each.name for each in mappings if each.dataset_key in datasets and each.snapshot not in snapshots]


def prior_line(reader: User, line: FiledLine) -> FiledLine | None:
    filing, is_number = queries.earlier_filings(reader, line.filing).first(), line.filed is not None
    return filing.lines.numbers().with_proofs().filter(code=line.code).first() if filing and is_number else None


def movement_of(reader: User, line: FiledLine) -> Movement | None:
    """Returns the line's movement, or None if no prior filing has the line. Raises InProgress."""
    reader.require(Ability.READ_ROWS)
    prior = prior_line(reader, line)
    return Movement(prior, line, studies.outcome_for_lines(reader, Topic.MOVEMENT, [prior, line])) if prior else None


def explain(prior: FiledLine, line: FiledLine, progress: Progress) -> Outcome:
    """Returns the bars that lead from the prior line's computed value to this line's."""
    for each in (prior, line):
        if each.proof.computed is None:
            return Outcome(not_split=f"The filing for {each.filing.period} has no computed value for this line.")
    start, end = (LineValue(each.proof.trace, each.proof.cell) for each in (prior, line))
    outcome, filing_ids = Outcome(), [prior.filing_id, line.filing_id]
    try:
        with on_failure("The prior logic could not be run on this period's data."):
            between = prior_logic.on_current_data(prior, line, progress)
    except Unproven as unproven:
        outcome.not_split = unproven.verdict.reason
        _add_bars(outcome, Cause.UNSPLIT, start, end, filing_ids)
        return outcome
    _add_bars(outcome, Cause.DATA, start, between or end, filing_ids)
    if between:
        _add_bars(outcome, Cause.LOGIC, between, end, filing_ids)
    return outcome


def _add_bars(outcome: Outcome, cause: Cause, before: LineValue, after: LineValue, filing_ids: list[int]) -> None:
    assert before.cell.computed is not None
    assert after.cell.computed is not None
    moved = money.difference(after.cell.computed, before.cell.computed)
    if before.cell.not_a_sum or after.cell.not_a_sum:
        outcome.bars.append(Bar(cause.value, cause, "Change in a value that is not a sum of rows", moved))
        return
    if not before.cell.answer or not after.cell.answer:
        outcome.bars.append(Bar(cause.value, cause, "Change whose rows cannot be reached", moved))
        return
    bars = []
    [changes] = row_changes.compare([(before, after)], filing_ids)
    for kind, file in changes.items():
        amount = money.total(subtotal.amount or money.ZERO for subtotal in file.subtotals.values())
        rows = sum(subtotal.rows for subtotal in file.subtotals.values())
        bars.append(Bar(f"{cause.value}-{kind}", cause, row_changes.KINDS[kind], amount, rows))
        outcome.files[bars[-1].name] = file
    if amount := money.difference(_from_no_row(after.cell), _from_no_row(before.cell)):
        bars.append(Bar(f"{cause.value}-within", cause, "Rounding and fixed amounts in the SQL", amount))
    # No bar is a balancing figure, so this is a test and not a definition.
    if money.total(bar.amount for bar in bars) != moved:
        raise Unproven("The rows that changed do not add up to the movement exactly, so they are not shown.")
    outcome.bars += bars
    outcome.trace.tables |= {key: side.trace.tables[key] for side in (before, after) for key in side.cell.sources}


def _from_no_row(cell: CellProof) -> Decimal:
    return money.total([cell.constants, cell.drift, *(hop.rounding for hop in cell.hops.values())])


def _after_computed(line: FiledLine, kind: PartKind) -> Decimal:
    return money.total(part.amount for part in line.proof.bridge if part.kind == kind and not part.is_computed)
