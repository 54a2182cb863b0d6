"""python -m benchmarks.form [--quarters N]

Closes all of form 031, and 20 of its lines, on the bank of the acceptance checks in ../shared. It uses an embedded
server, or PostgreSQL and Redis under `python -m tests.support.services`. Every answer is checked as well as timed.
"""

import argparse
import calendar
import json
import re
import sqlite3
import statistics
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import date
from importlib import import_module
from pathlib import Path
from typing import Any

import psycopg

from benchmarks.harness import FOLDER, largest_process, timed
from benchmarks.scale.load import Connection
from tests.support import PASSWORD
from tests.support.events import event
from tests.support.live import Live, installation

ACCEPTANCE = Path(__file__).resolve().parents[2] / "shared/acceptance"
ROUNDS, READERS, FEW_LINES, POSITIONS, REQUESTS = 3, 3, 20, 60_000, 40


class Close:
    """One server, with a report of these items, and the pipeline that computes every item."""

    def __init__(self, live: Live, form: Any, items: list[dict[str, str]]) -> None:
        self.live, self.form, self.quarters = live, form, _quarters()
        self.token = live.token("maker", "engineer", "preparer")
        self.readers = [self.token, *(live.token(f"auditor{number}", "auditor") for number in range(1, READERS))]
        self.amounts = sum(not form.is_text(item) for item in items)
        edits = form.EDITS if len(items) > FEW_LINES else []
        self.send("PUT", "/reports/form", {"title": "Form", "lines": list(map(form.line, items)), "edits": edits})

    def send(self, method: str, path: str, body: Any = None) -> Any:
        return self.live.send(method, path, self.token, body)

    def settle(self) -> None:
        while self.send("GET", "/status")["pending"]:
            time.sleep(0.05)

    def run_pipeline(self, positions: int) -> date:
        every_amount = [item for item in self.form.items() if not self.form.is_text(item)]
        scenario = self.form.bank(every_amount, positions)
        scenario.lines = []  # or it would look up each line's value itself
        period = self.form.Period(scenario, next(self.quarters), self.live.folder)
        for table in period.tables.values():
            self.send(
                "PUT", f"/snapshots/{table.dataset()['facets']['version']['datasetVersion']}", table.path.read_bytes()
            )
        self.live.request("POST", "/api/v1/lineage/batch", self.token, json.dumps(period.events).encode())
        self.settle()
        return period.ends

    def prove(self, period: date) -> int:
        heading = {"entity": "bank_001", "period": str(period), "rounding": "1000", "from_pipeline": True}
        filing = self.send("POST", "/reports/form/filings", heading)["id"]
        self.settle()
        return int(filing)

    def check(self, filing: int) -> None:
        assert [line["status"] for line in self.send("GET", f"/filings/{filing}")["lines"]] == ["proven"] * self.amounts

    def propose(self, number: int) -> int:
        job = {"namespace": "regulatory", "name": "stage_positions"}
        sql = f"SELECT * FROM positions WHERE status = 'open' OR amount > {1000 * number}"
        change = self.send(
            "POST", "/changes", {"job": job, "transform_version": str(number), "sql": sql, "reason": "."}
        )
        self.settle()
        return int(change["id"])

    def withdraw(self, change: int) -> None:
        found = self.send("GET", f"/changes/{change}")
        assert found["state"] == "validated"
        assert sum(line["before"] != line["after"] for line in found["impact"]) > self.amounts / 2
        self.send(
            "POST", f"/proposals/{change}/decisions", {"decision": "withdraw", "comment": ".", "password": PASSWORD}
        )

    def pack(self, filing: int, reader: str) -> None:
        while (status := self.live.request("GET", f"/api/v1/filings/{filing}/evidence.zip", reader)[0]) == 202:
            time.sleep(0.05)
        assert status == 200

    def database_mb(self) -> float:
        if not (address := self.live.env["DATABASE_URL"]):
            with closing(sqlite3.connect(next(self.live.folder.glob("home/*.sqlite3")))) as database:
                return (
                    database.execute(
                        "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
                    ).fetchone()[0]
                    / 1e6
                )
        with psycopg.connect(address) as server:
            return server.execute("SELECT pg_database_size(current_database())").fetchall()[0][0] / 1e6


def _quarters() -> Iterator[date]:
    for year in range(2019, 2100):
        yield from (date(year, month, calendar.monthrange(year, month)[1]) for month in (3, 6, 9, 12))


