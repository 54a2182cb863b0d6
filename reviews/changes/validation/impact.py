"""What a difference in logic, or in a mapping table, does to each line of the latest filings."""

from collections.abc import Callable, Collection, Sequence
from functools import partial

from msgspec import structs

from lineage_app.proofs.replays.queries import reusable_proofs
from lineage_app.proofs.rows.engine import on_failure
from reviews.changes.validation.outcomes import Impact, LineImpact
from reviews.examination import row_changes
from reviews.examination.evidence import cell_of, replayed_hops, root_of
from reviews.examination.prior_logic import LineValue
from reviews.filings.models import FiledLine, Filing, LineProof, Watch
from reviews.filings.queries import latest_filings
from reviews.filings.traced_files import filing_workspace
from tieout_engine.digests import digest_of
from tieout_engine.hops.single_hop import read_cells
from tieout_engine.prover import prove
from tieout_engine.tables.cells import Cell
from tieout_engine.text import quoted
from tieout_engine.traces import Hop, Table, Trace
from tieout_engine.verdicts import CellProof, Fault, HopProof, Status, Unproven, Verdict
from tieout_engine.what_if import WhatIf, carry_through


def filings_on(dataset_keys: Collection[str]) -> list[Filing]:
    """Returns the latest filings that rest on any of these datasets."""
    latest = latest_filings()
    watching = set(Watch.objects.filter(filing__in=latest, subject__in=dataset_keys).values_list("filing", flat=True))
    return [filing for filing in latest if filing.pk in watching]


def proofs_digest(filings: Sequence[Filing]) -> str | None:
    """Returns a digest that changes whenever the impact on these filings could, or None while a line is traced."""
    proofs = LineProof.objects.filter(line__filing__in=filings).order_by("pk").defer("cell_json")
    if any(proof.status == Status.PENDING for proof in proofs):
        return None
    return digest_of([(proof.pk, proof.rows_version) for proof in proofs])


def measure(
    dataset_keys: Collection[str],
    before: Callable[[Filing, Table, Trace], Table | None],
    after: Callable[[Filing, Table, Trace], Table | None],
    *,
    with_rows: bool = True,
    is_excused: Callable[[Hop], bool] = lambda hop: False,
) -> Impact:
    """Computes every line that rests on one of the datasets in two ways, and returns the differences.

    `before` and `after` each return a table to put in a recorded one's place, or None to keep it. A hop that breaks is
    a failure, unless it `is_excused`.
    """
    impact = Impact()
    for filing in filings_on(dataset_keys):
        lines = [
            line
            for line in filing.lines.numbers().with_proofs()
            if any(table.dataset_key in dataset_keys for table in line.proof.trace.tables.values())
        ]
        recorded = Trace({key: table for line in lines for key, table in line.proof.trace.tables.items()})
        replayed = {key for line in lines for key in replayed_hops(line.proof.cell)}
        with filing_workspace(filing.pk) as space:
            old, new = (carry_through(recorded, partial(each, filing), replayed, space) for each in (before, after))
        impact.assumptions = list(dict.fromkeys(impact.assumptions + old.assumptions + new.assumptions))
        impact.failures += [reason for hop, reason in new.broken if not is_excused(hop)]
        tested = reusable_proofs(recorded)
        values = zip(*(_line_values(lines, what_if, tested, with_rows) for what_if in (old, new)), strict=True)
        for line, (start, end) in zip(lines, values, strict=True):
            impact.failures += _unrepeatable(end.cell, new.changed - new.rerun)
            impact.lines.append(_compared(line, start, end))
            if with_rows and start.cell is not end.cell and impact.lines[-1].difference is not None:
                _add_rows(impact, start, end)
    return impact


def _unrepeatable(cell: CellProof, replaced: Collection[str]) -> list[str]:
    """Returns the reasons why a column that the line uses can differ from run to run in the hops that are replaced."""
    verdicts = (hop.verdict for key, hop in cell.hops.items() if key in replaced)
    return [verdict.reason for verdict in verdicts if verdict.fault == Fault.NONDETERMINISM]


def _line_values(
    lines: list[FiledLine], what_if: WhatIf, tested: dict[str, HopProof], with_rows: bool
) -> list[LineValue]:
    known: dict[int, LineValue] = {}
    cells: dict[int, Cell] = {}
    for line in lines:
        trace, root = line.proof.trace, root_of(line.proof.trace)
        if doubt := what_if.stopped.get(root) or _why_unmeasurable(line, what_if):
            known[line.pk] = LineValue(trace, CellProof(Verdict(Status.RECORDED, doubt)))
        elif root in what_if.changed:
            cells[line.pk] = cell_of(line, trace)
        else:
            known[line.pk] = LineValue(trace, line.proof.cell)
    if cells:
        traces = {pk: what_if.trace.behind(cell.table) for pk, cell in cells.items()}
        wanted = Trace({key: table for trace in traces.values() for key, table in trace.tables.items()})
        unchanged = {key: proof for key, proof in tested.items() if key not in what_if.changed}
        work_out = partial(prove, tested=unchanged) if with_rows else read_cells
        with filing_workspace(lines[0].filing_id) as space:
            found = work_out(wanted, list(cells.values()), space)
        known |= {pk: LineValue(traces[pk], cell) for pk, cell in zip(cells, found, strict=True)}
    return [known[line.pk] for line in lines]


def _why_unmeasurable(line: FiledLine, what_if: WhatIf) -> str:
    """Returns why the line cannot be measured, if a hop that is run again is proven only for other lines."""
    unproven = what_if.rerun.intersection(line.proof.trace.tables) - replayed_hops(line.proof.cell).keys()
    for hop in filter(None, (line.proof.trace.tables[key].hop for key in sorted(unproven))):
        return f"{quoted(hop.job)} is not proven for this line, so what it would do with other data is not known."
    return ""


def _compared(line: FiledLine, start: LineValue, end: LineValue) -> LineImpact:
    filing = line.filing
    named = LineImpact(filing.pk, filing.report.slug, filing.entity, filing.period, line.code, line.label)
    for side in (end, start):
        if side.cell.computed is None:
            return structs.replace(named, remark=side.cell.verdict.reason or "The line has no computed value.")
    return structs.replace(named, before=start.cell.computed, after=end.cell.computed)


def _add_rows(impact: Impact, start: LineValue, end: LineValue) -> None:
    line = impact.lines[-1]
    if start.cell.not_a_sum or end.cell.not_a_sum:
        line.remark = "It is not a sum of rows."
    elif not (start.cell.answer and end.cell.answer):
        line.remark = "Its rows cannot be reached."
    elif start.cell.answer != end.cell.answer:
        try:
            with on_failure("The rows that moved could not be listed."):
                [line.rows] = row_changes.compare([(start, end)], [line.filing])
        except Unproven as unproven:
            line.remark = unproven.verdict.reason
        impact.sources.tables |= {key: side.trace.tables[key] for side in (start, end) for key in side.cell.sources}
