"""The part of tests/config/test_access.py for corrections."""

from lineage_app.graph.models import Job

WAYS = ("join", "split", "manual-hop", "system-of-record", "retire")
CORRECTORS = {"engineer", "preparer"}
ALLOWED = {
    **{(method, f"correction-{way}"): CORRECTORS for method in ("GET", "POST") for way in WAYS},
    **{("POST", f"api-correction-{way}"): CORRECTORS for way in (*WAYS, "sources", "rule")},
    ("GET", "correction-rule"): CORRECTORS | {"risk_officer", "auditor"},
    ("POST", "correction-rule"): CORRECTORS,
    **{(method, f"{noun}-sources"): CORRECTORS for method in ("GET", "POST") for noun in ("filing", "report")},
}


def route_arguments(bank, people, line):
    return {("correction-retire", "subject_id"): Job.objects.first().pk}
