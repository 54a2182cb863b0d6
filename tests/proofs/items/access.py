"""The part of tests/config/test_access.py for item lineage."""

from lineage_app.accounts.roles import Role

ANYONE = set(Role.values)
ALLOWED = {
    **{("GET", name): ANYONE for name in ("pipelines", "pipeline", "api-pipelines", "api-pipeline")},
    **{("GET", name): ANYONE - {"admin"} for name in ("item", "api-item", "api-items")},
    **{("POST", name): {"engineer"} for name in ("api-pipeline-reports", "api-item-records")},
    ("POST", "api-item"): {"preparer", "risk_officer", "auditor"},
}
QUERIES = {"api-item": "?id=1"}


def route_arguments(bank, people, line):
    report = {"pipeline": "Load", "pipelineId": "p", "runId": "r", "nodes": [{"id": "read"}]}
    return {"pipeline_id": people.engineer.api("POST", "/pipeline-reports", report).json()["id"]}
