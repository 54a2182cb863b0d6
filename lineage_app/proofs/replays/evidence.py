"""Digests what a replay rests on: one run's logic and snapshots, apart from whoever wrote its inputs."""

from collections.abc import Callable

from tieout_engine.digests import digest_of
from tieout_engine.tags import TagKey
from tieout_engine.traces import Table, Trace
from tieout_engine.versions import ENGINE

Stamps = Callable[[str], object]


def tables_of(trace: Trace, key: str) -> list[Table]:
    """Returns an output, and the inputs of the hop that wrote it."""
    output = trace.tables[key]
    assert output.hop
    return [output, *(trace.tables[read.table] for read in output.hop.reads)]


def evidence_digest(trace: Trace, key: str, stamp_of: Stamps) -> str:
    """Returns a digest of a hop's evidence. It is the same in a filing's trace as in the run's, so one test serves."""
    hop = trace.tables[key].hop
    assert hop
    tables = [
        (each.dataset_key, each.snapshot, each.fields, each.csv_encoding, stamp_of(each.snapshot), each.other_names)
        for each in tables_of(trace, key)
    ]
    carried = [] if hop.workbook else hop.carried  # a workbook's follow from its snapshot, once that is read
    logic = hop.sql, hop.dialect, hop.engine, hop.parameters, carried, hop.conflicts, hop.output_count, hop.items
    # A replay of SQL needs no key. What depends on `amount` tags is checked when its result is taken over.
    keys = [] if hop.sql and not hop.rule else [sorted(each.tagged(TagKey.ROW_KEY)) for each in tables_of(trace, key)]
    records = list(map(stamp_of, hop.record_files))
    return digest_of(
        ENGINE, logic, (hop.started_at, hop.ended_at), tables, keys, records, bool(hop.rule), bool(hop.filters)
    )
