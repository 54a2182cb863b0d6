"""The part of tests/config/test_access.py for Marquez's API."""

from lineage_app.accounts.roles import Role

READS = [
    *("namespaces", "namespace", "datasets", "dataset", "versions", "version", "jobs", "job", "runs", "run"),
    *("tags", "search", "column-lineage", "events", "client-events"),
]
REFUSED_WRITES = {"api-marquez-tag", "api-marquez-source"}
ALLOWED = {
    **{("GET", f"api-marquez-{name}"): set(Role.values) for name in READS},
    **{("PUT", name): set(Role.values) for name in REFUSED_WRITES},
    ("GET", "api-lineage"): set(Role.values),
}
QUERIES = {
    "api-lineage": "?nodeId=dataset:warehouse:report",
    "api-marquez-column-lineage": "?nodeId=dataset:warehouse:report",
    "api-marquez-search": "?q=report",
}


def route_arguments(bank, people, line):
    return {
        "namespace": "warehouse",
        "dataset": "report",
        "version": people.auditor.get("/namespaces/warehouse/datasets/report")["currentVersion"],
        "job": "make_report",
        **{(f"api-marquez-{name}", "namespace"): "jobs" for name in ("jobs", "job", "runs")},
        ("api-marquez-run", "run_id"): bank.last_run,
    }
