"""Marquez's node ids and version ids, made from what the graph already holds."""

from itertools import combinations
from uuid import UUID

from rest_framework.exceptions import NotFound

from lineage_app.graph.models import Column, Dataset, Job
from tieout_engine.digests import digest_of
from tieout_engine.errors import BadInput
from tieout_engine.text import quoted

MAX_COLONS = 64
_KINDS: dict[str, tuple[type[Dataset] | type[Job] | type[Column], str]] = {
    "dataset": (Dataset, "dataset:namespace:name"),
    "job": (Job, "job:namespace:name"),
    "datasetField": (Column, "datasetField:namespace:name:field"),
}


def node_id(node: Dataset | Job | Column) -> str:
    if isinstance(node, Column):
        return f"datasetField:{node.dataset.namespace}:{node.dataset.name}:{node.name}"
    return f"{'job' if isinstance(node, Job) else 'dataset'}:{node.namespace}:{node.name}"


def find_node(text: str) -> Dataset | Job | Column:
    """Returns the node with this id. Names hold colons too, so every split is tried. The shortest namespace wins."""
    kind, *pieces = text.split(":")
    if kind not in _KINDS:
        raise BadInput("Start it with dataset:, job: or datasetField:.", field="nodeId")
    model, form = _KINDS[kind]
    if len(pieces) < form.count(":"):
        raise BadInput(f"Write it as {form}.", field="nodeId")
    if len(pieces) > MAX_COLONS:
        raise BadInput(f"It can hold {MAX_COLONS} colons at most.", field="nodeId")
    keys = [
        digest_of(*(":".join(pieces[start:end]) for start, end in zip((0, *cuts), (*cuts, None), strict=True)))
        for cuts in combinations(range(1, len(pieces)), form.count(":") - 1)
    ]
    found: list[Dataset | Job | Column] = [*model.objects.filter(key__in=keys)]
    if found:
        return min(found, key=lambda node: keys.index(node.key))
    if "#" in text:
        raise NotFound(f"There is no node {quoted(text)}. A #version is not supported: use /trace with as_of.")
    raise NotFound(f"No event has named {quoted(text)}. Names are matched exactly.")


def job_version_id(version_key: str) -> str:
    return str(UUID(version_key[:32]))


def dataset_version_id(dataset_key: str, run_key: str | None) -> str | None:
    """Returns the id of one write of a dataset. It is an XOR, so that it leads back to its run with nothing stored."""
    return str(UUID(int=UUID(dataset_key[:32]).int ^ UUID(run_key[:32]).int)) if run_key else None


def run_key_prefix(dataset_key: str, version: str) -> str:
    """Returns the start of the key of the run that wrote this version."""
    try:
        return UUID(int=UUID(dataset_key[:32]).int ^ UUID(version).int).hex
    except ValueError:
        raise BadInput(f"{quoted(version)} is not a UUID.", field="version") from None
