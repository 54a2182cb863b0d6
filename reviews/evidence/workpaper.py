"""The pack's readable part: the binder, and then each line's bridge and each trace and hop once, in one HTML file."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from django.contrib.staticfiles import finders
from django.template.loader import render_to_string
from django.utils.safestring import mark_safe

from lineage_app.core.web.secrets import masker
from lineage_app.core.web.templatetags.display import sentence
from lineage_app.journal.sealing.keys import load_keys
from lineage_app.journal.sealing.models import Checkpoint
from reviews.evidence.contents import PackContents
from reviews.evidence.snapshots import PackSnapshots
from reviews.evidence.table_rows import bridge_rows
from reviews.filings.models import FiledLine
from reviews.filings.steps import DeclaredRead, HopStep, SourceStep, Steps
from tieout_engine.bridges import Part
from tieout_engine.traces import Declared, Table
from tieout_engine.verdicts import Status


class NumberedHop(NamedTuple):
    number: int
    step: HopStep
    inputs: list[Table]
    parameters: list[tuple[str, str]]


@dataclass
class NumberedTrace:
    """A trace, for the lines in whose proofs each of its hops and sources has the same status."""

    number: int
    hops: list[tuple[int, HopStep]]
    sources: list[SourceStep]
    declared_reads: list[tuple[HopStep, DeclaredRead]]
    parents: list[Declared]
    lines: int = 0


class Workpaper:
    def __init__(self, contents: PackContents) -> None:
        self._contents = contents
        self._bridges: list[str] = []
        self._traces: dict[object, NumberedTrace] = {}
        self._hops: dict[str, NumberedHop] = {}

    def add(self, line: FiledLine, parts: list[Part]) -> None:
        """Adds a line with its bridge, which is empty if it has no number to prove."""
        self._contents.binder.add(line)
        if not parts:
            return
        cell = line.proof.cell
        statuses = tuple([each.verdict.status for found in (cell.hops, cell.sources) for each in found.values()])
        if (key := (line.proof.trace_document_id, statuses)) not in self._traces:
            self._traces[key] = self._numbered(line.proof.steps)
        (trace := self._traces[key]).lines += 1
        self._bridges.append(bridge_rows(line, parts, trace.number, _notes(line)))

    def render(self, snapshots: PackSnapshots, checkpoint: Checkpoint, built_at: datetime) -> str:
        contents = self._contents
        context: dict[str, Any] = {
            "contents": contents,
            "binder": contents.binder,
            "filing": contents.filing,
            "style": mark_safe(Path(str(finders.find("evidence/binder.css"))).read_text("utf-8")),
            "built_at": built_at,
            "checkpoint": checkpoint,
            "key": load_keys().current.public,
            "snapshots": snapshots.listed.values(),
            "left_out": sorted(filter(None, (each.left_out for each in snapshots.listed.values()))),
            "bridges": mark_safe("".join(self._bridges)),
            "traces": self._traces.values(),
            "hops": self._hops.values(),
            "every_test": contents.binder.tests,
        }
        return render_to_string("evidence/workpaper.html", context)

    def _numbered(self, steps: Steps) -> NumberedTrace:
        for step in steps.hops:
            step.approval = self._contents.approval_of(step)
            if step.key not in self._hops:
                inputs = [steps.by_key[key].table for key in step.input_keys]
                parameters = list(masker().parameters(step.hop.parameters).items())
                self._hops[step.key] = NumberedHop(len(self._hops) + 1, step, inputs, parameters)
        hops = [(self._hops[step.key].number, step) for step in reversed(steps.hops)]
        reads = [(step, each) for step in steps.hops for each in steps.declared_reads(step)]
        return NumberedTrace(len(self._traces) + 1, hops, steps.sources, reads, steps.parents)


def _notes(line: FiledLine) -> Iterator[str]:
    """Yields, as HTML, each reason why a line is not proven, and each constant that reaches it."""
    proof = line.proof
    if proof.status != Status.PROVEN:
        reasons = (each.reason for each in proof.cell.verdicts if each.status != Status.PROVEN)
        yield from map(sentence, filter(None, dict.fromkeys([proof.reason, *reasons])))
    for key in [key for key, hop in proof.cell.hops.items() if hop.constants]:
        hop = proof.trace.tables[key].hop
        assert hop
        for each in proof.cell.hops[key].constants:
            amount = None if each.amount is None else line.scale.text(each.amount)
            context = {"hop": hop, "constant": each, "amount": amount, "declared": hop.declaration_of(each.sql)}
            yield render_to_string("evidence/workpaper/constant.html", context)
