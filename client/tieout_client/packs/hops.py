"""Checks that a line's trace holds together, and that its hops are what their runs reported."""

from collections import defaultdict
from functools import cache

from tieout_client.packs import Document, require, streams
from tieout_client.packs.journal import Journal
from tieout_client.packs.lines import Line
from tieout_client.packs.runs import ReportedRun
from tieout_engine.sql.fingerprint import PERIOD
from tieout_engine.traces import Hop, Table, Trace, Workbook

WITHOUT_EVENTS = "runs against their events, which are left out"
TOLD_MORE = "runs whose events also name other snapshots or SQL than the trace has"


class HopChecker:
    def __init__(self, filing: Document, journal: Journal) -> None:
        self._filing, self._journal = filing, journal
        # By what could not be tested: the ids of those runs.
        self.untested: dict[str, set[str]] = defaultdict(set)
        self.reported = cache(self._reported)
        self._shapes: set[object] = set()
        # By a trace's hash: the keys of the hops that have been compared with their runs.
        self._checked: dict[str, set[str]] = defaultdict(set)

    def check_line(self, line: Line) -> None:
        """Checks a line's trace. What an earlier line had in common with it is not checked again."""
        tables, cell = line.trace.tables, line.cell
        if (shape := (line.trace_sha256, tuple(cell.hops), tuple(cell.sources))) not in self._shapes:
            self._shapes.add(shape)
            self._check_shape(line)
        checked = self._checked[line.trace_sha256]
        if not checked.issuperset(cell.hops) and (new := line.replayed_hops - checked):
            checked |= new
            for key, table in tables.items():
                if table.hop and key in new:
                    self._check_hop(line.trace, key)
        if line.computed is not None:
            last, (namespace, name) = tables[line.root], line.definition.dataset or ("", "")
            own = [last.name] if last.namespace.lower() == namespace.lower() else []
            is_named = name.lower() in (each.lower() for each in (*own, *last.other_names))
            require(is_named and last.hop, f"Line {line.code} is traced from another table than {name}.")

    def _check_shape(self, line: Line) -> None:
        earlier = set[str]()
        for key, table in line.trace.tables.items():
            if hop := table.hop:
                is_whole = key in line.cell.hops and all(read.table in earlier for read in hop.reads)
            else:
                is_whole = key in line.cell.sources and table.ending is not None
            require(is_whole, f"The trace of line {line.code} does not hold together at {table.name}.")
            earlier.add(key)
            for run in table.run.every_run if table.run else ():
                require(run.run_id in self._filing["runs"], f"It lacks the run {run.run_id}.")
        streams.check_shape(line.trace)

    def _reported(self, run_id: str, before: int | None = None) -> ReportedRun | None:
        """Returns what a run's entries say, up to a given one. None if the pack leaves any of them out."""
        numbers = self._filing["runs"][run_id]["entries"]
        entries = [self._journal.entry(each) for each in numbers if before is None or each < before]
        return None if any(each.payload is None for each in entries) else ReportedRun(run_id, entries)

    def _check_hop(self, trace: Trace, key: str) -> None:
        table = trace.tables[key]
        assert table.hop
        if table.reconciliation_pk:
            self._check_export(table.hop, table, [trace.tables[read.table] for read in table.hop.reads])
        for hop, output, inputs, reported in streams.runs_of(trace, key, self.reported) if table.run else ():
            if reported is None:
                self.untested[WITHOUT_EVENTS].add(hop.run_id)
                continue
            _check_run(reported, hop, output, inputs)
            # No fault, since an event can come after the line was signed.
            if left_out_of_trace(reported, hop, output, inputs):
                self.untested[TOLD_MORE].add(hop.run_id)

    def _check_export(self, hop: Hop, export: Table, inputs: list[Table]) -> None:
        asked = [each.payload for each in self._journal.of_kind("reconciliation_started")]
        snapshots = {each.snapshot for each in (export, *inputs)}
        is_there = any(each and {each["left"], each["right"]} == snapshots for each in asked)
        require(
            not hop.sql and not hop.items and (is_there or None in asked),
            f"The journal has no reconciliation of that snapshot of {export.name}.",
        )
        if not is_there:
            self.untested["reconciliations against their entries, which are left out"].add(hop.run_id)


def _check_run(reported: ReportedRun, hop: Hop, output: Table, inputs: list[Table]) -> None:
    lacking = f"No event of the run {hop.run_id}"
    written = reported.names_of(output.snapshot, is_output=True)
    require(written & {"", output.name}, f"{lacking} names that snapshot of {output.name} as its output.")
    for table in inputs:
        is_read = reported.names_of(table.snapshot, is_output=False)
        require(is_read, f"{lacking} names that snapshot of {table.name} as its input.")
    if hop.rule:
        require(hop.declared_version in reported.versions, f"{lacking} declares that version of the code.")
        require(_is_added(hop) or reported.states_rule, f"{lacking} calls its SQL a stated rule.")
    require(not hop.sql or _is_added(hop) or (hop.sql, hop.dialect) in reported.scripts, f"{lacking} has that SQL.")
    own = Workbook(output.snapshot, hop.parameters.get(PERIOD, ""))
    require(not hop.workbook or hop.workbook == own, f"{lacking} names that workbook as {output.name}.")
    for name, value in hop.parameters.items():
        require((name, value) in reported.parameters, f"{lacking} has that value of the parameter {name}.")


def left_out_of_trace(reported: ReportedRun, hop: Hop, output: Table, inputs: list[Table]) -> str:
    """Returns the first snapshot or SQL that a run's entries name and its hop lacks, in words. Empty if none."""
    read = {each.snapshot for each in inputs}
    for name, snapshots in reported.snapshots_by_name(is_output=False).items():
        if read.isdisjoint(snapshots) or (snapshots - read) & reported.started_with:
            return f"an input snapshot of {name}"
    if output.snapshot not in reported.snapshots_by_name(is_output=True).get(output.name, {output.snapshot}):
        return f"another snapshot of {output.name}"
    if reported.states_rule and hop.sql and not hop.rule:
        return "the tag stated_rule"
    return "SQL" if reported.scripts and (_is_added(hop) or not hop.sql) else ""


def _is_added(hop: Hop) -> bool:
    """Returns whether its rule comes from a correction, against which it is checked, and not from its events."""
    return bool(hop.rule and hop.rule.proposal_id)
