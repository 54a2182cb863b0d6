"""Traces a filing's lines on today's evidence, and watches what is on the traces."""

from dataclasses import dataclass, field
from datetime import datetime

from lineage_app.graph.keys import subject_key
from lineage_app.graph.models import RunOutput
from lineage_app.graph.traces import Tracer
from lineage_app.proofs.reconciliations import traces
from reviews.entities.groups import GROUPS
from reviews.filings import declarations, pinned_runs, proofs, subsidiaries
from reviews.filings.models import Filing, Proof, Watch
from tieout_engine.names import Name
from tieout_engine.traces import LINK_GRACE, Trace
from tieout_engine.verdicts import Status, Verdict

_NO_DATASET = Verdict(Status.RECORDED, "The line comes from no dataset.")


@dataclass
class TracedLines:
    """The lines that rest on one write of a dataset, with their evidence as it stands now."""

    proofs: list[Proof]
    # The key of the table that has their cells, or why no run can be found for them.
    root: str | Verdict
    trace: Trace = field(default_factory=Trace)


def trace_and_watch(filing: Filing) -> tuple[Trace, list[TracedLines]]:
    """Returns the whole filing's trace, and its lines by their part of it. The filing then watches all of it."""
    by_pin: dict[pinned_runs.Pin | None, list[Proof]] = {}
    for proof in map(proofs.writable_proof, filing.lines.with_proofs()):
        dataset = proof.line.definition.dataset
        by_pin.setdefault((dataset, proof.pinned_run_id) if dataset else None, []).append(proof)
    datasets = {pin[0] for pin in by_pin if pin}
    whole, groups = _trace_lines(filing, by_pin)
    while _watch(filing, whole, datasets):  # evidence that came before the watch did would not be announced
        whole, groups = _trace_lines(filing, by_pin)
    return whole, groups


def _trace_lines(filing: Filing, by_pin: dict[pinned_runs.Pin | None, list[Proof]]) -> tuple[Trace, list[TracedLines]]:
    writes = pinned_runs.find_writes(filing, [pin for pin in by_pin if pin])
    # Naming runs is no way to hide a value: a blank that they do not cover is compared with the period's own run.
    uncovered = [pin for pin, write in writes.items() if isinstance(write, Verdict) and not pin[1]]
    usual = pinned_runs.find_usual_writes(filing, uncovered) if filing.named_runs else {}
    found = (each for each in (*writes.values(), *usual.values()) if isinstance(each, RunOutput))
    tracer, groups = Tracer(filing.pinned_at, found), []
    for pin, some in by_pin.items():
        if pin and isinstance(other := usual.get(pin), RunOutput) and (blanks := list(filter(_is_left_blank, some))):
            groups.append(TracedLines(blanks, tracer.follow(other)))
            some = [proof for proof in some if not _is_left_blank(proof)]
        if isinstance(write := writes[pin] if pin else _NO_DATASET, Verdict):
            groups.append(TracedLines(some, write))
            continue
        groups.append(TracedLines(some, tracer.follow(write)))
        for proof in some:
            proof.pinned_run_id = write.run.run_id
    declarations.attach_to(tracer.trace)
    if subsidiaries.has_other_entities(tracer.trace, filing):
        subsidiaries.attach_parents(tracer.trace, {each.root for each in groups if isinstance(each.root, str)}, filing)
    whole = traces.with_reconciliations(tracer.trace)
    for group in groups:
        group.trace = whole.behind(group.root) if isinstance(group.root, str) else Trace()
    return whole, groups


def _is_left_blank(proof: Proof) -> bool:
    return bool(proof.line.is_given) and proof.line.value is None


def _watch(filing: Filing, trace: Trace, datasets: set[Name]) -> bool:
    """Has the filing watch every dataset and snapshot on its trace. Returns whether any was new."""
    subjects = set(map(subject_key, datasets))
    subjects |= {each for table in trace.tables.values() for each in (table.dataset_key, table.snapshot) if each}
    subjects |= traces.awaited_subjects(trace)
    subjects |= {GROUPS} if subsidiaries.has_other_entities(trace, filing) else set()
    wanted = dict.fromkeys(subjects) | _streams_in(trace, set(map(subject_key, datasets)))
    new = set(wanted.items()).difference(filing.watches.values_list("subject", "until"))
    watches = [Watch(filing=filing, subject=subject, until=until) for subject, until in new]
    Watch.objects.bulk_create(
        watches, update_conflicts=True, unique_fields=["subject", "filing"], update_fields=["until"]
    )
    return bool(new)


def _streams_in(trace: Trace, filed: set[str]) -> dict[str, datetime]:
    """Returns the datasets that are on a trace only as batches, each with the last moment at which one could begin."""
    linked = {read.table for table in trace.tables.values() if table.link and table.hop for read in table.hop.reads}
    streams = {key for key, table in trace.tables.items() if table.is_streamed or key in linked}
    streams |= {
        read.table
        for key in streams
        if (hop := trace.tables[key].hop)
        for read in hop.reads
        if trace.tables[read.table].batches
    }
    others = filed.union(table.dataset_key for key, table in trace.tables.items() if key not in streams)
    ends = [table.run.ended_at for table in trace.tables.values() if table.run]
    if not (streams and all(ends)):
        return {}
    until = max(filter(None, ends)) + LINK_GRACE
    return dict.fromkeys({trace.tables[key].dataset_key for key in streams} - others, until)
