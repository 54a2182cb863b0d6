"""Reads from a filing's SQL how each of its lines depends on the tables with bad rows. It runs none of that SQL."""

from collections.abc import Collection
from functools import cache

from lineage_app.proofs.rows.engine import on_failure
from reviews.examination.evidence import replayed_hops, root_of
from reviews.filings.models import FiledLine
from reviews.incidents.reach.named_rows import positions
from tieout_engine.backends import values
from tieout_engine.hops.keys import KeyedHop
from tieout_engine.hops.sql import SqlHop
from tieout_engine.hops.testers import open_hop
from tieout_engine.sql import linearity
from tieout_engine.sql.linearity import Dependence, Shape
from tieout_engine.tables.contents import open_content
from tieout_engine.tags import TagKey
from tieout_engine.text import quoted
from tieout_engine.traces import Trace
from tieout_engine.verdicts import Unproven
from tieout_engine.what_if import CARRIES_ROWS
from tieout_engine.workspace import Workspace


class Dependences:
    def __init__(self, trace: Trace, bad: Collection[str], space: Workspace) -> None:
        self.trace, self.bad, self.space = trace, bad, space
        self.content = cache(lambda key: open_content(trace.tables[key], space, verify=False))
        self._of_cell = cache(self._read_cell)
        # The tables that are made from a bad one. Those whose hops cannot be read have no shape.
        self.downstream: set[str] = set()
        self.shapes: dict[str, Shape] = {}
        self.assumptions: list[str] = []
        for key, table in trace.tables.items():
            if table.hop and any(read.table in bad or read.table in self.downstream for read in table.hop.reads):
                self.downstream.add(key)
                try:
                    with on_failure("The hop could not be read."):
                        self.shapes[key] = self._with_money(key, self._made(key))
                except Unproven:
                    continue

    def of(self, line: FiledLine) -> Dependence | None:
        """Returns None where a hop on the way is not known to do what it says, or cannot be read."""
        trace, replayed = line.proof.trace, replayed_hops(line.proof.cell)
        if self.downstream.intersection(trace.tables).difference(replayed):
            return None
        return self._of_cell(root_of(trace), line.definition.column, *line.definition.where)

    def _read_cell(self, root: str, *names: str) -> Dependence | None:
        try:
            column, *selectors = positions(names, self.content(root))
            return self._shape(root).cell(column, selectors)
        except Unproven:
            return None

    def _shape(self, key: str) -> Shape:
        if key not in self.shapes:
            if key in self.downstream:
                raise Unproven("A hop before it could not be read.")
            self.shapes[key] = self._with_money(key, linearity.of_source(key, self._scales(key)))
        return self.shapes[key]

    def _made(self, key: str) -> Shape:
        hop, table = open_hop(self.trace, key, self.content, self.space), self.trace.tables[key]
        assert table.hop
        inputs = [self._shape(read.table) for read in table.hop.reads]
        if key in self.bad or not isinstance(hop, SqlHop | KeyedHop):
            raise Unproven("Any column may bear on any other.")
        if isinstance(hop, SqlHop):
            made = linearity.of_plan(hop.plan, inputs)
            return linearity.as_stored(made, hop.filled_by, self._scales(key))
        self.assumptions.append(CARRIES_ROWS.format(quoted(table.hop.job)))
        return linearity.as_stored(inputs[0], hop.carried, self._scales(key))

    def _scales(self, key: str) -> list[int | None]:
        return list(map(values.exact_scale, self.content(key).types))

    def _with_money(self, key: str, shape: Shape) -> Shape:
        return linearity.with_money(shape, self.content(key).positions(self.trace.tables[key].tagged(TagKey.AMOUNT)))
