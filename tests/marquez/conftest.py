import pytest

from tests.support.events import dataset, event

ENTRIES = dataset(
    "entries", fields={"id": "VARCHAR", "amount": "DECIMAL"}, tags={"system_of_record": True, "pii": "id"}
)
STAGED = dataset("staged", fields={"amount": "DECIMAL"}, lineage={"amount": "entries.amount"})
REPORT = dataset("report", fields=["value"], lineage={"value": "staged.amount transformed"})


def at(hour):
    return f"2026-10-01T{hour:02}:00:00Z"


@pytest.fixture
def get(people):
    return people.auditor.get


@pytest.fixture
def pipeline(bank):
    """entries → stage → staged → total → report. `stage` completes twice, and then fails."""
    events = [
        event("START", "stage", "s1", at(1), inputs=[ENTRIES], parameters={"entity": "bank"}),
        event("COMPLETE", "stage", "s1", at(2), outputs=[STAGED]),
        event("COMPLETE", "total", "t1", at(3), inputs=[dataset("staged")], outputs=[REPORT]),
        event("COMPLETE", "stage", "s2", at(4), inputs=[ENTRIES], outputs=[STAGED]),
        event("FAIL", "stage", "s3", at(5), outputs=[dataset("staged")]),
    ]
    bank.send(*events)
    return events
