"""Entities that file from one table of loans, in which a row of $900,000 was really $90,000."""

from tests.support import PASSWORD
from tests.support.bank import Line, settle
from tests.support.desk import Desk

MARCH, JUNE = "2026-03-31", "2026-06-30"
COLUMNS = "id VARCHAR, entity VARCHAR, holder VARCHAR, amount DECIMAL(18,2)"
SQL = "SELECT sum(amount) AS value, count(*) AS loans FROM loans WHERE $entity IN (entity, 'parent')"
LOANS = {"namespace": "warehouse", "name": "loans"}
BAD_ROW = {"dataset": LOANS, "keys": [["ln-1"]], "values": {"amount": "90000.00"}}


def loans(first="900000.00"):
    return [("ln-1", "east", "Holder 1", first), ("ln-2", "east", "Holder 2", "100"), ("ln-3", "west", "Holder 3", "7")]


class Group:
    def __init__(self, bank):
        self.bank, self.people = bank, bank.people

    @property
    def desk(self):
        return Desk(self.bank)

    def run(self, entity, period=MARCH, first="900000.00", sql=SQL):
        self.bank.parameters = {"reporting_date": period, "entity": entity}
        self.bank.sql("report", sql, self.bank.source("loans", COLUMNS, loans(first), pii="holder"))
        return self.bank.last_run

    def draft(self, entity, period=MARCH):
        body = {"entity": entity, "period": period, "rounding": "1"}
        filing = self.people.preparer.api("POST", "/reports/form/filings", body).json()["id"]
        settle()
        return filing

    def sign(self, filing, *meanings, expect=201):
        for meaning in meanings or ("prepared", "reviewed", "attested"):
            reply = self.desk.sign(Line(self.bank, filing), meaning, expect=expect)
            settle()
        return reply

    def filed(self):
        """East and the parent rest on the bad row, and west only reads its table."""
        self.bank.define()
        for entity in ("east", "parent", "west"):
            self.run(entity)
        self.desk.baseline()
        self.east, self.parent, self.west = filings = [self.draft(entity) for entity in ("east", "parent", "west")]
        for filing in filings:
            self.sign(filing)
        return self

    def open(self, by=None, expect=201, **fault):
        body = {"reason": "A loan was keyed with one zero too many.", **(fault or {"rows": BAD_ROW})}
        reply = (by or self.people.preparer).api("POST", "/incidents", body, expect=expect).json()
        settle()
        if expect == 201:
            self.path = f"/incidents/{reply['id']}"
        return reply

    @property
    def state(self):
        return self.people.auditor.get(self.path)["state"]

    @property
    def filings(self):
        return {each["filing"]: each for each in self.bank.listed(f"{self.path}/filings")}

    @property
    def stages(self):
        return {pk: each["stage"] for pk, each in self.filings.items()}

    def decide(self, filing, amend, *, by=None, expect=201, **more):
        body = {"amend": amend, "reason": "So judged.", "password": PASSWORD, "digest": self.filings[filing]["digest"]}
        path = f"{self.path}/filings/{filing}/decisions"
        reply = (by or self.people.risk_officer).api("POST", path, body | more, expect=expect).json()
        settle()
        return reply

    def withdraw(self, by=None, expect=200):
        body = {"reason": "The loan was right.", "password": PASSWORD}
        (by or self.people.risk_officer).api("POST", f"{self.path}/withdrawal", body, expect=expect)
        settle()

    def change_draft(self, filing, action, **body):
        self.people.preparer.api("POST", f"/filings/{filing}/{action}", body)
        settle()

    def value(self, filing):
        return Line(self.bank, filing)["filed"]
