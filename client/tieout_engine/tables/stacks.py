"""Reads many small snapshots of one dataset as one table, since a query of each would take longer than their rows."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from tieout_engine.backends.values import parquet
from tieout_engine.sizes import MB
from tieout_engine.tables.contents import Content
from tieout_engine.traces import Table
from tieout_engine.workspace import Workspace

# In a stack, the rows of its nth table are numbered from n × SPAN.
SPAN = 1 << 40
SMALL = MB


class Stack(NamedTuple):
    keys: list[str]
    content: Content


def stacked(tables: Iterable[tuple[str, Table, Content]], space: Workspace) -> list[Stack]:
    """Returns the tables in stacks, each of which has one dataset's tags and columns. A large table has its own."""
    alike = defaultdict(list)
    for key, table, content in tables:
        shape = table.dataset_key, *table.tags, *content.names, *content.types
        alike[shape if can_stack(content) else key].append((key, content))
    return [
        Stack([key for key, _ in some], _as_one([content for _, content in some], space)) for some in alike.values()
    ]


def can_stack(content: Content) -> bool:
    # A column of that name would hide DuckDB's own.
    return not content.source and content.position("file_index") is None and content.path.stat().st_size <= SMALL


def _as_one(contents: list[Content], space: Workspace) -> Content:
    if len(contents) == 1:
        return contents[0]
    paths, number = [each.path for each in contents], f"CAST(file_index AS BIGINT) * {SPAN} + file_row_number"
    source = f"(SELECT *, {number} AS file_row_number FROM {parquet(*paths)})"
    return replace(contents[0], path=space.standing_for(paths), source=source)
