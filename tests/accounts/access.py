"""The part of tests/config/test_access.py for signing in, and for changes of access."""

from lineage_app.accounts.actions.users import add_user
from lineage_app.accounts.roles import Role
from tests.support import PASSWORD

CONFIRMERS = {"admin", "risk_officer"}
ALLOWED = {
    **{(method, "authenticator"): set(Role.values) for method in ("GET", "POST")},
    **{(method, "reset-person"): {"admin"} for method in ("GET", "POST")},
    **{(method, "access-request"): CONFIRMERS for method in ("GET", "POST")},
    ("POST", "unlock"): {"admin"},
    ("GET", "access-requests"): CONFIRMERS,
    ("POST", "refuse-access"): CONFIRMERS,
}


def route_arguments(bank, people, line):
    newcomer = add_user("newcomer", roles=["preparer"], password=PASSWORD, actor=people.admin.user)
    return {"request_id": newcomer.access_requests.get().pk}
