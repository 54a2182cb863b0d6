"""Works out whether a value is a plain sum of source rows, so that their contributions say what a correction does.

It errs one way only: whatever it does not know to be an exact sum counts as depending on its inputs in any way.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import NamedTuple

from sqlglot import exp

from tieout_engine.sql.blocks import ROWS, Block, Group, Plan, Scan, Select, Source, Union, parts
from tieout_engine.sql.expressions import COUNTS, branches_of, has_window
from tieout_engine.sql.flows import read_by
from tieout_engine.sql.operators import LOOKUP

# A table's key, and one of its columns. `ROWS` stands for which rows it has.
Origin = tuple[str, int]


@dataclass(frozen=True)
class Dependence:
    """Says how a value depends on the source tables."""

    # The columns of which it is a weighted sum, and those that bear on it in any other way.
    sums: frozenset[Origin] = frozenset()
    steers: frozenset[Origin] = frozenset()
    # The tables whose rows bring it more than their terms in `sums`, such as a constant or a joined row's amount.
    mixed: frozenset[str] = frozenset()
    # The tables whose rows it adds up, and those of them without whose rows it may be NULL.
    totals: frozenset[str] = frozenset()
    voids: frozenset[str] = frozenset()
    # Its decimals, or None if it is not an exact number.
    scale: int | None = 0
    is_money: bool = False

    def __or__(self, other: "Dependence") -> "Dependence":
        return Dependence(
            self.sums | other.sums,
            self.steers | other.steers,
            self.mixed | other.mixed,
            self.totals | other.totals,
            self.voids | other.voids,
            None if self.scale is None or other.scale is None else max(self.scale, other.scale),
            self.is_money or other.is_money,
        )

    @property
    def origins(self) -> frozenset[Origin]:
        """Returns all that can change the value in a row that stays."""
        return self.steers | {each for each in self.sums if each[1] != ROWS} | _rows_of(self.totals)

    def steered_by(self, origins: Iterable[Origin]) -> "Dependence":
        return replace(self, steers=self.steers.union(origins))

    def stored_with(self, scale: int | None) -> "Dependence":
        """Returns it as it is once it has been rounded to so many decimals, or made something other than exact."""
        if scale is not None and self.scale is not None and scale >= self.scale:
            return self
        return replace(_any_function_of(self.origins, self.mixed | {table for table, _ in self.sums}), scale=scale)


class Shape(NamedTuple):
    """Holds the dependence of each column of a table or a block, and that of its rows."""

    # Under `ROWS` is that of a count of its rows.
    columns: dict[int, Dependence]
    # The tables whose rows make its own, and what else decides which rows it has.
    members: frozenset[str] = frozenset()
    steers: frozenset[Origin] = frozenset()

    @property
    def choosers(self) -> frozenset[Origin]:
        return self.steers | _rows_of(self.members)

    def cell(self, column: int, selectors: Iterable[int]) -> Dependence:
        """Returns the dependence of a column's sum over the rows that some other columns select."""
        return self.columns[column].steered_by(self.steers.union(*(self.columns[n].origins for n in selectors)))


def of_source(key: str, scales: Sequence[int | None]) -> Shape:
    columns = {n: Dependence(frozenset({(key, n)}), scale=scale) for n, scale in [(ROWS, 0), *enumerate(scales)]}
    return Shape(columns, frozenset({key}))


def as_stored(shape: Shape, filled_by: Mapping[int, int], scales: Sequence[int | None]) -> Shape:
    """Returns the shape of a table whose columns are filled from another's. One that is not is made in code."""
    made = of_unknown([shape], 1).columns[0]
    columns = {n: shape.columns[filled_by[n]].stored_with(s) if n in filled_by else made for n, s in enumerate(scales)}
    return shape._replace(columns={ROWS: shape.columns[ROWS], **columns})


def with_money(shape: Shape, amounts: Iterable[int]) -> Shape:
    return shape._replace(columns=shape.columns | {n: replace(shape.columns[n], is_money=True) for n in amounts})


def of_unknown(inputs: Sequence[Shape], width: int) -> Shape:
    """Returns the shape of a table that could be any function of its inputs."""
    steers = frozenset().union(
        *(shape.choosers.union(*(c.origins for c in shape.columns.values())) for shape in inputs)
    )
    return Shape(dict.fromkeys(range(ROWS, width), _any_function_of(steers, ())), steers=steers)


def of_plan(plan: Plan, inputs: Sequence[Shape]) -> Shape:
    shapes: dict[Block, Shape] = {}
    for block in plan.blocks:
        match block:
            case Scan():
                shapes[block] = inputs[block.input]
            case Select():
                shapes[block] = _SelectReader(block, shapes).shape()
            case Group():
                shapes[block] = _of_group(block, shapes[block.members])
            case Union():
                shapes[block] = _of_union([shapes[branch] for branch in block.branches])
            case _:
                shapes[block] = _of_other(block, shapes)
    return shapes[plan.result]


def _of_group(group: Group, members: Shape) -> Shape:
    kept = members.members if group.keys else frozenset()
    columns = {ROWS: _any_function_of((), kept)}
    for number, aggregate in enumerate(group.aggregates):
        member, is_distinct = members.columns[number], aggregate and isinstance(aggregate.this, exp.Distinct)
        if aggregate is None:
            columns[number] = _any_function_of(member.origins, kept)
        elif isinstance(aggregate, exp.Sum) and not is_distinct:
            added = member.totals | members.members
            columns[number] = replace(member.stored_with(member.scale), totals=added, voids=added)
        elif isinstance(aggregate, COUNTS) and not is_distinct:
            count = members.columns[ROWS].steered_by(member.origins)
            columns[number] = replace(count, totals=members.members, scale=0)
        else:
            columns[number] = _any_function_of(member.origins | _rows_of(members.members), members.members)
    return Shape(columns, kept, members.steers.union(*(members.columns[key].origins for key in group.keys)))


