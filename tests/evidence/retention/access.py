"""The part of tests/config/test_access.py for retention."""

READERS = {"preparer", "risk_officer", "auditor", "admin"}
HOLDERS = {"risk_officer", "admin"}
ALLOWED = {
    **{("GET", name): READERS for name in ("retention", "dry-run")},
    **{("GET", name): READERS for name in ("api-retention", "api-holds", "api-dry-runs", "api-dry-run")},
    **{(method, name): HOLDERS for method in ("GET", "POST") for name in ("new-hold", "release-hold")},
    **{("POST", name): HOLDERS for name in ("api-holds", "api-release-hold")},
    **{("POST", name): READERS - {"auditor"} for name in ("new-dry-run", "api-dry-runs")},
    **{("POST", name): {"preparer", "risk_officer"} for name in ("dry-run", "api-expiry")},
    ("POST", "retention"): {"admin"},
    ("PUT", "api-retention"): {"admin"},
}


def route_arguments(bank, people, line):
    hold = people.admin.api("POST", "/retention/holds", {"covers": "everything", "reason": "A subpoena."})
    dry_run = people.admin.api("POST", "/retention/dry-runs")
    return {"hold_id": hold.json()["id"], "dry_run_id": dry_run.json()["id"]}
