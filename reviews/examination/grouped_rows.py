"""Groups the rows behind a line, and behind its prior line, by the values of one column. A worker does this."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path

from django.utils.crypto import salted_hmac

from lineage_app.proofs.rows.engine import on_failure
from lineage_app.proofs.rows.pii_in_traces import with_current_pii
from lineage_app.snapshots import store
from reviews.examination import entity_parts, hop_rows
from reviews.examination.evidence import from_no_row
from reviews.examination.lookups import Lookup, has_rows, lookups_of
from reviews.examination.outcomes import BY_ENTITY, Grouping, Outcome, PeriodTotal, Progress, RowFile
from reviews.examination.studies import log_if_failed
from reviews.filings.models import FiledLine
from reviews.filings.traced_files import filing_workspace
from tieout_engine import answers, money
from tieout_engine.backends import values
from tieout_engine.backends.values import parquet
from tieout_engine.tables.contents import Content, open_content
from tieout_engine.tags import TagKey
from tieout_engine.text import quoted
from tieout_engine.traces import Table, Trace
from tieout_engine.verdicts import CellProof, Unproven
from tieout_engine.workspace import Workspace

_NO_ROWS = (
    "SELECT 0 AS period, '' AS source, 0 AS _row, '' AS key, '' AS occurred_at, 0 AS contribution, "
    "'' AS value, '' AS matched WHERE FALSE"
)


class Personal(Unproven):
    """Raised where the column holds personal data, and the reader has not unmasked it."""


@dataclass
class _Period:
    """One line's rows, and where each finds its value."""

    trace: Trace
    total: PeriodTotal
    answer: str = ""
    # By the table that has the rows: the join to the one that has the column, or None if that is the same.
    holders: dict[str, Lookup | None] = field(default_factory=dict)
    contents: dict[str, Content] = field(default_factory=dict)
    # By the table that has the rows: the one value that they all have, where that is in no column.
    labels: dict[str, str] = field(default_factory=dict)

    @property
    def path(self) -> Path:
        return store.derived_path(answers.file_of(self.answer))

    def describing(self, holder: str) -> str:
        return lookup.steps[-1].table if (lookup := self.holders[holder]) else holder

    def column(self, key: str, name: str) -> tuple[int, str]:
        """Returns the position and the type of a table's column."""
        if (number := self.contents[key].position(name)) is None:
            raise Unproven(f"The snapshot of {quoted(self.trace.tables[key].name)} has no column {quoted(name)}.")
        return number, self.contents[key].types[number]


def group(lines: Sequence[FiledLine], by: Grouping, progress: Progress) -> Outcome:
    """Returns a file of the parts and one of their rows. `lines` has the line, and then any prior line."""
    # One workspace for all of it, since a table in parts can be read only in the one that opened it.
    with filing_workspace(*(line.filing_id for line in lines)) as space:
        try:
            periods = [_period_of(lines[0], by, progress, space)]
        except Personal:
            return Outcome(is_masked=True)
        outcome = Outcome()
        try:
            with on_failure("Its rows could not be read."):
                periods += [_period_of(prior, by, progress, space) for prior in lines[1:]]
        except Unproven as unproven:
            outcome.no_prior, outcome.has_prior_failed = unproven.verdict.reason, log_if_failed(unproven)
        rows = _rows(periods, by.column, space)
        # With a secret, since a part's name is in addresses and the journal, and its value may be personal data.
        salt = values.literal(salted_hmac(__name__, str(lines[0].pk)).hexdigest())
        named = f"SELECT *, coalesce(left(md5({salt} || matched), 20), 'null') AS name FROM {rows}"
        numbered = space.table(f"SELECT *, 2 * dense_rank() OVER (ORDER BY name) + period AS part FROM ({named})")
        listed = space.file(
            f"SELECT part, source, _row, key, occurred_at, contribution FROM {numbered} ORDER BY part, source, _row"
        )
        parts = space.file(_parts(numbered))
        for number, period in enumerate(periods):
            _require_tied(period.total, parts, "prior_" * number, space)
        outcome.files = {"rows": RowFile(space.keep(listed), {}), "parts": RowFile(space.keep(parts), {})}
    outcome.totals = [period.total for period in periods]
    outcome.trace = Trace({key: period.trace.tables[key] for period in periods for key in period.holders})
    return outcome


