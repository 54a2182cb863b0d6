"""The part of tests/config/test_access.py for background work."""

from lineage_app.accounts.roles import Role

ALLOWED = {
    **{(method, "background-work"): set(Role.values) for method in ("GET", "POST")},
    ("POST", "discard-notices"): {"admin"},
}


def route_arguments(bank, people, line):
    return {}
