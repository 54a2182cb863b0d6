"""Tests the runs of a producer or a consumer all at once, by matching their rows on batch and key."""

from collections.abc import Iterator, Sequence

from tieout_engine.checks.keys import rows_differ
from tieout_engine.hops.keys import KeyedHop
from tieout_engine.hops.matches import FaultyRows, MatchedHop, Side
from tieout_engine.text import counted, quoted
from tieout_engine.traces import Trace
from tieout_engine.verdicts import Check, Status, Unproven
from tieout_engine.workspace import Workspace


class BatchHop(MatchedHop):
    """Tests a folded hop without SQL. A run may pass over a row that it or another run has stored, and no other."""

    check = Check.BATCHES

    def __init__(self, trace: Trace, source: Side, output: Side, beside: Sequence[Side]) -> None:
        """Takes as `beside` what the other consumers of the same reads wrote, such as an earlier version."""
        super().__init__(trace, [source], output)
        self.beside, [self.pair] = beside, self.pairs
        self.first = self.hop.reads[0].first_batch or 0
        count = len(self.hop.every_run)
        if output.table.batches != count or self.first + count > (source.table.batches or 0):
            raise Unproven("The snapshots do not have a batch for each of its runs.", status=Status.BROKEN)
        self.read = f"(FROM {source.rows} WHERE _batch BETWEEN {self.first} AND {self.first + count - 1})"

    def _sides(self) -> list[Side]:
        return [*super()._sides(), *self.beside]

    def _match(self, space: Workspace) -> str:
        pair, [source] = self.pair, self.inputs
        joined = space.table(
            f"SELECT b._row, a._row AS input_row, {pair.differences} FROM {self.read} a "
            f"FULL JOIN {self.output.rows} b ON a._batch = b._batch + {self.first} AND {pair.same_key}"
        )
        matched = f"(FROM {joined} WHERE _row IS NOT NULL AND input_row IS NOT NULL)"
        repeated = f"SELECT min(_row, 2) AS rows FROM {self.output.rows} b GROUP BY {', '.join(pair.key_in(1))}"
        twice = f"SELECT rows[2] AS _row FROM ({repeated} HAVING count(*) > 1)"
        invented = f"SELECT _row FROM {joined} WHERE input_row IS NULL"
        faults = [
            self._altered(matched, 0, space),
            FaultyRows("Stored twice", "was stored more than once", self.output, pair.key, twice),
            FaultyRows("Invented", "was stored by a run that had not read it", self.output, pair.key, invented),
        ]
        # Unless each row that was read has a row of its own, some were delivered again or were dropped.
        stored = space.count(f"FROM {self.output.rows}") if self.output.added else self.output.content.starts[-1]
        if not (again := space.count(joined_rows := f"FROM {joined}") - stored):
            self._refuse(faults, space)
            return f"(SELECT _row, 0 AS input, input_row {joined_rows})"
        dropped = space.table(self._dropped(joined))
        if self.hop.output_count > 1 and (count := space.count(f"FROM {dropped}")):
            self._refuse(faults, space)
            reason = f"Matched by key, the output lacks {counted(count, 'row')} of the input."
            raise Unproven(f"{reason} The run has other outputs, which may hold the rest.")
        lost = FaultyRows("Lost", "was read and never stored", source, pair.input_key, f"FROM {dropped}")
        self._refuse([*faults, lost, self._changed_on_delivery()], space)
        self.found.notes.append(f"{counted(again, 'row')} of {quoted(source.table.name)} came again, to no effect.")
        return f"(SELECT _row, 0 AS input, min(input_row) AS input_row FROM {matched} GROUP BY _row)"

    def _dropped(self, joined: str) -> str:
        """Returns a query of the rows that were read, and that no run has stored.

        A whole version has other writers' rows too, so there the key alone does not show that.
        """
        unmatched = f"a._row IN (SELECT input_row FROM {joined} WHERE _row IS NULL)"
        absent = (
            f"NOT EXISTS (FROM {side.every_row} b WHERE {pair.same_row if side.added else pair.same_key})"
            for side, pair in self._stores()
        )
        return f"SELECT _row FROM {self.read} a WHERE {' AND '.join([unmatched, *absent])}"

    def _stores(self) -> Iterator[tuple[Side, KeyedHop]]:
        yield self.output, self.pair
        [source] = self.inputs
        for each in self.beside:
            yield each, KeyedHop(source.table, source.content, each.table, each.content)

    def _changed_on_delivery(self) -> FaultyRows:
        """Returns the rows that have an earlier delivery's key, and so may have been passed over, and other values."""
        pair, [source] = self.pair, self.inputs
        differ = rows_differ(source.content, pair.carried.values())
        rows = f"SELECT max(_row) AS _row FROM {source.rows} a GROUP BY {', '.join(pair.key_in(0))} HAVING {differ}"
        return FaultyRows("Altered", "was read again with other values", source, pair.input_key, rows)


class OneBatch(MatchedHop):
    """Finds what one run read among what all the readers of a stream did. It is there as it stands, in order."""

    def _match(self, space: Workspace) -> str:
        [pair], [source], batch = self.pairs, self.inputs, self.hop.reads[0].first_batch or 0
        start, stop = source.content.starts[batch : batch + 2]
        joined = space.table(
            f"SELECT b._row, 0 AS input, a._row AS input_row, {pair.differences} FROM {self.output.rows} b "
            f"FULL JOIN (FROM {source.rows} WHERE _row >= {start} AND _row < {stop}) a ON a._row = b._row + {start}"
        )
        if space.count(f"FROM {joined} WHERE _row IS NULL OR input_row IS NULL"):
            raise Unproven("What the run read is not its batch of the stream.", status=Status.BROKEN)
        self._refuse([self._altered(joined, 0, space)], space)
        return joined
