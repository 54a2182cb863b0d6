"""The part of tests/config/test_access.py for audit packs."""

from lineage_app.accounts.roles import Role
from tests.support.bank import settle

AUDITORS = {"risk_officer", "auditor"}
LISTS = ("api-audited-changes", "api-unapproved-runs")
ALLOWED = {
    **{("GET", name): set(Role.values) for name in ("audit", *LISTS)},
    **{("GET", name): AUDITORS for name in ("audit-pack", "api-audit-pack")},
    **{("POST", name): AUDITORS for name in ("audit", "api-audit-packs")},
}
QUERIES = dict.fromkeys(LISTS, "?first=2026-01-01&last=2026-12-31")


def route_arguments(bank, people, line):
    asked = people.auditor.api("POST", "/audit/packs", {"first": "2026-01-01", "last": "2026-12-31"})
    settle()
    return {"pack_id": asked.json()["id"]}
