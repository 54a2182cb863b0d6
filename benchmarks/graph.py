"""The lineage graph and a column's trace, in a small bank and a large one: python -m benchmarks.graph [JOBS]"""

import json
import resource
import statistics
import sys
import time
from collections.abc import Callable, Iterable
from typing import Any

from django.core.management import call_command
from django.db import connection
from django.test import Client

from lineage_app.accounts.actions.users import add_user
from lineage_app.accounts.models import User
from lineage_app.core.batches import batches
from lineage_app.core.web import layout
from lineage_app.graph.models import Column, Dataset
from lineage_app.graph.walks import walk_columns
from lineage_app.ingest.actions import receive_batch
from lineage_app.ingest.queries import pending
from lineage_app.ingest.tasks.graph_builds import build_graph

HOPS, READERS, ROUNDS = 10, 500, 15
# The same datasets and jobs as the page, with nothing known of them but their ids.
UPSTREAM = """
    SELECT r.dataset_id FROM graph_writer w JOIN graph_reader r ON r.job_id = w.job_id WHERE w.dataset_id IN ({})
"""
DOWNSTREAM = """
    SELECT w.dataset_id FROM graph_reader r JOIN graph_writer w ON w.job_id = r.job_id WHERE r.dataset_id IN ({})
"""


def event_of(read: str, written: str) -> dict[str, Any]:
    lineage = {"x": {"inputFields": [{"namespace": "bank", "name": read, "field": "x"}]}}
    return {
        "eventType": "COMPLETE",
        "eventTime": "2026-01-01T00:00:00Z",
        "run": {"runId": written},
        "job": {"namespace": "bank", "name": f"make_{written}"},
        "inputs": [{"namespace": "bank", "name": read}],
        "outputs": [{"namespace": "bank", "name": written, "facets": {"columnLineage": {"fields": lineage}}}],
    }


def add_jobs(pairs: Iterable[tuple[str, str]], sender: User) -> None:
    for some in batches(pairs, 500):
        receive_batch(json.dumps([event_of(*pair) for pair in some]).encode(), actor=sender)
    while pending().exists():
        build_graph()
    with connection.cursor() as cursor:
        cursor.execute("ANALYZE")


def bare_walk(start: int, hops: int) -> int:
    reached = {start}
    with connection.cursor() as cursor:
        for step in (UPSTREAM, DOWNSTREAM):
            frontier = [start]
            for _ in range(hops):
                cursor.execute(step.format(", ".join(map(str, frontier)) or "NULL"))
                reached.update(frontier := [pk for (pk,) in cursor.fetchall()])
    return len(reached)


def timed(work: Callable[[], int]) -> tuple[int, float]:
    """Returns its result and its CPU time, with that of Graphviz. SQLite runs in this process."""

    def used() -> float:
        return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before = used()
    return work(), used() - before


def measure(client: Client) -> dict[str, tuple[float, float]]:
    """Returns the median time of each case, and that of its bare walk, in milliseconds."""
    middle, hub, last = (Dataset.objects.get(name=name).pk for name in (f"t{HOPS // 2}", "hub", f"t{HOPS}"))
    column = Column.objects.select_related("dataset").get(dataset=last)

    def page(centre: int, hops: int) -> int:
        layout.run_dot.cache_clear()
        return client.get(f"/lineage?graph-at=d{centre}&graph-hops={hops}").text.count('class="box"')

    # The work, how many boxes or columns it must find, and its bare walk.
    cases: dict[str, tuple[Callable[[], int], int, tuple[int, int]]] = {
        f"the graph, {HOPS} hops": (lambda: page(middle, HOPS // 2), 2 * HOPS + 1, (middle, HOPS // 2)),
        f"the graph, {READERS} readers": (lambda: page(hub, 1), 14, (hub, 1)),
        f"a column's trace, {HOPS} hops": (lambda: len(walk_columns(column).distances), HOPS + 1, (middle, HOPS // 2)),
    }
    times = {}
    for name, (work, expected, bare) in cases.items():
        rounds = [(timed(work), timed(lambda bare=bare: bare_walk(*bare))) for _ in range(ROUNDS)]
        assert {found for (found, _), _ in rounds} == {expected}, name
        ours, theirs = (statistics.median(seconds for _, seconds in side) * 1000 for side in zip(*rounds, strict=True))
        times[name] = ours, theirs
    return times


def main(jobs: int) -> None:
    call_command("migrate", verbosity=0)
    user = add_user("engineer", roles=["engineer"], password="a benchmark's passphrase", actor=None)
    client = Client(headers={"Host": "localhost"})
    client.force_login(user)
    add_jobs([*((f"t{n}", f"t{n + 1}") for n in range(HOPS)), *(("hub", f"copy{n}") for n in range(READERS))], user)
    small = measure(client)
    add_jobs(((f"other{n // 2}", f"other{n + 1}") for n in range(jobs)), user)
    for name, (ours, bare) in measure(client).items():
        alone, bare_alone = small[name]
        print(f"{name}: {alone:.0f} ms, {alone / bare_alone:.0f}× a bare walk")
        print(
            f"  beside {jobs:,} other jobs: {ours:.0f} ms, {ours / bare:.0f}× a bare walk, {ours / alone:.2f}× its time"
        )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 40_000)
