"""Which of a plan's columns hold money, and which can affect a result."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from sqlglot import exp

from tieout_engine.sql.blocks import Block, Group, Plan, Scan, Select, Windowed, parts
from tieout_engine.sql.expressions import COUNTS, RANKINGS, flowing_columns, function_of

Marked = dict[Block, set[int]]


@dataclass
class Flows:
    # In each block, the columns that a column tagged `amount` flows into; and those that a sum or a count does.
    amounts: Marked
    totals: Marked

    @classmethod
    def of(cls, plan: Plan, tagged: Mapping[int, set[int]]) -> "Flows":
        def amounts(function: exp.Expr, was_marked: bool) -> bool:
            return was_marked and not isinstance(function, (*COUNTS, *RANKINGS))

        def totals(function: exp.Expr, was_marked: bool) -> bool:
            return was_marked or isinstance(function, (exp.Sum, *COUNTS))

        return cls(_spread(plan, tagged, amounts), _spread(plan, {}, totals))


def reaches(expression: exp.Expr, select: Select, marked: Marked) -> bool:
    """Whether a marked column's value flows into the expression."""
    sources = select.sources + select.lookups
    names = {(source.alias, source.names[number]) for source in sources for number in marked[source.block]}
    return any((column.table, column.name) in names for column in flowing_columns(expression))


def _spread(plan: Plan, start: Mapping[int, set[int]], through: Callable[[exp.Expr, bool], bool]) -> Marked:
    marked: Marked = {}
    for block in plan.blocks:
        match block:
            case Scan():
                marked[block] = start.get(block.input, set())
            case Select():
                marked[block] = {n for n, output in enumerate(block.outputs) if reaches(output, block, marked)}
            case Group() | Windowed():
                before = marked[block.members]
                functions = enumerate(block.aggregates if isinstance(block, Group) else block.windows)
                marked[block] = {
                    n for n, f in functions if (through(function_of(f), n in before) if f else n in before)
                }
            case _:
                marked[block] = set().union(*(marked[part] for part in parts(block)))
    return marked


def columns_behind(plan: Plan, result_columns: set[int]) -> dict[int, set[int]]:
    """For each input, every column that can affect these columns of the result, or which rows it has."""
    needed: Marked = {block: set() for block in plan.blocks}
    needed[plan.result] |= result_columns
    for block in reversed(plan.blocks):
        if isinstance(block, Select):
            used = [*block.conditions(), *(block.outputs[n] for n in needed[block])]
            names = {(column.table, column.name) for each in used for column in each.find_all(exp.Column)}
            for source in block.sources + block.lookups:
                columns = enumerate(source.names)
                needed[source.block] |= {n for n, name in columns if {(source.alias, name), ("", name)} & names}
            continue
        also = set(block.keys) if isinstance(block, Group) else set()
        if isinstance(block, Windowed):
            windows = filter(None, (block.windows[n] for n in needed[block]))
            also = {block.columns.index(column.name) for window in windows for column in window.find_all(exp.Column)}
        for part in parts(block):
            needed[part] |= needed[block] | also
    return {block.input: needed[block] for block in plan.blocks if isinstance(block, Scan)}
