"""A table built day by day, beside one build of it, on the real client and server: python -m benchmarks.daily [DAYS]"""

import statistics
import sys
import time
from datetime import date, timedelta
from decimal import Decimal
from pathlib import Path

import duckdb

from benchmarks.harness import FOLDER
from tests.support.live import Live, installation
from tests.support.services import eventually
from tieout_client import Client, Snapshot

ADDED, UPDATED, PRODUCTS, FILINGS = 1000, 50, 5, 3
LAST_DAY = date(2026, 9, 30)
# The day's new rows, and new amounts for some of the day before's.
FEED = f"""
    SELECT id, 'A' || lpad(CAST(hash(id, 1) % 200000 AS VARCHAR), 9, '0') AS account,
           CAST(id % {PRODUCTS} AS INTEGER) AS product, DATE '2020-01-01' + CAST(id // {ADDED} AS INTEGER) AS booked,
           CAST(hash(id, $day) % 10000000 * 0.01 AS DECIMAL(18, 2)) AS amount
    FROM range(greatest($day - 1, 0) * {ADDED}, ($day + 1) * {ADDED}) ids(id)
    WHERE id >= $day * {ADDED} OR id % {ADDED // UPDATED} = 0
"""
MERGE = (
    "MERGE INTO {table} USING {feed} ON {table}.id = {feed}.id "
    "WHEN MATCHED THEN UPDATE SET amount = {feed}.amount WHEN NOT MATCHED THEN INSERT *"
)


class Bank:
    def __init__(self, live: Live) -> None:
        self.live, self.token = live, live.token("maker", "engineer", "preparer")
        self.client = Client(live.url, self.token, spool=live.folder / "spool")
        self.database = duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1})

    def run(self, table: str, sql: str, inputs: list[Snapshot], day: date) -> None:
        """Runs SQL that changes the table, or else a query that gives it."""
        parameters = {"reporting_date": str(day)}
        with self.client.run(
            "bank", f"make_{table}", inputs=inputs, sql=sql, version="v1", parameters=parameters, regulatory_scope=True
        ) as run:
            self.database.execute(sql if sql.startswith("MERGE") else f"CREATE TABLE {table} AS {sql}")
            self.database.execute(f"COPY {table} TO '{self.file_of(table)}'")
            run.output(Snapshot("bank", table, self.file_of(table)) if "report" in table else self.state(table))

    def file_of(self, table: str) -> Path:
        return self.live.folder / f"{table}.parquet"

    def state(self, table: str) -> Snapshot:
        return Snapshot("bank", table, self.file_of(table), row_key="id", in_parts="id")

    def feed(self, name: str, query: str, **parameters: int) -> Snapshot:
        self.database.execute(f"CREATE OR REPLACE TABLE {name} AS {query}", parameters)
        self.database.execute(f"COPY {name} TO '{self.file_of(name)}'")
        return Snapshot("bank", name, self.file_of(name), row_key="id", amount="amount", system_of_record=True)

    def settle(self) -> None:
        assert self.client.flush(600)
        eventually(lambda: self.live.get("/status", self.token)["pending"] == 0, "the workers", 4 * 3600)

    def stored(self, area: str) -> int:
        return sum(file.stat().st_size for file in (self.live.folder / "home" / area).rglob("*") if file.is_file())

    def seconds_to_prove(self, table: str, hops: int) -> float:
        """Returns the median time from filing a report on the table until its lines are proven."""
        report = f"{table}_report"
        self.run(report, f"SELECT product, sum(amount) AS total FROM {table} GROUP BY 1", [self.state(table)], LAST_DAY)
        totals = dict(self.database.execute(f"FROM {report}").fetchall())
        cell = {"title": "Total", "dataset": {"namespace": "bank", "name": report}, "column": "total"}
        lines = [cell | {"code": f"L{n}", "where": {"product": str(n)}} for n in totals]
        filed = {"entity": "bank", "period": str(LAST_DAY), "rounding": "0.01"}
        filed_values = {f"L{n}": str(total) for n, total in totals.items()}
        seconds = []
        for number in range(FILINGS):  # each of another report, or it would take over the proofs of the one before
            path = f"/reports/{table}-{number}"
            self.live.send("PUT", path, self.token, {"title": "Form", "lines": lines})
            self.settle()
            started = time.perf_counter()
            filing = self.live.send("POST", f"{path}/filings", self.token, filed | {"values": filed_values})["id"]
            while self._is_pending(filing):
                time.sleep(0.05)
            seconds.append(time.perf_counter() - started)
            self.settle()
            for n, total in totals.items():
                line = self.live.get(f"/filings/{filing}/lines/L{n}", self.token)
                assert (line["status"], Decimal(line["computed"]), len(line["hops"])) == ("proven", total, hops), line
        return statistics.median(seconds)

    def _is_pending(self, filing: int) -> bool:
        """A line is asked for only at the end, since listing its hops would take time from the proof."""
        if self.live.get(f"/filings/{filing}", self.token)["progress"] < 1:
            return True
        return bool(self.live.get(f"/filings/{filing}/lines/L0", self.token)["status"] == "pending")


def main(days: int) -> None:
    with installation(FOLDER) as live:
        bank, started = Bank(live.start()), time.perf_counter()
        merge = MERGE.format(table="daily", feed="feed")
        bank.database.execute(f"CREATE TABLE daily AS {FEED} LIMIT 0", {"day": 0})
        bank.database.execute(f"COPY daily TO '{bank.file_of('daily')}'")
        for number in range(days):
            feed, day = bank.feed("feed", FEED, day=number), LAST_DAY - timedelta(days=days - 1 - number)
            bank.run("daily", merge, [feed, bank.state("daily")], day)
        bank.settle()
        print(f"{days:,} days arrived and were tested in {time.perf_counter() - started:,.0f} s")

        final, snapshots, derived = bank.file_of("daily").stat().st_size, *map(bank.stored, ("snapshots", "derived"))
        print(
            f"Stored: {snapshots / 1e6:.1f} MB of builds and feeds, and {derived / 1e6:.1f} MB of records. That is "
            f"{(snapshots + derived) / final:.1f}× the final table's {final / 1e6:.1f} MB (at most 5×)"
        )
        daily = bank.seconds_to_prove("daily", hops=days + 1)
        bank.run("once", "FROM whole", [bank.feed("whole", "FROM daily")], LAST_DAY)
        once = bank.seconds_to_prove("once", hops=2)
        print(f"Proven in {daily:.1f} s, which is {daily / once:.1f}× the {once:.1f} s of a single build (at most 3×)")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 365)
