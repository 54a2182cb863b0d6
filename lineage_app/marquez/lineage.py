"""The graph of jobs and datasets around one of them, in Marquez's shape."""

from collections import defaultdict

from lineage_app.graph.models import Column, Dataset, Job
from lineage_app.marquez import datasets, jobs
from lineage_app.marquez.ids import node_id
from lineage_app.marquez.shapes import Shape, edges, require_few_nodes
from tieout_engine.errors import BadInput


def graph(start: Dataset | Job | Column, *, depth: int) -> Shape:
    if isinstance(start, Column):
        raise BadInput("Name a dataset or a job. /column-lineage takes a field.", field="nodeId")
    ports = jobs.ports_of(Job.objects.filter(retired_at=None))
    job_ids, dataset_ids = _reach(start, ports, depth)
    require_few_nodes(len(job_ids) + len(dataset_ids))

    job_nodes = {job.pk: node_id(job) for job in Job.objects.filter(pk__in=job_ids)}
    dataset_nodes = {dataset.pk: node_id(dataset) for dataset in Dataset.objects.filter(pk__in=dataset_ids)}
    flows = [(dataset_nodes[pk], own) for job, own in job_nodes.items() for pk in ports.inputs[job]]
    flows += [(own, dataset_nodes[pk]) for job, own in job_nodes.items() for pk in ports.outputs[job]]
    into, out_of = defaultdict(list), defaultdict(list)
    for origin, destination in flows:
        out_of[origin].append((origin, destination))
        into[destination].append((origin, destination))

    nodes = [
        {"id": ids[pk], "type": kind, "data": data, "inEdges": edges(into[ids[pk]]), "outEdges": edges(out_of[ids[pk]])}
        for kind, ids, described in (
            ("DATASET", dataset_nodes, datasets.describe(dataset_ids, with_facets=False)),
            ("JOB", job_nodes, jobs.describe(job_ids, with_facets=False)),
        )
        for pk, data in described.items()
    ]
    return {"graph": sorted(nodes, key=lambda node: str(node["id"]))}


def _reach(start: Dataset | Job, ports: jobs.Ports, depth: int) -> tuple[set[int], set[int]]:
    """Marquez counts depth in jobs: one step reaches every job that shares a dataset, whichever way it flows."""
    readers, writers = _by_dataset(ports.inputs), _by_dataset(ports.outputs)
    job_ids: set[int] = set()
    dataset_ids = set() if isinstance(start, Job) else {start.pk}
    frontier = {start.pk} if isinstance(start, Job) else writers[start.pk] or readers[start.pk]
    for _ in range(depth + 1):
        touched = {pk for job in frontier for side in ports for pk in side[job]}
        job_ids |= frontier
        dataset_ids |= touched
        frontier = {job for pk in touched for job in readers[pk] | writers[pk]} - job_ids
    return job_ids, dataset_ids


def _by_dataset(by_job: dict[int, set[int]]) -> defaultdict[int, set[int]]:
    found = defaultdict(set)
    for job, dataset_ids in by_job.items():
        for pk in dataset_ids:
            found[pk].add(job)
    return found
