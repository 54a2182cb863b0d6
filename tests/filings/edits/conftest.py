import pytest

from tests.support.bank import settle
from tests.support.closing import Close

JUNE, SEPTEMBER = "2026-06-30", "2026-09-30"
EDITS = [
    {"id": "V1", "kind": "validity", "formula": "cc:all = cc:a + cc:b", "message": "The total is its parts."},
    {"id": "V2", "kind": "validity", "formula": "If(cc:all <> 0, ExistsNonNil(cc:signer), TRUE)"},
    {"id": "Q1", "kind": "quality", "formula": "Abs(cc:a[P0] - cc:a[-P1Q]) <= 10", "message": "It moved <b>far</b>."},
    {"id": "Q/2", "kind": "quality", "formula": "cc:b < 1000"},
]
FILED = {"a": "130", "b": "1007", "all": "1137", "count": "4", "share": "11.46", "signer": "The CFO"}


class EditedClose(Close):
    def file(self, period=SEPTEMBER, slug="form", entity="bank", **values):
        """Files these values, and returns the filing's id."""
        body = {"entity": entity, "period": period, "rounding": "1", "values": values}
        filing = self.people.preparer.api("POST", f"/reports/{slug}/filings", body, expect=201).json()["id"]
        settle()
        return filing

    def edits(self, reader=None):
        return {
            edit["id"]: edit for edit in (reader or self.people.auditor).get(f"/filings/{self.filing}/edits")["results"]
        }

    @property
    def states(self):
        return {name: edit["state"] for name, edit in self.edits().items()}

    @property
    def failed(self):
        """Returns the edits of the filing that have an open finding."""
        findings = self.people.auditor.get("/findings?state=open")["results"]
        subjects = [each["subject"] for each in findings if each["kind"] == "edit_failed" and each["blocking"]]
        return sorted(subject.split()[0] for subject in subjects if SEPTEMBER in subject)

    def explain(self, edit, text="A deposit came in.", expect=201):
        path = f"/filings/{self.filing}/edits/{edit}/explanation"
        reply = self.people.preparer.api("POST", path, {"text": text}, expect=expect).json()
        settle()
        return reply


@pytest.fixture
def close(bank):
    close = EditedClose(bank)
    close.run()
    close.define(edits=EDITS)
    return close
