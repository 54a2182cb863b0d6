"""Evaluates a plan block by block, keeping with each row where it came from.

A block's table has its columns as c0, c1…, the numbers of the rows that each row was made from, and `_origin`:
a hash of all the input rows behind it, which is the same however the rows happen to be ordered.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from sqlglot import exp

from tieout_engine.backends import values
from tieout_engine.sql.blocks import Block, Constants, Group, Plan, Scan, Select, Source, Union, Windowed
from tieout_engine.sql.expressions import POINTERS, RANKINGS, applied_to, as_sql, depends_on_order, function_of
from tieout_engine.sql.flows import ColumnsByBlock
from tieout_engine.sql.operators import LOOKUP, ORIGIN, ROW
from tieout_engine.sql.ties import peers_in
from tieout_engine.tables.contents import Content
from tieout_engine.workspace import Workspace


class TieOrder(NamedTuple):
    """Says how a window orders the rows that its ORDER BY does not tell apart."""

    is_descending: bool = False
    # ROW_NUMBER gives each of them the number of the row this far on. Reversing alone misses the middle one of three.
    rotation: int = 0


class Evaluation:
    """Evaluates each block of a plan into a table. Only the `needed` columns are worked out; the others are NULL."""

    ties = TieOrder()

    def __init__(self, plan: Plan, inputs: Sequence[Content], needed: ColumnsByBlock, space: Workspace) -> None:
        self.plan, self.inputs, self.needed, self.space = plan, inputs, needed, space
        self.relations: dict[Block, str] = {}
        self._tables: list[str] = []
        self._types: dict[Block, list[str]] = {}
        for block in plan.blocks:
            self.relations[block] = self._evaluate(block)

    @property
    def result(self) -> str:
        return self.relations[self.plan.result]

    def drop(self) -> None:
        """Drops the evaluation's tables, to free their memory before the session ends."""
        for table in self._tables:
            self.space.rows(f"DROP TABLE {table}")

    def types(self, block: Block) -> list[str]:
        if block not in self._types:
            self._types[block] = list(self.space.types(self.relations[block]).values())[: len(block.columns)]
        return self._types[block]

    def named(self, source: Source, *, with_origin: bool = True) -> str:
        """Returns SQL for a source's block, with its columns under the names that the query uses."""
        needed = self.needed[source.block]
        columns = [f"c{n} AS {values.name(name)}" for n, name in enumerate(source.names) if n in needed]
        hidden = [f"_row AS {ROW}", f"_origin AS {ORIGIN}", *self._passed_on(source.block)] if with_origin else []
        return f"(SELECT {', '.join(columns + hidden) or 'NULL'} FROM {self.relations[source.block]})"

    def packed(self, source: Source) -> str:
        """Returns SQL for a source's columns as one struct, which has the source's alias."""
        alias, names = values.name(source.alias), [ROW, *(source.names[n] for n in self.needed[source.block])]
        return f"struct_pack({', '.join(f'{alias}.{values.name(name)}' for name in dict.fromkeys(names))}) AS {alias}"

    def lookups(self, select: Select) -> str:
        tables = [f"{LOOKUP}{n} AS {self.named(each, with_origin=False)}" for n, each in enumerate(select.lookups)]
        return f"WITH {', '.join(tables)} " if tables else ""

    def joined(self, sources: Sequence[Source]) -> str:
        clauses = [] if sources and sources[0].join is None else ["FROM (SELECT 1 AS _tieout_nothing)"]
        for source in sources:
            table = f"{self.named(source)} AS {values.name(source.alias)}"
            if source.join is None:
                clauses.append(f"FROM {table}")
            else:
                on = self._sql(source.join.args.get("on") or exp.true())
                clauses.append(f"{source.join.side} JOIN {table} ON {on}")
        return " ".join(clauses)

    def _sql(self, expression: exp.Expr) -> str:
        return as_sql(expression)

    def _extra(self, block: Block) -> list[str]:
        """Returns more columns for a block's table. A subclass can add some."""
        return []

    def _passed_on(self, block: Block) -> list[str]:
        """Returns the extra columns, under the names by which a later block reads them."""
        return []

    def _columns(self, block: Block, sql_of: Callable[[int], str]) -> list[str]:
        listed = (f"{sql_of(n) if n in self.needed[block] else 'NULL'} AS c{n}" for n in range(len(block.columns)))
        return [*listed, *self._extra(block)]

    def _evaluate(self, block: Block) -> str:
        match block:
            case Scan():
                columns = ", ".join(["*", f"hash({block.input}, _row) AS _origin", *self._extra(block)])
                return f"(SELECT {columns} FROM {self.inputs[block.input].relation})"
            case Constants():
                query = self._constants(block)
            case Select():
                query = self._select(block)
            case Group():
                query = self._group(block)
            case Windowed():
                query = self._windowed(block)
            case Union():
                query = self._union(block)
        self._tables.append(self.space.table(query))
        return f"(SELECT *, rowid AS _row FROM {self._tables[-1]})"

    def _constants(self, block: Constants) -> str:
        def kept(row: exp.Expr) -> str:
            return ", ".join(
                as_sql(each) if n in self.needed[block] else "NULL" for n, each in enumerate(row.expressions)
            )

        rows = f"VALUES {', '.join(f'({kept(row)})' for row in block.rows)}" if block.rows else as_sql(block.query)
        columns = ", ".join(["*", *self._extra(block), "hash(row_number() OVER ()) AS _origin"])
        return f"SELECT {columns} FROM ({rows}) v({column_list(block)})"

    def _select(self, select: Select) -> str:
        origins = [f"{values.name(source.alias)}.{ORIGIN}" for source in select.sources]
        origin = f"hash({', '.join(['0', *origins])})"
        columns = self._columns(select, lambda n: self._sql(select.outputs[n]))
        columns += [f"{values.name(source.alias)}.{ROW} AS _from{n}" for n, source in enumerate(select.sources)]
        clauses = [
            f"{self.lookups(select)}SELECT {', '.join(columns)}, {origin} AS _origin",
            self.joined(select.sources),
        ]
        if select.where is not None:
            clauses.append(f"WHERE {self._sql(select.where)}")
        if select.qualify is not None:
            clauses.append(f"QUALIFY {self._sql(with_ties_broken(select.qualify, origin, self.ties))}")
        return " ".join(clauses)

    def _group(self, group: Group) -> str:
        def column(n: int) -> str:
            function = group.aggregates[n]
            return self._sql(applied_to(function, exp.var(f"m.c{n}"))) if function else f"m.c{n}"

        columns = self._columns(group, column)
        columns += ["count(*) AS _count", "sum(m._origin) AS _hashes", "hash(count(*), sum(m._origin)) AS _origin"]
        keys = ", ".join(f"m.c{number}" for number in group.keys)
        return f"SELECT {', '.join(columns)} FROM {self.relations[group.members]} m GROUP BY {keys or '()'}"

    def _windowed(self, block: Windowed) -> str:
        """Returns SQL for a block's windows, each with the row that it was taken from or the hash of its frame."""
        hidden = ["m._row AS _from0", "m._origin"]
        for n in sorted(self.needed[block]):
            if (window := block.windows[n]) is None or isinstance(function := function_of(window), RANKINGS):
                continue
            if isinstance(function, POINTERS):
                hidden.append(f"{self._pointed_at(block, n, 'm._row')} AS _at{n}")
            else:
                hidden.append(f"{self._over(window, None, 'sum(m._origin)')} AS _hashes{n}")
            if isinstance(function, exp.Min | exp.Max):
                candidate = f"CASE WHEN m.c{n} IS NOT NULL THEN {{v: m.c{n}, o: m._origin, r: m._row}} END"
                hidden.append(f"({self._over(window, candidate)}).r AS _at{n}")

        def column(n: int) -> str:
            return self._over(stated, f"m.c{n}") if (stated := block.windows[n]) else f"m.c{n}"

        return f"SELECT {', '.join(self._columns(block, column) + hidden)} FROM {self.relations[block.members]} m"

    def _pointed_at(self, block: Windowed, n: int, value: str) -> str:
        """Returns SQL for `value` in the row from which a LAG or its like takes column `n`."""
        window = block.windows[n]
        assert window
        skips_nulls = isinstance(window.this, exp.IgnoreNulls)
        return self._over(window, f"CASE WHEN m.c{n} IS NOT NULL THEN {value} END" if skips_nulls else value)

    def _over(self, window: exp.Window, argument: str | None, call: str = "") -> str:
        """Returns SQL for the window's function of another argument, or else for another `call` over the same rows."""
        changed = applied_to(window, exp.var(argument)) if argument else over_frame(window, call)
        return self._sql(with_ties_broken(changed, "m._origin", self.ties, like=window))

    def _union(self, union: Union) -> str:
        columns = ", ".join(self._columns(union, "c{}".format))
        return " UNION ALL ".join(
            f"SELECT {columns}, {n} AS _branch, b._row AS _from0, hash({n}, b._origin) AS _origin "
            f"FROM {self.relations[branch]} b"
            for n, branch in enumerate(union.branches)
        )


def column_list(block: Block) -> str:
    return ", ".join(f"c{number}" for number in range(len(block.columns)))


def with_ties_broken(expression: exp.Expr, origin: str, ties: TieOrder, like: exp.Window | None = None) -> exp.Expr:
    """Returns the expression with `origin` as each window's last sort key. `like` is a window to keep step with."""
    whole = exp.Paren(this=expression.copy())
    for window in [each for each in whole.find_all(exp.Window) if depends_on_order(like or each)]:
        stated = window.copy()
        window.set("order", window.args.get("order") or exp.Order())
        last_key = exp.Ordered(this=exp.var(origin), desc=ties.is_descending, nulls_first=False)
        window.args["order"].append("expressions", last_key)
        if ties.rotation and isinstance(window.this, exp.RowNumber):
            rank, peers = as_sql(over_frame(stated, "rank()")), as_sql(peers_in(stated))
            window.replace(exp.var(f"({rank} + ({as_sql(window)} - {rank} + {ties.rotation}) % {peers})"))
    return whole.this.pop()  # type: ignore[no-any-return]


def over_frame(window: exp.Expr, call: str) -> exp.Expr:
    """Returns a window that calls another function over the same rows."""
    window = window.copy()
    window.set("this", exp.var(call))
    return window
