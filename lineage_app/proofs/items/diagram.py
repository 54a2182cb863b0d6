"""Draws a pipeline from left to right, each node with its counts."""

from typing import NamedTuple
from urllib.parse import urlencode

from lineage_app.core.web.diagrams import Box, Diagram, Edge, Row
from lineage_app.proofs.items.models import Pipeline
from tieout_engine.item_outcomes import Outcome
from tieout_engine.text import shortened

_TROUBLE = (Outcome.DEAD_LETTERED, Outcome.ERROR, Outcome.DROPPED_BY_BACKPRESSURE)


class Count(NamedTuple):
    node: str
    outcome: str
    records: int
    is_trouble: bool


def counts_of(pipeline: Pipeline) -> list[Count]:
    """Returns the number of records by node and outcome, in the order of the report's nodes."""
    order = {node.id: number for number, node in enumerate(pipeline.report.nodes if pipeline.report else ())}
    counted = sorted(pipeline.counts, key=lambda each: order.get(each[0], len(order)))
    return [Count(node, Outcome(outcome).label, count, outcome in _TROUBLE) for node, outcome, count in counted]


def diagram_of(pipeline: Pipeline) -> Diagram:
    assert pipeline.report
    boxes = {}
    for number, node in enumerate(pipeline.report.nodes):
        note = shortened(node.dataset or node.kind or node.type, 32)
        boxes[node.id] = Box(f"node-{number}", shortened(node.id, 24), note, label=node.id)
    for count in counts_of(pipeline):
        if count.node in boxes:
            row = Row(count.outcome, f"{count.records:,}")
            if count.is_trouble:
                row.text, row.style = f"! {count.outcome}", "is-trouble"
                row.address = f"?{urlencode({'items-filter': f'{count.node} {count.outcome}'})}#items"
            boxes[count.node].rows.append(row)
    return Diagram(list(boxes.values()), [Edge(boxes[start], boxes[end]) for start, end in pipeline.report.edges])
