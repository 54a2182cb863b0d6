"""Works out which parts of a plan can affect which columns of its result."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from sqlglot import exp

from tieout_engine.sql.blocks import ROWS, Block, Constants, Group, Plan, Scan, Select, Windowed, parts
from tieout_engine.sql.operators import LOOKUP

ColumnsByBlock = dict[Block, set[int]]
T = TypeVar("T")


def needed_for(plan: Plan, result_columns: Iterable[int]) -> ColumnsByBlock:
    """Returns each block's columns that can affect these columns of the result, or which rows it has."""
    needed: ColumnsByBlock = {block: set() for block in plan.blocks}
    needed[plan.result].update(result_columns)
    for block in reversed(plan.blocks):
        if isinstance(block, Group):
            needed[block].update(block.keys)
        for column in (ROWS, *needed[block]):
            for part, number in read_by(block, column):
                if number != ROWS:
                    needed[part].add(number)
    return needed


def columns_behind(plan: Plan, result_columns: Iterable[int]) -> dict[int, set[int]]:
    """Returns each input's columns that can affect these columns of the result."""
    needed = needed_for(plan, result_columns)
    return {block.input: needed[block] for block in plan.blocks if isinstance(block, Scan)}


def propagate(plan: Plan, find: Callable[[Block, int], T | None]) -> dict[Block, dict[int, T]]:
    """Follows what `find` finds in a block's column to the columns of later blocks that depend on it.

    What can change which rows a block has is under `ROWS`.
    """
    found: dict[Block, dict[int, T]] = {}
    for block in plan.blocks:
        found[block], is_reached = {}, any(found[part] for part in parts(block))
        for column in (ROWS, *range(len(block.columns))):
            earlier = (found[part].get(number) for part, number in (read_by(block, column) if is_reached else ()))
            if cause := find(block, column) or next(filter(None, earlier), None):
                found[block][column] = cause
    return found


def expressions_of(block: Block, column: int) -> list[exp.Expr]:
    """Returns the block's own expressions for a column, or for `ROWS` those that choose its rows."""
    match block:
        case Select():
            return block.conditions() if column == ROWS else [block.outputs[column]]
        case Constants():
            return [block.query] if column == ROWS and not block.rows else block.values(column)
        case Group() | Windowed() if column != ROWS:
            return list(filter(None, [(block.aggregates if isinstance(block, Group) else block.windows)[column]]))
    return []


def read_by(block: Block, column: int) -> Iterator[tuple[Block, int]]:
    """Yields the columns of the blocks before it that one of its columns is worked out from."""
    if isinstance(block, Select):
        if column == ROWS:
            yield from ((source.block, ROWS) for source in block.sources)
        for node in (node for each in expressions_of(block, column) for node in each.find_all(exp.Column, exp.Table)):
            if isinstance(node, exp.Table) and node.name.startswith(LOOKUP):
                yield block.lookups[int(node.name.removeprefix(LOOKUP))].block, ROWS
            elif isinstance(node, exp.Column):
                for source in block.sources + block.lookups:
                    if node.table in (source.alias, ""):
                        yield from ((source.block, n) for n, name in enumerate(source.names) if name == node.name)
        return
    yield from ((part, column) for part in parts(block))
    if isinstance(block, Group) and column == ROWS:
        yield from ((block.members, key) for key in block.keys)
    if isinstance(block, Windowed):
        keys = (key for window in expressions_of(block, column) for key in window.find_all(exp.Column))
        yield from ((block.members, block.columns.index(key.name)) for key in keys)
