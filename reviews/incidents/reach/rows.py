"""Measures what bad source rows did to a filing. A figure is exact, or else the line says why there is none."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress

from msgspec import structs

from lineage_app.core.batches import grouped
from lineage_app.core.work.actions import NotYet
from lineage_app.graph.keys import subject_key
from lineage_app.proofs.reconciliations.traces import subjects_for
from lineage_app.proofs.rows.engine import on_failure
from reviews.changes.validation.impact import Substitution, measure_filing, unmeasured
from reviews.changes.validation.outcomes import Impact, LineImpact
from reviews.filings.models import FiledLine, Filing
from reviews.filings.queries import standing_filings_on
from reviews.filings.traced_files import filing_workspace
from reviews.incidents.faults import BadRows
from reviews.incidents.reach import contributions
from reviews.incidents.reach.dependences import Dependences
from reviews.incidents.reach.patches import Patch, patch_for
from reviews.incidents.reach.sources import BadSource
from tieout_engine import money
from tieout_engine.sql.blocks import ROWS
from tieout_engine.text import counted, quoted
from tieout_engine.traces import Table, Trace
from tieout_engine.verdicts import Status, Unproven
from tieout_engine.workspace import Workspace

_MAY_BELONG = "It would move with rows that the correction adds. Whether they belong in this snapshot is not known."


def filings_reached(fault: BadRows) -> list[Filing]:
    """Returns the standing filings that read the dataset or an export of it, or whose traces stop short of it."""
    source = BadSource(fault)
    certain = standing_filings_on(source.dataset_keys | subjects_for(source.dataset_keys))
    unproven = standing_filings_on(source.downstream_keys).exclude(progress__broken=0, progress__recorded=0)
    return list(certain | unproven)


def measure(fault: BadRows, filing: Filing, *, with_rows: bool = True, edits: set[int] | None = None) -> Impact:
    """Returns the lines that the rows reached, or may have. Raises NotYet while one is being traced.

    `edits` is given a hash of what is done to each bad row, by which two faults can be seen to overlap.
    """
    source, every = BadSource(fault), list(filing.lines.filter(text="").with_proofs())
    if not filing.progress.expired_at and any(line.proof.status == Status.PENDING for line in every):
        raise NotYet
    reading, found = list[FiledLine](), list[LineImpact]()
    for lines in grouped(every, lambda line: line.proof.trace_document_id).values():
        tables = lines[0].proof.trace.tables.values()
        if not any(table.hop or table.snapshot for table in tables):
            lines = [
                line for line in lines if line.filed is not None
            ]  # nothing ran for the rest, and nothing was filed
        if cut := next(filter(source.is_behind, tables), None):
            remark = f"Its trace ends at {quoted(cut.name)}, which may have been made from the bad rows."
            found += unmeasured(lines, remark)
        elif any(table.dataset_key in source.dataset_keys for table in tables):
            reading += lines
        elif not tables:
            found += unmeasured(_untraced(lines, source), "It has no trace, and may have been made from the bad rows.")
    impact = _Measurement(source, filing, with_rows, edits).of(reading) if reading else Impact()
    impact.lines += found
    order = {line.code: number for number, line in enumerate(every)}
    impact.lines.sort(key=lambda line: order[line.code])
    return impact


def _untraced(lines: Iterable[FiledLine], source: BadSource) -> Iterator[FiledLine]:
    for line in lines:
        dataset = line.definition.dataset
        if dataset and subject_key(dataset) in source.dataset_keys | source.downstream_keys:
            yield line


class _Measurement:
    """Measures the lines whose traces have the dataset: from their contributions if it can, or else by a rerun."""

    def __init__(self, source: BadSource, filing: Filing, with_rows: bool, edits: set[int] | None) -> None:
        self.source, self.filing, self.with_rows, self.edits = source, filing, with_rows, edits
        self.impact = Impact()
        # By table. Those that the fault leaves alone have none.
        self.patches: dict[str, Patch] = {}

    def of(self, lines: list[FiledLine]) -> Impact:
        if expired_at := self.filing.progress.expired_at:
            return Impact(unmeasured(lines, f"The filing's evidence expired on {expired_at:%Y-%m-%d}."))
        with filing_workspace(self.filing.pk) as space:
            doubtful = self._from_contributions(lines, space)
            self._by_rerun(doubtful, space)
            self._doubt_additions(lines, space)
        self.impact.assumptions = list(dict.fromkeys(self.impact.assumptions))
        return self.impact

    def _from_contributions(self, lines: list[FiledLine], space: Workspace) -> list[FiledLine]:
        """Measures the lines that are sums of the bad rows, and returns those that need a rerun."""
        by_trace = grouped(lines, lambda line: line.proof.trace_document_id).values()
        trace = Trace({key: table for some in by_trace for key, table in some[0].proof.trace.tables.items()})
        bad = {key: table for key, table in trace.tables.items() if table.dataset_key in self.source.dataset_keys}
        reader = Dependences(trace, bad, space)
        dependences, problems = {line: reader.of(line) for line in lines}, {}
        for key in bad:
            # One snapshot can be on the trace twice, and a rerun has one corrected copy of it.
            same = {each for each, table in bad.items() if _identity(table) == _identity(bad[key])}
            known = {dependences[line] for line in lines if not same.isdisjoint(line.proof.trace.tables)}
            origins = (origin for each in known if each for origin in each.sums | each.steers)
            used = {column for table, column in origins if table in same and column != ROWS}
            try:
                self._patch(key, bad[key], None if None in known else used, space)
            except Unproven as unproven:
                problems[key] = unproven.verdict.reason  # its detail may quote a row, and every role reads this
        self.impact.assumptions += reader.assumptions if self.patches else []
        sums, doubtful = [], []
        for line, dependence in dependences.items():
            tables = line.proof.trace.tables
            if problem := next((problem for key, problem in problems.items() if key in tables), ""):
                self.impact.lines += unmeasured([line], problem)
            elif patches := {key: patch for key, patch in self.patches.items() if key in tables}:
                if not (dependence and (found := contributions.as_sum(line, dependence, patches))):
                    doubtful.append(line)
                elif found.columns:
                    sums.append(found)
        with suppress(Unproven), on_failure("The stored rows could not be read."):
            self.impact.lines += list(contributions.measure(sums, self.patches, space))
            self.impact.sources.tables |= {key: trace.tables[key] for each in sums for key in each.columns}
            return doubtful
        return doubtful + [each.line for each in sums]

    def _patch(self, key: str, table: Table, used: Collection[int] | None, space: Workspace) -> None:
        with on_failure(f"The correction does not fit this snapshot of {quoted(table.name)}."):
            patch = patch_for(self.source, table, used, space)
            if self.edits is not None:
                self.edits |= patch.hashes(space)
        if patch.drops or patch.changed or patch.added:
            self.patches[key] = patch
        if count := patch.other_states:
            self.impact.assumptions.append(
                f"In {quoted(table.name)}, {counted(count, 'row')} with a bad row's key and other values "
                f"{'is' if count == 1 else 'are'} taken to be right."
            )

    def _by_rerun(self, lines: list[FiledLine], space: Workspace) -> None:
        if lines:
            # Rows are paired off by their numbers, which a dropped row would shift.
            with_rows = self.with_rows and not any(each.drops or each.table.hop for each in self.patches.values())
            rerun = self._rerun(lines, space, adds_any=False, with_rows=with_rows)
            self.impact.lines += [line for line in rerun.lines if line.movement != 0 or line.rows]
            self.impact.sources.tables |= rerun.sources.tables
            self.impact.assumptions += rerun.assumptions

    def _doubt_additions(self, lines: list[FiledLine], space: Workspace) -> None:
        """Takes the figure from each line that would move with rows that may or may not belong in its snapshot."""
        unsure = {key for key, patch in self.patches.items() if patch.added and not patch.is_addition_certain}
        if not (lines := [line for line in lines if unsure.intersection(line.proof.trace.tables)]):
            return
        known, by_code = {line.code: line for line in self.impact.lines}, {line.code: line for line in lines}
        for line in self._rerun(lines, space, adds_any=True, with_rows=False).lines:
            without = known[line.code].after if line.code in known else line.before or money.ZERO
            if without is not None and structs.replace(line, before=without).movement != 0:
                [known[line.code]] = unmeasured([by_code[line.code]], _MAY_BELONG)
        self.impact.lines = list(known.values())

    def _rerun(self, lines: list[FiledLine], space: Workspace, *, adds_any: bool, with_rows: bool) -> Impact:
        patched, copies = {}, {}
        try:
            with on_failure("The corrected snapshot could not be made."):
                for patch in self.patches.values():
                    patched[_identity(patch.table)] = patch.applied(space, adds=adds_any or patch.is_addition_certain)
                    # An engine can read such a file otherwise than its copy, which shows if the copy is run too.
                    if patch.content.is_csv or patch.content.legacy_instants:
                        copies[_identity(patch.table)] = patch.applied(space, corrects=False, adds=False)
        except Unproven as unproven:
            return Impact(unmeasured(lines, unproven.verdict.reason))
        before, after = (_substitution(tables) for tables in (copies, patched))
        keys, by_code = self.source.dataset_keys, {line.code: line for line in lines}
        impact = measure_filing(self.filing, keys, before, after, with_rows=with_rows, codes=by_code)
        for number, found in enumerate(impact.lines):
            line = by_code[found.code]
            if found.after is None or structs.replace(found, after=line.proof.computed or money.ZERO).movement:
                remark = found.remark if found.after is None else "Run again as it was, it gives another value."
                [impact.lines[number]] = unmeasured([line], remark)
        return impact


def _identity(table: Table) -> tuple[str, str]:
    return table.dataset_key, table.snapshot


def _substitution(tables: Mapping[tuple[str, str], Table]) -> Substitution:
    return lambda filing, table, trace: tables.get(_identity(table))
