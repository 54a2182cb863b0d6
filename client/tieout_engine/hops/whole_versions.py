"""Finds what each write added to a table that only grows, where its snapshot is a whole version, as in a lake."""

from collections.abc import Callable

from tieout_engine.backends import values
from tieout_engine.checks.keys import key_as_text, key_columns
from tieout_engine.digests import digest_of
from tieout_engine.formats.part_lists import is_list, read_list
from tieout_engine.hops.matches import Side
from tieout_engine.tables.contents import DERIVED, Content
from tieout_engine.tags import TagKey
from tieout_engine.traces import Link, Table, Trace
from tieout_engine.workspace import Workspace


def side_of(trace: Trace, key: str, content_of: Callable[[str], Content], space: Workspace) -> Side:
    """Opens a table. If its runs wrote lists of parts, a row is only in the first batch that has its key.

    No fault hides in the rest: what is read has to equal that first row, and to have it once.
    """
    side = Side(key, table := trace.tables[key], content_of(key))
    if not (table.run and _may_be_whole(side, space)):
        return side
    if table.run.sql and not any(trace.tables[each].is_same_dataset(table) for each in _inputs(table)):
        return side  # SQL cannot repeat a row that it has not read
    for name, link in trace.tables.items():
        if link.link and link.link.order and key in (keys := _inputs(link)):
            if (kept := digest_of("added", name, link.snapshot)) not in space.opened:
                sides = [Side(each, trace.tables[each], content_of(each)) for each in keys]
                space.opened[kept] = _added(link.link, sides, space)
            return side._replace(added=f"SELECT _row FROM {space.opened[kept]} WHERE input = {keys.index(key)}")
    return side


def _inputs(table: Table) -> list[str]:
    return [read.table for read in table.hop.reads] if table.hop else []


def _may_be_whole(side: Side, space: Workspace) -> bool:
    """Returns whether it only grows, and the last of its runs wrote a list of parts."""
    table = side.table
    if table.snapshot.startswith(DERIVED) or not (table.tag(TagKey.APPEND_ONLY) and key_columns(table, side.content)):
        return False
    path, is_of_batches = space.store.path_of(table.snapshot), bool(table.batches)
    while is_of_batches and (listed := read_list(path)) and listed.parts:
        path, is_of_batches = space.store.path_of(listed.parts[-1].name), listed.parts[-1].is_node
    return is_list(path)


def _added(link: Link, sides: list[Side], space: Workspace) -> str:
    """Returns a relation of the `input` and `_row` of the rows whose key is in no earlier batch, or twice in theirs."""
    space.open_afresh(side.content.path for side in sides)
    rows = space.table_of_all(
        f"SELECT {index} AS input, _row, _batch, CAST({key_as_text(side.table, side.content)} AS VARCHAR[]) AS key "
        f"FROM {side.every_row}"
        for index, side in enumerate(sides)
    )
    order = values.relation_of({"place": "BIGINT", "input": "BIGINT"}, enumerate(link.order))
    batches = f"(SELECT *, row_number() OVER (PARTITION BY input ORDER BY place) - 1 AS _batch FROM {order})"
    is_first = "place = min(place) OVER (PARTITION BY key)"
    if link.expired_until:  # the first version that is left has the rows of those before it too
        is_first += " AND NOT (place = 0 AND max(place) OVER (PARTITION BY key) > 0)"
    is_first += " OR count(*) OVER (PARTITION BY key, place) > 1"
    return values.parquet(
        space.file(f"SELECT input, _row FROM {rows} JOIN {batches} USING (input, _batch) QUALIFY {is_first}")
    )
