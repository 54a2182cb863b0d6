"""Takes weights on a plan's result back to its inputs, one block at a time."""

from collections import defaultdict
from collections.abc import Mapping

from sqlglot import exp

from lineage_app.rows import values
from lineage_app.rows.forward import ROW, Evaluation, as_sql, origin_of
from lineage_app.rows.verdicts import Check
from lineage_app.rows.weights import Demand, Passage, Weights, summed
from lineage_app.sql.blocks import Block, Group, Scan, Select, Union, is_amount
from lineage_app.sql.coverage import function_name
from lineage_app.sql.terms import Kind, Term, terms_of


def follow_back(forward: Evaluation, demand: Demand, amounts: Mapping[Block, set[int]]) -> Passage:
    return _Backward(forward, amounts).run(demand)


def _not_a_sum(construct: str) -> str:
    return f"The amount goes through {construct}, so it is not a sum of rows that Tieout can list."


class _Backward:
    def __init__(self, forward: Evaluation, amounts: Mapping[Block, set[int]]) -> None:
        self.forward, self.space, self.amounts = forward, forward.space, amounts
        self.passage = Passage()
        self.waiting: dict[Block, dict[int, list[Weights]]] = defaultdict(lambda: defaultdict(list))

    def run(self, demand: Demand) -> Passage:
        for column, weights in demand.items():
            self.waiting[self.forward.plan.result][column].append(weights)
        for block in reversed(self.forward.plan.blocks):
            for column, several in self.waiting[block].items():
                weights = Weights.added_up(several)
                match block:
                    case Scan():
                        self.passage.inputs.setdefault(block.input, {})[column] = weights.in_file(self.space)
                    case Select():
                        self._select(block, column, weights)
                    case Group():
                        self._group(block, column, weights)
                    case Union():
                        self._union(block, column, weights)
        return self.passage

    def _union(self, union: Union, column: int, weights: Weights) -> None:
        rows = self.space.table(
            f"SELECT cell, _branch, _from0, weight "
            f"FROM ({weights.query}) JOIN {self.forward.relations[union]} USING (_row)"
        )
        for number, branch in enumerate(union.branches):
            query = f"SELECT cell, _from0 AS _row, weight FROM {rows} WHERE _branch = {number}"
            self.waiting[branch][column].append(Weights(query, weights.scale))

    def _group(self, group: Group, column: int, weights: Weights) -> None:
        relation = self.forward.relations[group]
        if construct := _other_than_a_sum(group.aggregates[column], self.space.types(relation)[f"c{column}"]):
            self.passage.stop(weights.cells(self.space), _not_a_sum(construct))
            return
        groups = self.space.table(f"SELECT cell, weight, g.* FROM ({weights.query}) JOIN {relation} g USING (_row)")
        same_keys = values.all_same([f"g.c{n}" for n in group.keys], [f"m.c{n}" for n in group.keys])
        members = self.space.table(
            f"SELECT cell, weight, g._row AS _group, m._row, m._origin, m.c{column} IS NOT NULL AS counts "
            f"FROM {groups} g JOIN {self.forward.relations[group.members]} m ON {same_keys}"
        )
        differing = self.space.rows(
            f"SELECT DISTINCT cell FROM (SELECT cell, _row, _count, _hashes FROM {groups} "
            f"EXCEPT SELECT cell, _group, count(*), sum(_origin) FROM {members} GROUP BY ALL)"
        )
        self.passage.fail(Check.MEMBERS, (cell for (cell,) in differing))
        query = f"SELECT cell, _row, weight FROM {members} WHERE counts"
        self.waiting[group.members][column].append(Weights(query, weights.scale))

    def _select(self, select: Select, column: int, weights: Weights) -> None:
        terms = terms_of(select.outputs[column], lambda side: is_amount(side, select, self.amounts))
        rows = self._rows_with_terms(select, terms, weights)
        differing = self.space.rows(f"SELECT DISTINCT cell FROM {rows} WHERE NOT same_origin")
        self.passage.fail(Check.MEMBERS, (cell for (cell,) in differing))
        types = self.space.types(rows)
        for number, term in enumerate(terms):
            source, position = select.position_of(term.column) if term.column else (None, 0)
            product, scale = [f"{term.sign} * weight"], weights.scale
            for name in (f"m{number}_{n}" for n in range(len(_multipliers(term)))):
                value, decimals = values.as_decimal(name, types[name])
                product.append(value)
                scale += decimals
            row = "NULL" if source is None else f"_from{source}"
            query = f"SELECT cell, {row} AS _row, {' * '.join(product)} AS weight FROM {rows} WHERE applies{number}"
            if source is not None:
                self.waiting[select.sources[source].block][position].append(Weights(query, scale))
            self._account_for(term, Weights(query, scale))

    def _rows_with_terms(self, select: Select, terms: list[Term], weights: Weights) -> str:
        """The wanted rows, joined again to the rows that they were made from, with each term worked out."""
        origin = origin_of(select, [f"_tieout_b.c{number}" for number in select.numbered_outputs])
        columns = ["_tieout_w.cell", "_tieout_w.weight", f"_tieout_b._origin = {origin} AS same_origin"]
        joins = [f"({weights.query}) _tieout_w JOIN {self.forward.relations[select]} _tieout_b USING (_row)"]
        for number, source in enumerate(select.sources):
            alias = values.name(source.alias)
            columns.append(f"_tieout_b._from{number}")
            joins.append(f"LEFT JOIN {self.forward.named(source)} {alias} ON {alias}.{ROW} = _tieout_b._from{number}")
        for number, term in enumerate(terms):
            columns.append(f"{_guarded(exp.true(), term)} AS applies{number}")
            columns += [f"{_guarded(each, term)} AS m{number}_{n}" for n, each in enumerate(_multipliers(term))]
        return self.space.table(f"{self.forward.lookups(select)}SELECT {', '.join(columns)} FROM {' '.join(joins)}")

    def _account_for(self, term: Term, weights: Weights) -> None:
        passage = self.passage
        if term.kind is Kind.OPAQUE:
            passage.stop(weights.cells(self.space), _not_a_sum(term.remark))
        elif term.kind is Kind.ROUNDING:
            passage.rounding = summed([passage.rounding, weights.totals(self.space)])
        elif term.kind is Kind.CONSTANT:
            others_than_zero = Weights(f"FROM ({weights.query}) WHERE weight <> 0")
            passage.constants = summed([passage.constants, others_than_zero.totals(self.space)])
        elif term.remark:
            for cell in weights.cells(self.space):
                passage.notes.setdefault(cell, []).append(term.remark)


def _other_than_a_sum(aggregate: exp.AggFunc | None, kind: str) -> str | None:
    if aggregate is None:
        return "GROUP BY or DISTINCT on the amount itself"
    if not isinstance(aggregate, exp.Sum):
        return function_name(aggregate)
    if isinstance(aggregate.this, exp.Distinct):
        return "SUM(DISTINCT …)"
    return "a sum in floating point" if values.is_float(kind) else None


def _multipliers(term: Term) -> tuple[exp.Expr, ...]:
    """A column's own value is left to the block that it comes from."""
    if term.kind is Kind.OPAQUE:
        return ()
    return term.factors if term.kind is Kind.COLUMN else (*term.factors, term.value)


def _guarded(expression: exp.Expr, term: Term) -> str:
    """Nested, so that nothing is evaluated on a row where the original would not have evaluated it."""
    sql = as_sql(expression)
    for guard in reversed(term.guards):
        sql = f"CASE WHEN {as_sql(guard)} THEN {sql} END"
    return sql
