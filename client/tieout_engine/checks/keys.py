"""Tests that a table's declared key names each row once."""

from collections.abc import Iterable

from tieout_engine.sql.parser import folded
from tieout_engine.tables.contents import Content
from tieout_engine.tags import TagKey
from tieout_engine.traces import Table
from tieout_engine.workspace import Workspace


def key_columns(table: Table, content: Content) -> list[int]:
    """Returns the columns of the declared key, or none if the snapshot lacks any of them."""
    declared = table.tagged(TagKey.ROW_KEY)
    return columns if len(columns := content.positions(declared)) == len(declared) else []


def key_as_text(table: Table, content: Content) -> str:
    """Returns SQL for the declared key as a list of texts, which can be compared across snapshots."""
    columns = sorted(key_columns(table, content), key=lambda n: folded(content.names[n]))
    return f"[{', '.join(f'CAST(c{n} AS VARCHAR)' for n in columns)}]"


def repeated_keys(
    table: Table, content: Content, space: Workspace, *, allows_copies: bool = False
) -> tuple[int, list[int]]:
    """Returns how many values of the key repeat, and two rows that share one. A row with no key goes by its number."""
    if not (columns := key_columns(table, content)):
        return 0, []
    key = ", ".join(f"c{n}" for n in columns)
    rows = f"{content.relation} WHERE {' OR '.join(f'c{n} IS NOT NULL' for n in columns)}"
    space.open_to_read([content.path])
    # A ledger is often in the order of its key. If not, hashes sort sooner than keys, and nearly always settle it.
    in_file_order = f"SELECT ({key}) AS key FROM {rows}"
    for keys in (in_file_order, f"SELECT hash({key}) AS key FROM {rows} ORDER BY key"):
        pairs = f"(SELECT key, lag(key) OVER () AS previous FROM ({keys}))"
        if not space.rows(f"SELECT 1 FROM {pairs} WHERE previous IS NOT NULL AND (key > previous) IS NOT TRUE LIMIT 1"):
            return 0, []
    return _repeats(rows, key, space, rows_differ(content, range(len(content.names))) if allows_copies else "TRUE")


def rows_differ(content: Content, columns: Iterable[int]) -> str:
    """Returns the condition that a group's rows differ in any of the columns. A part that lacks one does not."""
    in_values = {n: f"min(c{n}) <> max(c{n})" for n in columns}
    in_nulls = (f"count(c{n}) NOT IN (0, count(*))" for n in in_values if n not in content.lacking)
    return f"({' OR '.join([*in_values.values(), *in_nulls])})"


def repeated_empty_keys(table: Table, content: Content, space: Workspace) -> tuple[int, list[int]]:
    """Does as `repeated_keys` for keys with an empty part. A merge never matches one, and so adds its row again."""
    if not (columns := key_columns(table, content)):
        return 0, []
    space.open_to_read([content.path])
    rows = f"{content.relation} WHERE {' OR '.join(f'c{n} IS NULL' for n in columns)}"
    return _repeats(rows, ", ".join(f"c{n}" for n in columns), space)


def _repeats(rows: str, key: str, space: Workspace, having: str = "TRUE") -> tuple[int, list[int]]:
    repeats = f"SELECT min(_row + 1, 2) AS numbers FROM {rows} GROUP BY {key} HAVING count(*) > 1 AND {having}"
    count, first = space.row(f"SELECT count(*), min(numbers) FROM ({repeats})")
    return count, first or []