@contextmanager
def closing_with(form: Any, items: list[dict[str, str]]) -> Iterator[Close]:
    (folder := FOLDER / str(len(items))).mkdir()
    with installation(folder) as live:
        yield Close(live.start(), form, items)
        assert "Traceback" not in live.output, live.output


def measure(close: Close, number: int, figures: dict[str, list[float]]) -> None:
    period, before = close.run_pipeline(POSITIONS), close.database_mb()
    filing, seconds = timed(lambda: close.prove(period))
    figures["database"].append(close.database_mb() - before)
    figures["proving"].append(seconds)
    close.check(filing)
    change, seconds = timed(lambda: close.propose(number))
    figures["a change's effect"].append(seconds)
    close.withdraw(change)
    # A pack is built for one reader, so each of them waits for a new one.
    figures["the pack"] += [timed(lambda reader=reader: close.pack(filing, reader))[1] for reader in close.readers]


@contextmanager
def acknowledgements(close: Close) -> Iterator[list[float]]:
    """Sends ten events a second during the block, and gives the milliseconds that each took."""
    times, is_over = list[float](), threading.Event()

    def keep_sending() -> None:
        with closing(Connection(close.live.port, f"Authorization: Bearer {close.token}")) as connection:
            while not is_over.wait(0.1):
                sent = event("COMPLETE", "other", f"other-{time.time_ns()}", "2026-10-01T04:00:00Z")
                times.append(1000 * timed(lambda sent=sent: connection.json("POST", "/lineage", sent))[1])

    (sender := threading.Thread(target=keep_sending)).start()
    try:
        yield times
    finally:
        is_over.set()
        sender.join()


def measure_history(close: Close, quarters: int) -> None:
    # A filing's size in the database does not depend on its rows. All runs come first, since each has every filing of
    # its datasets traced again.
    earlier = [close.run_pipeline(3000) for _ in range(ROUNDS + 1, quarters)]
    period = close.run_pipeline(POSITIONS)
    for each in earlier:
        close.prove(each)
    with acknowledgements(close) as times:
        filing = close.prove(period)
        close.pack(filing, close.token)
    print(f"an event, while the form is proved and packed: p95 {_p95(times):.0f} ms, at most {max(times):.0f} ms")
    close.settle()
    with closing(Connection(close.live.port, f"Cookie: {close.live.cookie('maker')}")) as browser:
        front = browser.send("GET", f"/filings/{filing}").decode()
        schedules = set(re.findall(rf'href="(/filings/{filing}/schedules/[^"?#/]+)"', front))
        pages = {"the largest schedule's page": max(schedules, key=lambda page: len(browser.send("GET", page)))}
        pages |= {"the filing's page": f"/filings/{filing}", "the sign-off page": f"/filings/{filing}/sign-off"}
        for name, page in (pages | {"the home page": "/"}).items():
            replies = [timed(lambda page=page: browser.send("GET", page)) for _ in range(REQUESTS)]
            slow, size = _p95([1000 * seconds for _, seconds in replies]), len(replies[0][0]) / 1000
            print(f"{name}, with {quarters} quarters: p95 {slow:.0f} ms, {size:.0f} kB; targets 300 ms, 300 kB")


def _p95(times: list[float]) -> float:
    return statistics.quantiles(times, n=20)[-1]


def main(quarters: int) -> None:
    if not ACCEPTANCE.is_dir():
        sys.exit("This benchmark needs the acceptance checks in ../shared.")
    sys.path.append(str(ACCEPTANCE))
    form = import_module("full_form")
    amounts = [item for item in form.items() if not form.is_text(item)]
    few = amounts[:: len(amounts) // FEW_LINES][:FEW_LINES]
    with closing_with(form, form.items()) as whole:
        of_all, of_few = defaultdict(list), defaultdict(list)
        with closing_with(form, few) as small:
            for number in range(1, ROUNDS + 1):
                measure(small, number, of_few)
                measure(whole, number, of_all)
        print(f"the database grows by {max(of_all.pop('database')):.1f} MB a filing; target 10 MB")
        for work, times in of_all.items():
            large, little = statistics.median(times), statistics.median(of_few[work])
            print(f"{work}: {large:.2f} s for {len(amounts):,} amounts, {little:.2f} s for {FEW_LINES}:", end=" ")
            print(f"{large / little:.2f}×; target 2×", flush=True)
        if quarters > ROUNDS:
            measure_history(whole, quarters)
        print(f"the largest process, outside replay: {largest_process(whole.live)}; target 500 MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--quarters", type=int, default=28, help="how many are stored when the pages are timed")
    main(parser.parse_args().quarters)
