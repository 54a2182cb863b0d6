"""Explains why a line moved: prior filed value + data + mapping tables + logic + the rest = filed value."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import pairwise
from typing import NamedTuple

from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.core.batches import grouped
from lineage_app.proofs.rows.engine import on_failure
from reviews.examination import prior_logic, row_changes, studies
from reviews.examination.evidence import from_no_row
from reviews.examination.outcomes import Bar, Cause, Outcome, Progress, Split, Topic
from reviews.examination.prior_logic import Case, LineValue, LogicChange
from reviews.filings import queries
from reviews.filings.models import FiledLine
from tieout_engine import answers, money
from tieout_engine.bridges import PartKind
from tieout_engine.text import counted, shortened
from tieout_engine.verdicts import CellProof, Unproven

_AFTER_COMPUTED = {
    PartKind.ROUNDING: (Cause.FILING, "Rounding to the unit filed"),
    PartKind.ADJUSTMENT: (Cause.FILING, "Approved adjustments"),
    PartKind.UNEXPLAINED: (Cause.UNEXPLAINED, "What is unexplained"),
}
# Each takes a run of the pipeline. Any more share one.
MAX_MAPPING_STEPS = 3


class _Step(NamedTuple):
    """The value that a line reaches once one more cause is let in."""

    name: str
    cause: Cause
    value: LineValue
    # The mapping tables that it changes.
    tables: str = ""


@dataclass
class Movement:
    prior: FiledLine
    line: FiledLine
    outcome: Outcome

    @property
    def prior_if_filed(self) -> FiledLine | None:
        return None if self.prior.filed is None else self.prior

    @property
    def amount(self) -> Decimal:
        return money.difference(self.line.filed_or_zero, self.prior.filed_or_zero)

    @property
    def bars(self) -> list[Bar]:
        if not (_has_value(self.prior) and _has_value(self.line)):
            return [Bar("filed", Cause.UNSPLIT, "Change in the filed value", self.amount)]
        bars, before, after = list(self.outcome.bars), after_computed(self.prior), after_computed(self.line)
        for kind, (cause, title) in _AFTER_COMPUTED.items():
            if amount := money.difference(after[title], before[title]):
                bars.append(Bar(kind.value, cause, title, amount))
        assert money.total(bar.amount for bar in bars) == self.amount, "the bars have to add up"
        return bars

    @property
    def by_cause(self) -> dict[Cause, Decimal]:
        """Returns the total for each cause. A split movement has both data and logic, even where one is zero."""
        bars = self.bars
        split = {Cause.DATA, Cause.LOGIC, *([Cause.REFERENCE] if self.changed_references else [])}
        causes = {bar.cause for bar in bars} | (set() if self.outcome.not_split else split)
        return {each: money.total(bar.amount for bar in bars if bar.cause == each) for each in Cause if each in causes}

    @property
    def logic_changes(self) -> list[LogicChange]:
        return prior_logic.logic_changes(self.prior, self.line)

    @property
    def is_repointed(self) -> bool:
        return prior_logic.is_repointed(self.prior, self.line)

    @property
    def changed_references(self) -> list[str]:
        return list(prior_logic.changed_references(self.prior, self.line).values())

    @property
    def largest_bars(self) -> str:
        """Returns a sentence that names its largest bars, for a person to start a comment from."""
        bars = sorted((bar for bar in self.bars if bar.amount), key=lambda bar: -abs(bar.amount))[:3]
        said = []
        for bar in bars:
            size = self.line.scale.text(money.without_noise(abs(bar.amount), self.line.filed))
            details = [
                f"{'up' if bar.amount > 0 else 'down'} {size}",
                *([counted(bar.rows, "row")] if bar.rows else []),
            ]
            cause = {Cause.LOGIC: "changed logic: ", Cause.REFERENCE: "the mapping table "}.get(bar.cause, "")
            title = bar.title if bar.cause == Cause.REFERENCE else bar.title[0].lower() + bar.title[1:]
            said.append(f"{cause}{title} ({', '.join(details)})")
        return f"It comes mainly from {'; '.join(said)}." if said else ""


def prior_line(reader: User, line: FiledLine) -> FiledLine | None:
    """Returns the line in the prior filing, where their numbers can be compared. Either may be blank."""
    filing = queries.prior_filing(reader, line.filing)
    if filing is None or (line.is_amount and filing.currency != line.filing.currency):
        return None
    prior = filing.lines.with_proofs().filter(code=line.code).first()
    return prior if prior and prior.definition.dataset and line.definition.dataset else None


def why_no_prior(reader: User) -> str:
    within = " within your access" if reader.is_limited else ""
    return f"No earlier filing of this report and entity{within} has the line as a number in the same currency."


def movement_of(reader: User, line: FiledLine) -> Movement | None:
    """Returns the line's movement, or None if no prior filing has the line. Raises InProgress."""
    reader.require(Ability.READ_ROWS)
    prior = prior_line(reader, line)
    return Movement(prior, line, studies.outcome_for_lines(reader, Topic.MOVEMENT, [prior, line])) if prior else None


def after_computed(line: FiledLine) -> dict[str, Decimal]:
    """Returns what lies between a line's computed value and its filed one, by title."""
    parts = [part for part in line.proof.bridge if not part.is_computed]
    return {
        title: money.total(part.amount for part in parts if part.kind == kind)
        for kind, (_, title) in _AFTER_COMPUTED.items()
    }


