"""Ends the walk at a table that no hop of the trace wrote."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache

from msgspec import structs

from tieout_engine.checks.keys import key_columns, repeated_keys
from tieout_engine.sql.blocks import ROWS
from tieout_engine.tables.contents import has_rows
from tieout_engine.tables.stacks import SPAN, stacked
from tieout_engine.text import quoted
from tieout_engine.trace.answers import ReachedTable
from tieout_engine.trace.weights import Total, Trait
from tieout_engine.traces import Ending
from tieout_engine.units import Unit
from tieout_engine.verdicts import SourceProof, Status, Unproven
from tieout_engine.walk.state import PROVEN, Line, Walk
from tieout_engine.walk.streams import is_read_by_batch
from tieout_engine.workspace import on_failure

_NO_KEY = "No `row_key` names the rows of {} in its snapshot, so it is taken to hold no transaction twice."


def with_unique_keys(walk: Walk, keys: Iterable[str]) -> set[str]:
    """Returns sources in which no key repeats, of those that are quicker to test in a stack than one by one."""
    opened, unique = [], set[str]()
    for key in keys:
        with suppress(Unproven):
            opened.append((key, walk.tables[key], walk.content(key)))
    for some, content in stacked(opened, walk.space):
        if some[1:] and (columns := key_columns(walk.tables[some[0]], content)):
            with suppress(Unproven), on_failure("The keys could not be tested together."):
                walk.space.open_to_read([content.path])
                listed = f"_row // {SPAN} AS nth, {', '.join(f'c{n}' for n in columns)}"
                repeats = f"SELECT {listed}, count(*) FROM {content.relation} GROUP BY ALL HAVING count(*) > 1"
                unique |= set(some) - {some[nth] for (nth,) in walk.space.rows(f"SELECT DISTINCT nth FROM ({repeats})")}
    return unique


def reach_source(walk: Walk, key: str, *, is_unique: bool) -> None:
    """Records a source in the proof of each line that reaches it, and tests its key unless that `is_unique`."""
    table, demand, carried = walk.tables[key], walk.take(key), walk.carried(key)
    lines = [line for cohort in walk.cohorts_through(key) for line in cohort.lines]

    def record(proof: SourceProof) -> None:
        for line in lines:
            line.proof.sources[key] = proof

    @cache
    def weighted_in(column: int) -> set[int]:
        walk.space.open_to_read([])
        return demand[column].where("weight <> 0").cells(walk.space)

    record(SourceProof(PROVEN))
    try:
        content = walk.content(key)
    except Unproven:  # the hop that read it has said so
        return
    walk.reached[key] = walk.stacked.get(key) or ReachedTable([key], table, content, demand)
    if not (table.ending and table.ending.is_source):
        for number in carried:
            walk.lines[number].stopped_at.add(key)
        return
    try:
        if table.ending is Ending.EMPTY:
            record(_as_first_found(walk, key))
            return
        with on_failure(f"The key of {quoted(table.name)} could not be tested."):
            by_batch = is_read_by_batch(walk, key)
            repeated, example = (
                (0, []) if is_unique else repeated_keys(table, content, walk.space, allows_copies=by_batch)
            )
            record(tested := SourceProof(PROVEN, repeated_keys=repeated, repeated_in_rows=example))
            without_key = [] if key_columns(table, content) else [_NO_KEY.format(quoted(table.name))]
            for number, columns in carried.items():
                line = walk.lines[number]
                if assumptions := [*_note_units(walk, key, line, columns, weighted_in), *without_key]:
                    line.proof.sources[key] = structs.replace(tested, assumptions=assumptions)
    except Unproven as unproven:
        for line in lines:
            line.proof.verdict = unproven.verdict if line.proof.verdict is PROVEN else line.proof.verdict


def _as_first_found(walk: Walk, key: str) -> SourceProof:
    """Tests what the trace says of an empty table that no run wrote: it has no rows, and only its own build read it."""
    table, name = walk.tables[key], quoted(walk.tables[key].name)
    is_own = all(walk.tables[reader].is_same_dataset(table) for reader, *_ in walk.readers[key])
    if not is_own or has_rows(walk.content(key), walk.space):
        reason = f"No run is known to have written {name}, and it is not the empty start of its own first build."
        raise Unproven(reason, status=Status.BROKEN)
    return SourceProof(PROVEN, assumptions=[f"{name} was empty at its first build, and is taken to have been new."])


def _note_units(
    walk: Walk, key: str, line: Line, columns: set[int], weighted_in: Callable[[int], set[int]]
) -> list[str]:
    """Adds to the line's traits what the units of its columns imply, and returns what has to be assumed of them."""
    assumptions = []
    for column in sorted(columns):
        has_value = walk.worth[key][column].get(line.number, Total()).gross > 0
        unit = Unit.COUNT if column == ROWS else walk.measures[key][column].unit
        if has_value and unit in (Unit.COUNT, Unit.MONEY):
            line.traits.add(Trait.HAS_MONEY if unit is Unit.MONEY else Trait.HAS_NO_UNIT)
        elif has_value or unit is Unit.UNTAGGED:
            name = quoted(f"{walk.tables[key].name.rpartition('.')[2]}.{walk.content(key).names[column]}")
            assumptions.append(f"{name} is not tagged `amount`, and is taken to be one.")
        if has_value or (line.zero and line.number in weighted_in(column)):
            line.traits.add(Trait.COULD_BE_NONZERO)
    return assumptions
