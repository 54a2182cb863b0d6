"""Measures bad rows from the contributions that a filing has stored, for all its lines at once and with no replay."""

from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from typing import NamedTuple

from msgspec import structs

from lineage_app.snapshots import store
from reviews.changes.validation.impact import line_impact
from reviews.changes.validation.outcomes import LineImpact
from reviews.examination.row_changes import keep_changes
from reviews.filings.models import FiledLine
from reviews.incidents.reach.patches import Patch
from tieout_engine import answers, money
from tieout_engine.backends import values
from tieout_engine.backends.values import parquet
from tieout_engine.sql.blocks import ROWS
from tieout_engine.sql.linearity import Dependence
from tieout_engine.trace.weights import INEXACT_SCALE
from tieout_engine.workspace import Workspace


class Sum(NamedTuple):
    """A line that moves by the bad rows' contributions, scaled as their amounts are."""

    line: FiledLine
    # For each table with bad rows in it, the corrected column that it adds up, or `ROWS` if rows are only dropped.
    columns: dict[str, int]


def as_sum(line: FiledLine, dependence: Dependence, patches: Mapping[str, Patch]) -> Sum | None:
    """Returns how a line moves with the patches, or None if its contributions cannot tell. No columns: it stays."""
    columns: dict[str, int] = {}
    for key, patch in patches.items():
        touched = {(key, n) for n in patch.changed} | ({(key, ROWS)} if patch.drops else set())
        summed = {column for table, column in dependence.sums if table == key}
        corrected = summed & patch.changed
        if (patch.added and patch.is_addition_certain) or touched & dependence.steers:
            return None
        if corrected or patch.drops:
            is_proportional = not corrected or (len(summed) == 1 and not corrected & patch.unscalable)
            if key in dependence.mixed or not is_proportional or (summed and patch.table.hop):
                return None
            columns |= {key: min(corrected, default=ROWS)} if summed else {}
    if line.proof.cell.is_blank:  # no sum has come to be by losing rows, or by scaling them
        return Sum(line, {})
    return Sum(line, columns) if not columns or _is_exact(line, dependence) else None


def _is_exact(line: FiledLine, dependence: Dependence) -> bool:
    cell = line.proof.cell
    is_all_rows = not (cell.not_a_sum or cell.drift or any(hop.constants for hop in cell.hops.values()))
    return bool(cell.answer) and is_all_rows and dependence.scale is not None and dependence.scale < INEXACT_SCALE


def measure(sums: Sequence[Sum], patches: Mapping[str, Patch], space: Workspace) -> Iterator[LineImpact]:
    """Yields the lines to which a bad row contributes, with those rows."""
    names = {number: answer for number, each in enumerate(sums) if (answer := each.line.proof.cell.answer)}
    for (digest,), numbers in answers.by_files({number: [name] for number, name in names.items()}).items():
        space.open_afresh([path := store.derived_path(digest)])
        scale = values.exact_scale(space.types(parquet(path))["contribution"]) or 0
        wanted = [(number, key, column) for number in numbers for key, column in sums[number].columns.items()]
        lists = values.relation_of({"list": "INTEGER", "source": "VARCHAR", "summed": "INTEGER"}, wanted)
        factors = " UNION ALL ".join(_factors(key, patches[key], n) for key, n in {each[1:] for each in wanted})
        rows = answers.relation_of_many({number: names[number] for number in numbers}, path)
        joined = f"{rows} JOIN {lists} USING (list, source) JOIN ({factors}) USING (source, summed, _row)"
        for number, kinds in keep_changes(_changes(joined, scale), numbers, space).items():
            if kinds:
                line = sums[number].line
                moved = (each.amount or money.ZERO for file in kinds.values() for each in file.subtotals.values())
                after = money.total([line.proof.computed or money.ZERO, *moved])
                yield structs.replace(line_impact(line), before=line.proof.computed, after=after, rows=kinds)


def _factors(key: str, patch: Patch, column: int) -> str:
    """Returns a query of the bad rows, each with the fraction `new` / `old` by which its contribution is scaled."""
    old, new, is_changed = "1", "0", "FALSE"
    if column != ROWS:
        old, new, is_changed = _digits(f"c{column}"), _digits(f"n{column}"), f"c{column} <> n{column}"
    return (
        f"SELECT {values.literal(key)} AS source, {column} AS summed, _row, is_gone, if(is_gone, 1, {old}) AS old, "
        f"if(is_gone, 0, {new}) AS new FROM {parquet(patch.file)} WHERE is_gone OR {is_changed}"
    )


def _changes(joined: str, scale: int) -> str:
    """Returns the query that `keep_changes` takes. It divides whole numbers, since decimals would become doubles."""
    product = f"({_digits('contribution')} * new)"
    whole = f"CAST(if({product} % old = 0, {product} // old, error('inexact')) AS DECIMAL(38, 0))"
    after = f"CAST({whole} * {Decimal(1).scaleb(-scale):f} AS DECIMAL(38, {scale}))"
    return f"""
        SELECT list, source, _row, key, occurred_at, "after" - "before" AS contribution, "before",
               CASE WHEN NOT is_gone THEN "after" END AS "after", if(is_gone, 'gone', 'changed') AS kind
        FROM (SELECT list, source, _row, key, occurred_at, is_gone, contribution AS "before", {after} AS "after"
              FROM {joined} WHERE contribution <> 0)"""


def _digits(number: str) -> str:
    """Returns SQL for an exact number without its decimal point."""
    return f"CAST(replace(CAST({number} AS VARCHAR), '.', '') AS HUGEINT)"
