"""Takes weights on a plan's result back to its inputs, one block at a time."""

from collections import defaultdict
from collections.abc import Iterable
from functools import partial

from sqlglot import exp

from tieout_engine.backends import values
from tieout_engine.sql.blocks import ROWS, Block, Constants, Group, Scan, Select, Union, Windowed
from tieout_engine.sql.coverage import function_name
from tieout_engine.sql.expressions import (
    COUNTS,
    POINTERS,
    RANKINGS,
    as_sql,
    branches_of,
    function_of,
    shown,
    sort_order,
)
from tieout_engine.sql.operators import ORIGIN, ROW
from tieout_engine.sql.terms.splitter import is_indicator, terms_of
from tieout_engine.sql.terms.term import Term, TermKind, guarded, share_long_guards
from tieout_engine.sql.units import Units, number_in
from tieout_engine.text import ONE_OF_SEVERAL, shortened
from tieout_engine.trace.forward import Evaluation, TieOrder, over_frame, with_ties_broken
from tieout_engine.trace.weights import SIDE, BackwardPass, Demand, Total, Totals, Trait, Weights, summed
from tieout_engine.units import Unit
from tieout_engine.verdicts import Check

MAX_PIECE = 2000
# Above this, it is quicker to find out that a join repeats no row than to add up each row's weights.
MANY_ROWS = 100_000


def follow_back(forward: Evaluation, demand: Demand, units: Units) -> BackwardPass:
    """Takes the weights on the result's columns back to the rows of the inputs."""
    return _Tracer(forward, units).run(demand)


