"""Works out which of a stream's batches a line can rest on, and whether two of them give it the same message."""

from collections.abc import Iterator
from pathlib import Path

from msgspec import UNSET

from tieout_engine.backends import values
from tieout_engine.checks.keys import key_as_text, key_columns
from tieout_engine.hops.links import READ_TWICE
from tieout_engine.sql.blocks import ROWS
from tieout_engine.sql.parser import folded
from tieout_engine.tags import TagKey
from tieout_engine.text import quoted
from tieout_engine.trace.weights import SIDE
from tieout_engine.traces import Read, Table
from tieout_engine.verdicts import Status, Unproven, Verdict
from tieout_engine.walk.state import PROVEN, Walk
from tieout_engine.workspace import on_failure


def batches_in_use(walk: Walk, key: str) -> set[int]:
    """Returns their numbers, once the table's readers have been crossed. A table without batches has the number 0."""
    table, used = walk.tables[key], set[int]()
    every = set(range(table.batches or 1))
    for reader, index, read in () if key in walk.roots else walk.readers[key]:
        if (due := walk.batches_due.get(reader)) is not None:
            used.update(range(due[index]))
        elif walk.tables[reader].is_streamed and read.first_batch is not UNSET:
            used.update(read.first_batch + number for number in batches_in_use(walk, reader))
        elif not (table.link and not table.link.order) or batches_in_use(walk, reader):
            return every  # unless it is the one batch that a run read, and what that run wrote is not in use
    return every if key in walk.roots else used


def is_read_by_batch(walk: Walk, key: str) -> bool:
    """Returns whether a source is all that some consumers read. It can repeat a row, which their test allows for."""
    readers = (walk.tables[reader] for reader, *_ in walk.readers[key])
    return bool(walk.tables[key].batches) and all(each.run and each.is_streamed for each in readers)


def check_deliveries(walk: Walk) -> None:
    """Refuses the lines to which two batches of one table bring the same message of a source that only grows.

    No link has all the reads of a source, and SQL need not keep the key by which a later link would see it twice.
    """
    for key, table in walk.tables.items():
        if table.link and table.hop and table.hop.reads[1:]:
            for cell, verdict in _taken_twice(walk, key, table.hop.reads).items():
                proof = walk.lines[cell % SIDE].proof
                proof.verdict = verdict if proof.verdict is PROVEN else proof.verdict


def _taken_twice(walk: Walk, key: str, batches: list[Read]) -> dict[int, Verdict]:
    taken = [each for batch in batches for each in _messages_taken(walk, batch.table)]
    if not any(hop.sql for each in batches if (hop := walk.tables[each.table].hop)) or not taken[1:]:
        return {}
    space, sources = walk.space, {source.dataset_key: source for source, *_ in taken}
    try:
        with on_failure(f"The messages behind {quoted(walk.tables[key].name)} could not be compared."):
            space.open_afresh(path for _, path, _ in taken)
            every = space.table_of_all(query for *_, query in taken)
            twice = f"FROM {every} GROUP BY cell, source, name, key HAVING min(batch) <> max(batch)"
            found = space.rows(f"SELECT cell, min(source) FROM (SELECT cell, source {twice}) GROUP BY cell")
    except Unproven as unproven:
        return {line.number: unproven.verdict for cohort in walk.cohorts_through(key) for line in cohort.lines}
    return {cell: Verdict(Status.RECORDED, READ_TWICE.format(quoted(sources[each].name))) for cell, each in found}


def _messages_taken(walk: Walk, batch: str) -> Iterator[tuple[Table, Path, str]]:
    """Yields each such source of a batch with its file, and a query of the keys that cells take in one column."""
    hop = walk.tables[batch].hop
    for key in dict.fromkeys(read.table for read in hop.reads) if hop else ():
        source = walk.tables[key]
        if source.hop or not (source.tag(TagKey.APPEND_ONLY) and walk.waiting.get(key)):
            continue
        content = walk.content(key)
        if not (columns := key_columns(source, content)):
            continue
        listed = key_as_text(source, content)
        has_key = " OR ".join(f"c{n} IS NOT NULL" for n in columns)
        for column, several in walk.waiting[key].items():
            name = "" if column == ROWS else folded(content.names[column])
            fixed = {"source": source.dataset_key, "batch": batch, "name": name}
            selected = ", ".join(f"{values.literal(value)} AS {alias}" for alias, value in fixed.items())
            for weights in (weights for reader, weights in several if reader == batch):
                rows = f"({weights.query}) JOIN {content.relation} USING (_row) WHERE weight <> 0 AND ({has_key})"
                yield source, content.path, f"SELECT cell, {selected}, {listed} AS key FROM {rows}"
