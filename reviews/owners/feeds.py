"""Finds the columns that feed filed lines, by following column edges back along the lines' own traces.

All of a filing's lines share one pass over each hop: a set of lines is an integer with a bit for each.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from operator import itemgetter
from typing import NamedTuple

from lineage_app.core.batches import grouped
from lineage_app.graph import aliases
from lineage_app.graph.models import ColumnEdge, RunOutput
from reviews.filings.models import Document, FiledLine, Filing
from tieout_engine.choices import Choices
from tieout_engine.sql.parser import folded
from tieout_engine.traces import Table, Trace

# Stands for a table's rows, where a line counts them and reads no column.
_ROWS = ""


class Stage(Choices):
    """Says where a column stands. One that is in several places has the first."""

    REPORTED = "reported"
    SOURCE = "source"
    INTERMEDIATE = "intermediate"


class Use(Choices):
    """Says how a column bears on a line. One that is used in several ways has the first."""

    VALUE = "value"
    SELECTION = "selection", "Filter, join or grouping"
    UNKNOWN = "unknown", "Not known"


class FedLine(NamedTuple):
    filing: Filing
    code: str


@dataclass
class Feed:
    """One column, and the lines that it feeds."""

    table: Table
    column: str
    every_line: Sequence[FedLine] = field(repr=False)
    stages: set[Stage] = field(default_factory=set)
    uses: set[Use] = field(default_factory=set)
    bits: int = 0

    @property
    def stage(self) -> Stage:
        return next(each for each in Stage if each in self.stages)

    @property
    def use(self) -> Use:
        return next(each for each in Use if each in self.uses)

    @property
    def line_count(self) -> int:
        return self.bits.bit_count()

    def lines(self) -> Iterator[FedLine]:
        return (self.every_line[found.start()] for found in re.finditer("1", f"{self.bits:b}"[::-1]))


class _Edge(NamedTuple):
    dataset_id: int
    column: str
    is_direct: bool


class _Edges(NamedTuple):
    """The edges into one table, by its folded column."""

    into: dict[str, set[_Edge]]
    # Then a column without edges reads no column, as with COUNT(*). Otherwise nobody knows what it reads.
    is_whole: bool


# By a table's key, and then by its column and the way in which that is used: the lines.
_Wanted = defaultdict[str, defaultdict[tuple[str, Use], int]]


class Feeds:
    """The columns that feed some filings' lines, or only the lines with one code."""

    def __init__(self, filings: Sequence[Filing], code: str = "") -> None:
        by_id = {each.pk: each for each in filings}
        lines = FiledLine.objects.filter(filing__among=by_id).exclude(proof__trace_document=None)
        ordered = (lines.filter(code=code) if code else lines).order_by("filing", "position", "id")
        rows = list(ordered.values_list("filing", "code", "proof__trace_document", "pinned_definition"))
        traces = {pk: each.trace for pk, each in Document.objects.in_bulk({row[2] for row in rows}).items()}
        # Each trace has all that lies behind its tables, in order, and so has a union of them.
        self.trace = Trace({key: table for each in traces.values() for key, table in each.tables.items()})
        self.names = aliases.ids_of_each({table.dataset_pk for table in self.trace.tables.values()})
        self._lines = [FedLine(by_id[filing], code) for filing, code, _, _ in rows]
        self._edges = _edges_of_runs(self.trace.run_pks - self.trace.folded_run_pks)
        self._feeds: dict[tuple[int, str], Feed] = {}
        # A filing at a time, since one can end at an export that another has followed to its original.
        for numbers in grouped(range(len(rows)), lambda number: rows[number][0]).values():
            wanted: _Wanted = defaultdict(lambda: defaultdict(int))
            for number in numbers:
                _, _, digest, cell = rows[number]
                root = next(reversed(traces[digest].tables), "")
                wanted[root][cell["column"], Use.VALUE] |= 1 << number
                for column in cell.get("where") or ():
                    wanted[root][column, Use.SELECTION] |= 1 << number
            own = (traces[digest] for digest in dict.fromkeys(rows[number][2] for number in numbers))
            self._follow({key: table for each in own for key, table in each.tables.items()}, wanted)

    def __iter__(self) -> Iterator[Feed]:
        """Yields each column once, whichever of its dataset's names the traces use."""
        return iter(self._feeds.values())

    def _follow(self, tables: dict[str, Table], wanted: _Wanted) -> None:
        reported = {(key, name) for key, columns in wanted.items() for name, use in columns if use == Use.VALUE}
        for key, table in reversed(tables.items()):
            stage = Stage.SOURCE if table.ending and table.ending.is_source else Stage.INTERMEDIATE
            for (column, use), bits in wanted[key].items():
                if column != _ROWS:
                    same = self.names[table.dataset_pk][0], folded(column)
                    feed = self._feeds.setdefault(same, Feed(table, column, self._lines))
                    feed.stages.add(Stage.REPORTED if (key, column) in reported else stage)
                    feed.uses.add(use)
                    feed.bits |= bits
            if table.hop:
                inputs = {read.table: tables[read.table] for read in table.hop.reads}
                self._pass_back(wanted[key], self._edges_into(table, inputs), inputs, wanted)

    def _pass_back(
        self, columns: dict[tuple[str, Use], int], edges: _Edges, inputs: dict[str, Table], wanted: _Wanted
    ) -> None:
        # An input's own name wins, where a hop reads one dataset under two.
        keys = {pk: [key] for key, each in inputs.items() for pk in self.names[each.dataset_pk]}
        keys |= grouped(inputs, lambda key: inputs[key].dataset_pk)
        counting = unknown = 0
        for (column, use), bits in columns.items():
            found = edges.into.get(folded(column), set())
            for dataset_id, source, is_direct in (each for each in found if each.dataset_id in keys):
                for key in keys[dataset_id]:
                    wanted[key][source, use if is_direct or use == Use.UNKNOWN else Use.SELECTION] |= bits
            if any(each.is_direct for each in found):
                continue
            if edges.is_whole or column == _ROWS:
                counting |= bits
            else:
                unknown |= bits
        for key, table in inputs.items():
            if counting:
                wanted[key][_ROWS, Use.SELECTION] |= counting
            for name, _ in table.fields if unknown else ():
                wanted[key][name, Use.UNKNOWN] |= unknown

    def _edges_into(self, table: Table, inputs: dict[str, Table]) -> _Edges:
        if step := table.reconciliation:
            original = inputs[step.original].dataset_pk
            pairs = {folded(each.target): {_Edge(original, each.source, True)} for each in step.carried if each.source}
            return _Edges(pairs, is_whole=True)
        if table.link:
            names = {folded(field.name): field.name for each in (table, *inputs.values()) for field in each.fields}
            written = {each.dataset_pk for each in inputs.values()}
            copies = {key: {_Edge(pk, name, True) for pk in written} for key, name in names.items()}
            return _Edges(copies, is_whole=False)
        assert table.run
        return self._edges.get((table.run.run_pk, table.dataset_pk), _Edges({}, is_whole=False))


def _edges_of_runs(run_ids: set[int]) -> dict[tuple[int, int], _Edges]:
    """Returns the edges into each output of these runs, by the ids of the run and the dataset."""
    outputs = RunOutput.objects.filter(run__among=run_ids)
    writes = list(outputs.values_list("run", "dataset", "column_map", "column_map__unknown", "run__script"))
    edges = ColumnEdge.objects.filter(column_map__among={row[2] for row in writes})
    rows = edges.values_list("column_map", "target__name", "source__dataset", "source__name", "is_direct")
    maps: dict[int, dict[str, set[_Edge]]] = defaultdict(dict)
    for pk, some in grouped(rows, itemgetter(0)).items():
        for target, its in grouped(some, itemgetter(1)).items():
            maps[pk].setdefault(folded(target), set()).update(_Edge(*row[2:]) for row in its)
        # What steers every column decides which rows there are.
        maps[pk][_ROWS] = {edge for edge in set.intersection(*maps[pk].values()) if not edge.is_direct}
    return {
        (run, dataset): _Edges(maps[pk], bool(script) and not unknown) for run, dataset, pk, unknown, script in writes
    }
