"""Tests code against the rule that is stated for it as SQL. The rule is replayed, and the code never is."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress

from msgspec import structs

from tieout_engine.backends import values
from tieout_engine.checks.determinism import Doubts
from tieout_engine.checks.output import CLOSE, Comparison, Pairing
from tieout_engine.hops.sql import SqlHop
from tieout_engine.sql.blocks import ROWS
from tieout_engine.sql.halves import Halves, roundings
from tieout_engine.sql.parser import folded, parse
from tieout_engine.tables.contents import Content
from tieout_engine.tags import TagKey
from tieout_engine.text import counted, quoted
from tieout_engine.trace.weights import BackwardPass, Demand
from tieout_engine.traces import Table
from tieout_engine.units import Measure
from tieout_engine.verdicts import Check, HopProof, Status, Unproven, Verdict
from tieout_engine.workspace import Workspace

# A double holds every whole number up to this one.
_LARGEST_WHOLE = 2**53
_UNSTATED = Verdict(Status.RECORDED, "The stated rule does not give that column. Add it to the rule.")
_NEAR_MISS = (
    "No number is out by over a cent, which floating point can cause. If the code rounds, round in the rule too, "
    "at the same step."
)


class RuleComparison(Comparison):
    """Compares as libraries of frames store things: numbers in floating point, and NaN for a missing value."""

    labels = "'stated rule'", "'code’s output, row ' || (_row + 1)"
    assumption = (
        "In floating point, code agrees with its rule within a thousandth of the rule's last decimal or 1 part in 100 "
        "billion, and never by more than 0.001. NaN stands for a missing value."
    )

    def __init__(self, space: Workspace, result: str, output: Content, columns: Mapping[int, int]) -> None:
        super().__init__(space, result, output, columns)
        self.floats = [n for n in self.numbers if any(map(values.is_float, self.types[n]))]
        if output.is_untyped:  # a CSV has its floats as text
            written = [n for n, (kind, _) in self.types.items() if values.is_float(kind) or values.exact_scale(kind)]
            self.numbers, self.floats = self.numbers + written, self.floats + written

    def _tolerance(self, column: int) -> str:
        # A sum that nets to nothing keeps the noise of its rows.
        scale = values.exact_scale(self.types[column][0])
        return CLOSE if scale is None else f"greatest(1e-{max(scale, 2) + 3}, {CLOSE})"

    def _loosely(self, value: str, kind: str, *, is_exact: bool) -> str:
        # By way of text, so that a decimal becomes the double that is nearest to it.
        number = value if kind == "DOUBLE" else f"CAST(CAST({value} AS VARCHAR) AS DOUBLE)"
        if kind == "VARCHAR":  # text that is no number must not pass for a missing one
            number = f"if({value} IS NULL, NULL, coalesce(TRY_CAST({value} AS DOUBLE), '-infinity'::DOUBLE))"
        if is_exact:
            return number
        if values.exact_scale(kind) is None:
            return f"nullif({number}, 'nan'::DOUBLE)"
        # The other side has no NaN left, so this matches nothing: an id that long has lost digits as a double.
        return f"if(abs({number}) >= {_LARGEST_WHOLE}, 'nan'::DOUBLE, {number})"


class RuleHop(SqlHop):
    """Tests a hop by replaying its stated rule, with every check that SQL gets."""

    comparison = RuleComparison
    failed_to_run = "The stated rule could not be run on the snapshots."
    note_of_difference = "The code's {column} differs from the rule's in {rows}."

    def __init__(
        self, table: Table, sources: Sequence[Table], inputs: Sequence[Content], output: Content, space: Workspace
    ) -> None:
        self._table, self._rest = table, (sources, inputs, output)
        self._measures: Sequence[Sequence[Measure]] | None = None
        super().__init__(table, sources, inputs, output, space)
        self.found.is_of_rule = True

    def measures(self, inputs: Sequence[Sequence[Measure]]) -> list[Measure]:
        self._measures = inputs
        return super().measures(inputs)

    def test(self, space: Workspace) -> None:
        try:
            super().test(space)
        except Unproven:
            if not (self.found.checks.get(Check.OUTPUT) is False and self._agrees_on_other_halves(space)):
                raise
        assert self._table.hop
        unstated = [name for n, name in enumerate(self.output.names) if n not in self.filled_by]
        for name in unstated:
            if any(folded(name) in source.tagged(TagKey.ROW_KEY) for source in self._rest[0]):
                raise Unproven(
                    f"The output has the key {quoted(name)} and the stated rule does not, so the two may have "
                    "different rows with the same values. Add it to the rule."
                )
        self.found.doubts |= dict.fromkeys(unstated, _UNSTATED)
        self.found.assumptions.insert(
            0,
            f"{quoted(self._table.hop.job)} is code, which Tieout has not run. Its output agrees with its stated rule, "
            "and is taken to come from the rows that the rule uses.",
        )

    def resume(self, found: HopProof, space: Workspace) -> None:
        if found.halves:
            self._read_with(found.halves, space)
        super().resume(found, space)

    def follow_back(self, demand: Demand, space: Workspace, used: Collection[int] | None = None) -> BackwardPass:
        backward = super().follow_back(demand, space, used)
        backward.is_inexact |= any(values.exact_scale(self.output.types[n]) is None for n in demand.keys() - {ROWS})
        return backward

    @property
    def rounds(self) -> bool:
        return any(roundings(parse(self.replay.translation.sql, "duckdb")))

    def _agrees_on_other_halves(self, space: Workspace) -> bool:
        """Tests the rule again with each other way to round a half, and keeps the first that gives the output."""
        failed = self.found
        for halves in Halves if self.rounds else ():
            with suppress(Unproven):
                self._read_with(halves, space)
                super().test(space)
                self.found.assumptions.append(halves.label)
                return True
        self.found = failed
        return False

    def _read_with(self, halves: Halves, space: Workspace) -> None:
        super().__init__(rounding(self._table, halves), *self._rest, space)
        self.found.is_of_rule, self.found.halves = True, halves
        vars(self).pop("units", None)  # they are those of the earlier plan
        if self._measures is not None:
            super().measures(self._measures)

    def _columns_filled(self, columns: list[str]) -> dict[int, int]:
        """Lets the output have columns that the rule does not give, such as a frame's index."""
        filled = {at: n for n, name in enumerate(columns) if (at := self.output.position(name)) is not None}
        return dict(sorted(filled.items())) if len(filled) == len(columns) else super()._columns_filled(columns)

    def _mismatch(self, comparison: Comparison, pairing: Pairing, doubts: Doubts, space: Workspace) -> Unproven:
        if self.found.halves:  # what is reported is how the rule disagrees as it was written
            return Unproven("It disagrees on these halves too.")
        return super()._mismatch(comparison, pairing, doubts, space)

    def _in_words(self, pairing: Pairing) -> str:
        return (
            f"The code's output disagrees with its stated rule: {counted(pairing.only_in_result, 'row')} of the rule "
            f"and {counted(pairing.only_recorded, 'row')} of the output have no match."
        )

    def _doubt_about_numbers(self, comparison: Comparison, space: Workspace) -> str:
        if comparison.floats and comparison.is_a_near_miss():
            return _NEAR_MISS
        return super()._doubt_about_numbers(comparison, space)


def rounding(table: Table, halves: Halves | None) -> Table:
    """Returns the table with its hop's rule set to round halves this way."""
    if not (halves and table.hop and table.hop.rule):
        return table
    return structs.replace(table, hop=structs.replace(table.hop, rule=structs.replace(table.hop.rule, halves=halves)))
