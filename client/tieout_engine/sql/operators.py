"""Builds the small blocks from which the planner makes the larger constructs."""

from collections.abc import Sequence

from sqlglot import exp

from tieout_engine.sql import expressions
from tieout_engine.sql.blocks import Block, Group, Select, Source, Union
from tieout_engine.sql.coverage import untraced
from tieout_engine.sql.parser import RESERVED, Declined, InvalidSql
from tieout_engine.text import ONE_OF_SEVERAL, quoted

INNER = f"{RESERVED}_inner"
LOOKUP = f"{RESERVED}_lookup_"
ORIGIN = f"{RESERVED}_origin"
ROW = f"{RESERVED}_row"


def numbered(count: int) -> list[str]:
    return [f"c{number}" for number in range(count)]


def inner(block: Block, alias: str = INNER) -> Source:
    """Returns a block as a source with its columns named by position, since their own names can repeat."""
    return Source(alias, block, numbered(len(block.columns)))


def column(number: int, standing_for: exp.Expr | None = None, alias: str = INNER) -> exp.Column:
    found = exp.column(f"c{number}", alias, quoted=True)
    if standing_for is not None:
        found.meta[expressions.SHOWN] = expressions.shown(standing_for)
    return found


def project(block: Block, names: Sequence[str]) -> Select:
    return Select(list(names), [column(number) for number in range(len(names))], [inner(block)])


def with_names(block: Block, names: Sequence[str]) -> list[str]:
    return [*names, *block.columns[len(names) :]]


def check_names(select: Select) -> Select:
    """Returns the block if each name means exactly one column. Otherwise the wrong table could be credited."""
    columns = {source.alias: source.names for source in select.sources}
    if len(columns) != len(select.sources):
        raise untraced("two tables under one name")
    for node in (node for expression in select.expressions() for node in expressions.own_nodes(expression)):
        if isinstance(node, exp.TableColumn) or (
            isinstance(node, exp.Column) and columns.get(node.table, []).count(node.name) != 1
        ):
            raise InvalidSql(f"The name {quoted(node.name)} in the SQL is not a column of exactly one of its inputs.")
    return select


def distinct(block: Block) -> Block:
    return Group(block.columns, block, [None] * len(block.columns))


def union_all(branches: Sequence[Block]) -> Block:
    _check_widths(branches)
    flat = [each for branch in branches for each in (branch.branches if isinstance(branch, Union) else [branch])]
    return Union(branches[0].columns, flat) if len(flat) > 1 else flat[0]


def set_operation(node: exp.SetOperation, left: Block, right: Block) -> Block:
    if node.args.get("by_name"):
        names = list(dict.fromkeys(left.columns + right.columns))
        left, right = (_by_name(side, names) for side in (left, right))
    if isinstance(node, exp.Union):
        both = union_all([left, right])
        return distinct(both) if node.args.get("distinct") else both
    _check_widths([left, right])
    select, other = project(distinct(left) if node.args.get("distinct") else left, left.columns), f"{LOOKUP}0"
    select.lookups = [inner(right, other)]
    same = (exp.NullSafeEQ(this=column(n), expression=column(n, alias=other)) for n in range(len(left.columns)))
    matches = exp.select(exp.Count(this=exp.Star())).from_(other).where(*same).subquery()
    # The Nth of several equal rows is matched if the other side has N of them.
    by_origin = exp.Order(expressions=[exp.Ordered(this=exp.var(f"{INNER}.{ORIGIN}"))])
    occurrence = exp.Window(this=exp.Rank(), partition_by=[each.copy() for each in select.outputs], order=by_origin)
    select.qualify = occurrence > matches if isinstance(node, exp.Except) else occurrence <= matches
    select.qualify.meta[expressions.SHOWN] = node.key.upper()
    select.remark = "" if node.args.get("distinct") else ONE_OF_SEVERAL
    return select


def apply_limit(block: Block, query: exp.Query, shown: int, order: list[tuple[int, exp.Ordered]]) -> Block:
    """Applies a query's LIMIT and OFFSET as a filter on ROW_NUMBER, so that one test for ties serves both."""
    clauses = [query.args.get(name) for name in ("limit", "offset")]
    if not any(clauses):
        return block
    limit, offset = (clause and _whole_number(clause) for clause in clauses)
    select = project(block, block.columns[:shown])
    select.where = exp.false() if limit == 0 else None
    position = row_number([], order)
    select.qualify = (
        position > (offset or 0) if limit is None else position.between((offset or 0) + 1, (offset or 0) + limit)
    )
    select.qualify.meta[expressions.SHOWN] = " ".join(expressions.shown(clause).strip() for clause in clauses if clause)
    return select


def row_number(partition: list[int], order: list[tuple[int, exp.Ordered]]) -> exp.Window:
    keys = [exp.Ordered(**{**ordered.copy().args, "this": column(n)}) for n, ordered in order]
    sorting = exp.Order(expressions=keys) if keys else None
    return exp.Window(this=exp.RowNumber(), partition_by=list(map(column, partition)), order=sorting)


def _whole_number(clause: exp.Expr) -> int:
    count = clause.args.get("count") or clause.expression
    options = clause.args.get("limit_options")
    is_inexact = options and (options.args.get("percent") or options.args.get("with_ties"))
    if count is None or not count.is_int or is_inexact:
        raise untraced("a LIMIT or OFFSET that is not a plain number")
    return int(count.name)


def _by_name(block: Block, names: list[str]) -> Block:
    if len(set(block.columns)) != len(block.columns):
        raise untraced("UNION BY NAME over columns that share a name")
    outputs = [column(block.columns.index(name)) if name in block.columns else exp.null() for name in names]
    return Select(names, list(outputs), [inner(block)])


def _check_widths(blocks: Sequence[Block]) -> None:
    if len({len(block.columns) for block in blocks}) != 1:
        raise Declined("The branches of a set operation have different numbers of columns.")
