"""This app's part of tests/config/test_access.py."""

from lineage_app.accounts.roles import Role

ALLOWED = {
    **{("GET", name): set(Role.values) for name in ("filing-edits", "api-edits", "report-edits")},
    **{("POST", name): {"preparer"} for name in ("filing-edits", "api-edit-explanation")},
    **{(m, name): {"preparer"} for m in ("GET", "POST") for name in ("define-edit", "upload-edits")},
}


def route_arguments(bank, people, line):
    return {"edit": "Q1"}
