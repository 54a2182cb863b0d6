"""Tests the readers that divide a stream between them: by partition, or a day at a time.

Each has a link of its own. A row that one of them passes over is not lost if another brings it to the same line.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from msgspec import structs

from tieout_engine.backends import values
from tieout_engine.checks.keys import key_as_text, key_columns
from tieout_engine.daily.builds import earlier_state
from tieout_engine.sql.blocks import ROWS
from tieout_engine.sql.parser import folded
from tieout_engine.tables.contents import DERIVED
from tieout_engine.tags import TagKey
from tieout_engine.text import quoted
from tieout_engine.trace.weights import ADDS_UP, SIDE
from tieout_engine.traces import Trace
from tieout_engine.units import Unit
from tieout_engine.verdicts import Check, HopProof, Status, Unproven, Verdict
from tieout_engine.walk.state import Line, Walk, with_job_name
from tieout_engine.workspace import on_failure

_IN_DOUBT = (
    "That run read some of the same rows, or the line does not depend on its amounts, so such a row may be missing. "
    "Have each run record only the rows that are new to the line, or read them all and choose in SQL."
)
_SKIPPED = "is_due AND NOT is_read"


def check_shared_reads(walk: Walk) -> None:
    """Judges, for each line, the rows that its links have passed over. Call it once every hop has been crossed."""
    for keys in {some[0]: some for some in walk.streams.shared.values()}.values():
        if any(walk.tables[key].snapshot.startswith(DERIVED) for key in keys):
            continue  # a what-if's, and the filing's proof has shown that nothing was lost
        alike: dict[tuple[tuple[str, frozenset[str]], ...], list[Line]] = defaultdict(list)
        for cohort in dict.fromkeys(cohort for key in keys for cohort in walk.cohorts_through(key)):
            amounts = tuple((key, _amounts(walk, key, cohort.used[key])) for key in keys if key in cohort.tables)
            alike[amounts] += cohort.lines
        for amounts, lines in alike.items():
            readers = _Readers(walk, dict(amounts), lines)
            try:
                with on_failure(f"The readers of {quoted(walk.tables[keys[0]].name)} could not be compared."):
                    readers.check()
            except Unproven as unproven:
                for key in readers.keys:
                    readers.refuse(key, lines, unproven.verdict)


def _amounts(walk: Walk, key: str, used: Collection[int]) -> frozenset[str]:
    """Returns the names of the columns of money that a line depends on."""
    money = (n for n in used if n != ROWS and key in walk.shared and walk.measures[key][n].unit is Unit.MONEY)
    return frozenset(folded(walk.content(key).names[n]) for n in money)


class _Readers:
    """The links of one dataset that are behind some lines. In its queries, a `link` is an index of `keys`."""

    def __init__(self, walk: Walk, amounts: Mapping[str, frozenset[str]], lines: Sequence[Line]) -> None:
        self.walk, self.space, self.amounts, self.lines = walk, walk.space, amounts, lines
        self.keys = [key for key in amounts if key in walk.shared]
        self.hops = [walk.shared[key] for key in self.keys]
        self.files = [hop.written for hop in self.hops if hop.written]

    def check(self) -> None:
        if not self.files:
            return
        space, written = self.space, values.parquet(*self.files)
        space.open_afresh()
        if not (partial := {n for (n,) in space.rows(f"SELECT DISTINCT file_index FROM {written} WHERE {_SKIPPED}")}):
            return  # each reads it all, for its own ends
        if len(self.keys) < len(self.amounts):
            raise Unproven("Another run may have read the rows that were passed over, and its link does not hold.")
        reads = values.parquet(space.file(f"SELECT file_index AS link, key FROM {written} WHERE is_read"))
        waiting = space.count(f"SELECT key FROM {written} GROUP BY key HAVING NOT bool_or(is_read OR is_due)")
        doubled, merged = self._doubled(reads), self._merged_into()
        for link, key in enumerate(self.keys):
            self._amend(key, self.lines, on_their_way=waiting if key == self.keys[-1] else 0)
            if link in doubled:
                self._refuse_doubled(link, doubled[link])
            if link in partial and (verdict := self._verdict_on_skipped(link, reads, partial, merged)):
                self.refuse(key, self.lines, verdict)

    def refuse(self, key: str, lines: Sequence[Line], verdict: Verdict) -> None:
        """Gives the link this verdict, in the lines for which it has none as bad."""
        milder = [Status.PROVEN, *([Status.RECORDED] if verdict.status == Status.BROKEN else [])]
        lines = [line for line in lines if line.proof.hops[key].verdict.status in milder]
        self._amend(key, lines, verdict=with_job_name(self.walk.tables[key], verdict), checks={Check.LINK: False})

    def _amend(self, key: str, lines: Sequence[Line], **changes: Any) -> None:
        proofs: dict[int, HopProof] = {id(line.proof.hops[key]): line.proof.hops[key] for line in lines}
        amended = {each: structs.replace(proof, **changes) for each, proof in proofs.items()}
        for line in lines:
            line.proof.hops[key] = amended[id(line.proof.hops[key])]

    def _open(self, link: int, *others: str) -> str:
        """Opens a session on a link's batches and on other tables, and returns the relation of its written rows."""
        paths = [self.walk.content(key).path for key in others]
        self.space.open_afresh([*paths, *(side.content.path for side in self.hops[link].inputs)])
        return values.parquet(self.files[link])

    def _doubled(self, reads: str) -> dict[int, str]:
        """Returns, by the later link, a relation of the `cell` and `key` of each row that a line adds up twice."""
        space = self.space
        repeated = space.table(f"SELECT key FROM {reads} GROUP BY key HAVING count(*) > 1")
        if not (space.count(f"FROM {repeated}") and (queries := list(self._taken(repeated)))):
            return {}
        is_twice = f"min(link) < max(link) AND {ADDS_UP}"
        taken = f"(FROM {space.table_of_all(queries)} WHERE {values.is_among(f'cell % {SIDE}', self._numbers)})"
        found = f"SELECT cell, key, max(link) AS link FROM {taken} GROUP BY cell, name, key HAVING {is_twice}"
        twice = values.parquet(space.file(found))
        return {n: f"(FROM {twice} WHERE link = {n})" for (n,) in space.rows(f"SELECT DISTINCT link FROM {twice}")}

    @property
    def _numbers(self) -> list[int]:
        return [line.number for line in self.lines]

    def _taken(self, keys: str) -> Iterator[str]:
        """Yields queries of the weights on the rows with some keys, in each column by its name."""
        for link, (hop, file) in enumerate(zip(self.hops, self.files, strict=True)):
            for index, demand in hop.taken.items():
                rows = f"(FROM {values.parquet(file)} WHERE input = {index} AND key IN (FROM {keys}))"
                for column, weights in demand.items():
                    name = values.literal("" if column == ROWS else folded(hop.inputs[index].content.names[column]))
                    yield (
                        f"SELECT CAST(cell AS BIGINT) AS cell, {link} AS link, {name} AS name, key, "
                        f"CAST(weight AS DOUBLE) AS weight FROM ({weights.query}) JOIN {rows} USING (_row) "
                        "WHERE weight <> 0"
                    )

    def _refuse_doubled(self, link: int, twice: str) -> None:
        hop, rows = self.hops[link], f"(FROM {self._open(link)} WHERE key IN (SELECT key FROM {twice}))"
        words = "was read by two runs, and added to the line by both"
        if verdict := hop.verdict_on(hop.written_rows("Counted twice", words, rows), self.space):
            cells = self.space.rows(f"SELECT DISTINCT cell % {SIDE} FROM {twice}")
            self.refuse(self.keys[link], [self.walk.lines[cell] for (cell,) in cells], verdict)

    def _merged_into(self) -> dict[int, tuple[str, str, str]]:
        """Returns the links whose one reader writes a table with their key.

        Each comes with the first state of that table, and its states before and after. A first is its own earlier one.
        """
        trace, before, first = Trace(self.walk.tables), dict[str, str](), dict[str, str]()
        for key, table in trace.tables.items():
            if table.hop and (index := earlier_state(trace, key)) is not None:
                before[key] = state = table.hop.reads[index].table
                first[key] = first.get(state, state)
        return {
            link: (first.get(reader, reader), before.get(reader, reader), reader)
            for link, key in enumerate(self.keys)
            for reader, *_ in self.walk.readers[key]
            if len(self.walk.readers[key]) == 1
            and trace.tables[reader].tagged(TagKey.ROW_KEY) == trace.tables[key].tagged(TagKey.ROW_KEY)
        }

    def _verdict_on_skipped(
        self, link: int, reads: str, partial: Collection[int], merged: Mapping[int, tuple[str, str, str]]
    ) -> Verdict | None:
        """Returns a verdict unless each row that the link passed over was another's share.

        A reader of some of the same rows has no share, unless both merge their rows by key into one table.
        """
        space, hop = self.space, self.hops[link]
        first, *states = merged.get(link, ("",))
        written = self._open(link, *states)
        same = f"SELECT DISTINCT link FROM {reads} WHERE key IN (SELECT key FROM {written} WHERE is_read)"
        overlapping = {n for (n,) in space.rows(same)}
        used = {n for n, key in enumerate(self.keys) if self.amounts[key] >= self.amounts[self.keys[link]]}

        def is_read_by(links: Collection[int]) -> str:
            return f"key IN (SELECT key FROM {reads} WHERE {values.is_among('link', links)})"

        is_shared = is_read_by(used - overlapping)
        merging = {n for n in used & overlapping - {link} if n in merged and merged[n][0] == first}
        if merging and all(key_columns(self.walk.tables[each], self.walk.content(each)) for each in states):
            dropped = " EXCEPT ".join(map(self._keys_of, states))
            is_shared += f" OR ({is_read_by(merging)} AND key NOT IN ({dropped}))"
        left = space.table(f"FROM {written} WHERE {_SKIPPED} AND NOT ({is_shared})")
        # Beside a reader of everything, the link may have taken up the stream late, but cannot have left a hole.
        others = set(range(len(self.keys)))
        sharing = others - overlapping.difference(partial)
        is_lost = f"NOT {is_read_by(others)} OR NOT (is_early OR {is_read_by(sharing)})"
        doubted = hop.written_rows("Passed over", "was passed over here, and read by another run", left)
        return hop.verdict_on_lost(f"(FROM {left} WHERE {is_lost})", space) or hop.verdict_on(doubted, space, _IN_DOUBT)

    def _keys_of(self, key: str) -> str:
        content = self.walk.content(key)
        return f"SELECT {key_as_text(self.walk.tables[key], content)} FROM {content.relation}"
