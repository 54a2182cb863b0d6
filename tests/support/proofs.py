"""Proves cells straight from tables, with no database, and works out the right answer another way."""

from decimal import Decimal
from types import SimpleNamespace

from lineage_app.proofs.rows.engine import workspace
from lineage_app.snapshots import store
from tests.support import tables
from tieout_engine import answers
from tieout_engine.formats.encodings import encoding_of
from tieout_engine.names import Field
from tieout_engine.prover import prove
from tieout_engine.tables.cells import Cell
from tieout_engine.tags import HeldTag
from tieout_engine.traces import Ending, Hop, Read, Table, Trace
from tieout_engine.verdicts import weakest

NUDGE = Decimal("0.0001")


def prove_sql(folder, sql, inputs, cells=({},), *, column="value", output=None, dialect="duckdb", parameters=None):
    """One hop, from `inputs` to what the SQL gives. Each cell is a row selector."""
    trace = one_hop(folder, sql, inputs, output=output, dialect=dialect, parameters=parameters)
    with workspace() as space:
        return [outcome(proof) for proof in prove(trace, [Cell("result", column, where) for where in cells], space)]


def one_hop(folder, sql, inputs, *, output=None, dialect="duckdb", parameters=None):
    output = output or tables.from_query(folder, "result", sql, inputs, parameters=parameters)
    reads = [Read(table.name) for table in inputs]
    hop = Hop(1, "run", 1, "jobs", "job", "v1", "f", parameters or {}, sql, dialect, None, None, 1, reads)
    trace = Trace({table.name: stored(table, ending=Ending.SYSTEM_OF_RECORD) for table in inputs})
    trace.tables["result"] = stored(output, hop=hop)
    return trace


def contributions_by_nudging(sql, inputs, cells=({},), *, column="value", parameters=None):
    """The oracle: add a little to one amount, run the untouched SQL, and see how far each cell moves.

    The amounts need four decimals. Rows that do not move a cell are left out.
    """
    with tables.connect() as database:
        for table in inputs:
            database.execute(f"CREATE TABLE {table.name} AS FROM {table.scan}")

        def evaluate():
            result = database.execute(sql, parameters or {})
            rows = [dict(zip((name for name, *_ in result.description), row, strict=True)) for row in result.fetchall()]
            return [next(row[column] for row in rows if _selects(where, row)) for where in cells]

        before, expected = evaluate(), [{} for _ in cells]
        for table in (table for table in inputs if "amount" in table.tags):
            for key, amount in database.execute(
                f"SELECT id, amount FROM {table.name} WHERE amount IS NOT NULL"
            ).fetchall():
                database.execute(f"UPDATE {table.name} SET amount = ? WHERE id = ?", [amount + NUDGE, key])
                for found, old, new in zip(expected, before, evaluate(), strict=True):
                    if new != old and amount:
                        found[table.name, str(key)] = (Decimal(new) - Decimal(old)) / NUDGE * amount
                database.execute(f"UPDATE {table.name} SET amount = ? WHERE id = ?", [amount, key])
    return expected


def rows_in(answer):
    relation = answers.relation(answer, store.derived_path(answers.file_of(answer)))
    with tables.connect() as database:
        listed = database.execute(f"SELECT source, key, contribution FROM {relation}").fetchall()
    rows = {(source, key): amount for source, key, amount in listed}
    assert len(rows) == len(listed)
    return rows


def _selects(where, row):
    return all((None if row[name] is None else str(row[name])) == value for name, value in where.items())


def stored(table, **how):
    store.save(table.snapshot, [table.path.read_bytes()])
    tags = [HeldTag(key, field, "true", "engineer") for key, field in table.tags.items()]
    fields = [Field(*each) for each in table.fields.items()]
    if table.path.suffix == ".csv":
        with table.path.open("rb") as file:
            how = how if "encoding" in how else {"encoding": encoding_of(file)} | how
    return Table(1, table.name, "warehouse", table.name, table.snapshot, True, fields, tags, **how)


def outcome(proof):
    status = weakest(verdict.status for verdict in proof.verdicts)
    verdict = next(verdict for verdict in proof.verdicts if verdict.status == status)
    rows = proof.answer and rows_in(proof.answer)
    moved = rows and {key: amount for key, amount in rows.items() if amount}
    why = f"{verdict.reason} {verdict.detail}".strip()
    return SimpleNamespace(status=status, why=why, rows=rows, moved=moved, hop=proof.hops["result"], proof=proof)
