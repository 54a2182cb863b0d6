"""Takes weights on a plan's result back to its inputs, one block at a time."""

from collections import defaultdict

from sqlglot import exp

from tieout_engine.backends import values
from tieout_engine.sql.blocks import Block, Constants, Group, Scan, Select, Union, Windowed
from tieout_engine.sql.coverage import function_name
from tieout_engine.sql.expressions import COUNTS, POINTERS, RANKINGS, function_of, sort_order
from tieout_engine.sql.flows import Flows
from tieout_engine.sql.operators import ONE_OF_SEVERAL, ORIGIN
from tieout_engine.sql.terms import Kind, Term, is_indicator, terms_of
from tieout_engine.trace.forward import ROW, Evaluation, Ties, as_sql, over_frame, with_ties_broken
from tieout_engine.trace.weights import ROWS, SIDE, Demand, Passage, Weights, summed
from tieout_engine.verdicts import Check


def follow_back(forward: Evaluation, demand: Demand, flows: Flows) -> Passage:
    return _Backward(forward, flows).run(demand)


class _Backward:
    def __init__(self, forward: Evaluation, flows: Flows) -> None:
        self.forward, self.space, self.flows = forward, forward.space, flows
        self.passage = Passage()
        self.waiting: dict[Block, dict[int, list[Weights]]] = defaultdict(lambda: defaultdict(list))

    def run(self, demand: Demand) -> Passage:
        for column, weights in demand.items():
            self.waiting[self.forward.plan.result][column].append(weights)
        for block in reversed(self.forward.plan.blocks):
            for column, several in self.waiting[block].items():
                weights = Weights.added_up(several)
                self.passage.is_inexact |= column != ROWS and values.is_float(self.forward.types(block)[column])
                match block:
                    case Scan():
                        self.passage.inputs.setdefault(block.input, {})[column] = weights.in_file(self.space)
                    case Constants():
                        self._set_aside(Kind.CONSTANT, self._worth(block, column, weights))
                        is_amount = "TRUE" if column == ROWS else _is_amount(f"b.c{column}")
                        self._note_weightless(f"{self._on(block, weights)} WHERE {is_amount}")
                    case Select():
                        self._select(block, column, weights)
                    case Group():
                        self._group(block, column, weights)
                    case Windowed():
                        self._windowed(block, column, weights)
                    case Union():
                        self._union(block, column, weights)
        return self.passage

    def _on(self, block: Block, weights: Weights) -> str:
        return f"({weights.query}) JOIN {self.forward.relations[block]} b USING (_row)"

    def _worth(self, block: Block, column: int, weights: Weights) -> Weights:
        return weights.times(self.forward.relations[block], column, self.forward.types(block))

    def _set_aside(self, kind: Kind, amounts: Weights) -> None:
        """What the rows further back do not account for."""
        passage, totals = self.passage, amounts.where("weight <> 0").totals(self.space)
        passage.is_inexact |= amounts.is_inexact
        if kind is Kind.ROUNDING:
            passage.rounding = summed([passage.rounding, totals])
        elif kind is Kind.CONSTANT:
            passage.constants = summed([passage.constants, totals])
        else:
            passage.opaque = summed([passage.opaque, totals])

    def _note_weightless(self, constants: str) -> None:
        """No total shows a constant that has no weight. `constants` has the weights on those that are amounts."""
        cells = Weights(f"SELECT cell, weight FROM {constants}").where("weight = 0").cells(self.space)
        self.passage.weightless_constants |= {cell % SIDE for cell in cells}

    def _not_a_sum(self, block: Block, column: int, weights: Weights, why: str) -> None:
        self._set_aside(Kind.OPAQUE, self._worth(block, column, weights))
        self.passage.not_sums |= dict.fromkeys(weights.where("weight <> 0").cells(self.space), why)

    def _union(self, union: Union, column: int, weights: Weights) -> None:
        rows = self.space.table(f"SELECT cell, _branch, _from0, weight FROM {self._on(union, weights)}")
        for number, branch in enumerate(union.branches):
            query = f"SELECT cell, _from0 AS _row, weight FROM {rows} WHERE _branch = {number}"
            self.waiting[branch][column].append(weights.moved(query))

    def _group(self, group: Group, column: int, weights: Weights) -> None:
        groups = self.space.table(f"SELECT cell, weight, b.* FROM {self._on(group, weights)}")
        same_keys = values.all_same([f"g.c{n}" for n in group.keys], [f"m.c{n}" for n in group.keys])
        value = "1 AS value, 1 AS result" if column == ROWS else f"m.c{column} AS value, g.c{column} AS result"
        members = (
            f"(SELECT cell, weight, g._row AS _group, m._row, m._origin, {value} "
            f"FROM {groups} g JOIN {self.forward.relations[group.members]} m ON {same_keys})"
        )
        differing = self.space.rows(
            f"SELECT DISTINCT cell FROM (SELECT cell, _row, _count, _hashes FROM {groups} WHERE _count > 0 "
            f"EXCEPT SELECT cell, _group, count(*), sum(_origin) FROM {members} GROUP BY ALL)"
        )
        self.passage.fail(Check.MEMBERS, (cell for (cell,) in differing))
        if column == ROWS:
            self._not_a_sum(group, column, weights, "a count of groups")
            self.waiting[group.members][ROWS].append(weights.moved(f"FROM {members}").zeroed())
            return
        function = group.aggregates[column]
        is_distinct = function is not None and isinstance(function.this, exp.Distinct)
        if function is None or isinstance(function, exp.Min | exp.Max):
            self._credit_one(group, column, weights, f"{members} WHERE value = result")
        elif isinstance(function, exp.Sum) and is_distinct:
            self._credit_one(group, column, weights, f"{members} WHERE value IS NOT NULL")
        else:
            self._spread(group, column, weights, members, function)

    def _credit_one(self, group: Group, column: int, weights: Weights, candidates: str) -> None:
        equal = "PARTITION BY cell, _group, value"
        chosen = self.space.table(
            f"SELECT cell, _row, weight, count(*) OVER ({equal}) AS equals FROM {candidates} "
            f"QUALIFY row_number() OVER ({equal} ORDER BY _origin) = 1"
        )
        self.passage.note(Weights(f"FROM {chosen} WHERE equals > 1").cells(self.space), ONE_OF_SEVERAL)
        self.waiting[group.members][column].append(weights.moved(f"SELECT cell, _row, weight FROM {chosen}"))

    def _spread(self, block: Group | Windowed, column: int, weights: Weights, members: str, function: exp.Expr) -> None:
        """Over the rows that an aggregate took in. `members` has each one's weight, and its `value`."""
        rows = block.members
        is_flag = isinstance(rows, Select) and is_indicator(rows.outputs[column])
        counts_flags = isinstance(function, exp.CountIf) or (isinstance(function, exp.Sum) and is_flag)
        counted = "CAST(value AS BOOLEAN)" if counts_flags else "value IS NOT NULL"
        spread = weights.moved(f"SELECT cell, _row, weight FROM {members} WHERE {counted}")
        if isinstance(function.this, exp.Distinct) or not isinstance(function, (exp.Sum, *COUNTS)):
            what = function_name(function) + "(DISTINCT …)" * isinstance(function.this, exp.Distinct)
            self._not_a_sum(block, column, weights, what)
            self.waiting[rows][ROWS if is_flag else column].append(spread.zeroed())
        else:
            self.waiting[rows][ROWS if counts_flags or isinstance(function, COUNTS) else column].append(spread)

    def _windowed(self, block: Windowed, column: int, weights: Weights) -> None:
        window = None if column == ROWS else block.windows[column]
        own = weights.moved(f"SELECT cell, _from0 AS _row, weight FROM {self._on(block, weights)}")
        if window is None:
            self.waiting[block.members][column].append(own)
        elif isinstance(function := function_of(window), RANKINGS):
            self._not_a_sum(block, column, weights, function_name(function))
            self.waiting[block.members][ROWS].append(own.zeroed())
        elif isinstance(function, (*POINTERS, exp.Min, exp.Max)):
            query = f"SELECT cell, _at{column} AS _row, weight FROM {self._on(block, weights)}"
            self.waiting[block.members][column].append(weights.moved(query, is_unique=False))
            if isinstance(function, exp.Min | exp.Max):
                self.passage.note(weights.cells(self.space), ONE_OF_SEVERAL)
        else:
            self._spread(block, column, weights, self._frames(block, column, weights, own), function)

    def _frames(self, block: Windowed, column: int, weights: Weights, own: Weights) -> str:
        """A row gets the weights of all the rows whose frames hold it. Those are its frame in the reverse order."""
        mirror = with_ties_broken(block.windows[column] or exp.Window(), "_origin", Ties.ASCENDING)
        mirror.set("partition_by", [exp.var("cell"), *(mirror.args.get("partition_by") or [])])
        for ordered in sort_order(mirror):
            ordered.set("desc", not ordered.args.get("desc"))
            ordered.set("nulls_first", not ordered.args.get("nulls_first"))
        members = self.space.table(
            f"SELECT cell, _row, _origin, c{column} AS value, "
            f"CAST({over_frame(mirror, 'sum(own)')} AS DECIMAL(38, {weights.scale})) AS weight, "
            f"{over_frame(mirror, 'count(own)')} AS frames FROM {self.forward.relations[block.members]} "
            f"CROSS JOIN (SELECT DISTINCT cell FROM ({own.query})) "
            f"LEFT JOIN (SELECT cell, _row, weight AS own FROM ({own.query})) USING (cell, _row) QUALIFY frames > 0"
        )
        differing = self.space.rows(
            f"SELECT cell, sum(_hashes{column}) FROM {self._on(block, weights)} "
            f"WHERE _hashes{column} IS NOT NULL GROUP BY cell "
            f"EXCEPT SELECT cell, sum(CAST(_origin AS HUGEINT) * frames) FROM {members} GROUP BY cell"
        )
        self.passage.fail(Check.MEMBERS, (cell for cell, _ in differing))
        return members

    def _select(self, select: Select, column: int, weights: Weights) -> None:
        terms = self._counting_terms(select) if column == ROWS else terms_of(select, column, self.flows)
        rows = self._rows_with_terms(select, terms, weights)
        differing = self.space.rows(f"SELECT DISTINCT cell FROM {rows} WHERE NOT same_origin")
        self.passage.fail(Check.MEMBERS, (cell for (cell,) in differing))
        if select.remark:
            self.passage.note(weights.cells(self.space), select.remark)
        types = self.space.types(rows)
        # A 1 that a row's own values chose counts that row.
        is_flag = column != ROWS and is_indicator(select.outputs[column]) and select.outputs[column].find(exp.Column)
        for number, term in enumerate(terms):
            source, position = _goes_to(term, select)
            applying = f"{rows} WHERE applies{number}"
            if term.side:  # a side starts afresh, with the weight 1
                applying += f" AND cell < {SIDE} AND weight <> 0"
            start = f"{term.sign}" if term.side else f"{term.sign} * weight"
            row = "NULL" if source is None else f"_from{source}"
            chosen = f"(SELECT * REPLACE (cell + {term.side * SIDE} AS cell, {start} AS weight) FROM {applying})"
            operands = [(name, types[name]) for name in (f"m{number}_{n}" for n in range(len(_operands(term))))]
            divisors, factors = operands[: len(term.divisors)], operands[len(term.divisors) :]
            result = (Weights("") if term.side else weights).multiplied(row, chosen, factors, divisors)
            if source is not None:
                self.passage.is_inexact |= result.is_inexact
                keeps_rows_apart = len(select.sources) == 1
                self.waiting[select.sources[source].block][position].append(
                    result.moved(result.query, is_unique=keeps_rows_apart)
                )
            self._account_for(term, result, Weights(f"FROM {chosen}"))
            if term.kind is Kind.CONSTANT and not is_flag:
                self._note_weightless(f"{chosen} WHERE is_amount{number}")

    def _counting_terms(self, select: Select) -> list[Term]:
        """A joined row counts as a row of the first table with money in it, or else of the first that it has."""
        terms: list[Term] = []
        earlier: tuple[exp.Expr, ...] = ()
        for source in sorted(select.sources, key=lambda each: not self.flows.amounts[each.block]):
            row = exp.column(ROW, source.alias, quoted=True)
            terms.append(Term(Kind.COLUMN, row, guards=(*earlier, row.is_(exp.null()).not_())))
            earlier += (row.is_(exp.null()),)
        return terms or [Term(Kind.CONSTANT, exp.Literal.number(1))]

    def _rows_with_terms(self, select: Select, terms: list[Term], weights: Weights) -> str:
        """The wanted rows, joined again to the rows that they were made from, with each term worked out."""
        used = [each for term in terms for each in (*term.guards, *_operands(term))]
        aliases = {column.table for each in used for column in each.find_all(exp.Column)}
        columns, origins = ["_tieout_w.cell", "_tieout_w.weight"], ["0"]
        joins = [f"({weights.query}) _tieout_w JOIN {self.forward.relations[select]} _tieout_b USING (_row)"]
        for number, source in enumerate(select.sources):
            alias, row = values.name(source.alias), f"_tieout_b._from{number}"
            columns.append(row)
            if isinstance(source.block, Scan) and source.alias not in aliases:  # its origin follows from its number
                origins.append(f"CASE WHEN {row} IS NOT NULL THEN hash({source.block.input}, {row}) END")
            else:
                origins.append(f"{alias}.{ORIGIN}")
                joins.append(f"LEFT JOIN {self.forward.named(source)} {alias} ON {alias}.{ROW} = {row}")
        columns.append(f"_tieout_b._origin = hash({', '.join(origins)}) AS same_origin")
        for number, term in enumerate(terms):
            columns.append(f"{_guarded(exp.true(), term)} AS applies{number}")
            if term.kind is Kind.CONSTANT:
                columns.append(f"{_is_amount(_guarded(term.value, term))} AS is_amount{number}")
            columns += [f"{_guarded(each, term)} AS m{number}_{n}" for n, each in enumerate(_operands(term))]
        return self.space.table(f"{self.forward.lookups(select)}SELECT {', '.join(columns)} FROM {' '.join(joins)}")

    def _account_for(self, term: Term, amounts: Weights, applying: Weights) -> None:
        passage = self.passage
        if term.kind is Kind.UNREACHABLE:
            passage.stop(applying.cells(self.space), f"The amount comes from {term.remark}.")
        elif term.kind is Kind.SIDE:
            passage.sides = summed([passage.sides, amounts.totals(self.space)])
            passage.is_inexact |= amounts.is_inexact
        elif term.kind is not Kind.COLUMN and term.sign:
            self._set_aside(term.kind, amounts)
            if term.kind is Kind.OPAQUE:
                passage.not_sums |= dict.fromkeys(applying.where("weight <> 0").cells(self.space), term.remark)
        elif term.remark and term.sign:
            passage.note(applying.where("weight <> 0").cells(self.space), term.remark)


def _goes_to(term: Term, select: Select) -> tuple[int | None, int]:
    """The source, and its column."""
    if term.column is None:
        return None, 0
    if term.column.name == ROW:
        return [source.alias for source in select.sources].index(term.column.table), ROWS
    return select.position_of(term.column)


def _operands(term: Term) -> tuple[exp.Expr, ...]:
    """Divisors first. A column's own value is left to the block that it comes from."""
    if term.kind is Kind.UNREACHABLE or not term.sign:
        return ()
    return (*term.divisors, *term.factors, *(() if term.kind is Kind.COLUMN else (term.value,)))


def _is_amount(constant: str) -> str:
    """A label, a date or a zero is not."""
    return f"TRY_CAST(CAST({constant} AS VARCHAR) AS DOUBLE) <> 0"


def _guarded(expression: exp.Expr, term: Term) -> str:
    """Nested, so that nothing is evaluated on a row where the original would not have evaluated it."""
    sql = as_sql(expression)
    for guard in reversed(term.guards):
        sql = f"CASE WHEN {as_sql(guard)} THEN {sql} END"
    return sql
