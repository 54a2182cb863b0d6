"""This app's part of tests/config/test_access.py."""

from lineage_app.accounts.roles import Role
from lineage_app.snapshots.actions import allow_root

ALLOWED = {
    ("GET", "pointers"): set(Role.values),
    ("POST", "pointers"): {"admin"},
    ("POST", "api-snapshot-roots"): {"admin"},
    ("POST", "remove-root"): {"admin"},
    ("POST", "retry-pointers"): {"admin", "engineer"},
}


def route_arguments(bank, people, line):
    return {"root_id": allow_root("s3://exports/finance", actor=people.admin.user).pk}
