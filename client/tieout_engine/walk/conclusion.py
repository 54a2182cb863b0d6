"""Writes a cell's rows once the walk is over, and checks that they add up to it."""

from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal

from msgspec import structs

from tieout_engine import money
from tieout_engine.tags import TagKey
from tieout_engine.trace.answers import ReachedTable, write_answer
from tieout_engine.trace.weights import SIDE, Trait
from tieout_engine.verdicts import Constant, Reach, Side, Unproven
from tieout_engine.walk.state import MAX_DRIFT, Line, Walk
from tieout_engine.workspace import on_failure


def conclude(walk: Walk, line: Line) -> None:
    """Stores a line's source rows in its proof, or gives it a verdict if they do not add up."""
    proof = line.proof
    if proof.computed is None:
        return
    if why := walk.not_sums.get(line.number):
        proof.not_a_sum = f"It goes through {why}, so its rows are listed without amounts."
    try:
        with on_failure("The source rows could not be saved."):
            answer, reached = _write(walk, line, line.number)
            if line.stopped_at:
                proof.partial_answer, proof.reached = answer, reached
                return
            proof.sides = list(_sides_of(walk, line))
        if not why:
            proof.drift = _drift(line, [each.amount for each in reached.values()])
        proof.answer = answer
        for key, each in reached.items():
            proof.sources[key].rows, proof.sources[key].amount = each.rows, each.amount
        _check_units(line)
    except Unproven as unproven:
        proof.verdict = unproven.verdict


def _write(walk: Walk, line: Line, cell: int) -> tuple[str, dict[str, Reach]]:
    ends = [
        _without_key_tags(each) if each.table.hop else each
        for key, each in walk.reached.items()
        if (key in line.stopped_at or not each.table.hop) and any(cell in totals for totals in walk.worth[key].values())
    ]
    answer, totals = write_answer(cell, ends, walk.space, is_sum=cell not in walk.not_sums)
    return answer, {key: Reach(int(count), Decimal(amount)) for key, count, amount in totals}


def _without_key_tags(output: ReachedTable) -> ReachedTable:
    """Returns a hop's output without its key and time tags. They may be personal data that no tag of its own shows."""
    tags = [tag for tag in output.table.tags if tag.key not in (TagKey.ROW_KEY, TagKey.OCCURRED_AT)]
    return replace(output, table=structs.replace(output.table, tags=tags))


def _sides_of(walk: Walk, line: Line) -> Iterator[Side]:
    """Yields a ratio's numerator and denominator. A cell that adds several ratios together has neither."""
    for number, name in enumerate(("numerator", "denominator"), start=1):
        cell = line.number + number * SIDE
        if (side := walk.sides.get(cell)) and side.rows == 1:
            yield Side(name, side.amount.copy_negate(), _write(walk, line, cell)[0])


def _drift(line: Line, amounts: list[Decimal]) -> Decimal:
    proof = line.proof
    explained = money.total([*amounts, *(hop.rounding for hop in proof.hops.values()), proof.constants])
    drift = money.difference(proof.computed or money.ZERO, explained)
    if abs(drift) > min(2 * line.slack, MAX_DRIFT):
        raise Unproven("The source rows do not add up to the cell, so they are not listed.")
    return drift


def _check_units(line: Line) -> None:
    proof = line.proof
    has_constants = any(hop.constants for hop in proof.hops.values())
    if line.zero and not (proof.computed or has_constants or Trait.COULD_BE_NONZERO in line.traits):
        key, piece = line.zero
        proof.hops[key].constants.append(Constant(piece, money.ZERO, 1))
    if {Trait.HAS_MONEY, Trait.HAS_NO_UNIT} <= line.traits:
        raise Unproven(
            "The line adds a count or a rate to money, so a part of it is an amount that no row holds. "
            "Multiply that part by its amount, and declare that as a constant."
        )
