"""A quarter's stream beside the same rows in one batch: python -m benchmarks.streams [BATCHES] [ROWS]

The batches are CSV, as the client's stream writes them. The consumer has as many as the producer, cut elsewhere.
"""

import os
import statistics
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing
from datetime import timedelta
from decimal import Decimal
from itertools import pairwise
from typing import Any

from django.core.management import call_command
from django.db import transaction
from django.test import override_settings
from django.utils import timezone

from benchmarks.harness import FOLDER, timed
from benchmarks.scale.load import Connection
from lineage_app.config.garbage_collection import relax_gc
from lineage_app.core.batches import batches
from lineage_app.snapshots import store
from lineage_app.snapshots.registration import arrival_of, register
from reviews.filings.models import FiledLine
from tests.support.bank import Bank, Line, settle
from tests.support.desk import Desk
from tests.support.events import dataset, event
from tests.support.live import Live
from tests.support.people import People
from tieout_client.emit.record_lines import line_of

FIELDS = {"id": "VARCHAR", "account": "VARCHAR", "amount": "DECIMAL(18,2)"}
OF_RECORD = {"row_key": "id", "amount": "amount", "system_of_record": True}
GROWS = {"row_key": "id", "append_only": True}
ENTRIES = """
    SELECT printf('P%09d', i) AS id, printf('A%05d', i * 31 % 100000) AS account,
           CAST((i * 137 % 900000) * 0.01 AS DECIMAL(18, 2)) AS amount
    FROM range({}) t(i)"""
REQUESTS = 100


def stored(cuts: Sequence[int]) -> list[str]:
    """Stores the rows between each two cuts as a snapshot, and returns their names."""

    def line(i: int) -> bytes:
        return line_of([f"P{i:09}", f"A{i * 31 % 100000:05}", Decimal(i * 137 % 900000).scaleb(-2)])

    contents = (b"".join([line_of(FIELDS), *map(line, range(*each))]) for each in pairwise(cuts))
    arrivals = [arrival_of(*store.add([each])) for each in contents]
    with transaction.atomic():
        register(arrivals, actor=None)
    return [each.name for each in arrivals]


class Pipeline:
    """postings → topic → entries → report, under names of its own, with its versions approved."""

    def __init__(self, bank: Bank, name: str) -> None:
        self.bank, self.name = bank, name
        self.deliver(0, 1)
        bank.define(f"{name}_report")
        settle()
        Desk(bank).baseline()

    def deliver(self, rows: int, count: int) -> None:
        bank, cuts = self.bank, [rows * n // count for n in range(count + 1)]
        bank.clock = max(bank.clock, timezone.now()) + timedelta(hours=1)
        sent, consumed = stored(cuts), stored([0, *(each - rows // count // 2 for each in cuts[1:-1]), rows])
        events = (each for pair in zip(sent, consumed, strict=True) for each in self._events(*pair))
        for some in batches(events, 1000):
            bank.people.engineer.api("POST", "/lineage/batch", some, expect=204)
        settle()
        table = bank.upload(bank.compute(f"{self.name}_entries", ENTRIES.format(rows), tags=GROWS))
        bank.sql(f"{self.name}_report", f"SELECT sum(amount) AS value FROM {table.name}", table)

    def _events(self, sent: str, consumed: str) -> Iterator[dict[str, Any]]:
        for job, snapshot, *ends in (("send", sent, "postings", "topic"), ("consume", consumed, "topic", "entries")):
            read, written = (
                dataset(
                    f"{self.name}_{each}",
                    snapshot=snapshot,
                    fields=FIELDS,
                    tags=OF_RECORD if each == "postings" else GROWS,
                )
                for each in ends
            )
            start = self.bank.clock = self.bank.clock + timedelta(seconds=2)
            names = f"{self.name}_{job}", f"0198c0de-0000-7000-8000-{int(start.timestamp()):012x}"
            yield event("START", *names, start, inputs=[read])
            yield event("COMPLETE", *names, start + timedelta(seconds=1), outputs=[written])

    def prove(self, rows: int, count: int) -> tuple[Line, float]:
        """Returns the line, and the seconds from filing it until no work is left."""
        _, arriving = timed(lambda: self.deliver(rows, count))
        cents = sum(i * 137 % 900000 for i in range(rows))
        line, seconds = timed(lambda: self.bank.file(f"{cents // 100}.{cents % 100:02}", dataset=f"{self.name}_report"))
        assert (line["status"], [each["rows"] for each in line["sources"]]) == ("proven", [rows]), line["reason"]
        assert [(hop["run_count"], bool(hop["approval"])) for hop in line["hops"][:2]] == [(count + 1, True)] * 2
        print(f"{rows:,} rows in {count:,} batches: stored and checked in {arriving:.1f} s, proven in {seconds:.1f} s")
        return line, seconds


def page_ms(browser: Connection, path: str) -> float:
    times = [timed(lambda: browser.send("GET", path))[1] for _ in range(REQUESTS + 1)][1:]
    return 1000 * statistics.quantiles(times, n=20)[-1]


def time_pages(line: Line, plain: Line) -> None:
    """Asks the real server for each page, as an auditor who has signed in."""
    consumer = next(step for step in FiledLine.objects.get(filing=line.filing).proof.steps.hops[::-1] if step.hop.runs)
    live = Live(FOLDER, TIEOUT_HOME=str(FOLDER), DATABASE_URL=os.environ["DATABASE_URL"])
    try:
        live.start().settle(line.bank.people.auditor.token)
        with closing(Connection(live.port, f"Cookie: {live.cookie('auditor')}")) as browser:
            assert b"P000000024" in browser.send("GET", line.path), "the page has its first rows"
            many, one = page_ms(browser, line.path), page_ms(browser, plain.path)
            print(f"its line's page: p95 {many:.0f} ms, against {one:.0f} ms; target 100 ms")
            listed = page_ms(browser, f"{line.path}?step={consumer.key}")
            print(f"with the list of the consumer's runs: p95 {listed:.0f} ms")
    finally:
        live.kill()


def main(count: int = 25_000, rows: int = 2_500_000) -> None:
    call_command("migrate", verbosity=0)
    relax_gc()  # as a worker does
    bank = Bank(People(), FOLDER)
    plain, one = Pipeline(bank, "whole").prove(rows, 1)
    line, many = Pipeline(bank, "stream").prove(rows, count)
    print(f"the stream takes {many / one:.1f}× the time of one batch; target 3×")
    time_pages(line, plain)


if __name__ == "__main__":
    with override_settings(ALLOWED_HOSTS=["testserver"]):
        main(*map(int, sys.argv[1:]))
