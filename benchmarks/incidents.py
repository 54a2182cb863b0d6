"""Many bad rows beside one, over years of filings: python -m benchmarks.incidents [QUARTERS] [ROWS] [BAD_ROWS]"""

import statistics
import sys
from datetime import date, timedelta
from decimal import Decimal
from unittest import mock

from django.core.management import call_command
from django.test import override_settings

from benchmarks.harness import FOLDER, timed
from reviews.changes.models import Change
from reviews.changes.restatements.recomputation import recompute
from reviews.filings.models import Filing
from reviews.incidents import reach
from reviews.incidents.faults import BadRows
from tests.support import tables
from tests.support.bank import Bank
from tests.support.closing import Close
from tests.support.desk import Desk
from tests.support.people import People
from tieout_engine.hops.replay import Replay
from tieout_engine.names import Name

PRODUCTS, TRIES = 50, 3
DATASET = Name("warehouse", "postings")
TAGS = {"system_of_record": True, "row_key": "id", "amount": "amount"}
# Each quarter has the same postings as the last, and some more. The first `fixed` are a dollar less.
POSTINGS = f"""
    SELECT printf('P%09d', i) AS id, CAST(hash(i, 1) % {PRODUCTS} AS INTEGER) AS product, 'posted' AS status,
           CAST(2 + (hash(i, 2) % 1000000) * 0.01 - if(i < {{fixed}}, 1, 0) AS DECIMAL(18, 2)) AS amount
    FROM range({{rows}}) t(i)"""
STAGED = "SELECT id, product, amount FROM postings WHERE status = 'posted'"
BALANCES = "SELECT product, sum(amount) AS value FROM staged GROUP BY product"


def postings(bank: Bank, rows: int, fixed: int = 0) -> tables.Table:
    return bank.upload(bank.compute("postings", POSTINGS.format(rows=rows, fixed=fixed), tags=TAGS))


def file_quarters(bank: Bank, quarters: int, rows: int) -> list[tables.Table]:
    """Files a line for each product and their total, and returns each quarter's postings."""
    close, cell = Close(bank), {"dataset": {"namespace": "warehouse", "name": "balances"}, "column": "value"}
    lines = [{"code": f"P{n}", "title": "A product", "where": {"product": str(n)}, **cell} for n in range(PRODUCTS)]
    close.define([*lines, {"code": "total", "title": "Total", "total": True, **cell}])
    sources = []
    for quarter in range(1, quarters + 1):
        ends = date(2019 + quarter // 4, quarter % 4 * 3 + 1, 1) - timedelta(days=1)
        bank.parameters["reporting_date"] = str(ends)
        sources.append(source := postings(bank, rows + (quarter - 1) * (rows // 100)))
        bank.sql("balances", BALANCES, bank.sql("staged", STAGED, source))
        close.start(rounding="0.01")
    return sources


def seconds_to_measure(fault: BadRows, quarters: int, misstatement: Decimal) -> float:
    def measure() -> list[Decimal | None]:
        reach.check(fault)
        assert not reach.unmatched_keys(fault)
        impacts = [reach.measure(fault, filing) for filing in reach.filings_reached(fault)]
        return [line.difference for impact in impacts for line in impact.lines if line.code == "total"]

    with mock.patch.object(Replay, "run", side_effect=AssertionError("A hop was replayed.")):
        tries = [timed(measure) for _ in range(TRIES)]
    assert all(totals == [-misstatement] * quarters for totals, _ in tries), tries[0][0]
    return statistics.median(seconds for _, seconds in tries)


def by_keys(first: tables.Table, count: int) -> tuple[BadRows, Decimal]:
    with tables.connect(first) as database:
        bad = database.execute(f"SELECT id, amount FROM postings ORDER BY id LIMIT {count}").fetchall()
    return BadRows(DATASET, [[key] for key, _ in bad]), sum(amount for _, amount in bad)


def compare_recomputation(bank: Bank, sources: list[tables.Table]) -> None:
    changed = f"{STAGED} AND product <> 0"
    logic = Change.objects.get(pk=Desk(bank).propose("staged", changed, "v2")).candidate.logic
    impacts, seconds = timed(lambda: [recompute(filing, logic) for filing in Filing.objects.all()])
    assert all({line.code for line in impact.moved} == {"P0", "total"} for impact in impacts)
    _, bare = timed(lambda: [bank.compute("balances", BALANCES, bank.compute("staged", changed, s)) for s in sources])
    print(f"a recomputation with its moved rows: {seconds:.1f} s, {seconds / bare:.1f}× the queries' own {bare:.1f} s")


def main(quarters: int = 28, rows: int = 100_000, bad: int = 10_000) -> None:
    call_command("migrate", verbosity=0)
    bank = Bank(People(), FOLDER)
    sources = file_quarters(bank, quarters, rows)
    first = sources[0]

    def by_snapshot(first: tables.Table, count: int) -> tuple[BadRows, Decimal]:
        return BadRows(DATASET, wrong=first.snapshot, corrected=postings(bank, rows, count).snapshot), Decimal(count)

    print(f"{quarters} quarters of {PRODUCTS + 1} lines, each on {rows:,} rows or more")
    for name, fault_of in (("dropped by key", by_keys), ("corrected by a snapshot", by_snapshot)):
        faults = [fault_of(first, count) for count in (1, bad)]
        one, many = (seconds_to_measure(fault, quarters, misstatement) for fault, misstatement in faults)
        print(f"{bad:,} rows {name}: {many:.1f} s, {many / one:.1f}× one row's {one:.1f} s, with no replay")
    compare_recomputation(bank, sources)


if __name__ == "__main__":
    with override_settings(ALLOWED_HOSTS=["testserver"]):
        main(*map(int, sys.argv[1:]))
