"""Proposing, deciding and signing, through the API."""

import base64

from django.test import Client

from tests.support.bank import settle
from tests.support.events import dataset
from tests.support.people import PASSWORD

MEMO = [{"name": "memo.txt", "content": base64.b64encode(b"Voucher 17").decode()}]
POLICY = {
    "threshold": None,
    "currency": "USD",
    "days_to_decide": 5,
    "days_to_ratify": 3,
    "days_to_file": 30,
    "requires_line_review": False,
    "material_amount": None,
    "material_percent": None,
    "material_line": "",
}
TOTAL = "SELECT sum(amount) AS value FROM entries"


def version(job, sql=None, label="v1", **more):
    return {"job": {"namespace": "jobs", "name": f"make_{job}"}, "transform_version": label, "sql": sql, **more}


def named(*names):
    return [{"namespace": "warehouse", "name": name} for name in names]


class Desk:
    def __init__(self, bank):
        self.bank, self.people = bank, bank.people

    @property
    def second_officer(self):
        if "second_officer" not in vars(self.people):
            self.people.second_officer = self.people.add("second_officer", "risk_officer")
        return self.people.second_officer

    def run(self, name="report", sql=TOTAL, reads=("entries",), *, tags=None, **options):
        """A run without snapshots, which has nothing to replay and so is quick."""
        inputs = [dataset(each, fields=["id", "amount"], tags=tags) for each in reads]
        self.bank.send(*self.bank.events(dataset(name), *inputs, sql=sql, **options))
        return self.bank.last_run

    def in_scope(self):
        self.run()
        self.bank.define()
        settle()

    def gate(self, *arguments, **more):
        return self.people.engineer.api("POST", "/gate", version(*arguments, **more)).json()

    def propose(self, *arguments, by=None, expect=201, **more):
        body = version(*arguments, **{"reason": "It is right."} | more)
        reply = (by or self.people.engineer).api("POST", "/changes", body, expect=expect).json()
        settle()
        return reply.get("id", reply)

    def change(self, change):
        return self.people.auditor.get(f"/changes/{change}")

    def state(self, proposal):
        return self.people.auditor.get(f"/proposals/{proposal}")["state"]

    def decide(self, proposal, decision="approve", *, by=None, expect=201, **more):
        body = {"decision": decision, "comment": "Read it.", "password": PASSWORD} | more
        reply = (by or self.people.risk_officer).api("POST", f"/proposals/{proposal}/decisions", body, expect=expect)
        settle()
        return reply.json()

    def approved(self, *arguments, **more):
        self.decide(change := self.propose(*arguments, **more))
        return change

    def baseline(self):
        self.decide(proposal := self.people.engineer.api("POST", "/baselines", {"reason": "Adoption."}).json()["id"])
        return proposal

    def policy(self, **changes):
        """Sets it, with a risk officer's approval if that loosens it."""
        headers = {"Authorization": f"Bearer {self.people.admin.token}"}
        reply = Client().put("/api/v1/policy", POLICY | changes, "application/json", headers=headers)
        assert reply.status_code in (200, 202), reply.text
        if reply.status_code == 202:
            self.decide(reply.json()["proposal"])

    def open_findings(self, kind):
        return self.bank.listed(f"/findings?state=open&kind={kind}")

    def propose_waiver(self, finding, *, by=None, expect=201):
        path = f"/findings/{finding['id']}/waivers"
        return (by or self.people.preparer).api("POST", path, {"reason": "Known."}, expect=expect).json().get("id")

    def waive_all(self):
        for finding in self.bank.listed("/findings?state=open"):
            self.decide(self.propose_waiver(finding))

    def adjust(self, line, amount, *, expect=201, **more):
        body = {"amount": amount, "reason": "Booked late.", "attachments": MEMO} | more
        return self.people.preparer.api("POST", f"{line.path}/adjustments", body, expect=expect).json().get("id")

    def ready_line(self):
        """entries → report, proven and approved."""
        self.source = self.bank.source()
        self.bank.sql("report", TOTAL, self.source)
        line = self.bank.file("1136.75")
        self.baseline()
        return line

    def sign(self, line, meaning="prepared", *, by=None, expect=201, **more):
        usual = {"prepared": "preparer", "reviewed": "risk_officer"}
        signer = by or (getattr(self.people, usual[meaning]) if meaning in usual else self.second_officer)
        body = {"meaning": meaning, "password": PASSWORD} | more
        return signer.api("POST", f"/filings/{line.filing}/signatures", body, expect=expect).json()

    def sign_off(self, line):
        return self.people.auditor.get(f"/filings/{line.filing}/sign-off")

    def blockers(self, line):
        return [each["what"] for each in self.sign_off(line)["blockers"]]
