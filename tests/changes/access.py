"""The part of tests/config/test_access.py for proposals, changes, scope and sign-off."""

from lineage_app.accounts.roles import Role
from lineage_app.graph.models import Dataset, Run
from lineage_app.journal.models import Subject
from reviews.changes.models import Candidate, ReferenceContent
from reviews.proposals.models import Attachment
from tests.support.desk import MEMO, Desk
from tests.support.events import dataset as mention

ANYONE = set(Role.values)
WORKERS = {"engineer", "preparer", "risk_officer"}
ROW_READERS = {"preparer", "risk_officer", "auditor"}
BY_ROLES = [
    (
        "GET",
        ANYONE,
        "proposals proposal policy change baseline reference-content sign-off comparison queue history entry "
        "api-proposals api-proposal api-policy api-changes api-change api-scope "
        "api-sign-off api-comparison api-questions api-queue api-last-run",
    ),
    ("POST", ANYONE, "api-gate api-gate-dbt api-scope-datasets"),
    ("POST", ANYONE - {"admin"}, "comment-on-finding ask answer api-finding-comments api-questions api-answers"),
    ("GET", ROW_READERS, "moved-rows api-moved-rows attachment api-attachment"),
    ("GET", ANYONE, "restatement baseline-restatement api-restatement in-doubt"),
    ("POST", ANYONE, "restatement baseline-restatement"),
    ("GET", ROW_READERS, "restated-rows baseline-restated-rows api-restated-rows"),
    ("GET POST", {"engineer"}, "new-change edit-change new-baseline"),
    ("POST", {"engineer"}, "api-changes api-baselines"),
    ("PUT", {"engineer"}, "api-change"),
    ("GET POST", {"preparer"}, "new-adjustment new-waiver discard"),
    ("POST", {"preparer"}, "api-discard api-adjustments api-waivers"),
    ("GET POST", {"engineer", "preparer"}, "leave-scope new-declaration"),
    ("POST", {"engineer", "preparer"}, "api-scope-removals api-declarations"),
    ("POST", WORKERS, "decide api-decisions api-change-decisions enter-scope api-scope"),
    ("GET POST", WORKERS, "edit-proposal"),
    ("PUT", WORKERS, "api-proposal"),
    ("POST", {"risk_officer"}, "assign-finding tick api-ticks api-amendment-requests"),
    ("GET POST", {"risk_officer"}, "request-amendment"),
    ("PUT", {"risk_officer"}, "api-finding-assignment"),
    ("POST", {"preparer", "risk_officer"}, "sign-off api-signatures"),
    ("GET", ANYONE, "schedule filing-lines assignments api-schedules api-assignments"),
    ("POST", {"preparer", "risk_officer"}, "schedule assignments api-schedule-sign-offs api-assignments"),
    ("POST", {"risk_officer"}, "tick-schedule api-schedule-ticks"),
    ("POST", {"admin"}, "policy"),
    ("PUT", {"admin"}, "api-policy"),
]
ALLOWED = {(m, name): roles for methods, roles, names in BY_ROLES for m in methods.split() for name in names.split()}
QUERIES = {
    "api-last-run": "?name=make_report",
    "api-scope": "?namespace=warehouse&name=report",
}


def route_arguments(bank, people, line):
    desk, dataset = Desk(bank), Dataset.objects.get(name="entries")
    baseline = people.engineer.api("POST", "/baselines", {"reason": "Adoption."}).json()["id"]
    change = desk.propose(
        "report", "SELECT sum(amount) AS value FROM staged", by=people.add("ci", "engineer"), attachments=MEMO
    )
    people.engineer.api("GET", f"/changes/{change}/restatement", expect=202)
    bank.send({"dataset": mention("tagged", tags={"regulatory_scope": True})})
    tagged = Dataset.objects.get(name="tagged")
    adjustment = desk.adjust(line, "1.00")
    question = people.auditor.api("POST", f"{line.path}/questions", {"text": "Why?"}).json()["id"]
    content = ReferenceContent.objects.create(dataset=dataset, snapshot="", first_read_by=Run.objects.first())
    version = Run.objects.first().version
    QUERIES["new-declaration"] = f"?namespace=jobs&name={version.job}&fingerprint={version.fingerprint}&kind=period"
    return {
        "schedule": "-",
        "proposal_id": change,
        "candidate_id": Candidate.objects.get(proposal=change).pk,
        "attachment_id": Attachment.objects.get(proposal=change).pk,
        "question_id": question,
        "content_id": content.pk,
        "noun": "dataset",
        "subject_id": dataset.pk,
        "record_id": dataset.pk,
        ("leave-scope", "subject_id"): tagged.pk,
        ("baseline", "proposal_id"): baseline,
        ("proposal", "proposal_id"): adjustment,
        ("edit-proposal", "proposal_id"): adjustment,
        ("entry", "entry_id"): Subject.objects.last().entry_id,
    }
