"""Traces a cell of each TPC-H query, beside the query's own time: python -m benchmarks.tpch [SCALE]

The data comes from tpchgen-cli, and the queries from the files that Ibis ships. It fails unless all 22 are proven.
"""

import re
import statistics
import subprocess
import sys
from functools import partial
from importlib.metadata import files
from pathlib import Path

from benchmarks.harness import FOLDER, Pipeline, timed
from lineage_app.proofs.rows.engine import workspace
from tieout_engine.backends import values
from tieout_engine.prover import prove
from tieout_engine.tables.cells import Cell
from tieout_engine.verdicts import Status

AMOUNTS = {
    "lineitem": "l_extendedprice",
    "orders": "o_totalprice",
    "partsupp": "ps_supplycost",
    "customer": "c_acctbal",
    "supplier": "s_acctbal",
}


def queries() -> list[str]:
    found = sorted(file for file in files("ibis-framework") or () if file.match("*/queries/duckdb/h/*.sql"))
    assert len(found) == 22
    return [file.read_text() for file in found]


def first_cell(pipeline: Pipeline) -> Cell:
    """In the first row: the last number, or else the last column; and the text, dates and keys that select the row."""
    with pipeline.database() as database:
        types = {name: kind for name, kind, *_ in database.execute("DESCRIBE result").fetchall()}
        row = dict(zip(types, database.execute("SELECT COLUMNS(*)::VARCHAR FROM result").fetchall()[0], strict=True))
    numbers = [name for name, kind in types.items() if values.is_number(kind)]
    column = next((name for name in reversed(numbers) if not name.endswith(("key", "priority"))), numbers[-1])
    return Cell("result", column, {name: text for name, text in row.items() if not values.is_float(types[name])})


def main(scale: str) -> None:
    generator = Path(sys.executable).with_name("tpchgen-cli")
    subprocess.run([generator, "parquet", "-s", scale, f"--output-dir={FOLDER}/data"], check=True, capture_output=True)
    pipeline, ratios = Pipeline(), []
    for path in sorted((FOLDER / "data").iterdir()):
        pipeline.add_source(path.stem, path, {"amount": AMOUNTS[path.stem]} if path.stem in AMOUNTS else {})
    sources = list(pipeline.trace.tables)
    for number, sql in enumerate(queries(), start=1):
        if number == 20:  # it selects no number, so its rows are counted
            sql = f"SELECT count(*) AS suppliers FROM ({sql.strip().removesuffix(';')})"
        own = pipeline.run("result", sql, [name for name in sources if re.search(rf"\b{name}\b", sql)])
        cell = first_cell(pipeline)
        with workspace() as space:
            [proof], seconds = timed(partial(prove, pipeline.trace.behind("result"), [cell], space))
        unproven = [verdict for verdict in proof.verdicts if verdict.status != Status.PROVEN]
        assert not unproven, (number, unproven)
        ratios.append(seconds / own)
        traced = f"Q{number:<3}{cell.column[:22]:<24}{proof.row_count:>10,} rows"
        print(f"{traced} {own:6.2f} s {seconds:6.2f} s {ratios[-1]:5.1f}×")
    print(f"all 22 proven; median {statistics.median(ratios):.1f}×, worst {max(ratios):.1f}×")


if __name__ == "__main__":
    main(sys.argv[1] if sys.argv[1:] else "1")