class _Tracer:
    def __init__(self, forward: Evaluation, units: Units) -> None:
        self.forward, self.space, self.units = forward, forward.space, units
        self.backward = BackwardPass()
        self.waiting: dict[Block, dict[int, list[Weights]]] = defaultdict(lambda: defaultdict(list))

    def run(self, demand: Demand) -> BackwardPass:
        for column, weights in demand.items():
            self.waiting[self.forward.plan.result][column].append(weights)
        for block in reversed(self.forward.plan.blocks):
            for column, several in self.waiting[block].items():
                weights = Weights.added_up(several)
                kind = "" if column == ROWS else self.forward.types(block)[column]
                self.backward.is_inexact |= values.is_float(kind)
                self.backward.is_single_precision |= kind == "FLOAT"
                match block:
                    case Scan():
                        self.backward.inputs.setdefault(block.input, {})[column] = weights.in_file(self.space)
                    case Constants():
                        self._constants(block, column, weights)
                    case Select():
                        self._select(block, column, weights)
                    case Group():
                        self._group(block, column, weights)
                    case Windowed():
                        self._windowed(block, column, weights)
                    case Union():
                        self._union(block, column, weights)
        return self.backward

    def _on(self, block: Block, weights: Weights) -> str:
        return f"({weights.query}) JOIN {self.forward.relations[block]} b USING (_row)"

    def _worth(self, block: Block, column: int, weights: Weights) -> Weights:
        return weights.times(self.forward.relations[block], column, self.forward.types(block))

    def _totals(self, amounts: Weights) -> Totals:
        """Returns each cell's total of amounts that the rows further back do not account for."""
        self.backward.is_inexact |= amounts.is_inexact
        return amounts.where("weight <> 0").totals(self.space)

    def _unit(self, block: Block, column: int) -> Unit:
        return Unit.COUNT if column == ROWS else self.units.of[block][column].unit

    def _constants(self, block: Constants, column: int, weights: Weights) -> None:
        written = ", ".join(dict.fromkeys(map(shown, block.values(column))))
        piece = shortened(f"VALUES {written}" if written else shown(block.query), MAX_PIECE)
        is_amount = "TRUE" if column == ROWS else _is_amount(f"b.c{column}")
        rows = self._on(block, weights)
        self._note_constant(piece, self._worth(block, column, weights), f"{rows} WHERE {is_amount}")
        zeros = Weights(f"SELECT cell FROM {rows} WHERE weight <> 0 AND NOT {is_amount}").cells(self.space)
        self.backward.zeros |= dict.fromkeys(zeros, piece)

    def _note_constant(self, piece: str, amounts: Weights, applying: str) -> None:
        """Records a constant's amounts. `applying` also has the rows with no weight, which no total would show."""
        backward, weightless = self.backward, Weights(f"SELECT cell, weight FROM {applying}").where("weight = 0")
        backward.constants[piece] = summed([backward.constants[piece], self._totals(amounts)])
        backward.weightless[piece] = summed([backward.weightless[piece], weightless.totals(self.space)])

    def _not_a_sum(self, block: Block, column: int, weights: Weights, why: str) -> None:
        cells = weights.where("weight <> 0").cells(self.space)
        self._note_opaque(self._worth(block, column, weights), cells, why, self._unit(block, column))

    def _note_opaque(self, amounts: Weights, cells: Iterable[int], why: str, unit: Unit) -> None:
        self.backward.opaque = summed([self.backward.opaque, self._totals(amounts)])
        self.backward.not_sums |= dict.fromkeys(cells, why)
        if unit is Unit.MONEY or unit < Unit.LITERAL:
            self.backward.meet(
                Trait.HAS_MONEY if unit is Unit.MONEY else Trait.HAS_NO_UNIT, (c for c in cells if c < SIDE)
            )

    def _credits_one(self, cells: set[int]) -> None:
        self.backward.assume(cells, ONE_OF_SEVERAL)
        self.backward.meet(Trait.CREDITS_ONE, cells)

    def _union(self, union: Union, column: int, weights: Weights) -> None:
        rows = self.space.table(f"SELECT cell, _row, _branch, _from0, weight FROM {self._on(union, weights)}")
        for (number,) in self.space.rows(f"SELECT DISTINCT _branch FROM {rows} ORDER BY 1"):
            query = f"SELECT cell, _from0 AS _row, weight FROM {rows} WHERE _branch = {number}"
            branch, on_branch = union.branches[number], weights.moved(query)
            self.waiting[branch][column].append(on_branch)
            if column != ROWS and _rounds(self.forward.types(branch)[column], self.forward.types(union)[column]):
                on_union = weights.moved(f"SELECT cell, _row, weight FROM {rows} WHERE _branch = {number}")
                self._note_rounding(self._worth(union, column, on_union), self._worth(branch, column, on_branch))

    def _note_rounding(self, rounded: Weights, unrounded: Weights) -> None:
        taken_off = unrounded.moved(f"SELECT cell, _row, -weight AS weight FROM ({unrounded.query})")
        self.backward.rounding = summed([self.backward.rounding, self._totals(rounded), self._totals(taken_off)])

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
        self.backward.fail(Check.MEMBERS, (cell for (cell,) in differing))
        if self._unit(group, column) is not Unit.NOTHING:
            self.backward.meet(Trait.COULD_BE_NONZERO, Weights(f"FROM {groups} WHERE weight <> 0").cells(self.space))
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
        self._credits_one(Weights(f"FROM {chosen} WHERE equals > 1").cells(self.space))
        self.waiting[group.members][column].append(weights.moved(f"SELECT cell, _row, weight FROM {chosen}"))

    def _spread(self, block: Group | Windowed, column: int, weights: Weights, members: str, function: exp.Expr) -> None:
        """Spreads weights over the rows that an aggregate took in. `members` has each one's weight and `value`."""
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
                self._credits_one(weights.cells(self.space))
        else:
            self._spread(block, column, weights, self._frames(block, column, weights, own), function)

    def _frames(self, block: Windowed, column: int, weights: Weights, own: Weights) -> str:
        """Returns a table that gives each row the weights of all the frames that hold it, by a mirrored window."""
        mirror = with_ties_broken(block.windows[column] or exp.Window(), "_origin", TieOrder())
        mirror.set("partition_by", [exp.var("cell"), *(mirror.args.get("partition_by") or [])])
        for ordered in sort_order(mirror):
            ordered.set("desc", not ordered.args.get("desc"))
            ordered.set("nulls_first", not ordered.args.get("nulls_first"))
        members = self.space.table(
            f"SELECT cell, _row, _origin, c{column} AS value, "
            f"CAST({as_sql(over_frame(mirror, 'sum(own)'))} AS DECIMAL(38, {weights.scale})) AS weight, "
            f"{as_sql(over_frame(mirror, 'count(own)'))} AS frames FROM {self.forward.relations[block.members]} "
            f"CROSS JOIN (SELECT DISTINCT cell FROM ({own.query})) "
            f"LEFT JOIN (SELECT cell, _row, weight AS own FROM ({own.query})) USING (cell, _row) QUALIFY frames > 0"
        )
        differing = self.space.rows(
            f"SELECT cell, sum(_hashes{column}) FROM {self._on(block, weights)} "
            f"WHERE _hashes{column} IS NOT NULL GROUP BY cell "
            f"EXCEPT SELECT cell, sum(CAST(_origin AS HUGEINT) * frames) FROM {members} GROUP BY cell"
        )
        self.backward.fail(Check.MEMBERS, (cell for cell, _ in differing))
        return members

    def _select(self, select: Select, column: int, weights: Weights) -> None:
        terms = terms_of(select, column, self.units, partial(self._as_chosen, select))
        rows = self._rows_with_terms(select, terms, weights)
        counts = "".join(f", count(applies{n}), count_if(applies{n} AND weight <> 0)" for n in range(len(terms)))
        summary = self.space.rows(f"SELECT cell, bool_and(same_origin){counts} FROM {rows} GROUP BY cell")
        self.backward.fail(Check.MEMBERS, (cell for cell, is_same, *_ in summary if not is_same))
        if select.remark:
            self._credits_one({cell for cell, *_ in summary})
        types = self.space.types(rows) if any(term.operands for term in terms) else {}
        for number, term in enumerate(terms):
            # By cell: how many rows the term applies to, and the cells for which any of those has a weight.
            applied = {row[0]: row[2 + 2 * number] for row in summary if row[2 + 2 * number]}
            weighted = {row[0] for row in summary if row[3 + 2 * number]}
            if not applied:
                continue
            source, position = term.goes_to(select)
            applying = f"{rows} WHERE applies{number}"
            if term.side:  # a side starts afresh, with the weight 1
                applying += f" AND cell < {SIDE} AND weight <> 0"
            start = f"{term.sign}" if term.side else f"{term.sign} * weight"
            row = "NULL" if source is None else f"_from{source}"
            chosen = f"(SELECT * REPLACE (cell + {term.side * SIDE} AS cell, {start} AS weight) FROM {applying})"
            operands = [(name, types[name]) for name in (f"m{number}_{n}" for n in range(len(term.operands)))]
            divisors, factors = operands[: len(term.divisors)], operands[len(term.divisors) :]
            result = (Weights("") if term.side else weights).multiplied(
                row, chosen, factors, divisors, is_rate=source is not None
            )
            if source is not None:
                self.backward.is_inexact |= result.is_inexact
                keeps_rows_apart = len(select.sources) == 1 or (
                    sum(applied.values()) > MANY_ROWS and not self._fans_out(select, source)
                )
                self.waiting[select.sources[source].block][position].append(
                    result.moved(result.query, is_unique=keeps_rows_apart)
                )
            self._note_factors(term, select, applied)
            if column != ROWS and not term.side:
                self._note_zero(term, select, column, weighted)
            if term.kind is TermKind.CONSTANT:
                piece = shortened(term.piece or shown(term.value), MAX_PIECE)
                self.backward.advice[piece] = term.remark
                if number_in(term.value) != 0 or (term.is_read_as_number and term.value.is_string):
                    self._note_constant(piece, result, f"{chosen} WHERE is_amount{number}")
            else:
                cells = {cell + term.side * SIDE for cell in weighted if cell < SIDE or not term.side}
                self._account_for(term, select, result, applied, cells)

    def _as_chosen(self, select: Select, choice: exp.Expr) -> list[exp.Expr]:
        """Returns the values that a choice is among, with a cast on each that it rounds to fit them all in one type."""
        branches = branches_of(choice)
        of_rows = [n for n, each in enumerate(branches) if each.find(exp.Column)]
        # A constant's cast can round the others, but a bare number is too narrow to.
        if not of_rows or sum(not isinstance(each, exp.Literal | exp.Null) for each in branches) < 2:
            return branches
        listed = ", ".join([f"{as_sql(choice)} AS chosen", *(f"{as_sql(branches[n])} AS b{n}" for n in of_rows)])
        types = self.space.types(
            f"({self.forward.lookups(select)}SELECT {listed} {self.forward.joined(select.sources)})"
        )
        for n in of_rows:
            if _rounds(types[f"b{n}"], types["chosen"]):
                branches[n] = exp.Cast(this=branches[n].copy(), to=exp.DataType.build(types["chosen"]))
        return branches

    def _rows_with_terms(self, select: Select, terms: list[Term], weights: Weights) -> str:
        """Returns a table of the weighted rows, joined to the rows that they came from, with their terms."""
        used = [
            each
            for term in terms
            for each in (*term.operands, *([term.value] if term.kind is TermKind.CONSTANT else []))
        ]
        aliases = {column.table for each in used for column in each.find_all(exp.Column)}
        aliases.update(*(guard.tables for term in terms for guard in term.guards))
        fixed, origins = {"cell": "_tieout_w.cell", "weight": "_tieout_w.weight"}, ["0"]
        rows = f"({weights.query}) _tieout_w JOIN {self.forward.relations[select]} _tieout_b USING (_row)"
        for number, source in enumerate(select.sources):
            alias, row = values.name(source.alias), fixed.setdefault(f"_from{number}", f"_tieout_b._from{number}")
            if isinstance(source.block, Scan) and source.alias not in aliases:  # its origin follows from its number
                origins.append(f"CASE WHEN {row} IS NOT NULL THEN hash({source.block.input}, {row}) END")
            else:
                origins.append(f"{alias}.{ORIGIN}")
                rows += f" LEFT JOIN {self.forward.named(source)} {alias} ON {alias}.{ROW} = {row}"
        fixed["same_origin"] = f"_tieout_b._origin = hash({', '.join(origins)})"
        columns = [f"{sql} AS {name}" for name, sql in fixed.items()]
        terms, layers = share_long_guards(terms)
        if layers:  # each source goes through them as a struct, so that its columns keep their names
            packed = [self.forward.packed(source) for source in select.sources if source.alias in aliases]
            packed.append(f"{{{', '.join(f'{name}: {sql}' for name, sql in fixed.items())}}} AS _tieout_fixed")
            rows, columns = f"(SELECT {', '.join(packed)} FROM {rows})", ["_tieout_fixed.*"]
        for layer in layers:
            rows = f"(SELECT *, {', '.join(layer)} FROM {rows})"
        for number, term in enumerate(terms):
            columns.append(f"{guarded('TRUE', term.guards)} AS applies{number}")
            if term.kind is TermKind.CONSTANT:
                is_amount = _is_amount(as_sql(term.value), is_in_text=term.is_read_as_number)
                columns.append(f"{guarded(is_amount, term.guards)} AS is_amount{number}")
            columns += [
                f"{guarded(as_sql(each), term.guards)} AS m{number}_{n}" for n, each in enumerate(term.operands)
            ]
        return self.space.table(f"{self.forward.lookups(select)}SELECT {', '.join(columns)} FROM {rows}")

    def _fans_out(self, select: Select, source: int) -> bool:
        """Returns whether any row of a source is in more than one of the block's."""
        rows, row = self.forward.relations[select], f"_from{source}"
        last, count = self.space.row(f"SELECT max({row}), count({row}) FROM {rows}")
        return bool(self.space.row(f"SELECT bit_count(bitstring_agg({row}, 0, {last})) FROM {rows}") != [count])

    def _note_factors(self, term: Term, select: Select, applied: dict[int, int]) -> None:
        """Records what the units of a term's factors imply. No amount is followed into a factor."""
        backward = self.backward
        for factor in (*term.factors, *term.divisors):
            measure = self.units.measure(factor, select)
            if measure.typed and term.kind is TermKind.COLUMN:
                rows = {cell: Total(rows=count) for cell, count in applied.items()}
                backward.in_rates[measure.typed] = summed([backward.in_rates[measure.typed], rows])
            if measure.unit is Unit.COUNT or (measure.is_total and measure.unit is not Unit.MONEY):
                backward.meet(Trait.TIMES_COUNT, applied)
            elif measure.unit is Unit.RATE:
                backward.meet(Trait.TIMES_RATIO, applied)

    def _note_zero(self, term: Term, select: Select, column: int, cells: set[int]) -> None:
        """Records whether a column is 0 whatever the rows hold. Such a zero is a constant, not a row's amount."""
        output = select.outputs[column]
        if self._unit(select, column) is not Unit.NOTHING:
            if term.kind is not TermKind.COLUMN or term.factors:
                self.backward.meet(Trait.COULD_BE_NONZERO, cells)
        elif not isinstance(output, exp.Column) or isinstance(select.sources[0].block, Group):
            self.backward.zeros |= dict.fromkeys(cells, shortened(shown(output), MAX_PIECE))

    def _account_for(
        self, term: Term, select: Select, amounts: Weights, applied: Iterable[int], weighted: set[int]
    ) -> None:
        backward = self.backward
        if term.kind is TermKind.UNREACHABLE:
            backward.stop(applied, term.remark)
        elif term.kind is TermKind.SIDE:
            backward.sides = summed([backward.sides, amounts.totals(self.space)])
            backward.is_inexact |= amounts.is_inexact
        elif term.kind is TermKind.ROUNDING and term.sign:
            backward.rounding = summed([backward.rounding, self._totals(amounts)])
        elif term.kind is TermKind.OPAQUE and term.sign:
            self._note_opaque(amounts, weighted, term.remark, self.units.measure(term.value, select).unit)


def _rounds(branch: str, whole: str) -> bool:
    """Returns whether a union or a choice drops decimals beyond the cents, as DuckDB does if no type holds them all."""
    before, after = values.exact_scale(branch), values.exact_scale(whole)
    return before is not None and after is not None and before > after >= 2


def _is_amount(constant: str, *, is_in_text: bool = False) -> str:
    """Returns a SQL condition that a constant is an amount: a nonzero number, or with `is_in_text` text with one."""
    text = f"CAST({constant} AS VARCHAR)"
    is_number = f"TRY_CAST({text} AS DOUBLE) <> 0"
    # Noughts are none where they are decimals, or part of an escape such as \x00.
    digits = "[1-9][0-9,.]{2}|(^|[^.,0xu{])00|,000"
    holds_one = f"regexp_matches({text}, '{digits}') AND TRY_CAST({text} AS TIMESTAMP) IS NULL"
    return f"({is_number} OR ({holds_one}))" if is_in_text else is_number