def explain(prior: FiledLine, line: FiledLine, progress: Progress) -> Outcome:
    """Returns the bars that lead from the prior line's computed value to this line's."""
    for each in (prior, line):
        if not _has_value(each):
            return Outcome(not_split=f"The filing for {each.filing.period} has no computed value for this line.")
    before, end = (LineValue(each.proof.trace, each.proof.cell) for each in (prior, line))
    outcome = Outcome()
    try:
        with on_failure("The prior logic could not be run on this period's data."):
            steps = [*_under_prior_logic(prior, line, progress), _Step(Cause.LOGIC.value, Cause.LOGIC, end)]
    except Unproven as unproven:
        outcome.not_split, steps = unproven.verdict.reason, [_Step(Cause.UNSPLIT.value, Cause.UNSPLIT, end)]
    for step in steps:
        if step.value.cell is not before.cell:
            _add_bars(outcome, step, before, [prior.filing_id, line.filing_id])
        before = step.value
    return outcome


def split_all(pairs: Sequence[tuple[FiledLine, FiledLine]], progress: Progress) -> Outcome:
    """Splits each pair's movement as `explain` does, without listing rows. The pairs are of the same two filings."""
    outcome, cases, mappings = Outcome(), list[Case](), dict[object, frozenset[str]]()
    for prior, line in pairs:
        if not (_has_value(prior) and _has_value(line)):
            outcome.splits[line.code] = Split(not_split="One of the filings has no computed value for this line.")
            continue
        if (traces := (prior.proof.trace_document_id, line.proof.trace_document_id)) not in mappings:
            mappings[traces] = frozenset(prior_logic.changed_references(prior, line))
        cases += dict.fromkeys([Case(prior, line, mappings[traces]), Case(prior, line)])
    values = dict(zip(cases, prior_logic.all_on_current_data(cases, progress), strict=True))
    for (prior, line), some in grouped(cases, lambda case: (case.prior, case.line)).items():
        outcome.splits[line.code] = _split(prior, line, values[some[0]], values[some[-1]])
    return outcome


def _split(prior: FiledLine, line: FiledLine, on_data: LineValue | str, on_mappings: LineValue | str) -> Split:
    start, end = (each.proof.computed or money.ZERO for each in (prior, line))
    if isinstance(on_data, str) or isinstance(on_mappings, str):
        reason = next(each for each in (on_data, on_mappings) if isinstance(each, str))
        return Split({Cause.UNSPLIT: money.difference(end, start)}, reason)
    levels = [start, *(each.cell.computed or money.ZERO for each in (on_data, on_mappings)), end]
    steps = (money.difference(after, before) for before, after in pairwise(levels))
    return Split(dict(zip((Cause.DATA, Cause.REFERENCE, Cause.LOGIC), steps, strict=True)))


def _has_value(line: FiledLine) -> bool:
    return line.proof.computed is not None or line.proof.cell.is_blank


def _under_prior_logic(prior: FiledLine, line: FiledLine, progress: Progress) -> Iterator[_Step]:
    """Yields the line on this period's data with the prior mapping tables, and then as each of those changes."""
    left = prior_logic.changed_references(prior, line)
    yield _Step(Cause.DATA.value, Cause.DATA, prior_logic.on_current_data(prior, line, progress, as_they_were=left))
    for number in range(1, min(len(left), MAX_MAPPING_STEPS) + 1):
        changed = [left.pop(each) for each in list(left)[: 1 if number < MAX_MAPPING_STEPS else None]]
        value = prior_logic.on_current_data(prior, line, progress, as_they_were=left)
        name = Cause.REFERENCE.value + (str(number) if number > 1 else "")
        yield _Step(name, Cause.REFERENCE, value, shortened(", ".join(changed), 60))


def _add_bars(outcome: Outcome, step: _Step, before: LineValue, filing_ids: list[int]) -> None:
    before, after = blank_as_no_rows(before, step.value), blank_as_no_rows(step.value, before)
    moved = money.difference(after.cell.computed or money.ZERO, before.cell.computed or money.ZERO)

    def bar(name: str, title: str, amount: Decimal, rows: int | None = None) -> Bar:
        title = f"{step.tables}: {title[0].lower()}{title[1:]}" if step.tables else title
        return Bar(step.name + name, step.cause, title, amount, rows)

    if before.cell.is_blank and after.cell.is_blank:
        return
    if before.cell.not_a_sum or after.cell.not_a_sum:
        outcome.bars.append(bar("", "Change in a value that is not a sum of rows", moved))
        return
    if not before.cell.answer or not after.cell.answer:
        outcome.bars.append(bar("", "Change whose rows cannot be reached", moved))
        return
    bars = []
    [changes] = row_changes.compare([(before, after)], filing_ids)
    for kind, file in changes.items():
        amount = money.total(subtotal.amount or money.ZERO for subtotal in file.subtotals.values())
        rows = sum(subtotal.rows for subtotal in file.subtotals.values())
        bars.append(bar(f"-{kind}", row_changes.KINDS[kind], amount, rows))
        outcome.files[bars[-1].name] = file
    if amount := money.difference(from_no_row(after.cell), from_no_row(before.cell)):
        bars.append(bar("-within", "Rounding and fixed amounts in the SQL", amount))
    # No bar is a balancing figure, so this is a test and not a definition.
    if money.total(each.amount for each in bars) != moved:
        raise Unproven("The rows that changed do not add up to the movement exactly, so they are not shown.")
    outcome.bars += bars
    outcome.trace.tables |= {key: side.trace.tables[key] for side in (before, after) for key in side.cell.sources}


def blank_as_no_rows(value: LineValue, other: LineValue) -> LineValue:
    """Gives a blank cell an empty list of rows in the other value's file, so that the two can be compared."""
    if not (value.cell.is_blank and other.cell.answer and answers.place_of(other.cell.answer)):
        return value
    no_rows = answers.Place(0, 0, 0).answer_in(answers.file_of(other.cell.answer))
    return LineValue(value.trace, CellProof(value.cell.verdict, is_blank=True, answer=no_rows))
