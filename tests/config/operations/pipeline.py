"""The load in a drill: a pipeline that never sends again what was acknowledged, and a preparer."""

import http.client
import json
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import count

from prometheus_client.parser import text_string_to_metric_families

from tests.support import tables
from tests.support.bank import ENTRIES, SOME_ENTRIES
from tests.support.events import dataset, event
from tests.support.services import eventually

NOON = "2026-10-01T12:00:00Z"
# Longer drills: DRILL_SECONDS=60 pytest tests/operations
FAULT_SECONDS = float(os.environ.get("DRILL_SECONDS", "0.5"))
GIVES_UP_SECONDS = FAULT_SECONDS + 180


class Pipeline:
    def __init__(self, server):
        self.server, self.token = server, server.token("maker", "engineer", "preparer")
        self.acknowledged, self.statuses, self._numbers = [], [], count()

    def runs(self, how_many):
        ports = {"inputs": [dataset("in")], "outputs": [dataset("out", lineage={"total": "in.amount"})]}
        events = [event("COMPLETE", "load", f"run-{next(self._numbers)}", NOON, **ports) for _ in range(how_many)]
        self.deliver(events)

    def deliver(self, events):
        path, body = ("/lineage", events[0]) if len(events) == 1 else ("/lineage/batch", events)

        def is_taken():
            with suppress(OSError, http.client.HTTPException):
                self.statuses.append(status := self.request("POST", path, json.dumps(body).encode())[0])
                return status in (201, 204)

        eventually(is_taken, "an acknowledgement", GIVES_UP_SECONDS)
        self.acknowledged += [each["run"]["runId"] for each in events]

    def request(self, method, path, body=None):
        return self.server.request(method, f"/api/v1{path}", self.token, body)

    @contextmanager
    def sending(self):
        stopped, deadline = threading.Event(), time.monotonic() + GIVES_UP_SECONDS

        def send(size, pause):
            while not stopped.wait(pause) and time.monotonic() < deadline:
                self.runs(size)

        self.statuses.clear()
        with ThreadPoolExecutor() as threads:
            senders = [threads.submit(send, 1, 0.02), threads.submit(send, 25, 0.25)]
            try:
                self.goes_on()
                yield
                self.goes_on()
            finally:
                stopped.set()
        assert [sender.exception() for sender in senders] == [None, None]

    def goes_on(self):
        enough = len(self.acknowledged) + 30
        eventually(lambda: len(self.acknowledged) >= enough, "more acknowledgements")

    def sources(self):
        """Two tables that the server has not seen, and the SQL between them."""
        rows = [*SOME_ENTRIES, (f"e-{next(self._numbers)}", "c", "credit", "0.00")]
        tags = {"system_of_record": True, "row_key": "id", "amount": "amount"}
        entries = tables.from_rows(self.server.folder, "entries", ENTRIES, rows, tags=tags)
        sql = "SELECT sum(amount) AS value FROM entries"
        return entries, tables.from_query(self.server.folder, "report", sql, [entries]), sql

    def upload(self, table):
        return self.request("PUT", f"/snapshots/{table.snapshot}", table.path.read_bytes())

    def file(self):
        """Returns the line's path, without waiting for its proof."""
        entries, report, sql = self.sources()
        assert {self.upload(each)[0] for each in (entries, report)} <= {200, 201}
        entity = f"bank-{next(self._numbers)}"
        said = {"inputs": [entries.mention()], "outputs": [report.mention()], "sql": sql}
        said["parameters"] = {"reporting_date": "2026-09-30", "entity": entity}
        self.deliver([event(kind, "report", entity, NOON, **said) for kind in ("START", "COMPLETE")])
        line = {"code": "L1", "title": "Total", "dataset": {"namespace": "warehouse", "name": "report"}}
        self.request("PUT", "/reports/form", {"title": "Form", "lines": [line | {"column": "value"}]})
        filing = {"entity": entity, "period": "2026-09-30", "rounding": "0.01", "values": {"L1": "1136.75"}}
        return f"/filings/{self.server.send('POST', '/reports/form/filings', self.token, filing)['id']}/lines/L1"

    def metric(self, name, **labels):
        families = text_string_to_metric_families(self.request("GET", "/metrics")[1].decode())
        samples = (sample for family in families for sample in family.samples)
        return next(each.value for each in samples if (each.name, each.labels) == (f"tieout_{name}", labels))

    def status_of(self, line):
        return self.server.get(line, self.token)["status"]

    def has_lost_nothing(self):
        """Every acknowledged event is in the graph once, and the journal verifies."""
        expected = {"events": len(self.acknowledged), "runs": len(set(self.acknowledged))}
        assert self.server.settle(self.token) == {"pending": 0, "quarantined": 0} | expected
        last = self.server.get(f"/runs/{next(each for each in self.acknowledged[::-1] if 'run-' in each)}", self.token)
        assert [len(last[part]) for part in ("inputs", "outputs", "column_edges")] == [1, 1, 1]
        assert set(self.statuses) <= {201, 204, 503}
        verified = self.server.run("verify")
        assert verified.returncode == 0, verified.stdout + verified.stderr
        return True


@contextmanager
def unwritable_store(server):
    """Every write goes through this folder. Permissions would not stop root."""
    (scratch := server.folder / "home/scratch").mkdir(exist_ok=True)
    aside = scratch.rename(scratch.with_name("aside"))
    scratch.touch()
    try:
        yield
    finally:
        scratch.unlink()
        aside.rename(scratch)


def drill_the_store(pipeline):
    table, *_ = pipeline.sources()
    with pipeline.sending(), unwritable_store(pipeline.server):
        status, reply = pipeline.upload(table)
        assert (status, b"cannot write to its store" in reply) == (503, True)
        assert pipeline.request("GET", f"/snapshots/{table.snapshot}")[0] == 404
        time.sleep(FAULT_SECONDS)
        pipeline.goes_on()
    assert pipeline.upload(table)[0] == 201
