"""The part of tests/config/test_access.py for the journal's proofs."""

from lineage_app.accounts.roles import Role
from lineage_app.journal.sealing.actions import seal_entries, sign_checkpoint

ALLOWED = {
    ("GET", f"api-journal-{name}"): set(Role.values) for name in ("key", "checkpoint", "inclusion", "consistency")
}
QUERIES = {"api-journal-consistency": "?old_size=1"}


def route_arguments(bank, people, line):
    seal_entries()
    sign_checkpoint()
    return {}
