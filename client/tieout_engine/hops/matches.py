"""Holds what the tests of a stream share: each row of a table is matched with one row of one of its inputs."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from tieout_engine import units
from tieout_engine.backends import values
from tieout_engine.hops.keys import KeyedHop
from tieout_engine.tables.contents import Content
from tieout_engine.tables.parts import ENTRY
from tieout_engine.text import counted, quoted
from tieout_engine.trace.weights import BackwardPass, Demand
from tieout_engine.traces import Table, Trace
from tieout_engine.units import Measure
from tieout_engine.verdicts import Check, Fault, HopProof, Status, Unproven, Verdict
from tieout_engine.workspace import Workspace, on_failure

# Of each kind of fault in each table, and how many such lists are kept.
MAX_ROWS_NAMED, _MAX_LISTS = 200, 20


class Side(NamedTuple):
    """A table of a trace, opened."""

    key: str
    table: Table
    content: Content
    # Where its snapshots are whole versions of a table: a query of the numbers of the rows that they added.
    added: str = ""

    @property
    def rows(self) -> str:
        """Returns the rows of its batches, in the form of `every_row`."""
        return f"(FROM {self.every_row} WHERE _row IN ({self.added}))" if self.added else self.every_row

    @property
    def every_row(self) -> str:
        """Returns its content's relation, with the number of each row's batch as `_batch`."""
        columns = (f"{self.content.value(n)} AS c{n}" for n in range(len(self.content.names)))
        batch = ENTRY if self.table.batches else "0"
        return self.content.select([*columns, "file_row_number AS _row", f"{batch} AS _batch"])


class FaultyRows(NamedTuple):
    """Some rows of one side that may be at fault."""

    # A word or two for the list of them, and the rest of a sentence about one: "1 row is in no batch that was written".
    label: str
    words: str
    side: Side
    key: Sequence[int]
    # A query of their numbers.
    rows: str


class MatchedHop:
    """Follows rows back by their matches. A subclass's `_match` finds those, and raises Unproven for any fault."""

    check = Check.KEYS

    def __init__(self, trace: Trace, inputs: Sequence[Side], output: Side) -> None:
        assert output.table.hop
        self.trace, self.inputs, self.output, self.hop = trace, inputs, output, output.table.hop
        self.pairs = [KeyedHop(each.table, each.content, output.table, output.content) for each in inputs]
        self.found = HopProof(Verdict(Status.PROVEN))
        for side in (*inputs, output):
            if side.table.batches and side.table.batches != len(side.content.starts) - 1:
                reason = f"The snapshot of {quoted(side.table.name)} does not have an entry for each run."
                raise Unproven(reason, status=Status.BROKEN)

    def measures(self, inputs: Sequence[Sequence[Measure]]) -> list[Measure]:
        by_input = [pair.measures([own]) for pair, own in zip(self.pairs, inputs, strict=True)]
        return [units.combined(column) if column[1:] else column[0] for column in zip(*by_input, strict=True)]

    def columns_behind(self, columns: set[int]) -> dict[int, set[int]]:
        return {index: pair.columns_behind(columns)[0] for index, pair in enumerate(self.pairs)}

    def test(self, space: Workspace) -> None:
        with on_failure("The batches could not be compared."):
            space.open_afresh(each.content.path for each in self._sides())
            self.found.checks[self.check] = False
            matches = self._match(space)
            for index, pair in enumerate(self.pairs):
                pair.matches = f"(SELECT _row, input_row FROM {matches} WHERE input = {index})"
            self.found.checks[self.check] = True

    def resume(self, found: HopProof, space: Workspace) -> None:
        """Tests it again, since finding the matches is all of the work."""
        self.test(space)

    def follow_back(self, demand: Demand, space: Workspace, used: Collection[int] | None = None) -> BackwardPass:
        backward = BackwardPass()
        for index, pair in enumerate(self.pairs):
            is_its_own = f"_row IN (SELECT _row FROM {pair.matches})"
            own = {n: weights.where(is_its_own) for n, weights in demand.items()} if self.pairs[1:] else demand
            found = pair.follow_back(own, space)
            backward.inputs[index], backward.is_inexact = found.inputs[0], found.is_inexact
            backward.stopped |= found.stopped
            backward.fail(Check.MEMBERS, found.failed.get(Check.MEMBERS, ()))
        return backward

    def _sides(self) -> list[Side]:
        return [*self.inputs, self.output]

    def _match(self, space: Workspace) -> str:
        """Returns a relation with the `input` and `input_row` of each `_row` of the output."""
        raise NotImplementedError

    def _altered(self, joined: str, index: int, space: Workspace) -> FaultyRows:
        """Returns the rows that differ in a column that should be a copy, given the pairs with their `differences`."""
        pair, names = self.pairs[index], self.output.content.names
        altered = list(pair.altered(joined, self.found, space))
        rows = f"SELECT _row FROM {joined} WHERE {' OR '.join(f'differs{n}' for n in altered) or 'FALSE'}"
        words = f"was altered in {', '.join(quoted(names[n]) for n in altered[:5])}"
        return FaultyRows("Altered", words, self.output, pair.key, rows)

    def _refuse(self, suspects: Iterable[FaultyRows], space: Workspace) -> None:
        """Raises Unproven if there are any such rows."""
        refuse(self.verdict_on(suspects, space))

    def verdict_on(self, suspects: Iterable[FaultyRows], space: Workspace, advice: str = "") -> Verdict | None:
        """Returns a verdict if there are any such rows. Their keys go in a file, since everyone can read the reason.

        With `advice`, the rows are only in doubt, and do not break a line.
        """
        counts, named = dict[str, int](), list[str]()
        for each in suspects:
            if count := space.count(f"SELECT DISTINCT _row FROM ({each.rows})"):
                words = f"of {quoted(each.side.table.name)} {each.words}"
                counts[words] = counts.get(words, 0) + count
                named += [self._named(each)] if len(named) < _MAX_LISTS else []
        if not named:
            return None
        reason = " ".join(_sentence(count, words) for words, count in counts.items())
        differences = space.keep(space.file(" UNION ALL ".join(named)))
        if advice:
            return Verdict(Status.RECORDED, f"{reason} {advice}", differences=differences)
        return Verdict(Status.BROKEN, reason, fault=Fault.LOGIC, differences=differences)

    def _named(self, faulty: FaultyRows) -> str:
        """Returns a query of the first rows, each with its fault, the run that wrote or read it, and its key."""
        names = (self.output.content.names[n] for n in self.pairs[0].key)
        key = (f"CAST(c{n} AS VARCHAR) AS {values.name(name)}" for n, name in zip(faulty.key, names, strict=True))
        runs = values.relation_of({"_batch": "BIGINT", "_run": "VARCHAR"}, self.trace.runs_by_batch(faulty.side.key))
        return (
            f"(SELECT {values.literal(faulty.label)} AS found_in, _run, {', '.join(key)} FROM {faulty.side.rows} "
            f"LEFT JOIN {runs} USING (_batch) WHERE _row IN ({faulty.rows}) ORDER BY _row LIMIT {MAX_ROWS_NAMED})"
        )


def refuse(found: Verdict | None) -> None:
    if found:
        raise Unproven(found.reason, status=found.status, fault=found.fault, differences=found.differences)


def _sentence(count: int, words: str) -> str:
    return f"{counted(count, 'row')} {words if count == 1 else words.replace('” was ', '” were ', 1)}."