def _of_union(branches: Sequence[Shape]) -> Shape:
    return Shape(
        {number: _either(each.columns[number] for each in branches) for number in branches[0].columns},
        frozenset().union(*(each.members for each in branches)),
        frozenset().union(*(each.steers for each in branches)),
    )


def _of_other(block: Block, shapes: dict[Block, Shape]) -> Shape:
    """Returns the shape of constants or of windows, in which any row can bear on any other."""
    steers = frozenset().union(*(shapes[part].choosers for part in parts(block)))
    columns = {
        number: _any_function_of(steers.union(*(shapes[b].columns[n].origins for b, n in read_by(block, number))), ())
        for number in range(ROWS, len(block.columns))
    }
    return Shape(columns, steers=steers)


class _SelectReader:
    def __init__(self, select: Select, shapes: dict[Block, Shape]) -> None:
        self.select, self.shapes = select, shapes
        self.inputs = [shapes[source.block] for source in select.sources]
        self.members = frozenset().union(*(each.members for each in self.inputs))

    def shape(self) -> Shape:
        select, inputs = self.select, self.inputs
        steers = frozenset().union(*(each.steers for each in inputs), *map(self._origins, select.conditions()))
        joins = list(map(_kind_of_join, select.sources))
        if any(map(has_window, select.expressions())) or not set(joins) <= {"", "LEFT"}:
            steers |= _rows_of(self.members)
        # A row that loses its match in an outer join stays, and is NULL where it was not.
        steers = steers.union(*(each.choosers for each, join in zip(inputs, joins, strict=True) if join))
        count = inputs[0].columns[ROWS] if len(inputs) == 1 else _any_function_of((), self.members)
        return Shape({ROWS: count, **dict(enumerate(map(self._value, select.outputs)))}, self.members, steers)

    def _value(self, node: exp.Expr) -> Dependence:
        match node:
            case exp.Paren() | exp.Neg():
                return self._value(node.this)
            case exp.Column() if node.table in [source.alias for source in self.select.sources]:
                index, number = self.select.position_of(node)
                value = self.inputs[index].columns[number]
                joined = (each.members for n, each in enumerate(self.inputs) if n != index)
                return replace(value, mixed=value.mixed.union(*joined))
            case exp.Null():
                return Dependence()
            case exp.Literal() if node.is_number and "e" not in node.name.lower():
                mixed = self.members if Decimal(node.name) else frozenset()
                return Dependence(mixed=mixed, scale=len(node.name.partition(".")[2]))
            case exp.Add() | exp.Sub():
                both = _either(map(self._value, (node.left, node.right)))
                return both.steered_by(_rows_of(both.voids))
            case exp.Mul():
                return self._product(node)
            case exp.Case() | exp.If():
                tests = [node.this, *(arm.this for arm in node.args.get("ifs") or ())]
                chosen = _either(map(self._value, branches_of(node)))
                return chosen.steered_by(origin for test in tests if test for origin in self._origins(test))
            case exp.Coalesce() if all(each.is_number and not each.to_py() for each in node.expressions):
                return replace(_either(map(self._value, branches_of(node))), voids=frozenset())
            case exp.Cast() if node.to.is_type(exp.DataType.Type.DECIMAL) and len(node.to.expressions) == 2:
                return self._value(node.this).stored_with(int(node.to.expressions[1].name))
            case exp.Round() if (decimals := node.args.get("decimals")) and decimals.is_int:
                return self._value(node.this).stored_with(decimals.to_py())
        return _any_function_of(self._origins(node), self.members)

    def _product(self, node: exp.Mul) -> Dependence:
        """Returns the money's dependence, with the other factor as its weight. The contributions follow the money."""
        left, right = self._value(node.left), self._value(node.right)
        if left.is_money == right.is_money or left.scale is None or right.scale is None:
            return _any_function_of(left.origins | right.origins, self.members)
        amount, factor = (left, right) if left.is_money else (right, left)
        return replace(amount.steered_by(factor.origins), scale=left.scale + right.scale)

    def _origins(self, expression: exp.Expr) -> frozenset[Origin]:
        select, found = self.select, set[Origin]()
        for table in expression.find_all(exp.Table):
            if table.name.startswith(LOOKUP):
                found |= self.shapes[select.lookups[int(table.name.removeprefix(LOOKUP))].block].choosers
        for column in expression.find_all(exp.Column):
            for source in (each for each in select.sources + select.lookups if column.table in (each.alias, "")):
                columns = self.shapes[source.block].columns
                found.update(*(columns[n].origins for n, name in enumerate(source.names) if name == column.name))
        return frozenset(found)


def _kind_of_join(source: Source) -> str:
    """Returns words such as "LEFT" or "ANTI", or none for an inner or a cross join."""
    words = (source.join.method, source.join.side, source.join.kind) if source.join else ()
    return " ".join(word for word in words if word not in ("", "INNER", "CROSS", "OUTER"))


def _either(values: Iterable[Dependence]) -> Dependence:
    """Returns the dependence of a choice among values, or of their sum. One that is not exact makes the rest so."""
    merged = Dependence()
    for each in values:
        merged |= each
    return merged


def _any_function_of(origins: Iterable[Origin], tables: Iterable[str]) -> Dependence:
    steers = frozenset(origins)
    return Dependence(steers=steers, mixed=frozenset(tables).union(table for table, _ in steers), scale=None)


def _rows_of(tables: Iterable[str]) -> frozenset[Origin]:
    return frozenset((table, ROWS) for table in tables)
