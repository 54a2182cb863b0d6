from datetime import date
from decimal import Decimal

import pyarrow

from tests.client.conftest import spooled
from tests.client.streams.support import snapshots
from tieout_client import Snapshot

PERIOD = date(2026, 9, 30)
ROWS = [
    {
        "id": f"L{n:02}",
        "kind": ("corp", "retail", "mort")[n % 3],
        "status": "closed" if n % 5 == 0 else "open",
        "booked_on": date(2026, 5 + n % 6, 15),
        "balance": Decimal(13_705 * n) / 100,
    }
    for n in range(1, 41)
]
LOANS = pyarrow.Table.from_pylist(ROWS)
WEIGHTS = pyarrow.table({"kind": ["corp", "retail", "mort"], "line": ["A", "A", "B"], "weight": [2, 3, 1]})
SOURCES = {
    "loans": Snapshot("core", "loans", row_key="id", amount="balance", system_of_record=True),
    "weights": Snapshot("core", "weights", row_key="kind", system_of_record=True),
}
REPORT = Snapshot("warehouse", "report")
RULE = """
    SELECT line, sum(balance * weight) AS value FROM loans JOIN weights USING (kind)
    WHERE status = 'open' AND booked_on <= CAST($reporting_date AS DATE) GROUP BY line
"""
# Of line A.
CONTRIBUTIONS = {
    ("loans", row["id"]): row["balance"] * {"corp": 2, "retail": 3}[row["kind"]]
    for row in ROWS
    if row["status"] == "open" and row["booked_on"] <= PERIOD and row["kind"] != "mort"
}


def deliver(bank, client):
    for name, content in snapshots(client).items():
        bank.people.engineer.api("PUT", f"/snapshots/{name}", content)
    bank.send(*spooled(client))


def line_a(bank, client, value=None):
    """Delivers the spool, and files line A of the report."""
    deliver(bank, client)
    return bank.file(sum(CONTRIBUTIONS.values()) if value is None else value, where={"line": "A"})


def mentions(event, side):
    """Each dataset's snapshot, by name."""
    return {each["name"]: each["facets"].get("version", {}).get("datasetVersion") for each in event[side]}


def parameters(event):
    return {each["key"]: each["value"] for each in event["run"]["facets"]["executionParameters"]["parameters"]}
