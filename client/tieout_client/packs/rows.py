"""Compares a line's rows.csv with the source rows that the engine found, in DuckDB, since there can be millions."""

from pathlib import Path

from tieout_client.packs import ROW_COLUMNS
from tieout_engine import answers
from tieout_engine.backends.values import literal
from tieout_engine.checks.output import CLOSE
from tieout_engine.formats.csv_snapshots import MAX_LINE_LENGTH
from tieout_engine.traces import Trace
from tieout_engine.workspace import Workspace

_ROW = 'namespace, dataset, snapshot, "row"'
_DIALECT = r"""delim = ',', quote = '"', escape = '"', new_line = '\r\n', header = true, auto_detect = false"""


def first_difference(listed: Path, answer: str, trace: Trace, space: Workspace) -> tuple[str, str] | None:
    """Returns the dataset and the number of a row on which the two disagree, if there is one."""
    found = space.store.derived_path(answers.file_of(answer))
    space.open_afresh([listed, found])
    is_close = f"abs(ours.amount - theirs.amount) <= {CLOSE.format('ours.amount')}"
    same = [
        "ours.times = theirs.times",
        # Where the key has since been tagged as personal data, each row of the source goes by its number.
        f"""({_same_text("key")} OR bool_and(theirs.key = "row") OVER (PARTITION BY namespace, dataset, snapshot))""",
        f"({_same_text('occurred_at')} OR theirs.occurred_at IS NULL)",
        f"(ours.amount IS NOT DISTINCT FROM theirs.amount OR {is_close})",
    ]
    ours, theirs = _by_row(_found(answers.relation(answer, found), trace)), _by_row(_listed(listed))
    rows = space.rows(
        f'SELECT dataset, "row" FROM {ours} ours FULL JOIN {theirs} theirs '
        f"USING ({_ROW}) QUALIFY ({' AND '.join(same)}) IS NOT TRUE "
        'ORDER BY dataset, TRY_CAST("row" AS BIGINT) LIMIT 1'
    )
    return (rows[0][0], rows[0][1]) if rows else None


def _found(rows: str, trace: Trace) -> str:
    tables = ", ".join(
        f"({', '.join(map(literal, (key, table.namespace, table.name, table.snapshot)))})"
        for key, table in trace.tables.items()
    )
    return (
        'SELECT *, CAST(_row + 1 AS VARCHAR) AS "row" '
        f"FROM {rows} JOIN (VALUES {tables}) tables (source, namespace, dataset, snapshot) USING (source)"
    )


def _listed(path: Path) -> str:
    columns = dict.fromkeys(ROW_COLUMNS, "VARCHAR")
    return f"FROM read_csv({literal(path)}, columns = {columns}, {_DIALECT}, max_line_size = {8 * MAX_LINE_LENGTH})"


def _by_row(query: str) -> str:
    """Returns SQL that adds up each row's listings. A line can reach a row both directly and through an export."""
    names = ", ".join(f"ltrim({column}, '''') AS {column}" for column in ("namespace", "dataset"))
    return (
        f'(SELECT {names}, snapshot, "row", count(*) AS times, min(key) AS key, min(occurred_at) AS occurred_at, '
        f"sum(CAST(CAST(contribution AS VARCHAR) AS DOUBLE)) AS amount FROM ({query}) GROUP BY ALL)"
    )


def _same_text(column: str) -> str:
    """Returns a SQL condition that a text matches. In rows.csv, one like a formula has an apostrophe before it."""
    return f"coalesce(theirs.{column}, '') IN (coalesce(ours.{column}, ''), '''' || coalesce(ours.{column}, ''))"
