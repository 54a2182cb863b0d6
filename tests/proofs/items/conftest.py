from decimal import Decimal

import pytest

from tests.support import tables
from tests.support.bank import SOME_ENTRIES, settle
from tieout_client import Client
from tieout_client.items import Options, Pipeline, TieoutSink

ENTRIES = [
    dict(zip(("id", "account", "kind", "amount"), (*row[:3], Decimal(row[3])), strict=True)) for row in SOME_ENTRIES
]


class Job:
    """Real code with item lineage, whose records go to the server as its sender would send them."""

    def __init__(self, bank):
        self.bank, self.rows = bank, []

    def pipeline(self, options=None, **more):
        self.flow = Pipeline(
            "Load", items=options or Options.complete(), item_sinks=[TieoutSink(**more)], run_id="code"
        )
        return self.flow

    def entries(self, *arguments, **more):
        return self.pipeline(*arguments, **more).source("read", ENTRIES, key=lambda row: row["id"], dataset="entries")

    def run(self, columns, *inputs, tamper=lambda rows: rows, lineage=None, send=True):
        """Writes `loaded`, which is keyed by its first column, and sums its amounts into `report`."""
        self.flow.run()
        names = [each.split()[0] for each in columns.split(", ")]
        rows = [tuple(str(row[name]) for name in names) for row in tamper(self.rows)]
        loaded = tables.from_rows(self.bank.folder, "loaded", columns, rows, tags={"row_key": names[0]})
        loaded.lineage = lineage
        self.bank.send(*self.bank.events(self.bank.upload(loaded), *(inputs or [self.bank.source()]), run_id="code"))
        if send:
            self.send()
        self.bank.sql("report", "SELECT sum(amount) AS value FROM loaded", loaded)

    def send(self, edit=lambda content: content, *, wait=True):
        routes = {".items": "/item-records", ".report": "/pipeline-reports"}
        for entry in Client()._destination.outbox.spool.entries():
            self.bank.people.engineer.api("POST", routes[entry.suffix], edit(entry.read_bytes()))
        if wait:
            settle()


@pytest.fixture
def job(bank):
    return Job(bank)
