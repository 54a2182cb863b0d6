"""The part of tests/config/test_access.py for findings, replays and reconciliations."""

from lineage_app.accounts.roles import Role
from lineage_app.findings.actions import Cause, report_causes
from lineage_app.findings.models import Finding, FindingCheck, FindingKind, FindingOrigin
from lineage_app.journal.models import Entry
from lineage_app.proofs.reconciliations.models import Outcome, Reconciliation
from lineage_app.proofs.replays.models import Replay

ANYONE = set(Role.values)
GET_BY_ANYONE = [
    *("findings", "finding", "api-findings", "api-finding"),
    *("replays", "replay", "last-replay", "filing-replays", "api-replays", "api-filing-replays"),
    *("reconciliations", "reconciliation", "api-reconciliations", "api-reconciliation"),
]
ROWS = ("api-replay-differences", "api-reconciliation-differences")
ALLOWED = {
    **{("GET", name): ANYONE for name in GET_BY_ANYONE},
    **{("GET", name): {"preparer", "risk_officer", "auditor"} for name in ROWS},
    **{("POST", name): ANYONE - {"admin"} for name in ("filing-replays", "api-filing-replays")},
    **{(method, "new-reconciliation"): {"engineer", "preparer"} for method in ("GET", "POST")},
    ("POST", "api-reconciliations"): {"engineer", "preparer"},
}


def route_arguments(bank, people, line):
    report_causes(
        FindingOrigin(FindingCheck.SENDER, None, "test"),
        [Cause(FindingKind.SNAPSHOT_MISSING, "A job", "It is missing.", "/runs")],
    )
    reconciliation = Reconciliation.objects.create(
        left="a",
        right="b",
        key=["id"],
        columns={},
        ignore=[],
        entry=Entry.objects.last(),
        started_by=people.engineer.user,
    )
    Outcome.objects.create(reconciliation=reconciliation, state="differs", found={"problem": "Unreadable."})
    return {
        "finding_id": Finding.objects.last().pk,
        "replay_id": Replay.objects.last().pk,
        ("last-replay", "run_id"): Replay.objects.last().run_id,
        ("last-replay", "dataset_id"): Replay.objects.last().dataset_id,
        "reconciliation_id": reconciliation.pk,
    }
