"""Finds the daily builds in a trace: the hops whose SQL reads the state in which an earlier run left its own table."""

from collections.abc import Mapping

from tieout_engine.tags import TagKey
from tieout_engine.traces import Trace

# Fewer builds in a row are crossed and shown one by one.
MIN_DAYS = 3


def earlier_state(trace: Trace, key: str) -> int | None:
    """Returns the index of the input that is the table's own earlier state, if its hop is a daily build."""
    table = trace.tables[key]
    if not ((hop := table.run) and hop.sql and not hop.runs) or table.tag(TagKey.APPEND_ONLY):
        return None
    own = [n for n, read in enumerate(hop.reads) if trace.tables[read.table].is_same_dataset(table)]
    return own[0] if len(own) == 1 and not trace.tables[hop.reads[own[0]].table].link else None


def daily_builds(trace: Trace) -> dict[str, str]:
    """Returns each table that is one of `MIN_DAYS` or more daily builds in a row, with the key of its earlier state."""
    before, ages = {}, dict[str, int]()
    for key, table in trace.tables.items():
        if table.hop and (state := earlier_state(trace, key)) is not None:
            before[key] = table.hop.reads[state].table
            ages[key] = ages.get(before[key], 0) + 1
    wanted = {key for key, age in ages.items() if age >= MIN_DAYS}
    for key in reversed(before):
        if key in wanted:
            wanted.add(before[key])
    return {key: state for key, state in before.items() if key in wanted}


def repeated_runs(trace: Trace, approvals: Mapping[int, int | None]) -> set[int]:
    """Returns the runs behind daily builds for which a later one has the same version, datasets, tags and names.

    It also has to have the same one of the `approvals`, which are by run, since each approval has its own tags.
    """
    last = {}
    for table in trace.tables.values() if daily_builds(trace) else ():
        if hop := table.run:
            tables = (table, *(trace.tables[read.table] for read in hop.reads))
            said = tuple((each.dataset_key, each.ending, *each.tags, *each.other_names) for each in tables)
            last[hop.job_pk, hop.fingerprint, approvals.get(hop.run_pk), said] = hop.run_pk
    return trace.run_pks - set(last.values()) if last else set()
