"""The part of tests/config/test_access.py for verification."""

from lineage_app.accounts.roles import Role

ALLOWED = {
    **{("GET", name): set(Role.values) for name in ("integrity", "api-integrity")},
    **{("POST", name): {"risk_officer", "auditor", "admin"} for name in ("integrity", "api-integrity")},
}


def route_arguments(bank, people, line):
    return {}
