"""A query as a few simple operators, each of which can be run forward and followed backward."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from sqlglot import exp

from lineage_app.sql.expressions import flowing_columns


@dataclass(eq=False)
class Scan:
    """An input snapshot."""

    columns: list[str]
    input: int


@dataclass(eq=False)
class Source:
    """A block under its alias. `join` has the side and the condition, for all but the first in a FROM."""

    alias: str
    block: "Block"
    join: exp.Join | None = None


@dataclass(eq=False)
class Select:
    """Joins, filters and computes. Each of its rows comes from at most one row of each source."""

    columns: list[str]
    outputs: list[exp.Expr]
    sources: list[Source]
    where: exp.Expr | None = None
    qualify: exp.Expr | None = None
    # What its subqueries read. They decide things, and no amount is followed into them.
    lookups: list[Source] = field(default_factory=list)

    def position_of(self, column: exp.Column) -> tuple[int, int]:
        """Which source, and which of its columns."""
        index = [source.alias for source in self.sources].index(column.table)
        return index, self.sources[index].block.columns.index(column.name)

    @property
    def can_tie(self) -> bool:
        return any(each.find(exp.RowNumber) for each in self.expressions())

    @property
    def numbered_outputs(self) -> list[int]:
        return [number for number, output in enumerate(self.outputs) if output.find(exp.RowNumber)]

    def expressions(self) -> list[exp.Expr]:
        return [*self.outputs, *self.conditions()]

    def conditions(self) -> list[exp.Expr]:
        joins = (source.join.args.get("on") for source in self.sources if source.join)
        return [condition for condition in (*joins, self.where, self.qualify) if condition is not None]


@dataclass(eq=False)
class Group:
    """Its column N is column N of `members`: as a key where `aggregates[N]` is None, or else summed up by it."""

    columns: list[str]
    members: "Block"
    aggregates: list[exp.AggFunc | None]

    @property
    def keys(self) -> list[int]:
        return [number for number, aggregate in enumerate(self.aggregates) if aggregate is None]


@dataclass(eq=False)
class Union:
    """UNION ALL, by position."""

    columns: list[str]
    branches: list["Block"]


Block = Scan | Select | Group | Union


def parts(block: Block) -> list[Block]:
    match block:
        case Select():
            return [source.block for source in block.sources + block.lookups]
        case Group():
            return [block.members]
        case Union():
            return block.branches
    return []


@dataclass
class Plan:
    # Each block comes after those that it reads, and the result is last.
    blocks: list[Block]
    inputs_by_name: dict[tuple[str, ...], int]

    @property
    def result(self) -> Block:
        return self.blocks[-1]

    def scans(self) -> Iterator[Scan]:
        return (block for block in self.blocks if isinstance(block, Scan))

    @property
    def can_tie(self) -> bool:
        return any(isinstance(block, Select) and block.can_tie for block in self.blocks)

    def amount_columns(self, tagged: Mapping[int, set[int]]) -> dict[Block, set[int]]:
        """In each block, the columns that a column tagged `amount` flows into."""
        amounts: dict[Block, set[int]] = {}
        for block in self.blocks:
            match block:
                case Scan():
                    amounts[block] = tagged.get(block.input, set())
                case Select():
                    amounts[block] = {n for n, output in enumerate(block.outputs) if is_amount(output, block, amounts)}
                case Group():
                    counts = {n for n, aggregate in enumerate(block.aggregates) if isinstance(aggregate, exp.Count)}
                    amounts[block] = amounts[block.members] - counts
                case Union():
                    amounts[block] = set().union(*(amounts[branch] for branch in block.branches))
        return amounts

    def columns_behind(self, result_columns: set[int]) -> dict[int, set[int]]:
        """For each input, every column that can affect these columns of the result, or which rows it has."""
        needed: dict[Block, set[int]] = {block: set() for block in self.blocks}
        needed[self.result] |= result_columns
        for block in reversed(self.blocks):
            if isinstance(block, Select):
                used = [*block.conditions(), *(block.outputs[n] for n in needed[block])]
                names = {(column.table, column.name) for each in used for column in each.find_all(exp.Column)}
                for source in block.sources + block.lookups:
                    columns = enumerate(source.block.columns)
                    needed[source.block] |= {n for n, name in columns if {(source.alias, name), ("", name)} & names}
            elif isinstance(block, Group):
                needed[block.members] |= needed[block] | set(block.keys)
            else:
                for branch in parts(block):
                    needed[branch] |= needed[block]
        return {scan.input: needed[scan] for scan in self.scans()}


def is_amount(expression: exp.Expr, select: Select, amounts: Mapping[Block, set[int]]) -> bool:
    tagged = {
        (source.alias, source.block.columns[number])
        for source in select.sources + select.lookups
        for number in amounts[source.block]
    }
    return any((column.table, column.name) in tagged for column in flowing_columns(expression))
