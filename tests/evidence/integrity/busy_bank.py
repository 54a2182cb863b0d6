"""An honest bank that has used every feature."""

import json
from datetime import date
from types import SimpleNamespace

from lineage_app.accounts.actions.access_requests import request_change
from lineage_app.accounts.actions.confirmations import confirm, refuse
from lineage_app.accounts.actions.users import add_user
from lineage_app.accounts.queries import open_requests
from lineage_app.findings.actions import assign_finding
from lineage_app.findings.models import Finding
from lineage_app.journal.sealing.actions import rotate_key
from lineage_app.snapshots.actions import allow_root
from tests.evidence.integrity.superuser import seal
from tests.support import PASSWORD
from tests.support.bank import PERIOD, settle
from tests.support.desk import MEMO, TOTAL, named, version
from tests.support.events import dataset, event


def busy_bank(desk, *, with_pointer=True):
    """A pointer puts the folder's path in the journal."""
    bank, people = desk.bank, desk.people
    made = SimpleNamespace(source=bank.source())
    bank.sql("report", TOTAL, made.source)
    made.run, made.line = bank.last_run, bank.file("1137.75")
    made.baseline = desk.baseline()
    _sign(desk, made)
    rotate_key()
    _change_the_logic(desk, made)
    _correct(desk)
    if with_pointer:
        _point_at_a_file(bank)
    _send_other_evidence(bank, made)
    _change_access(people)
    address = f"/reports/form/filed-files?name=q3.csv&entity=branch&period={PERIOD}&unit=dollars"
    made.draft = people.preparer.api("POST", address, b"Code,Value\nL1,77\n").json()["id"]
    settle()
    seal()
    return made


def _sign(desk, made):
    people, line = desk.people, made.line
    made.adjustment = desk.adjust(line, "1.00")
    desk.decide(made.adjustment, "return")
    people.preparer.api("PUT", f"/proposals/{made.adjustment}", {"reason": "Booked on the first."})
    desk.decide(made.adjustment, digest=people.auditor.get(f"/proposals/{made.adjustment}")["digest"])
    people.preparer.api("POST", f"{line.path}/ties", {"account": "2000", "balance": "1000", "tolerance": "1"})
    settle()
    [finding] = desk.open_findings("reconciliation_break")
    assign_finding(
        Finding.objects.get(pk=finding["id"]),
        owner=people.preparer.user,
        due_on=date(2099, 1, 1),
        actor=people.risk_officer.user,
    )
    people.auditor.api("POST", f"/findings/{finding['id']}/comments", {"text": "Since when?"})
    made.waiver = desk.propose_waiver(finding)
    desk.policy(threshold="100")
    for officer in (people.risk_officer, desk.second_officer):
        desk.decide(made.waiver, by=officer)
    desk.policy()
    question = people.auditor.api("POST", f"{line.path}/questions", {"text": "Why?"}).json()["id"]
    people.preparer.api("POST", f"{line.path}/questions/{question}/answers", {"text": "Because."})
    people.auditor.api("POST", f"{line.path}/samples", {"method": "monetary_unit", "size": 2})
    desk.sign(line)
    people.risk_officer.api("POST", f"{line.path}/ticks")
    desk.sign(line, "reviewed")
    people.auditor.api("POST", f"/filings/{line.filing}/replays")
    settle()


def _change_the_logic(desk, made):
    """Of a job that no filing rests on, so that nothing is replayed."""
    first, second = "SELECT id FROM entries", "SELECT amount FROM entries"
    desk.bank.send({"dataset": dataset("side", tags={"regulatory_scope": True})})
    made.revoked_run = desk.run("side", first)
    made.revoked = desk.propose("side", first)
    desk.decide(made.revoked, effective_from="2020-01-01", effective_until="2099-01-01")
    desk.decide(made.revoked, "revoke", effective_until="2021-01-01")
    made.rejected = desk.propose("side", second, ticket="T-1", fallback_plan="Go back.", emergency=True)
    desk.decide(made.rejected, "reject")
    made.undecided = desk.propose("side", second)
    desk.people.engineer.api("PUT", f"/changes/{made.undecided}", version("side", second, reason="Again."))
    settle()


def _correct(desk):
    def correct(way, **body):
        proposal = desk.people.engineer.api("POST", f"/mends/{way}", {"reason": "I checked."} | body).json()["id"]
        settle()
        return proposal

    desk.run("elsewhere", "SELECT id FROM landed", ["landed", "staged"])
    desk.decide(
        correct("join", dataset=named("landed")[0], other=named("staged")[0]), "withdraw", by=desk.people.engineer
    )
    desk.bank.send({"dataset": dataset("typed", tags={"regulatory_scope": True})})
    hop = {"name": "Workbook", "inputs": named("landed"), "done_at": "2026-10-01T00:00:30Z", "attachments": MEMO}
    desk.decide(correct("manual-hop", dataset=named("typed")[0], **hop))


def _change_access(people):
    """One request is replaced by the next, which its asker withdraws. The third is confirmed."""
    admin = people.admin.user
    user = add_user("newcomer", password=PASSWORD, roles=["risk_officer"], actor=admin)
    request_change(user, changes={"roles": ["preparer"]}, actor=admin)
    refuse(open_requests(user)[0], actor=admin)
    request_change(user, changes={"roles": ["preparer"]}, actor=admin)
    confirm(open_requests(user)[0], password=PASSWORD, actor=people.risk_officer.user)


def _point_at_a_file(bank):
    (exports := bank.folder / "exports").mkdir()
    (exports / "rates.csv").write_text("id,rate\n1,2\n")
    allow_root(exports.as_uri(), actor=bank.people.admin.user)
    pointed_at = dataset("rates", snapshot=(exports / "rates.csv").as_uri())
    bank.send(event("START", "reader", "reading", bank.clock, inputs=[pointed_at]))


def _send_other_evidence(bank, made):
    bank.reconcile(made.source.snapshot, made.source.snapshot)
    records = [{"correlationId": "1", "nodeId": "read", "pipelineId": each, "outcome": 0} for each in "pq"]
    bank.people.engineer.api("POST", "/item-records", "\n".join(map(json.dumps, records)).encode())
