"""Reads a line's breakdown by a column or by entity: its parts, the prior period's, and the rest of its value."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from decimal import Decimal
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

from django.urls import reverse
from django.utils import timezone

from lineage_app.accounts.limits import require_unlimited
from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.core.errors import NotAllowed, NotFound, WrongState
from lineage_app.graph.name_lookup import as_query, as_shown
from lineage_app.journal import actions as journal
from lineage_app.journal.models import Entry
from lineage_app.proofs.rows.engine import on_failure, workspace
from lineage_app.proofs.rows.pii_in_traces import with_current_pii
from lineage_app.proofs.rows.trusted_queries import run_query, stream_query
from lineage_app.snapshots.queries import derived_file
from reviews.examination import entity_parts, movements, studies
from reviews.examination.outcomes import BY_ENTITY, Grouping, Outcome, PeriodTotal, Topic
from reviews.filings import queries
from reviews.filings.models import FiledLine
from tieout_engine import money
from tieout_engine.answers import Place
from tieout_engine.backends import values
from tieout_engine.errors import BadInput
from tieout_engine.names import Name
from tieout_engine.sql.parser import folded
from tieout_engine.tables.contents import open_content
from tieout_engine.text import quoted
from tieout_engine.traces import Table
from tieout_engine.verdicts import Status, Unproven

UNMASKED = "breakdown_unmasked"
# For so long, whoever unmasked a breakdown can page through it and open its rows.
UNMASKED_FOR = timedelta(minutes=15)


class Masked(NotAllowed):
    def __init__(self, column: str) -> None:
        super().__init__(
            f"A breakdown by {quoted(column)} would show personal data, or which rows share it. "
            "A reader who is cleared can unmask it, and that is journalled."
        )


class Part(NamedTuple):
    """The rows that have one value in the column, in this period and in the prior one."""

    name: str
    value: str | None
    rows: int
    amount: Decimal | None
    part: int | None
    start: int | None
    prior_rows: int | None
    prior_amount: Decimal | None
    prior_part: int | None
    prior_start: int | None
    change: Decimal | None


@dataclass(frozen=True)
class Parts:
    """A breakdown's parts, of which there can be millions. It narrows, sorts, counts and slices, as a queryset does."""

    relation: str
    conditions: tuple[str, ...] = ()
    parameters: tuple[str, ...] = ()
    order: str = ""

    @classmethod
    def in_file(cls, path: Path, totals: list[PeriodTotal]) -> Self:
        """A part that one period lacks has zero there, unless that period has no amounts or is not compared."""
        now, then = (
            f"coalesce({name}, 0)" if number < len(totals) and totals[number].amount is not None else "NULL"
            for number, name in enumerate(["amount", "prior_amount"])
        )
        rows = "prior_rows" if totals[1:] else "NULL"
        columns = f"* REPLACE ({now} AS amount, {then} AS prior_amount, {rows} AS prior_rows), {now} - {then} AS change"
        return cls(f"(SELECT {columns}, file_row_number FROM {values.parquet(path)})")

    def in_this_period(self) -> Self:
        return self._where('"rows" > 0')

    def containing(self, text: str) -> Self:
        return self._where("contains(lower(concat_ws(' ', value, amount, prior_amount)), lower(?))", text)

    def named(self, name: str) -> Part | None:
        return next(iter(self._where("name = ?", name)[0:1]), None)

    def order_by(self, key: str, *tie_breakers: str) -> Self:
        way, name = "DESC" if key.startswith("-") else "ASC", values.name(key.lstrip("-"))
        return replace(self, order=f"TRY_CAST({name} AS DOUBLE) {way}, {name} {way}, file_row_number")

    def count(self) -> int:
        [(count,)] = run_query(*self._query("count(*)"))
        return int(count)

    def extent(self, *columns: str) -> tuple[Decimal, Decimal]:
        """Returns the lowest and the highest number in some columns. Zero lies between them."""
        listed = ", ".join(map(values.name, columns))
        [ends] = run_query(*self._query(f"min(least({listed}, 0)), max(greatest({listed}, 0))"))
        return Decimal(ends[0] or 0), Decimal(ends[1] or 0)

    def __getitem__(self, page: slice) -> list[Part]:
        tail = f"ORDER BY {self.order or 'file_row_number'} LIMIT {max(page.stop - page.start, 0)} OFFSET {page.start}"
        return [Part(*row) for row in run_query(*self._query("* EXCLUDE (file_row_number)", tail))]

    def __iter__(self) -> Iterator[Part]:
        return (Part(*row[:-1]) for row in stream_query(*self._query("*"), order=self.order))

    def _where(self, condition: str, *parameters: str) -> Self:
        return replace(self, conditions=(*self.conditions, condition), parameters=(*self.parameters, *parameters))

    def _query(self, columns: str, tail: str = "") -> tuple[str, tuple[str, ...]]:
        where = " AND ".join(self.conditions) or "TRUE"
        return f"SELECT {columns} FROM {self.relation} WHERE {where} {tail}", self.parameters


