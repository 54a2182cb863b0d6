"""Links each row that was read from a topic, or from a table that only grows, to the one batch that wrote it."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from tieout_engine.backends import values
from tieout_engine.hops.matches import FaultyRows, MatchedHop, Side
from tieout_engine.tables.contents import DERIVED
from tieout_engine.tags import TagKey
from tieout_engine.text import quoted
from tieout_engine.trace.weights import BackwardPass, Demand
from tieout_engine.traces import Trace
from tieout_engine.verdicts import Check, Status, Unproven
from tieout_engine.workspace import Workspace

READ_TWICE = "A row of {} was read more than once, and the line takes it each time, so it may be counted twice."


class LinkHop(MatchedHop):
    check = Check.LINK

    def __init__(self, trace: Trace, inputs: Sequence[Side], output: Side) -> None:
        self._is_worked_out = output.table.snapshot.startswith(DERIVED)
        if not self._is_worked_out:
            _check_tags(inputs, output)
        super().__init__(trace, inputs, output)
        for pair in self.pairs if output.table.batches else ():
            pair.promised -= output.content.lacking  # a reader that leaves out a column has not altered it
        # The output's batches that a line can rest on, if not all. The rest are on their way too: they can finish
        # reading a batch, and do not have to finish one that they begin.
        self.in_use: Collection[int] | None = None
        # By input, once it is tested: how many of its batches were written up to the last that those read from.
        self.batches_due: Counter[int] | None = None
        self._has_repeats = False

    def follow_back(self, demand: Demand, space: Workspace, used: Collection[int] | None = None) -> BackwardPass:
        backward = super().follow_back(demand, space, used)
        for weights in (each for own in backward.inputs.values() for each in own.values() if self._has_repeats):
            twice = weights.moved(f"SELECT cell FROM ({weights.query}) GROUP BY cell, _row HAVING count(*) > 1")
            backward.stop(twice.cells(space), READ_TWICE.format(quoted(self.output.table.name)))
        return backward

    def _match(self, space: Workspace) -> str:
        read, key = self.output, self.pairs[0].key
        joined = [
            space.table(
                f"SELECT b._row, b._batch, {index} AS input, a._row AS input_row, a._batch AS input_batch, "
                f"{pair.differences} FROM {side.rows} a JOIN {read.rows} b ON {pair.same_key}"
            )
            for index, (side, pair) in enumerate(zip(self.inputs, self.pairs, strict=True))
        ]
        first, *others = (f"SELECT _row, _batch, input, input_row, input_batch FROM {each}" for each in joined)
        matches = space.table(first) if others else f"({first})"
        for each in others:  # there can be thousands, which is too many for one query
            space.rows(f"INSERT INTO {matches} {each}")
        invented = f"SELECT _row FROM {read.rows} ANTI JOIN {matches} USING (_row)"
        faults = [
            *(self._altered(each, index, space) for index, each in enumerate(joined)),
            FaultyRows("Invented", "was read, and written by no batch", read, key, invented),
        ]
        if self._is_worked_out:  # by a what-if, from inputs that can have a row twice
            self._refuse(faults, space)
            return f"(FROM {matches} QUALIFY row_number() OVER (PARTITION BY _row ORDER BY input, input_row) = 1)"

        copies = space.table(f"SELECT _row FROM {matches} GROUP BY _row HAVING count(*) > 1")
        # The last row that has a message stands for it, so that it is named once.
        last = f"SELECT max(_row) AS _row FROM {matches} {{}} JOIN {copies} USING (_row) GROUP BY input, input_row"
        faults.append(FaultyRows("Written twice", "was written more than once", read, key, last.format("SEMI")))
        read_twice = f"{last.format('ANTI')} HAVING count(*) > 1"
        if read.table.batches:
            self._has_repeats = bool(space.count(read_twice))
        else:
            faults.append(FaultyRows("Stored twice", "was written once, and is there twice", read, key, read_twice))
        self._refuse([*faults, *self._lost(matches, joined, space)], space)
        return matches

    def _lost(self, matches: str, joined: Sequence[str], space: Workspace) -> Iterator[FaultyRows]:
        """Yields the rows that were passed over, and counts those of later batches as on their way."""
        self.batches_due = due = self._due(matches, space)
        for index, (side, pair) in enumerate(zip(self.inputs, self.pairs, strict=True)):
            read = f"(SELECT input_row AS _row FROM {joined[index]})"
            unread = space.table(f"SELECT _row, _batch FROM {side.rows} ANTI JOIN {read} USING (_row)")
            self.found.on_their_way += space.count(f"FROM {unread} WHERE _batch >= {due[index]}")
            rows = f"SELECT _row FROM {unread} WHERE _batch < {due[index]}"
            words = "was lost: written and never read, although the same batch or a later one was"
            yield FaultyRows("Lost", words, side, pair.input_key, rows)

    def _due(self, matches: str, space: Workspace) -> Counter[int]:
        order = self.hop.link.order if self.hop.link else []
        if Counter(order) != {index: side.table.batches or 1 for index, side in enumerate(self.inputs)}:
            raise Unproven("The trace does not list each batch once.", status=Status.BROKEN)
        is_all = self.in_use is None or len(self.in_use) == (self.output.table.batches or 1)
        in_use = "TRUE" if is_all else values.is_among("_batch", self.in_use or ())
        last_read = dict[int, int](
            space.rows(f"SELECT input, max(input_batch) FROM {matches} WHERE {in_use} GROUP BY 1")
        )
        seen, end = Counter[int](), 0
        for position, index in enumerate(order, start=1):
            end = position if last_read.get(index) == seen[index] else end
            seen[index] += 1
        return Counter(order[:end])


def _check_tags(inputs: Sequence[Side], output: Side) -> None:
    """Raises Unproven unless the writers, whose tags are approved with their versions, agree with the reader."""
    name, key = quoted(output.table.name), output.table.tagged(TagKey.ROW_KEY)
    for side in inputs:
        job = quoted(side.table.hop.job if side.table.hop else side.table.name)
        if output.table.tag(TagKey.APPEND_ONLY) and not side.table.tag(TagKey.APPEND_ONLY):
            raise Unproven(f"{name} was read as `append_only`, and {job}, which writes it, says that it is not.")
        if key and side.table.tagged(TagKey.ROW_KEY) != key:
            raise Unproven(f"{name} was read with another `row_key` than {job} wrote it with.")
    if not key or any(len(side.content.positions(key)) < len(key) for side in (*inputs, output)):
        raise Unproven(
            f"The rows of {name} are linked to their batches by key, and a snapshot has none. "
            "Tag the column that identifies a row `row_key`."
        )