def _period_of(line: FiledLine, by: Grouping, progress: Progress, space: Workspace) -> _Period:
    trace, cell = with_current_pii(line.proof.trace), line.proof.cell
    if cell.is_blank:
        return _Period(trace, PeriodTotal())
    labels = entity_parts.labels_of(line) if by.dataset == BY_ENTITY else {}
    keys = [key for key, table in trace.tables.items() if table.dataset_pk == by.dataset]
    if not keys and by.dataset != BY_ENTITY:
        raise Unproven("The dataset is not in the line's trace.")
    if cell.computed is None:
        raise Unproven(f"The line has no computed value. {cell.verdict.reason}")
    holders = _holders(trace, cell, keys) if keys else dict.fromkeys(labels)
    used = {*keys, *holders, *(step.table for step in _steps(holders))}
    if not all((ending := trace.tables[key].ending) and ending.is_source for key in used):
        trace = hop_rows.tagged(line, used)
    _require_clear(trace, keys, holders, by)
    if any(trace.tables[key].hop for key in holders):
        cell = hop_rows.proved_from(line, trace, holders, progress)
    elif cell.answer is None:
        raise Unproven("Not all of the line's rows can be reached, and a breakdown of some could mislead.")
    if cell.answer is None or by.side > len(cell.sides):
        raise Unproven("The line cannot be followed back to all of its rows.")
    answer = cell.sides[by.side - 1].answer if by.side else cell.answer
    period = _Period(trace, _total(trace, cell, holders, by.side), answer, holders, labels=labels)
    period.contents = {key: open_content(trace.tables[key], space) for key in used}
    for key in {*map(period.describing, holders)} - labels.keys() or keys:
        period.column(key, by.column)
    for holder, lookup in holders.items():
        if lookup:
            _require_one_value(period, holder, lookup, by.column, space)
    if by.side:
        _add_up_side(period, space)
    return period


def _holders(trace: Trace, cell: CellProof, keys: list[str]) -> dict[str, Lookup | None]:
    """Returns the tables whose rows are grouped: the dataset's own, or else those that it is joined to."""
    if own := [key for key in keys if has_rows(cell, key)]:
        return dict.fromkeys(own)
    lookups = [lookup for key in keys for lookup in lookups_of(trace, cell, key)]
    if lookups and len(lookups) == len({lookup.holder for lookup in lookups}):
        return {lookup.holder: lookup for lookup in lookups}
    table = trace.tables[keys[0]]
    if cell.answer and (table.hop or not table.tag(TagKey.AMOUNT)) and cell.row_count:
        raise Unproven(
            f"{quoted(table.name)} has no rows in the line: it only joins, filters or gives a rate, and no plain join "
            "ties it to the rows that do. Choose a dataset whose amounts flow into the line."
        )
    return {}


def _steps(holders: dict[str, Lookup | None]) -> list[Lookup]:
    return [step for lookup in holders.values() if lookup for step in lookup.steps]


def _require_clear(trace: Trace, keys: list[str], holders: dict[str, Lookup | None], by: Grouping) -> None:
    """Raises Personal unless it is unmasked. A column that is looked up can show which rows share a personal key."""
    columns = [(key, by.column) for key in keys]
    for lookup in _steps(holders):
        columns += [each for pair in lookup.pairs for each in zip((lookup.holder, lookup.table), pair, strict=True)]
    if not by.is_unmasked and any(trace.tables[key].is_personal(name) for key, name in columns):
        raise Personal("The column held personal data then.")


def _total(trace: Trace, cell: CellProof, holders: dict[str, Lookup | None], side: int) -> PeriodTotal:
    """Returns what the proof says that the tables give the line, and what else makes up its computed value."""
    sources = {key: source for key, source in cell.sources.items() if source.rows}
    own = [sources[key] for key in holders if key in sources]
    total = PeriodTotal(sum(each.rows for each in own), None, cell.computed)
    total.joined_to = sorted({trace.tables[key].name for key, lookup in holders.items() if lookup})
    if not (cell.not_a_sum or side):
        total.amount = money.total(each.amount for each in own)
        for key in sources.keys() - holders.keys():
            _add_rest(total, trace.tables[key], sources[key].amount)
        if amount := from_no_row(cell):
            total.rest["Rounding and fixed amounts in the SQL"] = amount
    return total


def _add_rest(total: PeriodTotal, table: Table, amount: Decimal) -> None:
    title = f"From {table.name} in {table.namespace}"
    total.rest[title] = money.total([total.rest.get(title, money.ZERO), amount])


def _add_up_side(period: _Period, space: Workspace) -> None:
    """Gives the period the totals of one side of a ratio, which its proof does not hold by source."""
    space.open_to_read([period.path])
    sums = f"SELECT source, count(*), sum(contribution) FROM {answers.relation(period.answer, period.path)} GROUP BY 1"
    total, found = period.total, space.rows(sums)
    total.rows = sum(rows for key, rows, _ in found if key in period.holders)
    if all(amount is not None for *_, amount in found):
        total.computed = money.total(Decimal(amount) for *_, amount in found)
        total.amount = money.total(Decimal(amount) for key, _, amount in found if key in period.holders)
        for key, _, amount in found:
            if key not in period.holders:
                _add_rest(total, period.trace.tables[key], Decimal(amount))


def _own_rows(period: _Period, holder: str) -> str:
    listed = f"(FROM {answers.relation(period.answer, period.path)} WHERE source = {values.literal(holder)})"
    return f"{listed} a JOIN {period.contents[holder].relation} h USING (_row)"


