"""Evaluates a plan block by block, keeping with each row where it came from.

A block's table has its columns as c0, c1…, the numbers of the rows that each row was made from, and `_origin`:
a hash of all the input rows behind it, which is the same however the rows happen to be ordered.
"""

from collections.abc import Sequence
from enum import Enum, auto

from sqlglot import exp

from lineage_app.rows import values
from lineage_app.rows.contents import Content
from lineage_app.rows.workspace import Workspace
from lineage_app.sql.blocks import Block, Group, Plan, Scan, Select, Source, Union, parts
from lineage_app.sql.planner import LOOKUP

ROW, ORIGIN = "_tieout_row", "_tieout_origin"


class Ties(Enum):
    """How ROW_NUMBER treats rows that its ORDER BY does not tell apart."""

    ASCENDING = auto()
    DESCENDING = auto()
    # All get one number. Reversing alone would miss the middle one of three.
    ALIKE = auto()


class Evaluation:
    def __init__(
        self,
        plan: Plan,
        inputs: Sequence[Content],
        space: Workspace,
        ties: Ties = Ties.ASCENDING,
        reusing: "Evaluation | None" = None,
    ) -> None:
        self.plan, self.inputs, self.space, self.ties = plan, inputs, space, ties
        self.relations: dict[Block, str] = {}
        for block in plan.blocks:
            unaffected = reusing and all(self.relations[part] == reusing.relations[part] for part in parts(block))
            if reusing and unaffected and not (isinstance(block, Select) and block.can_tie):
                self.relations[block] = reusing.relations[block]
            else:
                self.relations[block] = self._evaluate(block)

    @property
    def result(self) -> str:
        return self.relations[self.plan.result]

    def named(self, source: Source, *, with_origin: bool = True) -> str:
        """A source's block, with its columns under the names that the SQL uses."""
        columns = [f"c{number} AS {values.name(name)}" for number, name in enumerate(source.block.columns)]
        hidden = [f"_row AS {ROW}", f"_origin AS {ORIGIN}"] if with_origin else []
        return f"(SELECT {', '.join(columns + hidden)} FROM {self.relations[source.block]})"

    def lookups(self, select: Select) -> str:
        tables = [f"{LOOKUP}{n} AS {self.named(each, with_origin=False)}" for n, each in enumerate(select.lookups)]
        return f"WITH {', '.join(tables)} " if tables else ""

    def _evaluate(self, block: Block) -> str:
        match block:
            case Scan():
                return f"(SELECT *, hash({block.input}, _row) AS _origin FROM {self.inputs[block.input].relation})"
            case Select():
                query = self._select(block)
            case Group():
                query = self._group(block)
            case Union():
                query = self._union(block)
        return f"(SELECT *, rowid AS _row FROM {self.space.table(query)})"

    def _select(self, select: Select) -> str:
        origin = origin_of(select)
        columns = [f"{self._sql(output, origin)} AS c{number}" for number, output in enumerate(select.outputs)]
        columns += [f"{values.name(source.alias)}.{ROW} AS _from{n}" for n, source in enumerate(select.sources)]
        # A row's number is part of its origin, so that a tie shows even where the totals come out the same.
        columns.append(origin_of(select, [self._sql(select.outputs[n], origin) for n in select.numbered_outputs]))
        clauses = [f"{self.lookups(select)}SELECT {', '.join(columns)} AS _origin"]
        for source in select.sources:
            table = f"{self.named(source)} AS {values.name(source.alias)}"
            if source.join is None:
                clauses.append(f"FROM {table}")
            else:
                on = source.join.args.get("on") or exp.true()
                clauses.append(f"{source.join.side} JOIN {table} ON {self._sql(on, origin)}")
        for keyword, condition in (("WHERE", select.where), ("QUALIFY", select.qualify)):
            if condition is not None:
                clauses.append(f"{keyword} {self._sql(condition, origin)}")
        return " ".join(clauses)

    def _group(self, group: Group) -> str:
        columns = [f"{_aggregated(each, f'm.c{n}')} AS c{n}" for n, each in enumerate(group.aggregates)]
        columns += ["count(*) AS _count", "sum(m._origin) AS _hashes", "hash(count(*), sum(m._origin)) AS _origin"]
        keys = ", ".join(f"m.c{number}" for number in group.keys)
        return f"SELECT {', '.join(columns)} FROM {self.relations[group.members]} m GROUP BY {keys or '()'}"

    def _union(self, union: Union) -> str:
        return " UNION ALL ".join(
            f"SELECT {column_list(union)}, {n} AS _branch, b._row AS _from0, hash({n}, b._origin) AS _origin "
            f"FROM {self.relations[branch]} b"
            for n, branch in enumerate(union.branches)
        )

    def _sql(self, expression: exp.Expr, origin: str) -> str:
        expression = expression.copy()
        for window in list(expression.find_all(exp.Window)):
            if not isinstance(window.this, exp.RowNumber):
                continue
            if self.ties is Ties.ALIKE:
                window.set("this", exp.Rank())
            else:
                last_key = exp.Ordered(this=exp.var(origin), desc=self.ties is Ties.DESCENDING, nulls_first=False)
                window.set("order", window.args.get("order") or exp.Order())
                window.args["order"].append("expressions", last_key)
        return as_sql(expression)


def as_sql(expression: exp.Expr) -> str:
    return expression.sql("duckdb", identify=True, comments=False)


def origin_of(select: Select, numbers: Sequence[str] = ()) -> str:
    sources = (f"{values.name(source.alias)}.{ORIGIN}" for source in select.sources)
    return f"hash({', '.join(['0', *sources, *numbers])})"


def column_list(block: Block) -> str:
    return ", ".join(f"c{number}" for number in range(len(block.columns)))


def _aggregated(aggregate: exp.AggFunc | None, column: str) -> str:
    if aggregate is None:
        return column
    applied, argument = aggregate.copy(), exp.var(column)
    applied.set("this", exp.Distinct(expressions=[argument]) if isinstance(applied.this, exp.Distinct) else argument)
    return as_sql(applied)
