"""The graph of jobs and datasets around one of them, in Marquez's shape."""

from collections import defaultdict
from operator import itemgetter

from lineage_app.core.batches import grouped
from lineage_app.graph.flows import jobs_around
from lineage_app.graph.models import Column, Dataset, Job
from lineage_app.marquez import datasets, jobs
from lineage_app.marquez.ids import node_id
from lineage_app.marquez.shapes import Shape, edges, require_few_nodes
from tieout_engine.errors import BadInput


def graph(start: Dataset | Job | Column, *, depth: int) -> Shape:
    if isinstance(start, Column):
        raise BadInput("Name a dataset or a job. /column-lineage takes a field.", field="nodeId")
    ports = jobs.Ports(defaultdict(set), defaultdict(set))
    job_ids, dataset_ids = _reach(start, ports, depth)
    require_few_nodes(len(job_ids) + len(dataset_ids))

    job_nodes = {job.pk: node_id(job) for job in Job.objects.filter(pk__in=job_ids)}
    dataset_nodes = {dataset.pk: node_id(dataset) for dataset in Dataset.objects.filter(pk__in=dataset_ids)}
    flows = [(dataset_nodes[pk], own) for job, own in job_nodes.items() for pk in ports.inputs[job]]
    flows += [(own, dataset_nodes[pk]) for job, own in job_nodes.items() for pk in ports.outputs[job]]
    out_of, into = grouped(flows, itemgetter(0)), grouped(flows, itemgetter(1))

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
    """Returns the jobs and datasets within `depth`, and adds those jobs' ports to `ports`.

    Marquez counts depth in jobs: one step reaches every job that shares a dataset, whichever way it flows.
    """

    def load(wanted: set[int]) -> set[int]:
        found = jobs.ports_of(Job.objects.filter(pk__among=wanted, retired_at=None))
        for side, more in zip(ports, found, strict=True):
            side.update(more)
        return wanted

    job_ids, dataset_ids = set[int](), set[int]()
    if isinstance(start, Job):
        frontier = load({start.pk})
    else:
        dataset_ids.add(start.pk)
        near = load(jobs_around(dataset_ids))
        writers, readers = ({job for job in near if start.pk in side[job]} for side in (ports.outputs, ports.inputs))
        frontier = writers or readers
    for steps_left in range(depth, -1, -1):
        touched = {pk for job in frontier for side in ports for pk in side[job]}
        job_ids |= frontier
        dataset_ids |= touched
        near = load(jobs_around(touched) - job_ids) if steps_left else set()
        if not (frontier := {job for job in near if any(touched & side[job] for side in ports)}):
            break
    return job_ids, dataset_ids
