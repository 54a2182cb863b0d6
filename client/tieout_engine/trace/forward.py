"""Evaluates a plan block by block, keeping with each row where it came from.

A block's table has its columns as c0, c1…, the numbers of the rows that each row was made from, and `_origin`:
a hash of all the input rows behind it, which is the same however the rows happen to be ordered.
"""

from collections.abc import Sequence
from enum import Enum, auto

from sqlglot import exp

from tieout_engine.backends import values
from tieout_engine.sql.blocks import (
    Block,
    Constants,
    Group,
    Plan,
    Scan,
    Select,
    Source,
    Union,
    Windowed,
    can_tie,
    parts,
)
from tieout_engine.sql.expressions import POINTERS, RANKINGS, applied_to, depends_on_order, function_of, own_nodes
from tieout_engine.sql.operators import LOOKUP, ORIGIN
from tieout_engine.sql.ties import counts_among_ties
from tieout_engine.tables.contents import Content
from tieout_engine.workspace import Workspace

ROW = "_tieout_row"


class Ties(Enum):
    """How a window treats rows that its ORDER BY does not tell apart."""

    ASCENDING = auto()
    DESCENDING = auto()
    # ROW_NUMBER gives them all one number. Reversing alone would miss the middle one of three.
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
            if reusing and unaffected and not can_tie(block):
                self.relations[block] = reusing.relations[block]
            else:
                self.relations[block] = self._evaluate(block)

    @property
    def result(self) -> str:
        return self.relations[self.plan.result]

    def types(self, block: Block) -> list[str]:
        return list(self.space.types(self.relations[block]).values())[: len(block.columns)]

    def named(self, source: Source, *, with_origin: bool = True) -> str:
        """A source's block, with its columns under the names that the SQL uses."""
        columns = [f"c{number} AS {values.name(name)}" for number, name in enumerate(source.names)]
        hidden = [f"_row AS {ROW}", f"_origin AS {ORIGIN}"] if with_origin else []
        return f"(SELECT {', '.join(columns + hidden)} FROM {self.relations[source.block]})"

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
                clauses.append(f"{source.join.side} JOIN {table} ON {as_sql(source.join.args.get('on') or exp.true())}")
        return " ".join(clauses)

    def counts_among_ties(self, block: Block) -> bool:
        """On any row, kept or not: the window's value may be what decided that."""
        if isinstance(block, Windowed):
            calls = [applied_to(each, exp.var(f"m.c{n}")) for n, each in enumerate(block.windows) if each]
            rows = f"SELECT 1 FROM {self.relations[block.members]} m"
        elif isinstance(block, Select) and block.qualify:
            calls = list(own_nodes(block.qualify))
            rows = (
                f"{self.lookups(block)}SELECT 1 {self.joined(block.sources)} WHERE {as_sql(block.where or exp.true())}"
            )
        else:
            return False
        conditions = filter(None, (counts_among_ties(each) for each in calls if isinstance(each, exp.Window)))
        return any(self.space.count(f"{rows} QUALIFY {as_sql(each)}") for each in conditions)

    def _evaluate(self, block: Block) -> str:
        match block:
            case Scan():
                return f"(SELECT *, hash({block.input}, _row) AS _origin FROM {self.inputs[block.input].relation})"
            case Constants():
                rows = f"(VALUES {', '.join(map(as_sql, block.rows))}) v({column_list(block)})"
                query = f"SELECT *, hash(row_number() OVER ()) AS _origin FROM {rows}"
            case Select():
                query = self._select(block)
            case Group():
                query = self._group(block)
            case Windowed():
                query = self._windowed(block)
            case Union():
                query = self._union(block)
        return f"(SELECT *, rowid AS _row FROM {self.space.table(query)})"

    def _select(self, select: Select) -> str:
        origin = origin_of(select)
        columns = [f"{as_sql(output)} AS c{number}" for number, output in enumerate(select.outputs)]
        columns += [f"{values.name(source.alias)}.{ROW} AS _from{n}" for n, source in enumerate(select.sources)]
        clauses = [
            f"{self.lookups(select)}SELECT {', '.join(columns)}, {origin} AS _origin",
            self.joined(select.sources),
        ]
        for keyword, condition in (("WHERE", select.where), ("QUALIFY", select.qualify)):
            if condition is not None:
                clauses.append(f"{keyword} {as_sql(with_ties_broken(condition, origin, self.ties))}")
        return " ".join(clauses)

    def _group(self, group: Group) -> str:
        columns = [
            f"{as_sql(applied_to(each, exp.var(f'm.c{n}'))) if each else f'm.c{n}'} AS c{n}"
            for n, each in enumerate(group.aggregates)
        ]
        columns += ["count(*) AS _count", "sum(m._origin) AS _hashes", "hash(count(*), sum(m._origin)) AS _origin"]
        keys = ", ".join(f"m.c{number}" for number in group.keys)
        return f"SELECT {', '.join(columns)} FROM {self.relations[group.members]} m GROUP BY {keys or '()'}"

    def _windowed(self, block: Windowed) -> str:
        """Beside each window's value is the row that it was taken from, or the hash of the rows in its frame."""
        columns, hidden, origin = [], ["m._row AS _from0"], ["m._origin"]
        for n, stated in enumerate(block.windows):
            if stated is None:
                columns.append(f"m.c{n}")
                continue
            window, function = with_ties_broken(stated, "m._origin", self.ties), function_of(stated)
            columns.append(f"{(behind := _over(window, f'm.c{n}'))} AS c{n}")
            if isinstance(function, POINTERS):
                skips_nulls = isinstance(stated.this, exp.IgnoreNulls)
                row = f"CASE WHEN {f'm.c{n} IS NOT NULL' if skips_nulls else 'TRUE'} THEN m.{{}} END"
                hidden.append(f"{_over(window, row.format('_row'))} AS _at{n}")
                behind = _over(window, row.format("_origin"))
            elif not isinstance(function, RANKINGS):
                hidden.append(f"{(behind := over_frame(window, 'sum(m._origin)'))} AS _hashes{n}")
            if isinstance(function, exp.Min | exp.Max):
                candidate = f"CASE WHEN m.c{n} IS NOT NULL THEN {{v: m.c{n}, o: m._origin, r: m._row}} END"
                hidden.append(f"({_over(window, candidate)}).r AS _at{n}")
            # Part of the origin, so that a tie shows even where the totals come out the same.
            origin += [behind] if depends_on_order(stated) else []
        selected = ", ".join([*columns, *hidden, f"hash({', '.join(origin)}) AS _origin"])
        return f"SELECT {selected} FROM {self.relations[block.members]} m"

    def _union(self, union: Union) -> str:
        return " UNION ALL ".join(
            f"SELECT {column_list(union)}, {n} AS _branch, b._row AS _from0, hash({n}, b._origin) AS _origin "
            f"FROM {self.relations[branch]} b"
            for n, branch in enumerate(union.branches)
        )


def as_sql(expression: exp.Expr) -> str:
    return expression.sql("duckdb", identify=True, comments=False)


def origin_of(select: Select) -> str:
    return f"hash({', '.join(['0', *(f'{values.name(source.alias)}.{ORIGIN}' for source in select.sources)])})"


def column_list(block: Block) -> str:
    return ", ".join(f"c{number}" for number in range(len(block.columns)))


def with_ties_broken(expression: exp.Expr, origin: str, ties: Ties) -> exp.Expr:
    expression = expression.copy()
    for window in filter(depends_on_order, list(expression.find_all(exp.Window))):
        if ties is Ties.ALIKE and isinstance(window.this, exp.RowNumber):
            window.set("this", exp.Rank())
        else:
            window.set("order", window.args.get("order") or exp.Order())
            last_key = exp.Ordered(this=exp.var(origin), desc=ties is Ties.DESCENDING, nulls_first=False)
            window.args["order"].append("expressions", last_key)
    return expression


def over_frame(window: exp.Expr, call: str) -> str:
    """Another function, over the same rows."""
    window = window.copy()
    window.set("this", exp.var(call))
    return as_sql(window)


def _over(window: exp.Expr, argument: str) -> str:
    return as_sql(applied_to(window, exp.var(argument)))
