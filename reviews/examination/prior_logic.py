"""Runs the prior filing's logic on this filing's data. The result splits a movement into its causes."""

from collections import defaultdict
from collections.abc import Collection, Container, Sequence
from typing import NamedTuple

from msgspec import structs

from lineage_app.core.batches import grouped
from lineage_app.graph.fingerprints import current_fingerprint
from lineage_app.proofs.replays.queries import reusable_proofs
from reviews.examination.evidence import cell_of, replayed_hops
from reviews.examination.outcomes import Progress
from reviews.filings.models import FiledLine
from reviews.filings.traced_files import filing_workspace
from tieout_engine.digests import digest_of
from tieout_engine.hops.single_hop import rounding_as_recorded, run_hop
from tieout_engine.prover import prove
from tieout_engine.sql.fingerprint import PERIOD, with_strings_replaced
from tieout_engine.tags import TagKey
from tieout_engine.text import quoted
from tieout_engine.traces import Hop, Read, Table, Trace
from tieout_engine.verdicts import CellProof, Status, Unproven


class LineValue(NamedTuple):
    """A line's value, with its rows, under one logic and on one period's data."""

    trace: Trace
    cell: CellProof


class Case(NamedTuple):
    """A line to work out under the logic of `prior`, with the datasets that are to keep their prior content."""

    prior: FiledLine
    line: FiledLine
    as_they_were: frozenset[str] = frozenset()


class LogicChange(NamedTuple):
    dataset: str
    before: Hop | None
    after: Hop | None


def logic_changes(prior: FiledLine, line: FiledLine) -> list[LogicChange]:
    """Returns each dataset whose logic differs between the traces, with the last hop to write it in each."""
    logics = (_logic_of(each.proof.trace).tables.values() for each in (prior, line))
    before, after = (grouped(tables, _dataset) for tables in logics)
    changes = []
    for dataset in {**before, **after}:
        old, new = ([each.run for each in side[dataset] if each.run] for side in (before, after))
        then, now = (set(map(current_fingerprint, hops)) for hops in (old, new))
        # A table that only grows keeps the batches of every version that it has had.
        is_growing = any(each.link for each in before[dataset] + after[dataset])
        if then != now or (len(now) > 1 and not is_growing):
            name = (after[dataset] or before[dataset])[0].name
            changes.append(LogicChange(name, old[-1] if old else None, new[-1] if new else None))
    return changes


def is_repointed(prior: FiledLine, line: FiledLine) -> bool:
    return prior.definition.binding != line.definition.binding


def changed_references(prior: FiledLine, line: FiledLine) -> dict[str, str]:
    """Returns the name of each mapping table that both lines rest on and whose content differs, by its dataset."""
    before, after = (grouped(_logic_of(each.proof.trace).tables.values(), _dataset) for each in (prior, line))
    return {
        dataset: tables[0].name
        for dataset, tables in after.items()
        if (old := before.get(dataset))
        and any(each.tag(TagKey.REFERENCE) for each in old + tables)
        and {each.snapshot for each in old} != {each.snapshot for each in tables}
    }


def on_current_data(
    prior: FiledLine, line: FiledLine, progress: Progress, *, as_they_were: Collection[str] = ()
) -> LineValue:
    """Returns the line's value under the prior logic, on this period's data but for the datasets `as_they_were`.

    Raises Unproven if that cannot be known.
    """
    [value] = all_on_current_data([Case(prior, line, frozenset(as_they_were))], progress)
    if isinstance(value, str):
        raise Unproven(value)
    return value


def all_on_current_data(cases: Sequence[Case], progress: Progress) -> list[LineValue | str]:
    """Returns `on_current_data`, or why it is not known, for many lines of two filings. Each hop is run once."""
    found: dict[int, LineValue | str] = {}
    alike: dict[object, list[int]] = defaultdict(list)
    for number, (prior, line, as_they_were) in enumerate(cases):
        doubts = (
            _doubt(each.proof.trace, each.proof.cell, f"in the filing for {each.filing.period}")
            for each in (prior, line)
        )
        if doubt := next(filter(None, doubts), ""):
            found[number] = doubt
        else:
            documents = prior.proof.trace_document_id, line.proof.trace_document_id
            alike[documents, as_they_were, is_repointed(prior, line)].append(number)
    made, traces, recorded = Trace(), dict[int, Trace](), Trace()
    for done, numbers in enumerate(alike.values()):
        progress(done, 2 * len(alike))
        prior, line, as_they_were = cases[numbers[0]]
        if not (as_they_were or logic_changes(prior, line) or is_repointed(prior, line)):
            found |= {n: LineValue(line.proof.trace, cases[n].line.proof.cell) for n in numbers}
            continue
        try:
            trace = _run_prior_logic(prior, line, as_they_were, made)
        except Unproven as unproven:
            found |= dict.fromkeys(numbers, unproven.verdict.reason)
            continue
        made.tables |= trace.tables
        recorded.tables |= prior.proof.trace.tables | line.proof.trace.tables
        traces |= dict.fromkeys(numbers, trace)
    if traces:
        wanted, tested = [cell_of(cases[n].prior, trace) for n, trace in traces.items()], reusable_proofs(recorded)
        with filing_workspace(cases[0].prior.filing_id, cases[0].line.filing_id) as space:
            cells = prove(made, wanted, space, lambda done, total: progress(total + done, 2 * total), tested=tested)
        found |= {n: _value_or_doubt(trace, cell) for (n, trace), cell in zip(traces.items(), cells, strict=True)}
    return [found[number] for number in range(len(cases))]


