"""Links each row that was read from a topic, or from a table that only grows, to the one batch that wrote it."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

from tieout_engine.backends import values
from tieout_engine.checks.keys import key_as_text
from tieout_engine.hops.matches import FaultyRows, MatchedHop, Side, refuse
from tieout_engine.tables.contents import DERIVED
from tieout_engine.tags import TagKey
from tieout_engine.text import quoted
from tieout_engine.trace.weights import SIDE, BackwardPass, Demand
from tieout_engine.traces import Trace
from tieout_engine.verdicts import Check, Status, Unproven, Verdict
from tieout_engine.workspace import Workspace

READ_TWICE = "A row of {} was read more than once, and the line takes it each time, so it may be counted twice."
_EXPIRED = "The batches of {name} up to {day} have expired. None of their rows is taken to belong in the line."
_START_LATER = (
    "Such a row cannot be told from one of the batches up to {}, which have expired. "
    "Start from a balance that is a system of record, and use only later rows."
)
_OLDER_ROWS_MATTER = "The line comes out otherwise without the rows that are in no batch that is left."
_EXPIRE_ALIKE = "The first runs that read it have expired. Expire the batches that they read, too."


class LinkHop(MatchedHop):
    check = Check.LINK

    def __init__(self, trace: Trace, inputs: Sequence[Side], output: Side) -> None:
        self._is_worked_out = output.table.snapshot.startswith(DERIVED)
        if not self._is_worked_out:
            _check_tags(inputs, output)
        super().__init__(trace, inputs, output)
        for pair in self.pairs if output.table.batches else ():
            pair.promised -= output.content.lacking  # a reader that leaves out a column has not altered it
        self._expired_until = (self.hop.link.expired_until if self.hop.link else None) or None
        # The output's batches that a line can rest on, if not all. The rest are on their way too: they can finish
        # reading a batch, and do not have to finish one that they begin.
        self.in_use: Collection[int] | None = None
        # Whether the first runs that read the dataset may have expired.
        self.has_expired_readers = False
        # Whether other links of the dataset may have the rows that this one lacks. Then the test does not judge those,
        self.is_shared = False
        # and leaves a file of the written rows: their `input`, `_row`, `key`, `is_read`, `is_due` and `is_early`.
        self.written: Path | None = None
        # By input, once it is tested: how many of its batches were written up to the last that those read from.
        self.batches_due: Counter[int] | None = None
        # By input, once it is crossed: the weights on its rows.
        self.taken: dict[int, Demand] = {}
        self._has_repeats = False
        # A query of the rows that were read, and that no batch has.
        self._unmatched = ""

    def follow_back(self, demand: Demand, space: Workspace, used: Collection[int] | None = None) -> BackwardPass:
        backward = super().follow_back(demand, space, used)
        for weights in (each for own in backward.inputs.values() for each in own.values() if self._has_repeats):
            twice = weights.moved(f"SELECT cell FROM ({weights.query}) GROUP BY cell, _row HAVING count(*) > 1")
            backward.stop(twice.cells(space), READ_TWICE.format(quoted(self.output.table.name)))
        for weights in demand.values() if self._expired_until else ():
            older = weights.where(f"_row IN ({self._unmatched})")
            words = "was taken by the line, and found in no batch that is left"
            rows = FaultyRows("In no batch", words, self.output, self.pairs[0].key, f"SELECT _row FROM ({older.query})")
            if verdict := self.verdict_on([rows], space, _START_LATER.format(self._expired_until)):
                backward.refused |= {cell % SIDE: verdict for cell in older.cells(space)}
        self.taken = backward.inputs
        return backward

    def written_rows(self, label: str, words: str, rows: str) -> Iterator[FaultyRows]:
        """Yields some of the written rows by input, given a relation of their `input` and `_row`."""
        for index, (side, pair) in enumerate(zip(self.inputs, self.pairs, strict=True)):
            yield FaultyRows(label, words, side, pair.input_key, f"SELECT _row FROM {rows} WHERE input = {index}")

    def verdict_on_lost(self, rows: str, space: Workspace, others: Iterable[FaultyRows] = ()) -> Verdict | None:
        """Returns the verdict on some written rows that nobody read, together with any other faults."""
        is_early = "is_early" if self.has_expired_readers else "FALSE"
        words = "was lost: written and never read, although the same batch or a later one was"
        lost = self.written_rows("Lost", words, f"(FROM {rows} WHERE NOT {is_early})")
        if (verdict := self.verdict_on([*others, *lost], space)) or not self.has_expired_readers:
            return verdict
        words = "was written before any that is known to have been read"
        early = self.written_rows("Not read", words, f"(FROM {rows} WHERE is_early)")
        return self.verdict_on(early, space, _EXPIRE_ALIKE)

    def _match(self, space: Workspace) -> str:
        read, key = self.output, self.pairs[0].key
        joined = [
            space.table(
                f"SELECT b._row, b._batch, {index} AS input, a._row AS input_row, a._batch AS input_batch, "
                f"{pair.differences} FROM {side.rows} a JOIN {read.rows} b ON {pair.same_key}"
            )
            for index, (side, pair) in enumerate(zip(self.inputs, self.pairs, strict=True))
        ]
        selects = [f"SELECT _row, _batch, input, input_row, input_batch FROM {each}" for each in joined]
        matches = space.table_of_all(selects) if selects[1:] else f"({selects[0]})"
        self._unmatched = f"SELECT _row FROM {read.rows} ANTI JOIN {matches} USING (_row)"
        faults = [self._altered(each, index, space) for index, each in enumerate(joined)]
        if self._expired_until:
            self._note_expiry(space)
            faults += self._lost_from_first_version()
        else:
            faults.append(FaultyRows("Invented", "was read, and written by no batch", read, key, self._unmatched))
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
        self.batches_due = due = self._due(matches, space)
        written = [self._written(index, each, due[index]) for index, each in enumerate(joined)]
        if self.is_shared:
            self._refuse(faults, space)
            self.written = space.file(f"FROM {space.table_of_all(written)}")
            self.found.on_their_way = space.count(f"FROM {values.parquet(self.written)} WHERE NOT (is_read OR is_due)")
            return matches
        unread = space.table_of_all(f"SELECT * EXCLUDE (key) FROM ({each}) WHERE NOT is_read" for each in written)
        self.found.on_their_way = space.count(f"FROM {unread} WHERE NOT is_due")
        refuse(self.verdict_on_lost(f"(FROM {unread} WHERE is_due)", space, faults))
        return matches

    def _written(self, index: int, joined: str, due: int) -> str:
        """Returns a query of an input's rows. One `is_early` if it comes before all of those that were read."""
        side = self.inputs[index]
        return (
            f"SELECT {index} AS input, _row, {key_as_text(side.table, side.content)} AS key, "
            f"_row IN (SELECT input_row FROM {joined}) AS is_read, _batch < {due} AS is_due, "
            f"coalesce(_row < (SELECT min(input_row) FROM {joined}), TRUE) AS is_early FROM {side.rows}"
        )

    def _lost_from_first_version(self) -> Iterator[FaultyRows]:
        """Yields the rows of the first whole version that is left, which a table that has any of them should have.

        They count as expired, since those that its own run added cannot be told from the rest.
        """
        order = self.hop.link.order if self.hop.link else []
        if order and (side := self.inputs[order[0]]).added and not (self.output.table.batches or self.is_shared):
            pair, read = self.pairs[order[0]], self.output.rows
            older = f"(FROM {side.every_row} WHERE _batch = 0 AND _row NOT IN ({side.added}))"
            has_any = f"EXISTS (FROM {older} a JOIN {read} b ON {pair.same_key})"
            rows = f"SELECT _row FROM {older} a WHERE {has_any} AND NOT EXISTS (FROM {read} b WHERE {pair.same_row})"
            words = "was in the first version that is left, and has since been lost or altered"
            yield FaultyRows("Lost", words, side._replace(added=""), pair.input_key, rows)

    def _note_expiry(self, space: Workspace) -> None:
        """Says what a line has to assume, and has it tried without the rows that nothing vouches for."""
        self.found.assumptions = [_EXPIRED.format(name=quoted(self.output.table.name), day=self._expired_until)]
        if space.count(self._unmatched):
            reason = f"{_OLDER_ROWS_MATTER} {_START_LATER.format(self._expired_until)}"
            self.found.if_older_rows_matter = Verdict(Status.RECORDED, reason)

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
