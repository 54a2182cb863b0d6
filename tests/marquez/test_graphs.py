import pytest

from tests.marquez.conftest import at
from tests.support.events import dataset, event


def nodes(reply):
    return {node["id"].split(":", 2)[2]: node for node in reply["graph"]}


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("dataset:warehouse:report", {"entries", "stage", "staged", "total", "report"}),
        ("dataset:warehouse:report&depth=0", {"staged", "total", "report"}),
        ("dataset:warehouse:entries&depth=0", {"entries", "stage", "staged"}),
        ("job:jobs:stage&depth=0", {"entries", "stage", "staged"}),
        ("job:jobs:stage&depth=1", {"entries", "stage", "staged", "total", "report"}),
    ],
)
def test_depth_counts_jobs(pipeline, get, query, expected):
    assert nodes(get(f"/lineage?nodeId={query}")).keys() == expected


def test_edges_follow_the_flow(pipeline, get):
    staged = nodes(get("/lineage?nodeId=job:jobs:total"))["staged"]
    assert (staged["type"], staged["data"]["name"]) == ("DATASET", "staged")
    assert staged["inEdges"] == [{"origin": "job:jobs:stage", "destination": staged["id"]}]
    assert staged["outEdges"] == [{"origin": staged["id"], "destination": "job:jobs:total"}]


def test_a_dataset_that_no_job_touches_is_a_graph_of_one(bank, get):
    bank.send({"eventTime": at(1), "dataset": dataset("alone")})
    assert list(nodes(get("/lineage?nodeId=dataset:warehouse:alone"))) == ["alone"]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("dataset:warehouse:report", {"entries:amount", "staged:amount", "report:value"}),
        ("job:jobs:total&depth=1", {"staged:amount", "report:value"}),
        ("datasetField:warehouse:staged:amount", {"entries:amount", "staged:amount"}),
        ("job:jobs:stage&withDownstream=True", {"entries:amount", "staged:amount", "report:value"}),
        ("datasetField:warehouse:entries:id&withDownstream=true", set()),
    ],
)
def test_column_lineage_goes_upstream_unless_asked(pipeline, get, query, expected):
    assert nodes(get(f"/column-lineage?nodeId={query}")).keys() == expected


def test_a_column_names_its_inputs(pipeline, get):
    node = nodes(get("/column-lineage?nodeId=dataset:warehouse:report"))["staged:amount"]
    [source] = node["data"]["inputFields"]
    assert (node["data"]["fieldType"], source["dataset"], source["transformationType"]) == (
        "DECIMAL",
        "entries",
        "IDENTITY",
    )
    assert node["inEdges"] == [{"origin": node["id"], "destination": "datasetField:warehouse:entries:amount"}]
    assert node["outEdges"] == [{"origin": node["id"], "destination": "datasetField:warehouse:report:value"}]


def test_a_later_run_replaces_the_edges_and_a_cycle_ends(pipeline, bank, get):
    report = dataset("report", lineage={"value": "report.value"})
    bank.send(event("COMPLETE", "total", "t2", at(6), inputs=[dataset("report")], outputs=[report]))
    assert list(nodes(get("/column-lineage?nodeId=dataset:warehouse:report"))) == ["report:value"]
    assert list(nodes(get("/lineage?nodeId=dataset:warehouse:report"))) == ["report", "total"]
    [column] = get("/namespaces/warehouse/datasets/report")["columnLineage"]
    assert (column["name"], [each["dataset"] for each in column["inputFields"]]) == ("value", ["report"])


@pytest.mark.parametrize("route", ["lineage", "column-lineage"])
def test_a_graph_that_is_too_large_is_refused_and_not_cut_short(pipeline, people, monkeypatch, route):
    monkeypatch.setattr("lineage_app.marquez.shapes.MAX_NODES", 2)
    refusal = people.auditor.api("GET", f"/{route}?nodeId=dataset:warehouse:report", expect=400)
    assert "less depth" in refusal.json()["message"]
