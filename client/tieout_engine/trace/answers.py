"""Writes the source rows behind a cell to a Parquet file, in order, so that any page of them is a look-up."""

from collections.abc import Iterable
from dataclasses import dataclass

from tieout_engine.backends import values
from tieout_engine.backends.values import parquet
from tieout_engine.checks.keys import key_columns
from tieout_engine.sql.blocks import ROWS
from tieout_engine.tables.contents import Content
from tieout_engine.tags import TagKey
from tieout_engine.trace.weights import Demand, Weights
from tieout_engine.traces import Table
from tieout_engine.workspace import Workspace

KEY_SEPARATOR = "|"
_NO_ROWS = "SELECT '' AS source, 0 AS _row, '' AS key, '' AS occurred_at, 0.0 AS contribution LIMIT 0"


@dataclass
class ReachedTable:
    """Holds a table that the walk has reached, and the weights that every cell puts on its rows."""

    key: str
    table: Table
    content: Content
    demand: Demand


def write_answer(
    cell: int, sources: Iterable[ReachedTable], space: Workspace, *, is_sum: bool
) -> tuple[str, list[list[str]]]:
    """Stores a cell's source rows. Returns the file's digest, and each source's key, count and total from it."""
    ordered = sorted(sources, key=lambda source: (source.table.namespace, source.table.name))
    space.open_to_read([source.content.path for source in ordered])
    listed = [_listed(cell, source) for source in ordered]
    scale = max((each.scale for each in listed), default=0)
    parts = [
        f"(SELECT {values.literal(source.key)} AS source, _row, {key_of(source.table, source.content)} AS key, "
        f"{time_of(source.table, source.content)} AS occurred_at, "
        f"CAST({'weight' if is_sum else 'NULL'} AS DECIMAL(38, {scale})) AS contribution "
        f"FROM ({rows.query} ORDER BY _row))"
        for source, rows in zip(ordered, listed, strict=True)
    ]
    draft = space.file(" UNION ALL ".join(parts) or _NO_ROWS)
    totals = space.rows(
        f"SELECT source, count(*), coalesce(sum(contribution), 0) FROM {parquet(draft)} GROUP BY source"
    )
    return space.keep(draft), totals


def _listed(cell: int, source: ReachedTable) -> Weights:
    """Returns a cell's rows in one source, each with its contribution as `weight` and the columns that name it."""
    content, table = source.content, source.table
    naming = content.positions(table.tagged(TagKey.ROW_KEY) | table.tagged(TagKey.OCCURRED_AT))
    kept = "".join(f", r.c{number}" for number in naming)
    demand = {column: weights.where(f"cell = {cell}") for column, weights in source.demand.items()}
    if len(demand) == 1:  # as it nearly always is, and then the snapshot is read only once
        [(column, weights)] = demand.items()
        factors = [] if column == ROWS else [(f"r.c{column}", content.types[column])]
    else:
        weights = Weights.added_up([each.times(content.relation, n, content.types) for n, each in demand.items()])
        factors = []
    return weights.multiplied("_row", f"({weights.query}) JOIN {content.relation} r USING (_row)", factors, also=kept)


def key_of(table: Table, content: Content) -> str:
    """Returns SQL for the key that names a row, or for its number where the key is missing or is personal data."""
    columns, number = key_columns(table, content), "CAST(_row + 1 AS VARCHAR)"
    if not table.is_keyed_among(content.names):
        return number
    parts = f" || '{KEY_SEPARATOR}' || ".join(f"CAST(c{column} AS VARCHAR)" for column in columns)
    return f"COALESCE({parts}, {number})"


def time_of(table: Table, content: Content) -> str:
    for column in content.positions({name for name in table.tagged(TagKey.OCCURRED_AT) if not table.is_personal(name)}):
        return values.as_text(f"c{column}", content.types[column])
    return "CAST(NULL AS VARCHAR)"
