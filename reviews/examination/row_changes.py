"""Compares the source rows behind two values of a line, for many lines at once."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from lineage_app.proofs.rows.queries import Subtotal, has_key
from lineage_app.snapshots import store
from reviews.examination.outcomes import RowFile
from reviews.examination.prior_logic import LineValue
from reviews.examination.reconciled_rows import ReconciledExport
from reviews.filings.traced_files import filing_workspace
from tieout_engine import answers
from tieout_engine.backends import values
from tieout_engine.backends.values import parquet
from tieout_engine.digests import digest_of
from tieout_engine.tags import TagKey
from tieout_engine.trace.answers import keep_lists
from tieout_engine.traces import Table
from tieout_engine.workspace import Workspace

Pair = tuple[LineValue, LineValue]
# The rows that differ, by kind. A `contribution` is the change.
Changes = dict[str, RowFile]
KINDS = {
    "new": "Rows that came in",
    "gone": "Rows that dropped out",
    "changed": "Rows whose contribution changed",
    "unmatched": "Rows without an id to match them by",
}
_NONE_EXPORTED = "(SELECT '' AS source, 0 AS _row, 0 AS export_row, '' AS export_key LIMIT 0)"


def compare(pairs: Sequence[Pair], filing_ids: Collection[int]) -> list[Changes]:
    """Returns the rows that differ between each pair of values, in files that belong to the filings.

    Pairs whose rows are in the same two files, and are matched in the same way, share their queries and one file.
    """
    alike: dict[object, dict[int, Pair]] = defaultdict(dict)
    for number, pair in enumerate(pairs):
        alike[tuple(map(_shape, pair))][number] = pair
    found: dict[int, Changes] = {}
    for some in alike.values():
        found |= _compare_alike(some, filing_ids)
    return [found[number] for number in range(len(pairs))]


def _shape(side: LineValue) -> object:
    return answers.file_of(_answer(side)), tuple(side.cell.sources), tuple(_exports(side).items())


def _answer(side: LineValue) -> str:
    assert side.cell.answer
    return side.cell.answer


def _compare_alike(pairs: Mapping[int, Pair], filing_ids: Collection[int]) -> dict[int, Changes]:
    first = next(iter(pairs.values()))
    paths = [store.derived_path(answers.file_of(_answer(side))) for side in first]
    tables = {key: side.trace.tables[key] for side in first for key in side.cell.sources}
    ends = {table.dataset_key for table in tables.values()}
    as_exported = {}
    for side in first:
        for key, export in _exports(side).items():
            # The other trace ends at the export, so that is where the two have rows in common.
            if side.trace.tables[export].dataset_key in ends:
                reconciled = ReconciledExport.in_trace(side.trace, export)
                tables[key], as_exported[key] = reconciled.as_source, reconciled.matches()
    with filing_workspace(*filing_ids) as space:
        rules = ", ".join(_matching(key, tables) for key in tables)
        space.open_afresh([*paths, *as_exported.values()])
        scale = max(values.exact_scale(space.types(parquet(path))["contribution"]) or 0 for path in paths)
        sides = " UNION ALL ".join(
            f"SELECT list, {side} AS side, source, _row, key, occurred_at, "
            f"CAST(contribution AS DECIMAL(38, {scale})) AS amount "
            f"FROM {answers.relation_of_many({n: _answer(pair[side]) for n, pair in pairs.items()}, path)}"
            for side, path in enumerate(paths)
        )
        if first[0].cell.sources.keys() == first[1].cell.sources.keys():
            # Where nothing at all differs, no row is listed, not even one that has no id to be matched by.
            # With one table to a dataset, rows match by their numbers, so the equal ones need no further work either.
            unit = "list, source, _row" if len(ends) == len(tables) and not as_exported else "list"
            differing = f"SELECT {unit} FROM ({sides}) GROUP BY list, source, _row, amount HAVING count(*) = 1"
            sides = f"FROM ({sides}) SEMI JOIN {space.table(differing)} USING ({unit})"
        exported = _NONE_EXPORTED + "".join(
            f" UNION ALL SELECT {values.literal(key)}, original_row, export_row, export_key FROM {parquet(path)}"
            for key, path in as_exported.items()
        )
        rows = space.table(
            "SELECT r.*, dataset, CASE way WHEN 'number' THEN CAST(coalesce(export_row, _row) AS VARCHAR) "
            "WHEN 'key' THEN coalesce(export_key, key) END AS id "
            f"FROM ({sides}) r JOIN (VALUES {rules}) rules(source, dataset, way) USING (source) "
            f"LEFT JOIN ({exported}) e USING (source, _row)"
        )
        return keep_changes(_changes(rows), pairs, space)


def keep_changes(changes: str, numbers: Collection[int], space: Workspace) -> dict[int, Changes]:
    """Stores changed rows in one file, which has a list for each value of the query's `list` and `kind`."""
    parts = {n * len(KINDS) + offset: (n, kind) for n in numbers for offset, kind in enumerate(KINDS)}
    part = f"list * {len(KINDS)} + list_position({list(KINDS)}, kind) - 1"
    query = f"SELECT {part} AS part, * EXCLUDE (list, kind) FROM ({changes}) ORDER BY part, source, _row, contribution"
    found: dict[int, Changes] = {number: {} for number in numbers}
    for each, (answer, sources) in keep_lists(query, parts, space).items():
        if sources:
            number, kind = parts[each]
            found[number][kind] = RowFile(answer, {key: Subtotal(s.rows, s.amount) for key, s in sources.items()})
    return found


