"""This app's part of tests/config/test_access.py."""

from lineage_app.accounts.roles import Role

ROW_READERS = {"preparer", "risk_officer", "auditor"}
PAGES = ("row-list", "listed-row", "movement", "samples", "transaction", "breakdown")
OPEN_PAGES = ("filing-movements", "movement-comments", "thresholds")
QUERIES = dict.fromkeys(("breakdown", "api-breakdown"), "?namespace=warehouse&name=entries&column=account")
ALLOWED = {
    **{("GET", name): ROW_READERS for page in PAGES for name in (page, f"api-{page}")},
    **{("GET", name): ROW_READERS for name in ("api-row-lists", "api-row-list-csv")},
    **{("POST", name): ROW_READERS for name in ("samples", "api-samples")},
    ("GET", "filing-versions"): set(Role.values),
    **{("GET", name): set(Role.values) for page in OPEN_PAGES for name in (page, f"api-{page}")},
    **{("POST", name): {"preparer", "risk_officer"} for name in ("movement-comments", "api-movement-comments")},
    ("POST", "thresholds"): {"preparer"},
    ("PUT", "api-thresholds"): {"preparer"},
    # No role is enough to unmask. It takes clearance too.
    **{("POST", name): set() for name in ("source-row", "listed-row", "api-listed-row", "breakdown", "api-breakdown")},
}


def route_arguments(bank, people, line):
    return {"list_name": "sources", "key": "e1"}