def _looked_up(period: _Period, holder: str, lookup: Lookup, column: str) -> str:
    """Returns SQL for each row's value in the joined table, and for whether that is certain.

    Databases differ on whether case and padding count, so all the rows that any of them would match have to agree.
    """
    rows, exact, near = _own_rows(period, holder), [], "h"
    for depth, step in enumerate(lookup.steps):
        far, loose = f"t{depth}", []
        for names in sorted(step.pairs):
            (own, own_kind), (other, kind) = map(period.column, (step.holder, step.table), names)
            a, b = (
                values.comparable(f"{near}.c{own}", own_kind, kind),
                values.comparable(f"{far}.c{other}", kind, own_kind),
            )
            loose.append(f"lower(trim(CAST({a} AS VARCHAR))) = lower(trim(CAST({b} AS VARCHAR)))")
            exact.append(f"{a} = {b}")
        rows += f" LEFT JOIN {period.contents[step.table].relation} {far} ON {' AND '.join(loose)}"
        near = far
    number, _ = period.column(step.table, column)
    is_sure = f"count(DISTINCT [{near}.c{number}]) = 1 AND coalesce(bool_or({' AND '.join(exact)}), {step.is_outer})"
    return f"(SELECT a._row, any_value({near}.c{number}) AS c{number}, {is_sure} AS is_sure FROM {rows} GROUP BY 1)"


def _require_one_value(period: _Period, holder: str, lookup: Lookup, column: str, space: Workspace) -> None:
    space.open_to_read([period.path, *(each.path for each in period.contents.values())])
    if space.count(f"FROM {_looked_up(period, holder, lookup, column)} WHERE NOT is_sure"):
        table, rows = (quoted(period.trace.tables[key].name) for key in (period.describing(holder), holder))
        raise Unproven(
            f"{table} has no rows in the line, and its join does not give each row of {rows} just one value of "
            f"{quoted(column)}. Choose another column, or a dataset whose amounts flow into the line."
        )


def _rows(periods: Sequence[_Period], column: str, space: Workspace) -> str:
    """Returns a relation of the rows, each with its `value` as text and the form in which that is `matched`."""
    listed = [period for period in periods if period.holders]
    space.open_afresh(path for each in listed for path in (each.path, *(one.path for one in each.contents.values())))
    in_columns = [(each, holder) for each in listed for holder in each.holders if holder not in each.labels]
    kinds = {each.column(each.describing(holder), column)[1] for each, holder in in_columns}
    scales = (values.exact_scale(space.types(parquet(each.path))["contribution"]) or 0 for each in listed)
    amount, selects = f"CAST(contribution AS DECIMAL(38, {max(scales, default=0)})) AS contribution", [_NO_ROWS]
    for index, period in enumerate(periods):
        for holder, lookup in period.holders.items():
            rows = _own_rows(period, holder)
            if holder in period.labels:
                value, kind = values.literal(period.labels[holder]), "VARCHAR"
            else:
                number, kind = period.column(period.describing(holder), column)
                value = f"{'v' if lookup else 'h'}.c{number}"
            if lookup:
                rows += f" JOIN {_looked_up(period, holder, lookup, column)} v USING (_row)"
            # A column whose type has changed, as from 7 to 7.00, still has the same parts.
            matched = values.comparable(value, kind, min(kinds - {kind}, default=kind))
            selects.append(
                f"SELECT {index}, source, _row, key, occurred_at, {amount}, {values.as_text(value, kind)}, "
                f"CAST({matched} AS VARCHAR) FROM {rows}"
            )
    return f"({' UNION ALL '.join(selects)})"


def _parts(numbered: str) -> str:
    """Returns SQL for the parts, largest first, each with where its rows lie in their file."""
    lists = (
        "SELECT name, period, part, min(value) AS value, count(*) AS size, sum(contribution) AS amount, "
        f"CAST(sum(count(*)) OVER (ORDER BY part) - count(*) AS BIGINT) AS start FROM {numbered} GROUP BY 1, 2, 3"
    )
    columns = ", ".join(
        f'coalesce(max(size) FILTER (period = {period}), 0) AS "{prefix}rows", '
        + ", ".join(f"max({each}) FILTER (period = {period}) AS {prefix}{each}" for each in ("amount", "part", "start"))
        for period, prefix in enumerate(["", "prior_"])
    )
    parts = f"SELECT name, arg_min(value, period) AS value, {columns} FROM ({lists}) GROUP BY name"
    return f'FROM ({parts}) ORDER BY abs(amount) DESC, "rows" DESC, abs(prior_amount) DESC, prior_rows DESC, value'


def _require_tied(total: PeriodTotal, parts: Path, prefix: str, space: Workspace) -> None:
    """Raises Unproven unless the parts add up to what the proof says. Nothing is ever a balancing figure."""
    rows, amount = space.row(f'SELECT sum("{prefix}rows"), sum({prefix}amount) FROM {parquet(parts)}')
    found = Decimal(amount or 0)
    is_whole = found == total.amount and money.total([found, *total.rest.values()]) == (total.computed or 0)
    if int(rows or 0) != total.rows or not (is_whole or total.amount is None):
        raise Unproven("The parts do not add up to what was proved of the line, so they are not shown.")
