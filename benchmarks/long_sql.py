"""Proves a cell of a long CASE and of a long UNION ALL, beside the query's own time: python -m benchmarks.long_sql"""

from collections.abc import Callable
from functools import partial

from benchmarks.harness import FOLDER, Pipeline, timed
from lineage_app.proofs.rows.engine import workspace
from tieout_engine.prover import prove
from tieout_engine.tables.cells import Cell
from tieout_engine.verdicts import Status

ROWS = 10_000


def case(arms: int) -> str:
    chosen = " ".join(f"WHEN kind = {n} THEN amount * 0.{n + 1}" for n in range(arms))
    return f"SELECT 'L0' AS code, sum(CASE {chosen} END) AS value FROM entries"


def union(branches: int) -> str:
    each = "SELECT 'L{0}' AS code, coalesce(sum(amount), 0) AS value FROM entries WHERE kind = {0}"
    return " UNION ALL ".join(map(each.format, range(branches)))


def main() -> None:
    pipeline, path = Pipeline(), FOLDER / "entries.parquet"
    with pipeline.database() as database:
        rows = f"SELECT n AS id, n % 5000 AS kind, (n * 1.37 + 1)::DECIMAL(18,2) AS amount FROM range({ROWS}) r(n)"
        database.execute(f"COPY ({rows}) TO '{path}'")
    pipeline.add_source("entries", path, {"row_key": "id", "amount": "amount"})
    workloads: list[tuple[Callable[[int], str], int]] = [(case, 200), (case, 2000), (union, 500), (union, 5000)]
    for shape, size in workloads:
        own, cell = pipeline.run("result", shape(size), ["entries"]), Cell("result", "value", {"code": "L0"})
        with workspace() as space:
            [proof], seconds = timed(partial(prove, pipeline.trace, [cell], space))
        assert all(verdict.status == Status.PROVEN for verdict in proof.verdicts), proof.verdicts
        print(f"{shape.__name__:<6}{size:>6,} {own:6.2f} s {seconds:6.2f} s {seconds / own:5.1f}×")


if __name__ == "__main__":
    main()
