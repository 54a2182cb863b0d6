"""Defines the report of a pipeline's nodes and edges, as one execution saw them."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Node:
    id: str
    kind: str
    type: str
    input_type: str | None = None
    output_type: str | None = None
    dataset: str | None = None

    def as_json(self) -> dict[str, Any]:
        document = {
            "id": self.id,
            "kind": self.kind,
            "type": self.type,
            "inputType": self.input_type,
            "outputType": self.output_type,
        }
        return document | {"dataset": self.dataset} if self.kind in ("source", "sink") else document


@dataclass(frozen=True)
class Report:
    pipeline: str
    pipeline_id: str
    run_id: str
    nodes: tuple[Node, ...]
    edges: tuple[tuple[str, str], ...]
    sample_every: int | None
    record_count: int
    failed: bool

    def as_json(self) -> dict[str, Any]:
        return {
            "pipeline": self.pipeline,
            "pipelineId": self.pipeline_id,
            "runId": self.run_id,
            "nodes": [node.as_json() for node in self.nodes],
            "edges": [{"from": start, "to": end} for start, end in self.edges],
            "sampleEvery": self.sample_every,
            "recordCount": self.record_count,
            "failed": self.failed,
        }


def name_of(thing: object) -> str:
    """Returns the name of a function or a class, or else of the thing's class. It never shows a value."""
    named: Any = thing if hasattr(thing, "__qualname__") else type(thing)
    module = getattr(named, "__module__", None)
    return str(named.__qualname__) if module in (None, "builtins") else f"{module}.{named.__qualname__}"
