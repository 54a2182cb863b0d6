"""Finds the daily builds in a trace: the hops whose SQL reads the state in which an earlier run left its own table."""

from collections import Counter
from collections.abc import Collection, Mapping

from tieout_engine.tags import TagKey
from tieout_engine.traces import Trace

# Fewer builds in a row are crossed and shown one by one.
MIN_DAYS = 3


def earlier_state(trace: Trace, key: str) -> int | None:
    """Returns the index of the input that is the table's own earlier state, if its hop is a daily build."""
    table = trace.tables[key]
    if not ((hop := table.run) and hop.sql and not (hop.runs or hop.rule)) or table.tag(TagKey.APPEND_ONLY):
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


def staged_feeds(trace: Trace, builds: Collection[str]) -> set[str]:
    """Returns the tables that SQL makes from other datasets for one of these builds alone, in one step or several."""
    tables = trace.tables
    reads = [(key, read.table) for key, table in reversed(tables.items()) if table.hop for read in table.hop.reads]
    readers, staged = Counter(key for _, key in reads), set[str]()
    for reader, key in reads:
        if (reader in builds or reader in staged) and readers[key] == 1 and (hop := tables[key].run) and hop.sql:
            beside = (reader, *(read.table for read in hop.reads))
            if not hop.rule and not any(tables[each].is_same_dataset(tables[key]) for each in beside):
                staged.add(key)
    return staged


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
