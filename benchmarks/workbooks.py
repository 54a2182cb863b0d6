"""Proves 500 SUMIFS over a sheet of loans, beside the formula library's own time: python -m benchmarks.workbooks [ROWS]

It does so twice: once over the pasted amounts, and once over a helper column that has a formula in every row.
"""

import sys
from collections import Counter
from decimal import Decimal
from functools import partial
from itertools import product
from pathlib import Path

import formualizer
import xlsxwriter

from benchmarks.harness import FOLDER, Pipeline, peak_child_mb, timed
from lineage_app.proofs.rows.engine import workspace
from tieout_engine.prover import prove
from tieout_engine.tables.cells import Cell
from tieout_engine.verdicts import Status

LINES = {f"line_{k}_{r}": (f"kind {k}", f"region {r}") for k, r in product(range(25), range(20))}
LOANS = """SELECT n::INT AS id, 'kind ' || n % 25 AS kind, 'region ' || n // 25 % 20 AS region,
    DATE '2026-10-01' + (hash(n) % 3650)::INT AS matures, ((1 + n % 3) * 0.5)::DECIMAL(4, 2) AS weight,
    ((1 + hash(n, 1) % 100000000) * 0.01)::DECIMAL(18, 2) AS amount FROM range({rows}) AS numbers(n)"""


def write_workbook(pipeline: Pipeline, path: Path, *, has_helper: bool) -> Counter[tuple[str, str]]:
    """Returns the total of each kind and region, which is also the value that the workbook saves."""
    with pipeline.database() as database:
        loans = database.execute("FROM loans").fetchall()
    totals: Counter[tuple[str, str]] = Counter()
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd"}) as workbook:
        form, data = workbook.add_worksheet("form"), workbook.add_worksheet("loans")
        data.write_row(0, 0, ["id", "kind", "region", "matures", "weight", "amount", *["weighted"] * has_helper])
        for row, loan in enumerate(loans, start=2):
            _, kind, region, _, weight, amount = loan
            data.write_row(f"A{row}", loan)
            if has_helper:
                data.write_formula(f"G{row}", f"=F{row}*E{row}", value=float(amount * weight))
            totals[kind, region] += amount * weight if has_helper else amount
        amounts, kinds, regions = (f"loans!${c}$2:${c}${len(loans) + 1}" for c in ("GBC" if has_helper else "FBC"))
        for row, (name, labels) in enumerate(LINES.items(), start=1):
            form.write_row(f"A{row}", labels)
            formula = f"=SUMIFS({amounts},{kinds},A{row},{regions},B{row})"
            form.write_formula(f"C{row}", formula, value=float(totals[labels]))
            workbook.define_name(name, f"=form!$C${row}")
    return totals


def measure(pipeline: Pipeline, rows: int, *, has_helper: bool) -> tuple[Path, float, float]:
    """Returns the stored workbook, the seconds that its proof took, and the peak of any confined process so far."""
    totals = write_workbook(pipeline, draft := FOLDER / "report.xlsx", has_helper=has_helper)
    path = pipeline.add_workbook("result", draft, ["loans"])
    with workspace() as space:
        proofs, seconds = timed(partial(prove, pipeline.trace, [Cell("result", name, {}) for name in LINES], space))
    unproven = [verdict for proof in proofs for verdict in proof.verdicts if verdict.status != Status.PROVEN]
    assert not unproven, unproven[0]
    assert sum(proof.row_count for proof in proofs) == rows
    for proof, labels in zip(proofs, LINES.values(), strict=True):
        assert abs(proof.sources["loans"].amount - totals[labels]) < Decimal("0.000001"), labels
    del pipeline.trace.tables["result"]
    return path, seconds, peak_child_mb()


def recalculate(path: Path) -> None:
    workbook = formualizer.load_workbook_bytes(path.read_bytes())
    workbook.evaluate_all()
    assert workbook.get_value("form", 1, 3) > 0


def main(rows: int) -> None:
    pipeline = Pipeline()
    with pipeline.database() as database:
        database.execute(f"COPY ({LOANS.format(rows=rows)}) TO '{FOLDER}/loans.parquet'")
    pipeline.add_source("loans", FOLDER / "loans.parquet", {"row_key": "id", "amount": "amount"})
    # The library runs here last, since a child's peak counts this process's memory when it was started.
    measured = [measure(pipeline, rows, has_helper=has_helper) for has_helper in (False, True)]
    print(f"{rows:,} rows and {len(LINES)} SUMIFS, all proven. The targets are 10× and 2,048 MB.")
    for title, (path, seconds, peak) in zip(("pasted amounts", "a helper column"), measured, strict=True):
        own = min(timed(partial(recalculate, path))[1] for _ in range(3))  # so short that a pause would flatter us
        print(f"{title:<16} library {own:6.2f} s, proof {seconds:6.2f} s {seconds / own:5.1f}×, {peak:,.0f} MB")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100_000)
