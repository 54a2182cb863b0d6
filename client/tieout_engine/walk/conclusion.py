"""Writes the cells' rows once the walk is over, and checks that they add up to each cell."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal
from functools import partial
from itertools import chain

from msgspec import structs

from tieout_engine import money
from tieout_engine.tags import TagKey
from tieout_engine.trace.answers import KeptList, ReachedTable, write_answers
from tieout_engine.trace.weights import SIDE, Trait
from tieout_engine.verdicts import Constant, Side, Unproven, Verdict
from tieout_engine.walk.state import MAX_DRIFT, Line, Walk
from tieout_engine.workspace import together


def conclude(walk: Walk) -> None:
    """Stores each line's source rows in its proof, or gives it a verdict if they do not add up."""
    lines = [(line, dict(_sides_of(walk, line))) for line in walk.lines if line.proof.computed is not None]
    kept, failed = _write(walk, [cell for line, sides in lines for cell in (line.number, *sides)])
    for line, sides in lines:
        proof = line.proof
        if why := walk.not_sums.get(line.number):
            proof.not_a_sum = f"It goes through {why}, so its rows are listed without amounts."
        if failures := [failed[cell] for cell in (line.number, *sides) if cell in failed]:
            proof.verdict = failures[0]
            continue
        answer, reached = kept[line.number]
        if line.stopped_at:
            proof.partial_answer, proof.reached = answer, reached
            continue
        proof.sides = [Side(name, walk.sides[n].amount.copy_negate(), kept[n].answer) for n, name in sides.items()]
        try:
            if not why:
                proof.drift = _drift(line, [each.amount for each in reached.values()])
            proof.answer = answer
            for key, each in reached.items():
                proof.sources[key] = structs.replace(proof.sources[key], rows=each.rows, amount=each.amount)
            _check_units(line)
        except Unproven as unproven:
            proof.verdict = unproven.verdict


def _write(walk: Walk, cells: list[int]) -> tuple[dict[int, KeptList], dict[int, Verdict]]:
    """Stores the cells' rows. They share a file unless their decimals differ, when one type might not hold them all."""
    sources, scales = [], dict.fromkeys(cells, 0)
    for key, reached in {each.keys[0]: each for each in walk.reached.values()}.items():
        ends = {cell for each in reached.keys for cell in chain(*walk.worth[each].values()) if cell in scales}
        if reached.table.hop:
            ends = {cell for cell in ends if key in walk.lines[cell % SIDE].stopped_at}
        if ends:
            sources.append((_without_key_tags(reached) if reached.table.hop else reached, ends))
            scale = reached.contributions(()).scale
            scales |= {cell: scale for cell in ends if scales[cell] < scale}
    files = defaultdict(list)
    for cell, scale in scales.items():
        files[scale].append(cell)
    write = partial(write_answers, sources, walk.not_sums, walk.space)
    kept, failed = dict[int, KeptList](), dict[int, Verdict]()
    for some in files.values():
        written, unwritten = together(write, some, "The source rows could not be saved.")
        kept |= {cell: rows for file in written for cell, rows in file.items()}
        failed |= unwritten
    return kept, failed


def _without_key_tags(output: ReachedTable) -> ReachedTable:
    """Returns a hop's output without its key and time tags. They may be personal data that no tag of its own shows."""
    tags = [tag for tag in output.table.tags if tag.key not in (TagKey.ROW_KEY, TagKey.OCCURRED_AT)]
    return replace(output, table=structs.replace(output.table, tags=tags))


def _sides_of(walk: Walk, line: Line) -> Iterator[tuple[int, str]]:
    """Yields the cells and names of a ratio's two sides. A cell that adds several ratios together has neither."""
    for number, name in enumerate(() if line.stopped_at else ("numerator", "denominator"), start=1):
        if (side := walk.sides.get(cell := line.number + number * SIDE)) and side.rows == 1:
            yield cell, name


def _drift(line: Line, amounts: list[Decimal]) -> Decimal:
    proof = line.proof
    explained = money.total([*amounts, *(hop.rounding for hop in proof.hops.values() if hop.rounding), proof.constants])
    drift = money.difference(proof.computed or money.ZERO, explained)
    if abs(drift) > min(2 * line.slack, MAX_DRIFT):
        raise Unproven("The source rows do not add up to the cell, so they are not listed.")
    return drift


def _check_units(line: Line) -> None:
    proof = line.proof
    is_always_zero = not (proof.computed or Trait.COULD_BE_NONZERO in line.traits)
    if line.zero and is_always_zero and not any(hop.constants for hop in proof.hops.values()):
        key, piece = line.zero
        proof.hops[key] = structs.replace(proof.hops[key], constants=[Constant(piece, money.ZERO, 1)])
    if {Trait.HAS_MONEY, Trait.HAS_NO_UNIT} <= line.traits:
        raise Unproven(
            "The line adds a count or a rate to money, so a part of it is an amount that no row holds. "
            "Multiply that part by its amount, and declare that as a constant."
        )
