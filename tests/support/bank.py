"""A pipeline and a preparer, talking to the product through its API."""

import csv
import io
import json
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from decimal import Decimal

from lineage_app.core.work.models import Work
from lineage_app.core.work.tasks import do_pending
from lineage_app.ingest import queries
from lineage_app.ingest.tasks import graph_builds
from lineage_app.journal.sealing.actions import seal_entries
from reviews.filings.models import Document, LineProof
from tests.support import tables
from tests.support.events import event

PERIOD = "2026-09-30"
ENTRIES = "id VARCHAR, account VARCHAR, kind VARCHAR, amount DECIMAL(18,2)"
SOME_ENTRIES = [
    ("e1", "a", "credit", "100.00"),
    ("e2", "a", "debit", "30.25"),
    ("e3", "b", "credit", "7.50"),
    ("e4", "b", "void", "999.00"),
]
NET = "SELECT sum(CASE kind WHEN 'credit' THEN amount ELSE -amount END) AS value FROM {} WHERE kind <> 'void'"
NET_ROWS = {("entries", "e1"): Decimal(100), ("entries", "e2"): Decimal("-30.25"), ("entries", "e3"): Decimal("7.5")}


def alter_trace(old, new):
    """Gives the only line another stored trace."""
    text = LineProof.objects.get().trace_document.text
    LineProof.objects.update(trace_document=Document.stored(json.loads(text.replace(old, new))))


def settle():
    while queries.pending_count():
        graph_builds.build_graph()
        do_pending()
        seal_entries()
        assert not Work.objects.filter(failures__gt=0).exists(), "background work failed; see the captured log"


@dataclass
class Line:
    """A filed line, as an auditor sees it."""

    bank: "Bank"
    filing: int
    code: str = "L1"

    @property
    def path(self):
        return f"/filings/{self.filing}/lines/{self.code}"

    def __getitem__(self, field):
        return self.bank.people.auditor.get(self.path)[field]

    @property
    def rows(self):
        content = self.bank.people.auditor.api("GET", f"{self.path}/rows.csv").getvalue().decode()
        rows = list(csv.DictReader(io.StringIO(content)))
        found = {
            (row["dataset"], row["key"]): Decimal(row["contribution"]) if row["contribution"] else None for row in rows
        }
        assert len(found) == len(rows)
        return found

    @property
    def bridge(self):
        parts = self["bridge"]
        assert sum(Decimal(part["amount"]) for part in parts) == Decimal(self["filed"])
        totals = {part["kind"]: sum(Decimal(p["amount"]) for p in parts if p["kind"] == part["kind"]) for part in parts}
        return {kind: amount for kind, amount in totals.items() if amount}

    @property
    def runs(self):
        return [hop["run_id"] for hop in self["hops"]]


class Bank:
    def __init__(self, people, folder):
        self.people, self.folder = people, folder
        self.clock = datetime(2026, 10, 1, tzinfo=UTC)
        self.parameters = {"reporting_date": PERIOD, "entity": "bank"}
        self._unnamed_runs = 0

    def source(self, name="entries", columns=ENTRIES, rows=SOME_ENTRIES, *, suffix="parquet", **tags):
        """A system of record, keyed by its first column."""
        usual = {"system_of_record": True, "row_key": columns.split()[0], "amount": "amount"}
        tags = {key: subject for key, subject in (usual | tags).items() if subject is not None}
        return self.upload(tables.from_rows(self.folder, name, columns, rows, suffix=suffix, tags=tags))

    def compute(self, name, sql, *inputs, **options):
        return tables.from_query(self.folder, name, sql, inputs, parameters=self.parameters, **options)

    def upload(self, table):
        self.people.engineer.api("PUT", f"/snapshots/{table.snapshot}", table.path.read_bytes())
        return table

    def sql(self, name, sql, *inputs, really=None, tags=None, **options):
        """Runs a job that writes `name`. With `really`, it runs other SQL than it reports."""
        output = self.upload(self.compute(name, really or sql, *inputs, tags=tags or {}))
        self.send(*self.events(output, *inputs, sql=sql, **options))
        return output

    def code(self, name, does, source, *, lineage=None, tags=None, suffix="parquet"):
        """Runs a job that has no SQL to report."""
        output = self.upload(self.compute(name, does, source, lineage=lineage, tags=tags or {}, suffix=suffix))
        self.send(*self.events(output, source))
        return output

    def events(self, output, *inputs, outcome="COMPLETE", run_id=None, **options):
        """START and the end. A table can be given as the mention that the event should make of it."""
        [written, *read] = (each if isinstance(each, dict) else each.mention() for each in (output, *inputs))
        if not run_id:
            self._unnamed_runs += 1
            run_id = f"{written['name']}-{self._unnamed_runs}"
        self.last_run, self.clock = run_id, self.clock + timedelta(minutes=2)
        options.setdefault("parameters", dict(self.parameters))
        job, end = f"make_{written['name']}", self.clock + timedelta(minutes=1)
        return [
            event("START", job, run_id, self.clock, inputs=read, **options),
            event(outcome, job, run_id, end, outputs=[written], **options),
        ]

    def send(self, *events):
        self.people.engineer.api("POST", "/lineage/batch", list(events), expect=204)
        settle()

    def define(self, dataset="report", column="value", where=None):
        line = {"code": "L1", "title": "Deposits", "dataset": {"namespace": "warehouse", "name": dataset}}
        self.people.preparer.api(
            "PUT", "/reports/form", {"title": "Form", "lines": [line | {"column": column, "where": where}]}
        )

    def file(self, value, *, dataset="report", column="value", where=None, wait=True, **changes):
        self.define(dataset, column, where)
        body = {"entity": "bank", "period": PERIOD, "rounding": "0.01", "values": {"L1": str(value)}} | changes
        filing = self.people.preparer.api("POST", "/reports/form/filings", body).json()["id"]
        if wait:
            settle()
        return Line(self, filing)

    def simple_line(self):
        """entries → staged → report, filed correctly."""
        staged = self.sql("staged", "SELECT * FROM entries", self.source())
        self.sql("report", NET.format("staged"), staged)
        return self.file("77.25")

    def listed(self, path):
        return self.people.auditor.get(path)["results"]

    def findings(self):
        """The kinds of those that are open, but for two that nearly every bank in the tests has."""
        return [kind for kind in self.all_findings() if kind not in ("unapproved_version", "line_not_proven")]

    def all_findings(self):
        return sorted(finding["kind"] for finding in self.listed("/findings?state=open"))

    def reconcile(self, left, right, **options):
        body = {"left": left, "right": right, "key": ["id"]} | options
        created = self.people.engineer.api("POST", "/reconciliations", body, expect=201).json()
        settle()
        return self.people.auditor.get(f"/reconciliations/{created['id']}")
