"""A filed line's page."""

import random
import re
import statistics
from itertools import pairwise

from benchmarks.harness import FOLDER, timed
from benchmarks.scale.bank import Bank
from tests.support import tables
from tests.support.events import event

ROWS = 1_000_000
POSTINGS = (
    f"SELECT 'p' || n AS id, n % 5000 AS account, (n % 9973 / 100)::DECIMAL(18,2) AS amount FROM range({ROWS}) t(n)"
)
HOPS = {
    "posted": "SELECT * FROM postings WHERE account <> 0",
    "balances": "SELECT account, sum(amount) AS balance FROM posted GROUP BY account",
    "deposits": "SELECT sum(balance) AS value FROM balances",
}


def file_a_line(bank: Bank) -> str:
    """Returns its page."""
    tags = {"system_of_record": True, "row_key": "id", "amount": "amount"}
    made = [tables.from_query(FOLDER, "postings", POSTINGS, tags=tags)]
    for name, sql in HOPS.items():
        made.append(tables.from_query(FOLDER, name, sql, made[-1:]))
    with bank.connect() as connection, tables.connect(made[-1]) as database:
        for table in made:
            connection.send("PUT", f"/api/v1/snapshots/{table.snapshot}", table.path.read_bytes())
        for hour, (read, written) in enumerate(pairwise(made)):
            said = {"inputs": [read.mention()], "outputs": [written.mention()], "sql": HOPS[written.name]}
            said["parameters"] = {"reporting_date": "2026-09-30", "entity": "bank"}
            for kind in ("START", "COMPLETE"):
                connection.json(
                    "POST", "/lineage", event(kind, written.name, written.name, f"2026-10-01T0{hour}:00Z", **said)
                )
        line = {"code": "L1", "title": "Deposits", "dataset": {"namespace": "warehouse", "name": "deposits"}}
        connection.json("PUT", "/reports/form", {"title": "Form", "lines": [line | {"column": "value"}]})
        values = {"L1": str(database.execute("FROM deposits").fetchall()[0][0])}
        heading = {"entity": "bank", "period": "2026-09-30", "rounding": "0.01"}
        page = (
            f"/filings/{connection.json('POST', '/reports/form/filings', heading | {'values': values})['id']}/lines/L1"
        )
        bank.settle()
        assert connection.json("GET", page)["status"] == "proven"
    return page


def measure_line(bank: Bank, page: str) -> None:
    times = []
    with bank.connect(bank.sign_in()) as browser:
        assert b"Ties to" in browser.send("GET", page)
        for number in [1] * 50 + random.Random(0).sample(range(2, ROWS // 26), 150):
            shown, seconds = timed(lambda number=number: browser.send("GET", f"{page}?rows-page={number}"))
            first = (number - 1) * 25
            assert re.search(rb">p%d<" % (first + first // 4999 + 1), shown)  # account 0 is left out
            times.append(1000 * seconds)
    p95 = statistics.quantiles(times, n=20)[-1]
    print(f"a filed line's page, at any page of its {ROWS:,} rows: p95 {p95:.0f} ms; target 100 ms", flush=True)
