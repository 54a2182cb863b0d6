"""The part of tests/config/test_access.py for incidents."""

from lineage_app.accounts.roles import Role
from lineage_app.graph.models import Dataset, Run
from tests.support.bank import settle
from tests.support.desk import named
from tests.support.events import dataset

ANYONE = set(Role.values)
OPENERS = {"engineer", "preparer", "risk_officer"}
GET_BY_ANYONE = [
    *("incidents", "incident", "incident-lines", "incident-filing"),
    *("api-incidents", "api-incident", "api-incident-filings", "api-incident-lines"),
]
DECISIONS = ("incident-filing", "withdraw-incident", "api-incident-decisions", "api-incident-withdrawal")
ALLOWED = {
    **{("GET", name): ANYONE for name in GET_BY_ANYONE},
    **{(m, f"new-{noun}-incident"): OPENERS for m in ("GET", "POST") for noun in ("rows", "run", "version")},
    **{("POST", name): OPENERS for name in ("api-incidents", "api-finding-incidents", "new-finding-incident")},
    **{(m, "correct-incident"): OPENERS for m in ("GET", "POST")},
    ("POST", "api-incident-correction"): OPENERS,
    **{("GET", name): {"preparer", "risk_officer", "auditor"} for name in ("incident-rows", "api-incident-rows")},
    # Nobody here is cleared to unmask.
    **{("POST", name): set() for name in ("incident-rows", "api-incident-rows")},
    **{("POST", name): {"risk_officer"} for name in DECISIONS},
    ("GET", "withdraw-incident"): {"risk_officer"},
}


def route_arguments(bank, people, line):
    rows = {"dataset": named("entries")[0], "keys": [["e1"], ["e9"]], "values": {"amount": "90.00"}}
    incident = people.preparer.api("POST", "/incidents", {"reason": "Keyed wrongly.", "rows": rows}).json()["id"]
    bank.send(*bank.events(dataset("mistaken")))
    body = {"reason": "It ran too early.", "run": {"run_id": bank.last_run}}
    uncorrected = people.preparer.api("POST", "/incidents", body).json()["id"]
    settle()
    version = Run.objects.first().version_id
    return {
        "incident_id": incident,
        ("correct-incident", "incident_id"): uncorrected,
        ("new-rows-incident", "dataset_id"): Dataset.objects.get(name="entries").pk,
        "version_id": version,
        ("new-version-incident", "version_id"): version,
    }
