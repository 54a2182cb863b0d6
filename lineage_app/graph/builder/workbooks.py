"""Gives a batch's runs the readings of the workbooks that they wrote, as far as those have been read."""

from collections.abc import Sequence

from lineage_app.formats.events import SNAPSHOT_NAME
from lineage_app.graph.builder.folded_runs import RunFacts
from lineage_app.graph.workbooks import readings_of
from lineage_app.snapshots.queries import PointerMention, captures_of
from lineage_app.snapshots.workbooks import WorkbookUse


def add_readings(runs: Sequence[RunFacts]) -> None:
    writes = [(run, name, each) for run in runs if run.may_be_workbook for name, each in run.outputs.items()]
    captures = captures_of(PointerMention(run.run_id, True, each.pointer) for run, _, each in writes if each.pointer)
    uses = []
    for run, name, output in writes:
        capture = captures.get(PointerMention(run.run_id, True, output.pointer))
        if SNAPSHOT_NAME.fullmatch(snapshot := capture.snapshot_id if capture else output.version or ""):
            uses.append((run, name, WorkbookUse.of(snapshot, run.inputs, run.parameters, output.fields or ())))
    known = readings_of([use for *_, use in uses])
    for run, name, use in uses if known else ():
        if use.key in known:
            run.workbooks[name] = known[use.key]