class Step(NamedTuple):
    """One figure on the way from the parts to the filed value."""

    title: str
    amount: Decimal | None
    prior_amount: Decimal | None


@dataclass
class Breakdown:
    reader: User
    line: FiledLine
    table: Table
    by: Grouping
    outcome: Outcome
    prior: FiledLine | None
    # Why there is no prior period beside it.
    no_prior: str
    # The id of the journal entry by which the reader unmasked it.
    unmasked: int | None = None

    @cached_property
    def parts(self) -> Parts:
        return Parts.in_file(derived_file(self.outcome.files["parts"].answer, "parts"), self.outcome.totals)

    @property
    def total(self) -> PeriodTotal:
        return self.outcome.totals[0]

    @property
    def is_by_entity(self) -> bool:
        return self.by.dataset == BY_ENTITY

    @property
    def side(self) -> str:
        return self.line.proof.cell.sides[self.by.side - 1].name.lower() if self.by.side else ""

    @property
    def steps(self) -> list[Step]:
        """Returns the parts' total, all else that the line holds, and last its value. There are none without a sum."""
        if self.total.amount is None:
            return []
        now, *earlier = map(self._figures, filter(None, [self.line, self.prior]), self.outcome.totals)
        then = earlier[0] if earlier else {}
        *_, last = now
        titles = [*(title for title in now | then if title != last), last]
        return [Step(each, now.get(each, money.ZERO), then.get(each, money.ZERO) if then else None) for each in titles]

    @property
    def address(self) -> str:
        if self.is_by_entity:
            return address_by_entity(self.line, self.by.side)
        asked = {"column": self.by.column, "side": self.by.side, "unmasked": self.unmasked}
        return page_address(self.line, self.table, **asked)

    def list_name(self, part: Part, *, is_prior: bool = False) -> str | None:
        """Returns the name of the list of a part's rows, if it has any. `row_lists` reads it."""
        if not (part.prior_rows if is_prior else part.rows):
            return None
        by, unmasked = self.by, f"-u{self.unmasked}" if self.unmasked else ""
        return f"part-{by.dataset}-{by.column.encode().hex()}-{by.side}-{part.name}{'-prior' * is_prior}{unmasked}"

    def answer_of(self, part: Part, *, is_prior: bool) -> str | None:
        number, start, rows = (
            (part.prior_part, part.prior_start, part.prior_rows) if is_prior else (part.part, part.start, part.rows)
        )
        if number is None or start is None or not rows:
            return None
        return Place(number, start, rows).answer_in(self.outcome.files["rows"].answer)

    def record_export(self, count: int) -> None:
        """Journals an export, without the filter, which could name a personal value."""
        facts = {**_facts(self.line, self.table, self.by.column), "list": "breakdown", "rows": count}
        journal.record("rows_exported", facts, actor=self.reader)

    def _figures(self, line: FiledLine, total: PeriodTotal) -> dict[str, Decimal]:
        if total.amount is None:
            return {}
        figures = {"The parts": total.amount, **dict(sorted(total.rest.items()))}
        if self.by.side:
            return figures | {f"All rows of the {self.side}": total.computed or money.ZERO}
        figures |= {title: amount for title, amount in movements.after_computed(line).items() if amount}
        return figures | {"Filed": line.filed_or_zero}


def page_address(line: FiledLine, table: Table, **asked: object) -> str:
    query = as_query(Name(table.namespace, table.name)) | {name: str(each) for name, each in asked.items() if each}
    return reverse("breakdown", args=[line.filing_id, line.code], query=query)


def address_by_entity(line: FiledLine, side: int = 0) -> str:
    query = {"by": "entity"} | ({"side": str(side)} if side else {})
    return reverse("breakdown", args=[line.filing_id, line.code], query=query)


def tables_of(line: FiledLine) -> list[Table]:
    """Returns each dataset that the line is made from, once, with its personal columns as they are tagged today."""
    queries.require_traced(line)
    if line.definition.dataset is None:
        raise WrongState("This line is typed in, so it has no rows to break down.")
    return list({table.dataset_pk: table for table in with_current_pii(line.proof.trace).tables.values()}.values())


def find_table(line: FiledLine, name: Name) -> Table:
    tables = tables_of(line)
    for table in tables:
        if name in (own := Name(table.namespace, table.name), as_shown(own)):
            return table
    sources = "; ".join([f"{quoted(each.name)} in {quoted(each.namespace)}" for each in tables if each.ending][:10])
    missing = f"The line does not come from {quoted(name.name)} in {quoted(name.namespace)}."
    raise NotFound(f"{missing} Its sources are {sources}." if sources else f"{missing} It has no trace.")


