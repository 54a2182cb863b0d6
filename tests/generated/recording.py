"""Runs a pipeline on DuckDB, stores each table as a Parquet snapshot, and checks the oracle against what was written."""

from fractions import Fraction

import duckdb

from tests.generated.comparison import is_close
from tests.generated.oracle import Row
from tests.generated.pipelines import Job, Pipeline, literal
from tieout_engine.store import FolderStore
from tieout_engine.tags import HeldTag, TagKey
from tieout_engine.traces import Ending, Hop, Read, Table, Trace

KEY = HeldTag(TagKey.ROW_KEY, "id", "true", "engineer")
MONEY = HeldTag(TagKey.AMOUNT, "amount", "true", "engineer")


class OracleError(Exception):
    """A step's Python and its SQL disagree, which is a fault in the generator."""


def connect() -> duckdb.DuckDBPyConnection:
    return duckdb.connect(
        config={"threads": 1, "autoinstall_known_extensions": False, "autoload_known_extensions": False}
    )


def record(pipeline: Pipeline, database: duckdb.DuckDBPyConnection, store: FolderStore) -> tuple[Trace, list[Row]]:
    """Returns the pipeline's trace, and the oracle's rows for the last table as DuckDB wrote it."""
    trace, outcomes = Trace(), pipeline.outcomes

    def write(name: str, sql: str, tags: list[HeldTag], **origin) -> None:
        draft = store.folder / "draft.parquet"
        database.execute(
            f"CREATE OR REPLACE TABLE {name} AS {sql}; COPY {name} TO '{draft}' (COMPRESSION uncompressed)"
        )
        trace.tables[name] = Table(len(trace.tables), name, "books", name, store.add(draft), True, [], tags, **origin)

    read = {name for job in pipeline.jobs for name in job.reads}
    for name, rows in pipeline.sources.items():
        if name in read:
            sql = _select([(row.id, row.k, row.amount.value) for row in rows], "amount", pipeline.amount_type)
            write(name, sql, [KEY, MONEY], ending=Ending.SYSTEM_OF_RECORD)
    if "rates" in read:
        write("rates", _select(pipeline.rates, "rate", "DECIMAL(4,2)"), [KEY], ending=Ending.SYSTEM_OF_RECORD)
    for number, job in enumerate(pipeline.jobs, start=1):
        write(job.name, job.doctored_sql or job.sql, [], hop=_hop(number, job))
        if job.reads:
            written = database.execute(f"SELECT id, k, amount FROM {job.name} ORDER BY id").fetchall()
            outcomes = [outcome for outcome in outcomes if _agree(outcome[job.name], written)]
            if not outcomes:
                raise OracleError(f"Seed {pipeline.seed}: the oracle did not expect {written} from {job.sql}")
    return trace, outcomes[0][pipeline.jobs[-1].name]


def _select(rows: list[tuple], column: str, kind: str) -> str:
    listed = ", ".join(f"({key}, {literal(k)}, {literal(value)})" for key, k, value in rows)
    return f"SELECT id::BIGINT AS id, k::TEXT AS k, x::{kind} AS {column} FROM (VALUES {listed}) v(id, k, x)"


def _hop(number: int, job: Job) -> Hop:
    reads = [Read(name) for name in job.reads]
    return Hop(number, f"run{number}", number, "jobs", job.name, "v1", "", {}, job.sql, "duckdb", None, None, 1, reads)


def _agree(expected: list[Row], written: list[tuple]) -> bool:
    def same(ours: Fraction | None, theirs: object) -> bool:
        return ours is theirs if ours is None or theirs is None else is_close(theirs, ours)

    return len(expected) == len(written) and all(
        (row.id, row.k) == (key, k) and same(row.amount.value, amount)
        for row, (key, k, amount) in zip(expected, written, strict=True)
    )
