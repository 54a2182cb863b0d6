"""Writes the source rows behind a cell to a Parquet file, in order, so that any page of them is a look-up."""

from collections.abc import Mapping
from dataclasses import dataclass

from lineage_app.common.digests import file_sha256
from lineage_app.graph.tags import TagKey
from lineage_app.graph.traces import Table
from lineage_app.rows import values
from lineage_app.rows.contents import Content
from lineage_app.rows.weights import Demand, Weights
from lineage_app.rows.workspace import Workspace, parquet
from lineage_app.snapshots import store

KEY_SEPARATOR = "|"


@dataclass
class Contributions:
    """One source's rows, for every cell: (cell, source, _row, key, occurred_at, weight), the weight being money."""

    table: Table
    rows: Weights


def list_source_rows(key: str, table: Table, content: Content, demand: Demand, space: Workspace) -> Contributions:
    space.open(space.new_database(), files=[content.path], folders=[space.shared])
    parts = [weights.times(content.relation, column, content.types) for column, weights in demand.items()]
    contributions = Weights.added_up(parts)
    query = (
        f"SELECT cell, {values.literal(key)} AS source, _row, {key_of(table, content)} AS key, "
        f"{time_of(table, content)} AS occurred_at, weight "
        f"FROM ({contributions.query}) JOIN {content.relation} USING (_row)"
    )
    return Contributions(table, contributions.moved(query).in_file(space))


def write_answer(
    cell: int, sources: Mapping[str, Contributions], space: Workspace, *, is_sum: bool
) -> tuple[str, list[list[str]]]:
    """The file's digest, and each source's key, count and total as read back from it."""
    space.open(space.new_database(), folders=[space.shared])
    scale = max((source.rows.scale for source in sources.values()), default=0)
    ordered = sorted(sources.values(), key=lambda source: (source.table.namespace, source.table.name))
    parts = [
        f"SELECT {number} AS part, source, _row, key, occurred_at, "
        f"CAST({'weight' if is_sum else 'NULL'} AS DECIMAL(38, {scale})) AS contribution "
        f"FROM ({source.rows.query}) WHERE cell = {cell}"
        for number, source in enumerate(ordered)
    ] or ["SELECT 0 AS part, '' AS source, 0 AS _row, '' AS key, '' AS occurred_at, 0.0 AS contribution LIMIT 0"]
    draft = space.file(f"SELECT * EXCLUDE (part) FROM ({' UNION ALL '.join(parts)}) ORDER BY part, _row")
    totals = space.rows(
        f"SELECT source, count(*), coalesce(sum(contribution), 0) FROM {parquet(draft)} GROUP BY source"
    )
    digest = file_sha256(draft)
    store.publish(draft, store.derived_path(digest))
    return digest, totals


def key_of(table: Table, content: Content) -> str:
    """A row is named by its number where it has no key, or one that is personal data."""
    declared, number = table.tagged(TagKey.ROW_KEY), "CAST(_row + 1 AS VARCHAR)"
    columns = content.positions(declared)
    if not declared or len(columns) != len(declared) or any(map(table.is_personal, declared)):
        return number
    parts = f" || '{KEY_SEPARATOR}' || ".join(f"CAST(c{column} AS VARCHAR)" for column in columns)
    return f"COALESCE({parts}, {number})"


def time_of(table: Table, content: Content) -> str:
    for column in content.positions({name for name in table.tagged(TagKey.OCCURRED_AT) if not table.is_personal(name)}):
        return values.as_text(f"c{column}", content.types[column])
    return "CAST(NULL AS VARCHAR)"
