"""The part of tests/config/test_access.py for owners, definitions and critical data elements."""

from lineage_app.accounts.roles import Role

EDITORS = {"engineer", "preparer", "risk_officer"}
ENTRIES = ("api-catalog-dataset", "api-catalog-job")
ALLOWED = {
    **{("GET", name): set(Role.values) for name in ("data-elements", "api-data-elements", *ENTRIES)},
    **{("POST", name): EDITORS for name in ENTRIES},
    **{(m, f"describe-{noun}"): EDITORS for m in ("GET", "POST") for noun in ("dataset", "job", "column")},
}
QUERIES = {
    "api-catalog-dataset": "?namespace=warehouse&name=entries",
    "api-catalog-job": "?namespace=jobs&name=make_report",
}


def route_arguments(bank, people, line):
    return {}
