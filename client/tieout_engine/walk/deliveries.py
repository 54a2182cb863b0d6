"""Finds the lines to which two runs add the same message of a topic, or of a table that only grows.

No link has all the reads of a source, and SQL need not keep the key by which a later test would see a message twice.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from msgspec import structs

from tieout_engine.backends import values
from tieout_engine.checks.keys import key_as_text, key_columns
from tieout_engine.hops.links import READ_TWICE
from tieout_engine.sql.blocks import ROWS
from tieout_engine.sql.parser import folded
from tieout_engine.tables.stacks import SPAN
from tieout_engine.tags import TagKey
from tieout_engine.text import quoted
from tieout_engine.trace.answers import ReachedTable
from tieout_engine.trace.weights import ADDS_UP, SIDE, Weights
from tieout_engine.verdicts import Status, Unproven, Verdict
from tieout_engine.walk.state import PROVEN, Walk
from tieout_engine.workspace import Workspace, on_failure

_SHARED = (
    "Each run reads {} from its start and gives the line a share of it, which is taken to be an average over time."
)


class _Reading(NamedTuple):
    """The weights that a run puts on a snapshot, or that a stretch of days puts on a stack of them."""

    reader: str
    read: ReachedTable


def check_deliveries(walk: Walk) -> None:
    """Gives those lines a verdict. Call it when all weights are at the sources."""
    datasets = defaultdict(list)
    for each in _readings(walk):
        datasets[each.read.table.dataset_key].append(each)
    for readings in (some for some in datasets.values() if _may_repeat(walk, some)):
        name = quoted(readings[0].read.table.name)
        try:
            with on_failure(f"The reads of {name} could not be compared."):
                cells, sharing = _taken_twice(walk, readings)
            verdict = Verdict(Status.RECORDED, READ_TWICE.format(name))
            for hops in (walk.lines[cell].proof.hops for cell in {each % SIDE for each in sharing}):
                key = next(each.reader for each in readings if each.reader in hops)
                hops[key] = structs.replace(hops[key], assumptions=[*hops[key].assumptions, _SHARED.format(name)])
        except Unproven as unproven:
            cells = {cell for each in readings for key in each.read.keys for cell in _lines_through(walk, key)}
            verdict = unproven.verdict
        for proof in (walk.lines[cell % SIDE].proof for cell in cells):
            proof.verdict = verdict if proof.verdict is PROVEN else proof.verdict


def _lines_through(walk: Walk, key: str) -> Iterator[int]:
    return (line.number for cohort in walk.cohorts_through(key) for line in cohort.lines)


def _readings(walk: Walk) -> Iterator[_Reading]:
    stacks = set[str]()
    for key, waiting in chain(walk.taken_from_links.items(), walk.waiting.items()):
        table, stack = walk.tables[key], walk.stacked.get(key)
        if not (waiting and table.tag(TagKey.APPEND_ONLY) and key_columns(table, walk.content(key))):
            continue
        by_reader: dict[str, dict[int, list[Weights]]] = defaultdict(lambda: defaultdict(list))
        for column, several in waiting.items():
            for reader, weights in several:
                by_reader[reader][column].append(weights)
        for reader, own in by_reader.items():
            if not (reader and walk.tables[reader].run) or walk.tables[reader].is_same_dataset(table):
                continue
            if not stack:
                demand = {column: Weights.added_up(several) for column, several in own.items()}
                yield _Reading(reader, ReachedTable([key], table, walk.content(key), demand))
            elif stack.keys[0] not in stacks:
                stacks.add(stack.keys[0])
                yield _Reading(reader, stack)


def _may_repeat(walk: Walk, readings: Sequence[_Reading]) -> bool:
    """Different jobs can use one snapshot for their own ends, and the consumers of one table are tested by key."""
    readers = [walk.tables[each.reader] for each in readings]
    written = {each.dataset_key for each in readers}
    if len(written) == 1 and all(each.is_streamed for each in readers):
        return False
    return len(written) < len(readers) or len({key for each in readings for key in each.read.keys}) > 1


def _taken_twice(walk: Walk, readings: Sequence[_Reading]) -> tuple[set[int], set[int]]:
    """Returns the cells that take a message twice, and those that take shares of one, as an average of days does.

    Shares are honest only if all the runs that write their tables read the dataset from its start, and are not batches.
    """
    space = walk.space
    space.open_afresh(each.read.content.path for each in readings)
    taken = space.table_of_all(query for each in readings for query in _taken(walk, each))
    message, by_two = "cell, name, key", "min((snapshot, reader)) < max((snapshot, reader))"
    in_full = f"FROM {taken} WHERE is_batch OR abs(weight) >= 1 GROUP BY {message}, written"
    twice = f"SELECT DISTINCT cell {in_full} HAVING {by_two} AND (bool_and(is_batch) OR {ADDS_UP})"
    shared = f"SELECT cell, list(DISTINCT written) AS tables FROM {taken} GROUP BY {message} HAVING {by_two}"
    shared = space.table(f"{shared} AND {ADDS_UP}")
    doubled, sharing = ({n for (n,) in space.rows(each)} for each in (twice, f"SELECT DISTINCT cell FROM {shared}"))
    beside = f"SELECT snapshot FROM {taken} WHERE written IN (SELECT unnest(tables) FROM {shared})"
    return (doubled | sharing, set()) if _divide_it(readings, beside, space) else (doubled, sharing - doubled)


def _divide_it(readings: Sequence[_Reading], snapshots: str, space: Workspace) -> bool:
    """Returns whether any of the snapshots that a query names lacks a message of a smaller one."""
    if not space.count(snapshots):
        return False
    keys = space.table_of_all(
        f"SELECT snapshot, key FROM {_messages(each.read)} WHERE snapshot IN ({snapshots})" for each in readings
    )
    ranks = f"SELECT snapshot, row_number() OVER (ORDER BY count(DISTINCT key) DESC) AS rank FROM {keys} GROUP BY 1"
    ranked = f"FROM {keys} JOIN ({ranks}) USING (snapshot)"
    return bool(space.count(f"SELECT key {ranked} GROUP BY key HAVING count(DISTINCT rank) < max(rank)"))


def _messages(read: ReachedTable) -> str:
    """Returns a relation of the `_row`, `snapshot` and `key` of each row that has a key."""
    has_key = " OR ".join(f"c{n} IS NOT NULL" for n in key_columns(read.table, read.content))
    return (
        f"(SELECT _row, concat({values.literal(read.keys[0])}, ' ', _row // {SPAN}) AS snapshot, "
        f"{key_as_text(read.table, read.content)} AS key FROM {read.content.relation} WHERE {has_key})"
    )


def _taken(walk: Walk, reading: _Reading) -> Iterator[str]:
    """Yields a query of the weights on the messages in each column, which goes by its name."""
    reader, read = reading
    is_batch = not read.table.hop and any(walk.tables[each].link for each, *_ in walk.readers[reader])
    for column, weights in read.demand.items():
        name = "" if column == ROWS else folded(read.content.names[column])
        fixed = {"reader": reader, "written": walk.tables[reader].dataset_key, "name": name}
        selected = ", ".join(f"{values.literal(value)} AS {alias}" for alias, value in fixed.items())
        yield (
            f"SELECT CAST(cell AS BIGINT) AS cell, {selected}, {is_batch} AS is_batch, snapshot, key, "
            f"CAST(weight AS DOUBLE) AS weight FROM ({weights.query}) JOIN {_messages(read)} USING (_row) "
            "WHERE weight <> 0"
        )