def _exports(side: LineValue) -> dict[str, str]:
    """Returns, for each original that has rows in the line, the export that was reconciled with it."""
    exports = {step.original: key for key, table in side.trace.tables.items() if (step := table.reconciliation)}
    return {key: exports[key] for key, source in side.cell.sources.items() if source.rows and key in exports}


def _matching(key: str, tables: dict[str, Table]) -> str:
    """Returns a SQL row saying how a table's rows match: by number in one snapshot, by id across several, or not."""
    same = [table for table in tables.values() if table.dataset_key == tables[key].dataset_key]
    if len({table.snapshot for table in same}) == 1:
        way = "number"
    else:
        is_one_key = len({digest_of(sorted(table.tagged(TagKey.ROW_KEY))) for table in same}) == 1
        way = "key" if is_one_key and all(map(has_key, same)) else "none"
    return f"({', '.join(map(values.literal, (key, tables[key].dataset_key, way)))})"


def _changes(rows: str) -> str:
    """Returns SQL for the rows that changed. An id that a side has twice matches nothing, being ambiguous."""
    repeated = f"SELECT DISTINCT list, dataset, id FROM {rows} GROUP BY list, dataset, id, side HAVING count(*) > 1"
    named = f"""
        SELECT r.* REPLACE (CASE WHEN twice.id IS NULL THEN r.id END AS id)
        FROM {rows} r LEFT JOIN ({repeated}) twice USING (list, dataset, id)"""
    latest = ", ".join(
        f"CASE WHEN b.side IS NULL THEN a.{name} ELSE b.{name} END AS {name}"
        for name in ("list", "source", "_row", "key", "occurred_at")
    )
    return f"""
        WITH named AS ({named})
        SELECT {latest}, coalesce(b.amount, 0) - coalesce(a.amount, 0) AS contribution,
               a.amount AS "before", b.amount AS "after",
               CASE WHEN coalesce(a.id, b.id) IS NULL THEN 'unmatched' WHEN a.side IS NULL THEN 'new'
                    WHEN b.side IS NULL THEN 'gone' ELSE 'changed' END AS kind
        FROM (FROM named WHERE side = 0) a FULL JOIN (FROM named WHERE side = 1) b
             ON a.list = b.list AND a.dataset = b.dataset AND a.id = b.id
        WHERE a.side IS NULL OR b.side IS NULL OR coalesce(a.amount, 0) <> coalesce(b.amount, 0)"""
