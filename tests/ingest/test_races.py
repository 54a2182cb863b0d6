"""Many senders and builders at once, which only PostgreSQL allows."""

import json
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from lineage_app.ingest import actions, queries
from lineage_app.ingest.tasks import graph_builds
from tests.support.events import dataset, event
from tests.support.people import Person

pytestmark = pytest.mark.needs_postgresql


def test_overlapping_batches_neither_deadlock_nor_count_twice(committing):
    actor = Person("pipeline", ["engineer"]).user
    datasets = {"inputs": [dataset("a", fields=["x"])], "outputs": [dataset("b", lineage={"x": "a.x"})]}
    events = [
        event(kind, "job", f"run{n}", "2026-10-01T12:00Z", **datasets)
        for n in range(150)
        for kind in ("START", "COMPLETE")
    ]

    def send_and_build(seed):
        try:
            actions.receive_batch(json.dumps(random.Random(seed).sample(events, len(events))).encode(), actor=actor)
            graph_builds.build_graph()
        finally:
            connection.close()

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(send_and_build, range(6)))
    assert (queries.pending().count(), *list(queries.status().values())[1:]) == (0, 300, 0, 150)
