"""Works out which of a stream's batches a line can rest on."""

from msgspec import UNSET

from tieout_engine.walk.state import Walk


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
