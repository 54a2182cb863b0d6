from datetime import UTC, datetime
from decimal import Decimal

from tests.client.conftest import spooled
from tests.support import tables
from tieout_client import Snapshot
from tieout_client.emit.spool import label_of

FIELDS = {"id": "VARCHAR", "amount": "DECIMAL(18,2)"}
POSTINGS = Snapshot("core", "postings", fields=FIELDS, row_key="id", amount="amount", system_of_record=True)
TOPIC = Snapshot("kafka", "ledger", fields=FIELDS, row_key="id")
TABLE = Snapshot("warehouse", "entries")
ROWS = [{"id": f"{n:03}", "amount": Decimal(137 * n % 9000 + 1) / 100} for n in range(1, 61)]


def kill(stream):
    """Leaves what a killed process would: a file without a lock. test_kafka.py kills real ones."""
    stream._closed.set()
    stream._abandon()


def snapshots(client):
    entries = client._destination.outbox.spool.entries()
    return {f"sha256:{label_of(each)}": each.read_bytes() for each in entries if each.suffix == ".snapshot"}


def batches(client, side="outputs"):
    """Each spooled run's lines, without their header."""
    files, runs = snapshots(client), {each["run"]["runId"]: each for each in spooled(client) if each.get("outputs")}
    versions = (run[side][0]["facets"]["version"]["datasetVersion"] for run in runs.values())
    return [files[version].decode().splitlines()[1:] for version in versions]


def keys(client):
    return [[line.split('"')[1] for line in batch] for batch in batches(client)]


def line_on(bank, client, stored):
    """Delivers the spool, and files the total of the table's rows, each of which is an id, an amount and a run's id."""
    for name, content in snapshots(client).items():
        bank.people.engineer.api("PUT", f"/snapshots/{name}", content)
    bank.send(*spooled(client))
    bank.clock = datetime.now(UTC)
    columns, tags = "id VARCHAR, amount DECIMAL(18,2), run_id VARCHAR", {"row_key": "id", "append_only": True}
    table = bank.upload(tables.from_rows(bank.folder, "entries", columns, stored, tags=tags))
    bank.sql("report", "SELECT sum(amount) AS value FROM entries", table)
    return bank.file(sum(Decimal(amount) for _, amount, _ in stored))
