"""Represents a query as a few simple operators, each of which can be run forward and followed backward."""

from dataclasses import dataclass, field

from sqlglot import exp

from tieout_engine.sql.expressions import depends_on_order

# Stands for a column in which every row is worth 1, so that a count is a sum like any other.
ROWS = -1


@dataclass(eq=False)
class Scan:
    """Reads an input snapshot."""

    columns: list[str]
    input: int


@dataclass(eq=False)
class Constants:
    """Gives rows that come from no input: VALUES, or a query such as a series."""

    columns: list[str]
    query: exp.Expr

    @property
    def rows(self) -> list[exp.Expr]:
        return self.query.expressions if isinstance(self.query, exp.Values) else []

    def values(self, column: int) -> list[exp.Expr]:
        """Returns a column's values, where they are written out."""
        return [] if column == ROWS else [row.expressions[column] for row in self.rows]


@dataclass(eq=False)
class Source:
    """Puts a block in a FROM clause, under an alias and with its columns as `names`. All but the first are joined."""

    alias: str
    block: "Block"
    names: list[str]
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
    # Shown on a hop whose money passes through here.
    remark: str = ""

    def position_of(self, column: exp.Column) -> tuple[int, int]:
        """Returns the index of the source that a column belongs to, and its index within that source."""
        index = [source.alias for source in self.sources].index(column.table)
        return index, self.sources[index].names.index(column.name)

    def expressions(self) -> list[exp.Expr]:
        return [*self.outputs, *self.conditions()]

    def conditions(self) -> list[exp.Expr]:
        joins = (source.join.args.get("on") for source in self.sources if source.join)
        return [condition for condition in (*joins, self.where, self.qualify) if condition is not None]


@dataclass(eq=False)
class Group:
    """Groups `members`. Its column N is their column N: a key if `aggregates[N]` is None, or else aggregated."""

    columns: list[str]
    members: "Block"
    aggregates: list[exp.AggFunc | None]

    @property
    def keys(self) -> list[int]:
        return [number for number, aggregate in enumerate(self.aggregates) if aggregate is None]


@dataclass(eq=False)
class Windowed:
    """Applies windows to `members`. Its column N is their column N: as it is, or as the argument of `windows[N]`.

    A window's PARTITION BY and ORDER BY name the members' columns as c0, c1…
    """

    columns: list[str]
    members: "Block"
    windows: list[exp.Window | None]


@dataclass(eq=False)
class Union:
    """Stacks its branches by position, as UNION ALL does."""

    columns: list[str]
    branches: list["Block"]


Block = Scan | Constants | Select | Group | Windowed | Union


def parts(block: Block) -> list[Block]:
    match block:
        case Select():
            return [source.block for source in block.sources + block.lookups]
        case Group() | Windowed():
            return [block.members]
        case Union():
            return block.branches
    return []


def tying_windows(block: Block) -> list[exp.Window]:
    """Returns its windows whose results can follow the order of rows that sort alike."""
    if isinstance(block, Select):
        windows = [window for each in block.expressions() for window in each.find_all(exp.Window)]
    else:
        windows = list(filter(None, block.windows)) if isinstance(block, Windowed) else []
    return list(filter(depends_on_order, windows))


Name = tuple[str, ...]


@dataclass
class Plan:
    # Each block comes after those that it reads, and the result is last.
    blocks: list[Block]
    inputs_by_name: dict[Name, int]
    # For SQL that writes tables: the one that is the output, those that it changes, and those that it creates.
    target: Name | None = None
    changed: set[Name] = field(default_factory=set)
    created: set[Name] = field(default_factory=set)

    @property
    def result(self) -> Block:
        return self.blocks[-1]

    @property
    def divides(self) -> bool:
        selects = (block for block in self.blocks if isinstance(block, Select))
        return any(each.find(exp.Div) for select in selects for each in select.expressions())
