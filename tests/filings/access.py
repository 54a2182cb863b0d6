"""Who reaches the routes that change a draft and list its revisions. tests/config/test_access.py reads this."""

from lineage_app.accounts.roles import Role

ALLOWED = {
    **{(m, name): {"preparer"} for m in ("GET", "POST") for name in ("edit-values", "refresh", "api-refresh")},
    **{("POST", name): {"preparer"} for name in ("api-set-values", "api-filing-adjustments")},
    **{
        ("GET", name): set(Role.values)
        for name in ("revisions", "revision", "api-revisions", "api-revision", "api-filing-adjustments")
    },
}


def route_arguments(bank, people, line):
    return {}
