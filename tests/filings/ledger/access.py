"""The part of tests/config/test_access.py for the general ledger."""

from lineage_app.accounts.roles import Role

ANYONE = set(Role.values)
GET_BY_ANYONE = [
    *("filing-ledger", "api-ledger", "api-ledger-ties", "api-ties"),
    *("ledger-mapping", "api-ledger-mapping", "api-trial-balances"),
]
ACCOUNTS = [
    *("ledger-left-out", "api-ledger-unmapped", "api-ledger-lacking", "line-accounts", "api-line-accounts"),
    *("trial-balance", "trial-balance-content", "api-trial-balance-content"),
]
FORMS = ("new-tie", "edit-ledger-mapping", "new-trial-balance")
ALLOWED = {
    **{("GET", name): ANYONE for name in GET_BY_ANYONE},
    **{("GET", name): {"preparer", "risk_officer", "auditor"} for name in ACCOUNTS},
    **{(method, name): {"preparer"} for method in ("GET", "POST") for name in FORMS},
    **{("POST", name): {"preparer"} for name in ("api-ties", "api-trial-balances", "api-ledger-mapping-file")},
    ("PUT", "api-ledger-mapping"): {"preparer"},
}


def route_arguments(bank, people, line):
    path = "/reports/form/trial-balances?entity=bank&period=2026-09-30"
    return {"trialbalance_id": people.preparer.api("POST", path, b"Account,Balance\n2000,-77.25\n").json()["id"]}
