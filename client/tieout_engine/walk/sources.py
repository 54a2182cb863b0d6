"""Ends the walk at a table that no hop of the trace wrote."""

from tieout_engine.checks.keys import key_columns, repeated_keys
from tieout_engine.sql.blocks import ROWS
from tieout_engine.sql.units import Unit
from tieout_engine.text import quoted
from tieout_engine.trace.answers import ReachedTable
from tieout_engine.trace.weights import Demand, Total, Trait
from tieout_engine.verdicts import SourceProof, Unproven
from tieout_engine.walk.state import PROVEN, Line, Walk
from tieout_engine.workspace import on_failure

_NO_KEY = "No `row_key` names the rows of {} in its snapshot, so it is taken to hold no transaction twice."


def reach_source(walk: Walk, key: str) -> None:
    """Records a source in the proof of each line that reaches it, and tests its key."""
    table, demand, lines = walk.tables[key], walk.take(key), walk.lines_through(key)
    for line in lines:
        line.proof.sources[key] = SourceProof(PROVEN)
    try:
        content = walk.content(key)
    except Unproven:  # the hop that read it has said so
        return
    walk.reached[key] = ReachedTable(key, table, content, demand)
    if not (table.ending and table.ending.is_source):
        for line in lines:
            line.stopped_at.update([key] if walk.carried(key, line) else [])
        return
    try:
        with on_failure(f"The key of {quoted(table.name)} could not be tested."):
            repeated, example = repeated_keys(table, content, walk.space)
            for line in lines:
                line.proof.sources[key] = SourceProof(PROVEN, repeated_keys=repeated, repeated_in_rows=example)
                _note_units(walk, key, line, demand)
                if walk.carried(key, line) and not key_columns(table, content):
                    line.proof.sources[key].assumptions.append(_NO_KEY.format(quoted(table.name)))
    except Unproven as unproven:
        for line in lines:
            line.proof.verdict = unproven.verdict if line.proof.verdict is PROVEN else line.proof.verdict


def _note_units(walk: Walk, key: str, line: Line, demand: Demand) -> None:
    for column in sorted(walk.carried(key, line)):
        has_value = walk.worth[key][column].get(line.number, Total()).gross > 0
        unit = Unit.COUNT if column == ROWS else walk.measures[key][column].unit
        if has_value and unit in (Unit.COUNT, Unit.MONEY):
            line.traits.add(Trait.HAS_MONEY if unit is Unit.MONEY else Trait.HAS_NO_UNIT)
        elif has_value or unit is Unit.UNTAGGED:
            name = quoted(f"{walk.tables[key].name.rpartition('.')[2]}.{walk.content(key).names[column]}")
            line.proof.sources[key].assumptions.append(f"{name} is not tagged `amount`, and is taken to be one.")
        if line.zero and not has_value:
            walk.space.open_to_read([])
            has_value = line.number in demand[column].where("weight <> 0").cells(walk.space)
        if has_value:
            line.traits.add(Trait.COULD_BE_NONZERO)
