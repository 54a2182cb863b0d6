"""Namespaces, datasets, jobs, runs, tags and search."""

import uuid
from urllib.parse import quote

import pytest

from lineage_app.graph.actions import tag_dataset
from lineage_app.graph.models import Dataset
from tests.marquez.conftest import at
from tests.support.events import dataset, event
from tieout_engine.tags import TagKey

STAGED = "/namespaces/warehouse/datasets/staged"


def names(listed):
    return [each["name"] for each in listed]


def test_lists_are_paged_in_a_fixed_order(pipeline, get):
    assert names(get("/namespaces")["namespaces"]) == ["jobs", "warehouse"]
    assert names(get("/namespaces?offset=1")["namespaces"]) == ["warehouse"]
    page = get("/namespaces/warehouse/datasets?limit=1&offset=1")
    assert (names(page["datasets"]), page["totalCount"]) == (["report"], 3)
    assert get("/namespaces/warehouse/jobs") == {"jobs": [], "totalCount": 0}
    assert get("/namespaces/jobs/jobs?limit=0") == {"jobs": [], "totalCount": 2}
    runs = get("/namespaces/jobs/jobs/stage/runs?limit=2")["runs"]
    assert [(run["id"], run["state"]) for run in runs] == [("s3", "FAILED"), ("s2", "COMPLETED")]


def test_a_source_has_what_was_stated_and_null_for_the_rest(pipeline, get, people):
    tag_dataset(Dataset.objects.get(name="entries"), TagKey.AMOUNT, "AMOUNT", actor=people.engineer.user)
    found = get("/namespaces/warehouse/datasets/entries")
    assert found["fields"] == [
        {"name": "id", "type": "VARCHAR", "tags": ["pii"], "description": None},
        {"name": "amount", "type": "DECIMAL", "tags": ["amount"], "description": None},
    ]
    assert (found["tags"], found["createdAt"], found["updatedAt"]) == (["system_of_record"], at(1), at(4))
    assert {found[key] for key in ("type", "sourceName", "lastModifiedAt", "currentVersion", "columnLineage")} == {None}
    assert names(get("/tags")["tags"]) == ["amount", "pii", "system_of_record"]


def test_each_completed_write_is_a_version_and_a_reader_names_the_one_it_read(pipeline, get):
    second, first = get(f"{STAGED}/versions")["versions"]
    assert [each["createdByRun"]["id"] for each in (first, second)] == ["s1", "s2"]
    assert (get(STAGED)["currentVersion"], get(STAGED)["lastModifiedAt"]) == (second["version"], at(4))
    assert get(f"{STAGED}/versions/{uuid.UUID(first['version'])}") == first
    [read] = get("/jobs/runs/t1")["inputDatasetVersions"]
    assert read["datasetVersionId"] == {"namespace": "warehouse", "name": "staged", "version": first["version"]}
    assert get("/jobs/runs/s3")["outputDatasetVersions"][0]["datasetVersionId"]["version"] is None


@pytest.mark.parametrize(("stated", "writer"), [("one", "w1"), ("unseen", None)])
def test_a_stated_version_outweighs_the_time_of_a_read(bank, get, stated, writer):
    bank.send(
        event("COMPLETE", "write", "w1", at(1), outputs=[dataset("staged", snapshot="one")]),
        event("COMPLETE", "write", "w2", at(2), outputs=[dataset("staged", snapshot="two")]),
        event("COMPLETE", "read", "r", at(3), inputs=[dataset("staged", snapshot=stated)]),
    )
    versions = {each["createdByRun"]["id"]: each["version"] for each in get(f"{STAGED}/versions")["versions"]}
    assert get("/jobs/runs/r")["inputDatasetVersions"][0]["datasetVersionId"]["version"] == versions.get(writer)


def test_a_run_has_its_times_and_a_failure_leaves_the_job_its_datasets(pipeline, get):
    run, job = get("/jobs/runs/s1"), get("/namespaces/jobs/jobs/stage")
    assert (run["startedAt"], run["updatedAt"], run["durationMs"]) == (at(1), at(2), 3_600_000)
    assert run["args"] == {"entity": "bank"}
    assert (job["latestRun"]["id"], job["latestRun"]["durationMs"], job["updatedAt"]) == ("s3", None, at(5))
    assert (names(job["inputs"]), names(job["outputs"])) == (["entries"], ["staged"])