def _run_prior_logic(prior: FiledLine, line: FiledLine, as_they_were: Collection[str], made: Trace) -> Trace:
    """Returns the trace of the prior logic on this filing's data. What is already `made` is not run again."""
    new, streams = line.proof.trace, _streams_alike(prior.proof.trace, line.proof.trace)
    old, now = _logic_of(prior.proof.trace, ending_at={*as_they_were, *streams}), _logic_of(new, ending_at=streams)
    olds, news = (grouped(each.tables.items(), lambda item: item[1].dataset_key) for each in (old, now))
    trace, keys = Trace(), dict[str, str]()
    for key, table in old.tables.items():
        counterparts = news[table.dataset_key]
        if len(olds[table.dataset_key]) > 1 or len(counterparts) > 1:
            raise Unproven(f"The line rests on several states of {quoted(table.name)}, which cannot be paired off.")
        current_key, current = counterparts[0] if counterparts else ("", None)
        if table.dataset_key in as_they_were:
            keys[key] = key
            trace.tables |= prior.proof.trace.behind(key).tables
            continue
        if table.hop is None:
            if current is None or current.hop:
                raise Unproven(f"The prior logic starts from {quoted(table.name)}, and this filing does not.")
            keys[key] = current_key
            trace.tables |= new.behind(current_key).tables  # with its original, if it is a reconciled export
            continue
        reads = [Read(keys[read.table]) for read in table.hop.reads]
        same = current.hop if current else None
        if same and current_fingerprint(same) != current_fingerprint(table.hop):
            same = None
        if current and same and {read.table for read in same.reads} == {read.table for read in reads}:
            keys[key], trace.tables[current_key] = current_key, current  # nothing behind it has changed
            continue
        if not (table.hop.sql or table.hop.workbook):
            raise Unproven(f"{quoted(table.hop.job)} is code, not SQL, so it cannot be run on other data.")
        hop = structs.replace(same or _for_this_period(table.hop, prior, line), reads=reads)
        keys[key] = f"what-if-{digest_of(key, reads)[:16]}"
        if keys[key] in made.tables:
            trace.tables[keys[key]] = made.tables[keys[key]]
            continue
        trace.tables[keys[key]] = table = structs.replace(table, hop=hop, is_stored=True)
        try:
            with filing_workspace(prior.filing_id, line.filing_id) as space:
                trace.tables[keys[key]] = table = rounding_as_recorded(table, old, key, space)
                table.snapshot = run_hop(trace, keys[key], space)
        except Unproven as unproven:
            raise Unproven(f"The prior {quoted(hop.job)} does not run on this period's data. {unproven}") from unproven
    return trace


def _streams_alike(prior: Trace, trace: Trace) -> set[str]:
    """Returns the datasets that are linked to batches. Raises Unproven if other versions are behind those now."""

    def versions(whole: Trace) -> set[str]:
        links = (key for key, table in whole.tables.items() if table.link and table.link.order)
        return {
            current_fingerprint(each.run) for key in links for each in whole.behind(key).tables.values() if each.run
        }

    if versions(prior) != versions(trace):
        raise Unproven("A job that writes a stream has changed, and its batches cannot be run again.")
    return {table.dataset_key for table in trace.tables.values() if table.link}


def _value_or_doubt(trace: Trace, cell: CellProof) -> LineValue | str:
    if cell.computed is None and not cell.is_blank:
        return f"The prior logic gives no value on this period's data. {cell.verdict.reason}"
    return _doubt(trace, cell, "on this period's data") or LineValue(trace, cell)


def _doubt(trace: Trace, cell: CellProof, where: str) -> str:
    """Returns a reason unless every hop was replayed, since a fingerprint only says what a hop was meant to do."""
    replayed = replayed_hops(cell)
    for key, table in trace.tables.items():
        if table.hop and not table.reconciliation and key not in replayed:
            return f"{quoted(table.hop.job)} is not proven {where}, so what its logic did is not known."
        if key in cell.sources and cell.sources[key].verdict.status == Status.BROKEN:
            return f"The trace is cut at {quoted(table.name)} {where}, so the logic behind it is not known."
    return ""


def _dataset(table: Table) -> str:
    return table.dataset_key


def _logic_of(trace: Trace, ending_at: Container[str] = ()) -> Trace:
    """Returns the trace as far as its exports. A reconciliation tests data, and is no part of the logic."""
    tables = {
        key: structs.replace(
            table, hop=None if table.dataset_key in ending_at else table.hop if table.link else table.run
        )
        for key, table in trace.tables.items()
    }
    return Trace(tables).behind(next(reversed(tables), ""))


def _for_this_period(hop: Hop, prior: FiledLine, line: FiledLine) -> Hop:
    """Returns the prior hop with this filing's period, which is no part of the logic even if it is in the SQL."""
    old, new = str(prior.filing.period), str(line.filing.period)
    if hop.parameters.get(PERIOD, old) != old:
        raise Unproven(f"The prior {quoted(hop.job)} ran for another date than its filing's.")
    sql = with_strings_replaced(hop.sql, hop.dialect, {old: new})
    if sql != hop.sql and PERIOD not in hop.parameters:
        raise Unproven(f"The prior {quoted(hop.job)} has {old} in its SQL, and no {PERIOD} to say why.")
    return structs.replace(hop, sql=sql, parameters=hop.parameters | {PERIOD: new})