def columns_of(table: Table, *, wanted: str = "") -> list[str]:
    """Returns a table's declared columns, or its snapshot's if it declares none or lacks the one that is wanted."""
    declared = [field.name for field in table.fields]
    if not declared or (wanted and folded(wanted) not in map(folded, declared)):
        with suppress(Unproven, OSError), workspace() as space, on_failure("Its snapshot cannot be read."):
            return open_content(table, space, verify=False, rows=range(0)).names
    return declared


def breakdown_of(
    reader: User, line: FiledLine, table: Table, column: str, *, side: int = 0, unmasked: int | None = None
) -> Breakdown:
    """Returns the breakdown. Raises InProgress, Masked, or WrongState with the reason why there can be none.

    `unmasked` is what `unmask` returned. It counts only for that reader, and only for a while.
    """
    reader.require(Ability.READ_ROWS)
    column = _checked_column(line, table, column, side)
    unmasked = unmasked if unmasked and _is_unmasked(reader, unmasked, _facts(line, table, column)) else None
    states = [
        each for each in with_current_pii(line.proof.trace).tables.values() if each.dataset_pk == table.dataset_pk
    ]
    if not unmasked and any(each.is_personal(column) for each in states):
        raise Masked(column)
    by = Grouping(table.dataset_pk, column, side, is_unmasked=bool(unmasked))
    return _studied(reader, line, table, by, *_prior(reader, line), unmasked)


def breakdown_by_entity(reader: User, line: FiledLine, *, side: int = 0) -> Breakdown:
    """Returns a parent's line by the entity whose runs gave each part. It raises as `breakdown_of` does."""
    reader.require(Ability.READ_ROWS)
    if not (tables := tables_of(line)) or not entity_parts.other_entities(line):
        raise WrongState("No other entity's run gives this line an amount, so it has no parts by entity.")
    if not entity_parts.is_within_limit(line, reader):
        require_unlimited(reader)
    _check_side(line, side)
    prior, no_prior = _prior(reader, line)
    if prior and not entity_parts.is_within_limit(prior, reader):
        prior, no_prior = None, "The prior period's line has parts from entities that your access does not cover."
    return _studied(reader, line, tables[-1], Grouping(BY_ENTITY, "entity", side), prior, no_prior)


def _studied(
    reader: User,
    line: FiledLine,
    table: Table,
    by: Grouping,
    prior: FiledLine | None,
    no_prior: str,
    unmasked: int | None = None,
) -> Breakdown:
    outcome = studies.outcome_for_lines(reader, Topic.BREAKDOWN, [line, *filter(None, [prior])], by=by)
    if outcome.is_masked:
        raise Masked(by.column)
    if prior and outcome.no_prior:
        no_prior = f"The filing for {prior.filing.period} is not compared. {outcome.no_prior}"
        prior = None
    return Breakdown(reader, line, table, by, outcome, prior, no_prior, unmasked)


def unmask(reader: User, line: FiledLine, table: Table, column: str) -> int:
    """Journals that the reader unmasks a breakdown, and returns the entry's id. It names the column, and no value."""
    reader.require(Ability.UNMASK)
    return journal.record(UNMASKED, _facts(line, table, _checked_column(line, table, column)), actor=reader)


def _check_side(line: FiledLine, side: int) -> None:
    if side > len(line.proof.cell.sides):
        raise BadInput("This line is not a ratio with such a side.", field="side")


def _checked_column(line: FiledLine, table: Table, column: str, side: int = 0) -> str:
    """Returns the column as its table spells it."""
    _check_side(line, side)
    known = columns_of(table, wanted=column)
    if found := next((each for each in known if folded(each) == folded(column)), None):
        return found
    if not known:
        raise WrongState(f"The snapshot of {quoted(table.name)} cannot be read, so its columns are not known.")
    listed = ", ".join(map(quoted, known[:30]))
    raise BadInput(f"{quoted(table.name)} has no column {quoted(column)}. It has {listed}.", field="column")


def _prior(reader: User, line: FiledLine) -> tuple[FiledLine | None, str]:
    if (prior := movements.prior_line(reader, line)) is None:
        return None, movements.why_no_prior(reader)
    if prior.filing.progress.expired_at:
        return None, f"The evidence of the filing for {prior.filing.period} has expired."
    if prior.proof.status == Status.PENDING:
        return None, f"The filing for {prior.filing.period} is still being traced."
    return prior, ""


def _facts(line: FiledLine, table: Table, column: str) -> dict[str, Any]:
    place = {"namespace": table.namespace, "dataset": table.name, "columns": [column]}
    return {"filing": line.filing_id, "line": line.code, **place}


def _is_unmasked(reader: User, entry_id: int, facts: dict[str, Any]) -> bool:
    recent = Entry.objects.filter(kind=UNMASKED, actor=reader, received_at__gte=timezone.now() - UNMASKED_FOR)
    if (
        not reader.can(Ability.UNMASK)
        or (entry := recent.filter(pk=entry_id).select_related("payload").first()) is None
    ):
        return False
    stated = json.loads(entry.payload.content)
    return all(stated.get(name) == value for name, value in facts.items())
