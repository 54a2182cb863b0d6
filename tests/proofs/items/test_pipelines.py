import json

import pytest

from lineage_app.graph.actions import tag_dataset
from lineage_app.graph.models import Dataset
from tests.support.bank import ENTRIES as COLUMNS
from tests.support.bank import settle
from tieout_engine.tags import TagKey

GUID = "7d1c0a52-3b44-4e0f-9a61-0c2f5d8e9b13"


def checked(row):
    if row["kind"] == "void":
        raise ValueError(row["account"])
    return row


def journey(person, pipeline, item):
    return [(step["node"], step["outcome"]) for step in person.get(f"/pipelines/{pipeline}/item?id={item}")["results"]]


@pytest.mark.parametrize("bodies", [False, True])
def test_a_dead_letter_is_found_and_its_body_is_sent_only_if_asked_and_shown_only_unmasked(bank, people, job, bodies):
    job.entries(bodies=bodies).map("check", checked, dead_letter=lambda row, error: None).sink("load", job.rows.append)
    job.run(COLUMNS)
    [pipeline] = (each["id"] for each in bank.listed("/pipelines?run_id=code"))
    assert {"node": "check", "outcome": "Dead-lettered", "records": 1} in people.admin.get(f"/pipelines/{pipeline}")[
        "counts"
    ]
    page = people.engineer.page(f"/pipelines/{pipeline}", **{"items-filter": "check Dead-lettered"})
    assert ("?id=e4" in page, "?id=e1" in page) == (True, False)
    assert journey(people.engineer, pipeline, "e4") == [("read", "Emitted"), ("check", "Dead-lettered")]
    assert "999.00" not in people.auditor.page(f"/pipelines/{pipeline}/item", id="e4")
    people.auditor.api("POST", f"/pipelines/{pipeline}/item", {"id": "e4"}, expect=403)
    people.auditor.user.is_cleared = True
    people.auditor.user.save()
    assert ("999.00" in people.auditor.api("POST", f"/pipelines/{pipeline}/item", {"id": "e4"}).text) == bodies


def test_ids_that_are_personal_data_are_masked(bank, people, job):
    job.entries().sink("load", job.rows.append)
    job.run(COLUMNS)
    tag_dataset(Dataset.objects.get(name="entries"), TagKey.PII, "id", actor=people.engineer.user)
    [pipeline] = (each["id"] for each in bank.listed("/pipelines"))
    assert b"e1" not in people.auditor.api("GET", f"/pipelines/{pipeline}/items.csv").getvalue()
    people.auditor.api("GET", f"/pipelines/{pipeline}/item?id=e1", expect=409)


def test_npipelines_json_is_read_in_any_spelling_and_order_and_a_bad_line_is_named(bank, people):
    path = [f"{GUID.replace('-', '')}::{node}" for node in ("read", "sum")]
    records = [
        {"CorrelationId": "a", "NodeId": "read", "PipelineId": GUID, "OutcomeReason": 0, "TraversalPath": path[:1]},
        {"correlationId": "a", "nodeId": "sum", "pipelineId": GUID, "outcomeReason": "aggregated", "isTerminal": True},
        {"CorrelationId": "b", "NodeId": "read", "PipelineId": GUID, "OutcomeReason": "Emitted"},
        {"CorrelationId": "c", "NodeId": "read", "PipelineId": GUID, "OutcomeReason": "Vanished"},
        {
            "CorrelationId": "t",
            "NodeId": "sum",
            "PipelineId": GUID,
            "OutcomeReason": "ConsumedWithoutEmission",
            "IsTerminal": True,
            "ContributorCorrelationIds": ["a"],
            "TimestampUtc": "2026-10-01T12:00:00.1234567+00:00",
        },
    ]
    content = "\r\n".join(map(json.dumps, records)).encode("utf-16")
    for _ in range(2):
        receipt = people.engineer.api("POST", "/item-records", content).json()
    assert (receipt["kept"], receipt["problems"][0].startswith("line 4: outcome")) == (4, True)
    report = {"Pipeline": "<Sum>", "PipelineId": GUID, "RunId": "r", "Nodes": [{"Id": "read"}, {"Id": "sum"}]}
    pipeline = people.engineer.api(
        "POST", "/pipeline-reports", report | {"Edges": [{"From": "read", "To": "sum"}]}
    ).json()["id"]
    settle()
    unresolved = people.auditor.api("GET", f"/pipelines/{pipeline}/items.csv?unresolved=true").getvalue().decode()
    assert unresolved.splitlines()[1:] == ["b,,read,Unresolved,"]
    assert journey(people.auditor, pipeline, "a") == [("read", "Emitted"), ("sum", "Aggregated"), ("sum", "Consumed")]
    assert all(text in people.auditor.page(f"/pipelines/{pipeline}") for text in ("&lt;Sum&gt;", "Unresolved items"))


@pytest.mark.parametrize(
    ("path", "body", "words"),
    [
        ("/pipeline-reports", {"pipeline": "p", "pipelineId": "1", "runId": "r"}, "nodes"),
        ("/pipeline-reports", {"nodes": [{"id": "a"}], "edges": [{"from": "a", "to": "b"}]}, "not one of the nodes"),
        ("/item-records", b"id,node\n", "no item record"),
    ],
)
def test_what_cannot_be_read_is_refused_with_the_cause(people, path, body, words):
    assert words in people.engineer.api("POST", path, body, expect=400).json()["detail"]


def listed_items(bank, people):
    [pipeline] = (each["id"] for each in bank.listed("/pipelines"))
    return people.engineer.api("GET", f"/pipelines/{pipeline}/items.csv").getvalue().decode()


def test_a_personal_value_that_names_a_group_is_masked(bank, people, job):
    totals = job.entries().aggregate(
        "total", by=lambda row: row["kind"], initial=int, add=lambda total, row: total + row["amount"]
    )
    totals.map("row", lambda pair: {"id": pair[1], "amount": pair[1]}).sink("load", job.rows.append)
    job.run("id VARCHAR, amount DECIMAL(18,2)", bank.source(pii="kind"), lineage={"id": "entries.amount"})
    assert "debit" not in listed_items(bank, people)


def test_ids_are_masked_until_the_report_names_the_run_and_so_is_an_errors_message(bank, people):
    record = {"correlationId": "078-05-1120", "nodeId": "read", "pipelineId": "p", "outcome": 4}
    people.engineer.api("POST", "/item-records", json.dumps(record | {"error": "No account for Ann Lee"}).encode())
    settle()
    assert [text for text in ("078", "Ann Lee") if text in listed_items(bank, people)] == []
