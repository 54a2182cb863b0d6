"""Crosses a hop without SQL by its item records, through filters, joins and aggregates.

The records say which rows went where. The snapshots have to bear that out: each value that a line depends on must be
a copy of those rows' values, or their exact sum.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace

from tieout_engine.backends import values
from tieout_engine.hops.item_routes import HopSide, Routes
from tieout_engine.hops.keys import KeyedHop, note_change
from tieout_engine.sql.blocks import ROWS
from tieout_engine.tags import TagKey
from tieout_engine.text import counted, quoted
from tieout_engine.trace.weights import BackwardPass, Demand, Weights
from tieout_engine.traces import Carried
from tieout_engine.units import Measure, Unit, combined
from tieout_engine.verdicts import Check, Columns, Fault, HopProof, Status, Unproven, Verdict
from tieout_engine.workspace import Workspace, on_failure

# An input, and a column of it.
Origin = tuple[int, int]
# What a sum in floating point may be out by: this part of its amounts, and never more than the second.
_FLOAT_PART, _FLOAT_MOST = "1e-11", "0.001"


class ItemHop:
    """Tests a hop by its item records, unless its rows match by key alone, which needs no trust in the pipeline."""

    def __init__(self, inputs: list[HopSide], output: HopSide) -> None:
        assert output.table.hop
        self.hop, self.inputs, self.output = output.table.hop, inputs, output
        self.found = HopProof(Verdict(Status.PROVEN))
        self.keyed: KeyedHop | None = None
        # By output column: where it may come from; where it is known to; and of what it is the sum.
        self.candidates = {n: found for n in range(len(output.content.names)) if (found := self._candidates(n))}
        self.tested: dict[int, set[Origin]] = {}
        self.sums: dict[int, set[Origin]] = {}
        # Why the rows that the records name may be the wrong ones, although the amounts agree.
        self.doubt = ""

    def measures(self, inputs: Sequence[Sequence[Measure]]) -> list[Measure]:
        """Returns the measures of the output's columns. Any may be a sum of several rows, so none has a home."""
        columns = range(len(self.output.content.names))
        origins = ([inputs[side][at] for side, at in self.candidates.get(n, ())] for n in columns)
        return [replace(combined(each), home=None) if each else Measure(Unit.UNTAGGED) for each in origins]

    def columns_behind(self, columns: set[int]) -> dict[int, set[int]]:
        if self.keyed:
            return self.keyed.columns_behind(columns)
        if self.doubt:
            raise Unproven(self.doubt)
        if made := sorted(columns - self.tested.keys()):
            raise Unproven(self._made_in_code(made[0]))
        keys = (side.content.positions(side.table.tagged(TagKey.ROW_KEY)) for side in self.inputs)
        behind = dict(enumerate(map(set, keys)))
        for side, column in (origin for each in columns for origin in self.tested[each]):
            behind[side].add(column)
        return behind

    def test(self, space: Workspace) -> None:
        by_key = self._try_by_key(space) if len(self.inputs) == 1 else None
        if self.keyed:
            return
        self.found.checks = {Check.ITEMS: False}
        try:
            with on_failure("The item records could not be read."):
                self._test_by_items(space)
        except Unproven as unproven:
            for stopped in (unproven, by_key):
                if stopped and stopped.verdict.fault == Fault.LIMIT:  # with more room, that test might have held
                    raise stopped from None
            if by_key and by_key.verdict.status == Status.BROKEN and unproven.verdict.status != Status.BROKEN:
                reason = f"{by_key} The item records do not explain that. {unproven}"
                raise Unproven(reason, status=Status.BROKEN, fault=Fault.LOGIC) from unproven
            raise
        self.found.checks[Check.ITEMS] = True
        self.found.assumptions.append("The pipeline's item records are right about why it left each row out.")
        tested, sums = ({n: sorted(origins) for n, origins in each.items()} for each in (self.tested, self.sums))
        self.found.columns = Columns(tested, sums, self.doubt)

    def resume(self, found: HopProof, space: Workspace) -> None:
        """Restores what `test` once found on the same evidence, in place of testing again."""
        assert self.hop.items
        assert found.columns
        self.found, columns = found, found.columns
        if Check.KEYS in found.checks:
            self.keyed = KeyedHop(*self.inputs[0], *self.output)
            self.keyed.resume(found, space)
            return
        self.tested, self.sums = ({n: set(of) for n, of in each.items()} for each in (columns.tested, columns.sums))
        self.doubt, self.routes = columns.doubt, Routes(self.hop.items, self.inputs, self.output, space, is_tested=True)

    def follow_back(self, demand: Demand, space: Workspace, used: Collection[int] | None = None) -> BackwardPass:
        if self.keyed:
            return self.keyed.follow_back(demand, space)
        has_floats = any(values.is_float(self.output.content.types[n]) for n in demand if n != ROWS)
        backward = BackwardPass(is_inexact=has_floats)
        found: dict[Origin, list[Weights]] = {}
        for column, weights in demand.items():
            origins = self._counted_rows(space) if column == ROWS else self.sums.get(column)
            if self.doubt:
                backward.stop(weights.cells(space), self.doubt)
            if not origins:
                reason = "The job joins or groups rows in code, so a count of its output is not one of its input."
                backward.stop(weights.cells(space), reason if column == ROWS else self._made_in_code(column))
            unrouted = Weights(f"SELECT cell FROM ({weights.query}) ANTI JOIN {self.routes.table} USING (_row)")
            backward.fail(Check.MEMBERS, unrouted.cells(space))
            for origin in origins or ():
                rows = f"FROM ({weights.query}) JOIN {self.routes.table} USING (_row) WHERE input = {origin[0]}"
                moved = weights.moved(f"SELECT cell, input_row AS _row, weight {rows}", is_unique=False)
                found.setdefault(origin, []).append(moved)
        for (side, column), several in found.items():
            backward.inputs.setdefault(side, {})[column] = Weights.added_up(several).in_file(space)
        return backward

    def _try_by_key(self, space: Workspace) -> Unproven | None:
        try:
            keyed = KeyedHop(*self.inputs[0], *self.output)
            keyed.test(space)
        except Unproven as unproven:
            return unproven
        self.keyed, self.found = keyed, keyed.found
        return None

    def _test_by_items(self, space: Workspace) -> None:
        assert self.hop.items
        if self.hop.items.doubt:
            raise Unproven(self.hop.items.doubt)
        self.routes = Routes(self.hop.items, self.inputs, self.output, space)
        self.found.notes = self.routes.notes
        for column, candidates in self.candidates.items():
            self._test_column(column, candidates, space)
        self.doubt = self._swapped_rows(space)

    def _swapped_rows(self, space: Workspace) -> str:
        """Returns a doubt if the records credit another row than the one with the same key. No amount would show it."""
        key = self.output.table.tagged(TagKey.ROW_KEY)
        if self.tested.keys() >= set(self.output.content.positions(key)):
            return ""
        for number, side in enumerate(self.inputs):
            if side.table.tagged(TagKey.ROW_KEY) != key:
                continue
            routes = f"(SELECT _row, input_row FROM {self.routes.table} WHERE input = {number})"
            namesakes = f"SELECT b._row, a._row AS input_row FROM {self.output.keyed} b JOIN {side.keyed} a USING (key)"
            if count := space.count(f"FROM ({namesakes} EXCEPT FROM {routes}) SEMI JOIN {routes} USING (_row)"):
                return (
                    f"For {counted(count, 'row')}, the item records name other rows of {quoted(side.table.name)} than "
                    "the one with the same key. If the job makes new keys, give their column a name of its own."
                )
        return ""

    def _stated(self, column: int) -> list[Carried]:
        return [edge for edge in self.hop.carried if self.output.content.position(edge.target) == column]

    def _candidates(self, column: int) -> set[Origin]:
        """Returns the input columns that an output column may come from: as the lineage says, or else by name."""
        named = [(edge.input, edge.source) for edge in self._stated(column)]
        if any(side < 0 for side, _ in named):
            return set()
        named = named or [(side, self.output.content.names[column]) for side in range(len(self.inputs))]
        return {(side, at) for side, name in named if (at := self.inputs[side].content.position(name)) is not None}

    def _test_column(self, column: int, candidates: set[Origin], space: Workspace) -> None:
        """Tests a column against all its candidates together, as after a union, and each alone, as after a join."""
        misses, sums = [], []
        for origins in [candidates, *([{each} for each in sorted(candidates)] if len(candidates) > 1 else [])]:
            not_copies, not_sums = self._misses(column, origins, space)
            misses.append(min(not_copies, not_sums))
            if not misses[-1]:
                self.tested.setdefault(column, set()).update(origins)
            if not not_sums:
                sums.append(origins)
        # Where two inputs would each explain the amounts, either would be a guess.
        if sums and (sums[0] == candidates or len(sums) == 1):
            self.sums[column] = sums[0]
        if rows := min(misses):
            stated = self._stated(column)
            is_promised = bool(stated) and all(edge.is_copy for edge in stated)
            note_change(self.found, self.output.content.names[column], rows, is_promised=is_promised)

    def _misses(self, column: int, origins: set[Origin], space: Workspace) -> tuple[int, int]:
        """Counts the output rows that are not a copy of their input rows' values, and those that are not their sum."""
        after, kind = self.output.content, self.output.content.types[column]
        types = [kind, *(self.inputs[side].content.types[at] for side, at in origins)]
        scale, parts = max(values.as_decimal("", each)[1] for each in types), []
        for side, at in sorted(origins):
            before = self.inputs[side].content
            theirs, ours = f"a.c{at}", f"b.c{column}"
            sides = values.comparable(theirs, before.types[at], kind), values.comparable(ours, kind, before.types[at])
            parts.append(
                f"SELECT r._row, {' IS DISTINCT FROM '.join(sides)} AS differs, {theirs} IS NOT NULL AS has_value, "
                f"{_amount(theirs, before.types[at], scale)} AS amount "
                f"FROM {self.routes.table} r JOIN {before.relation} a ON a._row = r.input_row AND r.input = {side} "
                f"JOIN {after.relation} b ON b._row = r._row"
            )
        rows = " UNION ALL ".join(parts)
        grouped = (
            "SELECT _row, count(*) AS n, bool_or(differs) AS differs, sum(amount) AS total, "
            "sum(abs(amount)) AS gross, "
            f"bool_or(has_value AND amount IS NULL) AS is_unreadable FROM ({rows}) GROUP BY _row"
        )
        is_copy = f"CASE WHEN n IS NULL THEN c{column} IS NULL ELSE NOT differs END"
        slack = f"least(gross * {_FLOAT_PART}, {_FLOAT_MOST})" if values.is_float(kind) else "0"
        written = _amount(f"c{column}", kind, scale)
        # Where rows are added up, the sum of nothing but blanks is a blank or a zero.
        is_nothing = f"c{column} IS NULL OR ({written} = 0 AND (SELECT max(n) > 1 FROM grouped))"
        is_sum = (
            f"CASE WHEN is_unreadable THEN n = 1 AND {is_copy} WHEN total IS NULL THEN {is_nothing} "
            f"WHEN n = 1 THEN {is_copy} ELSE abs(total - {written}) <= {slack} END"
        )
        counts = ", ".join(f"count(*) FILTER (({each}) IS NOT TRUE)" for each in (is_copy, is_sum))
        not_copies, not_sums = space.row(
            f"WITH grouped AS MATERIALIZED ({grouped}) "
            f"SELECT {counts} FROM {after.relation} LEFT JOIN grouped USING (_row)"
        )
        return not_copies, not_sums

    def _counted_rows(self, space: Workspace) -> set[Origin]:
        """Returns the inputs that a count goes back to. There are none unless each output row is one input row."""
        if space.count(f"SELECT 1 FROM {self.routes.table} GROUP BY _row HAVING count(*) > 1"):
            return set()
        return {(side, ROWS) for side in range(len(self.inputs))}

    def _made_in_code(self, column: int) -> str:
        return (
            f"The job makes {quoted(self.output.content.names[column])} in code, and the line depends on it. "
            "Only a copy or an exact sum of one input's column can be tested."
        )


def _amount(value: str, kind: str, scale: int) -> str:
    """Returns SQL that reads a value as a decimal, as the prover does. It is NULL where the value is no number."""
    reading = values.as_decimal(value, kind)[0] if values.is_number(kind) or kind == "VARCHAR" else "NULL"
    return f"TRY(CAST({reading} AS DECIMAL(38, {scale})))"
