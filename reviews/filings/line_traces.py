"""Traces a filing's lines on today's evidence, and watches what is on the traces."""

from dataclasses import dataclass

from lineage_app.graph.keys import subject_key
from lineage_app.graph.models import RunOutput
from lineage_app.graph.traces import Tracer
from lineage_app.proofs.reconciliations import traces
from reviews.filings import declarations, pinned_runs, proofs
from reviews.filings.models import Filing, Proof, Watch
from tieout_engine.tables.cells import Cell
from tieout_engine.traces import Trace
from tieout_engine.verdicts import Verdict


@dataclass
class TracedLine:
    """A line's evidence as it stands now."""

    proof: Proof
    trace: Trace
    # The line's cell, or why no run can be found for it.
    cell: Cell | Verdict


def trace_and_watch(filing: Filing) -> tuple[Trace, list[TracedLine]]:
    """Returns the whole filing's trace and each line's part of it. The filing then watches all that is on it."""
    whole, lines = _trace_lines(filing)
    while _watch(filing, whole, lines):  # evidence that came before the watch did would not be announced
        whole, lines = _trace_lines(filing)
    return whole, lines


def _trace_lines(filing: Filing) -> tuple[Trace, list[TracedLine]]:
    open_proofs = {line: proofs.writable_proof(line) for line in filing.lines.select_related("proof", "later_proof")}
    pins = {line: (line.definition.dataset, proof.pinned_run_id) for line, proof in open_proofs.items()}
    writes = pinned_runs.find_writes(filing, pins.values())
    tracer, lines = Tracer(filing.created_at, (each for each in writes.values() if isinstance(each, RunOutput))), []
    for line, proof in open_proofs.items():
        if isinstance(write := writes[pins[line]], Verdict):
            lines.append(TracedLine(proof, Trace(), write))
        else:
            proof.pinned_run_id = write.run.run_id
            lines.append(TracedLine(proof, Trace(), line.cell_in(tracer.follow(write))))
    declarations.attach_to(tracer.trace)
    whole = traces.with_reconciliations(tracer.trace)
    for traced in lines:
        traced.trace = whole.behind(traced.cell.table if isinstance(traced.cell, Cell) else "")
    return whole, lines


def _watch(filing: Filing, trace: Trace, lines: list[TracedLine]) -> bool:
    """Has the filing watch every dataset and snapshot on its trace. Returns whether any was new."""
    subjects = {subject_key(line.proof.line.definition.dataset) for line in lines}
    subjects |= {each for table in trace.tables.values() for each in (table.dataset_key, table.snapshot) if each}
    subjects |= traces.awaited_subjects(trace)
    new = subjects - set(filing.watches.values_list("subject", flat=True))
    Watch.objects.bulk_create([Watch(filing=filing, subject=subject) for subject in new], ignore_conflicts=True)
    return bool(new)
