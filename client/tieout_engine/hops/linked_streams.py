"""Finds how the links of a trace bear on each other."""

from collections import defaultdict
from typing import NamedTuple

from tieout_engine.tables.contents import DERIVED
from tieout_engine.tags import TagKey
from tieout_engine.traces import Trace


class Streams(NamedTuple):
    # For each link of a dataset that has several: them all, in the trace's order.
    shared: dict[str, list[str]]
    # The tables that went into a stream whose early batches have expired.
    before_expiry: set[str]


def streams_in(trace: Trace) -> Streams:
    """Leaves out what a dataset's own writers read of it, since that reaches no line but through the dataset."""
    links: dict[str, list[str]] = defaultdict(list)
    went_into: dict[str, set[str]] = {}
    before_expiry = set[str]()
    for key, table in reversed(trace.tables.items()):
        streams, reads = went_into.pop(key, set()), [read.table for read in table.hop.reads] if table.hop else []
        if table.link and (table.link.order or table.snapshot.startswith(DERIVED)):
            written = trace.tables[reads[0]]  # under one name, whichever the readers use
            if written.tag(TagKey.APPEND_ONLY) and written.dataset_key not in streams:
                links[written.dataset_key].insert(0, key)
            streams |= {written.dataset_key} if table.link.order else set()
        for read in reads if streams else ():
            went_into.setdefault(read, set()).update(streams)
        if key in before_expiry or (table.link and table.link.expired_until):
            before_expiry.update(reads)
    return Streams({key: some for some in links.values() if some[1:] for key in some}, before_expiry)