def test_facets_come_back_as_they_were_sent(bank, get):
    written = dataset("staged") | {"outputFacets": {"outputStatistics": {"rowCount": 4}}}
    written["facets"] = {"dataSource": {"name": "dw"}, "schema": {"fields": [{"name": "id", "description": "Key"}]}}
    start, end = event("START", "j", "r", at(1)), event("COMPLETE", "j", "r", at(2), outputs=[written])
    start["run"]["facets"]["nominalTime"] = {"nominalStartTime": at(0)}
    end["run"]["facets"]["odd"] = {"cut": "\ud83d", "ratio": float("nan")}
    end["job"]["facets"] |= {"jobType": {"processingType": "STREAMING"}, "documentation": ["not an object"]}
    end["job"]["facets"]["tags"] = {"tags": [{"key": "nightly", "value": "true"}]}
    bank.send(end, start)
    job, staged = get("/namespaces/jobs/jobs/j"), get(STAGED)
    run = job["latestRun"]
    assert (job["type"], job["description"], job["tags"]) == ("STREAM", None, ["nightly"])
    assert (run["nominalStartTime"], run["facets"]["odd"]) == (at(0), {"cut": "\ud83d", "ratio": None})
    assert run["outputDatasetVersions"][0]["facets"] == written["outputFacets"]
    assert (staged["facets"], staged["sourceName"]) == (written["facets"], "dw")
    assert (staged["fields"][0]["description"], names(get("/tags")["tags"])) == ("Key", ["nightly"])


def test_a_job_event_and_a_run_log_make_jobs_too(bank, get, people):
    log = {"run_id": "r", "job": {"namespace": "jobs", "name": "logged"}, "transform_version": "v1", "parameters": {}}
    snapshots = {"input_snapshot": f"sha256:{'a' * 64}", "output_snapshot": f"sha256:{'b' * 64}"}
    people.engineer.api("POST", "/run-logs", log | snapshots)
    bank.send({"eventTime": at(1), "job": {"namespace": "jobs", "name": "declared"}, "outputs": [dataset("staged")]})
    declared, logged = get("/namespaces/jobs/jobs")["jobs"]
    assert (declared["latestRun"], declared["createdAt"], names(declared["outputs"])) == (None, at(1), ["staged"])
    assert (logged["latestRun"]["state"], logged["facets"], get(STAGED)["updatedAt"]) == ("COMPLETED", {}, None)


@pytest.mark.parametrize(
    ("namespace", "name"),
    [
        ("postgres://db:5432", "bank.public.a:b"),
        ("s3://lake/datasets/jobs", "/datasets/x/jobs/y/versions/1"),
        ("file/datasets", "a/versions"),
        ("💶 é", "100%2F #?+/runs"),
    ],
)
def test_a_name_can_hold_anything_that_a_path_does(bank, get, namespace, name):
    own = {"namespace": namespace, "name": name}
    bank.send(event("COMPLETE", "", "a/b", at(1), outputs=[dataset(name, namespace=namespace)]) | {"job": own})
    space, encoded = f"/namespaces/{quote(namespace, safe='')}", quote(name, safe="")
    assert get(space)["name"] == namespace
    assert get(f"{space}/datasets")["datasets"] == [get(f"{space}/datasets/{encoded}")]
    assert (
        get(f"{space}/jobs/{encoded}")["id"] == get(f"{space}/datasets/{encoded}/versions")["versions"][0]["id"] == own
    )
    assert get(f"{space}/jobs/{encoded}/runs")["runs"] == [get("/jobs/runs/a%2Fb")]
    ids = [each["nodeId"] for each in get(f"/search?q={encoded}")["results"]]
    assert [[node["id"] for node in get(f"/lineage?nodeId={quote(each)}")["graph"]] for each in ids] == [ids, ids]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("q=STAG", ["stage", "staged"]),
        ("q=s_a%25d", ["staged"]),
        ("q=s%5C_a", []),
        ("q=%5C", []),
        ("q=", []),
        ("q=t&filter=JOB&sort=UPDATE_AT", ["stage", "total"]),
        ("q=t&sort=updated_at&limit=3", ["stage", "entries", "staged"]),
        ("q=t&namespace=warehouse&before=2026-10-01T04:00:00Z", ["report"]),
        ("q=t&after=2026-10-02", []),
    ],
)
def test_search(pipeline, get, query, expected):
    found = get(f"/search?{query}")
    assert (names(found["results"]), found["totalCount"]) == (expected, len(expected))
