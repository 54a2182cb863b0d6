"""The part of tests/config/test_access.py for mends."""

from lineage_app.graph.models import Job

WAYS = ("join", "split", "manual-hop", "system-of-record", "retire")
MENDERS = {"engineer", "preparer"}
ALLOWED = {
    **{(method, f"mend-{way}"): MENDERS for method in ("GET", "POST") for way in WAYS},
    **{("POST", f"api-mend-{way}"): MENDERS for way in (*WAYS, "sources")},
    **{(method, f"{noun}-sources"): MENDERS for method in ("GET", "POST") for noun in ("filing", "report")},
}


def route_arguments(bank, people, line):
    return {("mend-retire", "subject_id"): Job.objects.first().pk}
