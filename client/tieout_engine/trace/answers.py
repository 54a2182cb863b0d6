"""Writes the source rows behind cells to a Parquet file, in order."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple

from tieout_engine.answers import Place
from tieout_engine.backends import values
from tieout_engine.backends.values import parquet
from tieout_engine.checks.keys import key_columns
from tieout_engine.sql.blocks import ROWS
from tieout_engine.tables.contents import Content
from tieout_engine.tables.stacks import SPAN
from tieout_engine.tags import TagKey
from tieout_engine.trace.weights import Demand, Weights
from tieout_engine.traces import Table
from tieout_engine.verdicts import Reach
from tieout_engine.workspace import Workspace

KEY_SEPARATOR = "|"
# Each is a join, which takes memory of its own, and years of daily feeds are thousands.
_SOURCES_AT_ONCE = 50
_NO_ROWS = "SELECT 0 AS part, '' AS source, 0 AS _row, '' AS key, '' AS occurred_at, 0.0 AS contribution LIMIT 0"


class KeptList(NamedTuple):
    answer: str
    sources: dict[str, Reach]


@dataclass
class ReachedTable:
    """Holds a table that the walk has reached, and the weights that every cell puts on its rows."""

    # More than one where it is a stack, whose tables have the same names and tags.
    keys: list[str]
    table: Table
    content: Content
    demand: Demand

    def contributions(self, cells: Collection[int]) -> Weights:
        """Returns the cells' rows, each with its contribution as `weight` and the columns that name it."""
        content, table = self.content, self.table
        naming = content.positions(table.tagged(TagKey.ROW_KEY) | table.tagged(TagKey.OCCURRED_AT))
        kept = "".join(f", r.c{number}" for number in naming)
        demand = {column: weights.where(values.is_among("cell", cells)) for column, weights in self.demand.items()}
        if len(demand) == 1:  # as it nearly always is, and then the snapshot is read only once
            [(column, weights)] = demand.items()
            factors = [] if column == ROWS else [(f"r.c{column}", content.types[column])]
        else:
            weights = Weights.added_up([each.times(content.relation, n, content.types) for n, each in demand.items()])
            factors = []
        rows = f"({weights.query}) JOIN {content.relation} r USING (_row)"
        return weights.multiplied("_row", rows, factors, also=kept)


def write_answers(
    sources: Iterable[tuple[ReachedTable, set[int]]], not_sums: Collection[int], space: Workspace, cells: Sequence[int]
) -> dict[int, KeptList]:
    """Stores the cells' source rows in one file. Each source comes with the cells that end there."""
    ending = [(source, some) for source, ends in sources if (some := [cell for cell in cells if cell in ends])]
    ending.sort(key=lambda each: (each[0].table.namespace, each[0].table.name))
    space.open_to_read([source.content.path for source, _ in ending])
    listed = [source.contributions(some) for source, some in ending]
    scale = max((each.scale for each in listed), default=0)
    members_only = [cell for cell in cells if cell in not_sums]
    amount = f"CASE WHEN NOT {values.is_among('cell', members_only)} THEN weight END" if members_only else "weight"
    keys, parts = list[str](), list[str]()
    for (source, _), rows in zip(ending, listed, strict=True):
        unstacked = f"SELECT * REPLACE (_row % {SPAN} AS _row), _row // {SPAN} AS nth FROM ({rows.query})"
        parts.append(
            f"SELECT cell AS part, {len(keys) + 1} + nth AS rank, _row, {key_of(source.table, source.content)} AS key, "
            f"{time_of(source.table, source.content)} AS occurred_at, "
            f"CAST({amount} AS DECIMAL(38, {scale})) AS contribution FROM ({unstacked})"
        )
        keys += source.keys
    if len(parts) > _SOURCES_AT_ONCE:
        chunks = (parts[start : start + _SOURCES_AT_ONCE] for start in range(0, len(parts), _SOURCES_AT_ONCE))
        parts = [f"FROM {parquet(*(space.file(' UNION ALL '.join(each)) for each in chunks))}"]
    names = ", ".join(map(values.literal, keys))
    ordered = f"FROM ({' UNION ALL '.join(parts)}) ORDER BY part, rank, _row"
    query = f"SELECT part, [{names}][rank] AS source, * EXCLUDE (part, rank) FROM ({ordered})"
    return keep_lists(query if ending else _NO_ROWS, cells, space)


def keep_lists(query: str, parts: Iterable[int], space: Workspace) -> dict[int, KeptList]:
    """Stores lists of rows in one file, and returns each of the `parts`, even if it is empty.

    The query gives each row's `part`, `source` and `contribution` among its columns, in the order of the parts.
    """
    draft, starts = space.file(query), dict[int, int]()
    sources: dict[int, dict[str, Reach]] = defaultdict(dict)
    for part, source, start, count, total in space.rows(
        "SELECT part, source, min(file_row_number) AS start, count(*), coalesce(sum(contribution), 0) "
        f"FROM {parquet(draft)} GROUP BY part, source ORDER BY start"
    ):
        starts.setdefault(part, start)
        sources[part][source] = Reach(count, Decimal(total))
    digest = space.keep(draft)
    places = (Place(part, starts.get(part, 0), sum(each.rows for each in sources[part].values())) for part in parts)
    return {place.part: KeptList(place.answer_in(digest), sources[place.part]) for place in places}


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
