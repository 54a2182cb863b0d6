"""The part of tests/config/test_access.py for evidence packs."""

ROW_READERS = {"preparer", "risk_officer", "auditor"}
ALLOWED = {("GET", f"{api}{of}evidence"): ROW_READERS for api in ("", "api-") for of in ("", "line-")}
ALLOWED["GET", "filing-binder"] = ROW_READERS | {"engineer", "admin"}
UNDERWAY = {"api-breakdown", "api-evidence", "api-line-evidence"}


def route_arguments(bank, people, line):
    return {}
