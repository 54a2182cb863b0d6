"""A quarter's stream beside the same rows in one batch: python -m benchmarks.streams [BATCHES] [ROWS]

The batches are CSV, as the client's stream writes them. The consumer has as many as the producer, cut elsewhere.
"""

import statistics
import sys
from collections.abc import Iterator, Sequence
from datetime import timedelta
from itertools import pairwise
from typing import Any

from django.core.management import call_command
from django.db import transaction
from django.test import override_settings
from django.utils import timezone

from benchmarks.harness import FOLDER, timed
from lineage_app.core.batches import batches
from lineage_app.snapshots import store
from lineage_app.snapshots.registration import arrival_of, register
from reviews.filings.models import FiledLine
from tests.support.bank import Bank, Line, settle
from tests.support.desk import Desk
from tests.support.events import dataset, event
from tests.support.people import People

FIELDS = {"id": "VARCHAR", "account": "VARCHAR", "amount": "DECIMAL(18,2)"}
OF_RECORD = {"row_key": "id", "amount": "amount", "system_of_record": True}
GROWS = {"row_key": "id", "append_only": True}
ENTRIES = """
    SELECT printf('P%09d', i) AS id, printf('A%05d', i * 31 % 100000) AS account,
           CAST((i * 137 % 900000) * 0.01 AS DECIMAL(18, 2)) AS amount
    FROM range({}) t(i)"""
REQUESTS = 40


def stored(cuts: Sequence[int]) -> list[str]:
    """Stores the rows between each two cuts as a snapshot, and returns their names."""

    def line(i: int) -> str:
        return f"P{i:09},A{i * 31 % 100000:05},{i * 137 % 900000 / 100:.2f}\n"

    contents = ("".join([f"{','.join(FIELDS)}\n", *map(line, range(*each))]) for each in pairwise(cuts))
    arrivals = [arrival_of(*store.add([each.encode()])) for each in contents]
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


def page_ms(line: Line, query: str = "") -> float:
    browser = line.bank.people.auditor.browser
    replies = [timed(lambda: browser.get(line.path + query)) for _ in range(REQUESTS + 1)][1:]
    assert all(reply.status_code == 200 for reply, _ in replies)
    return 1000 * statistics.quantiles([seconds for _, seconds in replies], n=20)[-1]


def main(count: int = 25_000, rows: int = 2_500_000) -> None:
    call_command("migrate", verbosity=0)
    bank = Bank(People(), FOLDER)
    plain, one = Pipeline(bank, "whole").prove(rows, 1)
    line, many = Pipeline(bank, "stream").prove(rows, count)
    print(f"the stream takes {many / one:.1f}× the time of one batch; target 3×")
    print(f"its line's page: p95 {page_ms(line):.0f} ms, against {page_ms(plain):.0f} ms; target 100 ms")
    consumer = next(step for step in FiledLine.objects.get(filing=line.filing).proof.steps.hops[::-1] if step.hop.runs)
    print(f"with the list of the consumer's runs: p95 {page_ms(line, f'?step={consumer.key}'):.0f} ms")


if __name__ == "__main__":
    with override_settings(ALLOWED_HOSTS=["testserver"]):
        main(*map(int, sys.argv[1:]))
