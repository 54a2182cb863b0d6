"""Refusals, and the cost of a long list."""

import uuid

from django.db import connection
from django.test.utils import CaptureQueriesContext

from tests.marquez.conftest import ENTRIES, STAGED, at
from tests.support.events import dataset, event

BAD_READS = [
    ("/namespaces?limit=1001", 400, "limit: Ensure this value is less than or equal to 1000"),
    ("/namespaces/jobs/jobs?limit=-1", 400, "limit"),
    (f"/tags?offset={10**30}", 400, "offset"),
    ("/namespaces/none/datasets", 404, "the namespace “none”"),
    ("/namespaces/%ff", 404, "the namespace"),
    ("/namespaces/jobs/jobs/none/runs", 404, "the job “none” in “jobs”"),
    ("/namespaces/x" + "/datasets" * 2000, 404, "No event has named"),
    ("/namespaces/warehouse/datasets/staged/versions/7", 400, "not a UUID"),
    (f"/namespaces/warehouse/datasets/staged/versions/{uuid.UUID(int=1)}", 404, "no version"),
    ("/jobs/runs/none", 404, "No run"),
    ("/sources/any", 404, "does not serve"),
    ("/search", 400, "q: This field is required"),
    ("/search?q=a&filter=run", 400, "filter"),
    ("/events/lineage?before=soon", 400, "before: “soon” is not a time"),
    ("/events/lineage?after=0001-01-01T00:00:00%2B10:00", 400, "after"),
    ("/events/lineage?sortDirection=up", 400, "sortDirection"),
    ("/lineage", 400, "nodeId: This field is required"),
    ("/lineage?nodeId=run:1", 400, "Start it with"),
    ("/lineage?nodeId=job:stage", 400, "job:namespace:name"),
    ("/lineage?nodeId=job:jobs:none", 404, "No event has named"),
    ("/lineage?nodeId=job:jobs:stage&depth=101", 400, "less than or equal to 100"),
    ("/lineage?nodeId=datasetField:warehouse:staged:amount", 400, "/column-lineage"),
    ("/column-lineage?nodeId=datasetField" + ":" * 65, 400, "64 colons"),
    ("/column-lineage?nodeId=dataset:warehouse:staged%231", 404, "#version"),
    ("/column-lineage?nodeId=job:jobs:stage&withDownstream=maybe", 400, "withDownstream"),
]
WRITES = [
    *(("PUT", path) for path in ("/namespaces/new", "/namespaces/a/datasets/b", "/tags/pii", "/sources/dw")),
    *(
        ("POST", path)
        for path in ("/namespaces/a/jobs/b/runs", "/jobs/runs/r/start", "/namespaces/a/datasets/b/tags/c")
    ),
    ("DELETE", "/namespaces/a/jobs/b"),
]
LISTS = [
    *("/namespaces", "/namespaces/warehouse/datasets", "/namespaces/warehouse/datasets/staged/versions", "/tags"),
    *("/namespaces/jobs/jobs", "/namespaces/jobs/jobs/stage/runs", "/search?q=%25", "/events/lineage"),
    *("/lineage?nodeId=job:jobs:stage", "/column-lineage?nodeId=dataset:warehouse:entries&withDownstream=true"),
]


def test_a_bad_read_is_told_the_cause(pipeline, people):
    for path, status, cause in BAD_READS:
        refusal = people.auditor.api("GET", path, expect=status).json()
        assert (refusal["code"], cause in refusal["message"]) == (status, True), refusal


def test_a_write_is_pointed_to_openlineage(people):
    for method, path in WRITES:
        assert "OpenLineage events" in people.engineer.api(method, path, {}, expect=405).json()["message"]


def test_a_refused_event_is_answered_in_tieouts_own_way(people):
    assert people.engineer.api("POST", "/lineage", b"[", expect=400).json().keys() == {"detail"}


def test_longer_lists_take_no_more_queries(pipeline, bank, people):
    def count(path):
        with CaptureQueriesContext(connection) as queries:
            reader.api("GET", path).getvalue()
        return len(queries)

    reader = people.auditor
    reader.get("/status")  # a token's first use is recorded
    before = {path: count(path) for path in LISTS}
    for n in range(5):
        copy = dataset(f"copy{n}", fields=["id"], tags={f"tag{n}": True}, lineage={"id": "entries.id"})
        bank.send(
            event("COMPLETE", "stage", f"again{n}", at(6 + n), inputs=[ENTRIES], outputs=[STAGED]),
            event(
                "COMPLETE",
                f"copy{n}",
                f"copy{n}",
                at(6),
                inputs=[ENTRIES, dataset("x", namespace=f"n{n}")],
                outputs=[copy],
            ),
        )
    assert {path: count(path) for path in LISTS} == before
