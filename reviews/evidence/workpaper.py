"""The pack's readable part: one HTML file that needs nothing else, written a section at a time."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from django.template.loader import render_to_string

from lineage_app.core.web.secrets import masker
from lineage_app.journal.sealing.keys import load_keys
from lineage_app.journal.sealing.models import Checkpoint
from reviews.evidence.contents import PackContents
from reviews.evidence.snapshots import PackSnapshots
from reviews.filings.steps import HopStep
from tieout_engine.verdicts import Status


def workpaper(
    contents: PackContents, snapshots: PackSnapshots, checkpoint: Checkpoint, built_at: datetime
) -> Iterator[str]:
    def section(name: str, **context: Any) -> str:
        shared = {"contents": contents, "filing": contents.filing, "snapshots": snapshots.listed.values()}
        return render_to_string(f"evidence/workpaper/{name}.html", shared | context)

    lines = contents.filing.lines.with_values().with_statuses()
    yield section(
        "opening",
        lines=lines.filter(code=contents.code) if contents.code else lines,
        built_at=built_at,
        checkpoint=checkpoint,
        key=load_keys().current.public,
        left_out=sorted(filter(None, (each.left_out for each in snapshots.listed.values()))),
    )
    # Each hop is written out once, and the lines refer to it by its number.
    hops: dict[str, tuple[int, HopStep, list[Any]]] = {}
    for number, line in enumerate(contents.lines(), 1):
        steps = line.proof.steps
        for step in steps.hops:
            step.approval = contents.approval_of(step)
            hops.setdefault(step.key, (len(hops) + 1, step, [steps.by_key[key].table for key in step.input_keys]))
        reasons = dict.fromkeys(each.reason for each in line.proof.cell.verdicts if each.status != Status.PROVEN)
        yield section(
            "line",
            number=number,
            line=line,
            proof=line.proof,
            hops=[(hops[step.key][0], step) for step in reversed(steps.hops)],
            reasons=filter(None, reasons),
            where=line.definition.where.items(),
            constants=[(step, *each) for step in steps.hops for each in step.constants],
            declared_reads=[(step, each) for step in steps.hops for each in steps.declared_reads(step)],
        )
    for number, step, inputs in hops.values():
        parameters = masker().parameters(step.hop.parameters).items()
        yield section("hop", number=number, step=step, inputs=inputs, parameters=parameters)
    yield section("closing")
