"""A first drill-down over three hops, beside the queries' own time: python -m benchmarks.drill_down [ROWS]"""

import random
import statistics
import sys

from django.core.management import call_command

from benchmarks.harness import FOLDER, Pipeline, peak_child_mb, timed
from lineage_app.accounts.models import User
from lineage_app.proofs.rows.engine import workspace
from lineage_app.proofs.rows.queries import open_rows
from tieout_engine.prover import prove
from tieout_engine.tables.cells import Cell
from tieout_engine.verdicts import Status

ACCOUNTS = (
    "SELECT printf('A%06d', i) AS id, ['checking', 'savings', 'loan'][i % 3 + 1] AS product FROM range(100000) t(i)"
)
POSTINGS = """
    SELECT printf('P%09d', i) AS id, printf('A%06d', hash(i, 1) % 100000) AS account,
           if(hash(i, 2) % 3 = 0, 'debit', 'credit') AS side, if(hash(i, 3) % 10 = 0, 'reversed', 'posted') AS status,
           CAST((hash(i, 4) % 1000000) * 0.01 AS DECIMAL(18, 2)) AS amount,
           TIMESTAMP '2026-01-01' + INTERVAL (i * 2) SECOND AS posted_at
    FROM range({rows}) t(i)"""
HOPS = {
    "staged": (
        "SELECT id, account, CASE side WHEN 'debit' THEN -amount ELSE amount END AS amount, posted_at "
        "FROM postings WHERE status = 'posted'",
        ["postings"],
    ),
    "balances": (
        "SELECT a.id, a.product, sum(s.amount) AS balance "
        "FROM staged s JOIN accounts a ON a.id = s.account GROUP BY ALL",
        ["staged", "accounts"],
    ),
    "report": ("SELECT sum(balance) AS value FROM balances WHERE product IN ('checking', 'savings')", ["balances"]),
}


def main(rows: int) -> None:
    pipeline = Pipeline()
    for name, sql in (("postings", POSTINGS.format(rows=rows)), ("accounts", ACCOUNTS)):
        with pipeline.database() as database:
            database.execute(f"COPY ({sql}) TO '{FOLDER / name}' (FORMAT parquet)")
        pipeline.add_source(name, FOLDER / name, {"row_key": "id", "amount": "amount", "occurred_at": "posted_at"})
    own = sum(pipeline.run(name, *hop) for name, hop in HOPS.items())

    with workspace() as space:
        [proof], seconds = timed(lambda: prove(pipeline.trace, [Cell("report", "value", {})], space))
    assert proof.answer
    assert all(verdict.status == Status.PROVEN for verdict in proof.verdicts), proof.verdicts
    print(f"{rows:,} rows, {proof.row_count:,} in the line")
    print(
        f"the queries {own:.1f} s, the drill-down {seconds:.1f} s: {seconds / own:.1f}×, at {peak_child_mb():,.0f} MB"
    )

    call_command("migrate", verbosity=0)  # rows are opened with the tags that the database has
    listed = open_rows(proof.answer, pipeline.trace, reader=User(roles=["auditor"]), subject={})
    starts = random.Random(0).sample(range(proof.row_count - 50), 40)
    pages = [timed(lambda start=start: (listed.count(), listed[start : start + 50]))[1] for start in starts]
    print(f"a page of 50 rows: p95 {statistics.quantiles(pages, n=20)[-1] * 1000:.0f} ms")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 10_000_000)
