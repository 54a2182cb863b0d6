"""Reads the rows behind a line. Every read starts at `open_rows` or `open_many`, which check the reader."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import lru_cache, partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, Self

from lineage_app.accounts.limits import require_filing
from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.core.errors import WrongState
from lineage_app.core.web.exports import as_field, as_field_in_sql
from lineage_app.journal import actions as journal
from lineage_app.proofs.rows.engine import on_failure, workspace
from lineage_app.proofs.rows.pii_in_traces import with_current_pii
from lineage_app.proofs.rows.trusted_queries import column_names, run_query, stream_csv, stream_query
from lineage_app.snapshots.queries import derived_file
from tieout_engine import answers, money
from tieout_engine.backends import values
from tieout_engine.tables.contents import open_content
from tieout_engine.tags import TagKey
from tieout_engine.traces import Table, Trace
from tieout_engine.verdicts import Unproven

_SORT_KEYS = {"source": "file_row_number", "key": "TRY_CAST(key AS HUGEINT) {way}, key"}
# Columns that only some files have, with what stands in for each in the others.
_OPTIONAL = {"condition": "NULL", "before": "NULL", "after": "NULL", "fields": "CAST(NULL AS VARCHAR[])"}
_COLUMNS = f"source, _row, key, occurred_at, contribution, ordinal, {', '.join(map(values.name, _OPTIONAL))}"
_LAST_ROW = 2**62


class SourceRow(NamedTuple):
    source: str
    table: Table
    number: int  # in its snapshot, from 1
    key: str
    occurred_at: str | None
    contribution: Decimal | None
    position: int  # in its list, from 0
    # What left it out.
    condition: str | None
    # Where `contribution` is a change, the two contributions that it lies between.
    before: Decimal | None
    after: Decimal | None
    # Some of its table's columns, as text.
    fields: list[str | None] | None


class FieldValue(NamedTuple):
    name: str
    type: str
    text: str | None
    is_personal: bool
    is_masked: bool


class Subtotal(NamedTuple):
    rows: int
    amount: Decimal | None


def open_rows(
    answer: str,
    trace: Trace,
    *,
    reader: User,
    subject: Mapping[str, Any],
    subtotals: Mapping[str, Subtotal] | None = None,
) -> "SourceRows":
    """Returns the rows that an answer names. `subject` names them in the journal, and `subtotals` save a scan."""
    reader.require(Ability.READ_ROWS)
    require_filing(reader, subject.get("filing"))
    path, place = derived_file(answers.file_of(answer), "rows"), answers.place_of(answer)
    rows = SourceRows(path, answers.relation(answer, path), with_current_pii(trace), reader, subject, subtotals)
    return replace(rows, start=place.start) if place else rows


def open_many(trace: Trace, *, reader: User, subject: Mapping[str, Any]) -> "ManyRows":
    """Returns a reader of many answers at once, given a trace that has the sources of them all."""
    reader.require(Ability.READ_ROWS)
    require_filing(reader, subject.get("filing"))
    return ManyRows(with_current_pii(trace), reader, subject)


def has_key(table: Table) -> bool:
    """Returns whether its rows have an id. Other rows go by their number, which means nothing in another snapshot."""
    return table.is_keyed_among([field.name for field in table.fields] or table.tagged(TagKey.ROW_KEY))


@dataclass(frozen=True)
class SourceRows:
    """The rows behind a cell. It narrows, sorts, counts and slices, as a queryset does."""

    path: Path
    # SQL for the rows in that file.
    relation: str
    trace: Trace
    reader: User
    subject: Mapping[str, Any]
    subtotals: Mapping[str, Subtotal] | None = None
    # The first row's number in the file.
    start: int = 0
    source: str | None = None
    conditions: tuple[str, ...] = ()
    parameters: tuple[Any, ...] = ()
    order: str = ""

    def containing(self, text: str) -> Self:
        """Returns the rows that have the text in anything that a list shows, their system and dataset included."""
        own_columns = "if(fields IS NULL, NULL, _row + 1), array_to_string(fields, ' ')"
        parts = f'key, occurred_at, contribution, "before", "after", condition, {own_columns}'
        read_for = self.trace.read_for()
        sources = [
            key
            for key, table in self.trace.tables.items()
            if any(text.lower() in each.lower() for each in (table.namespace, table.name, read_for[key]))
        ]
        in_source = f"source IN ({', '.join(map(values.literal, sources)) or 'NULL'})"
        narrowed = self._where(f"({in_source} OR contains(lower(concat_ws(' ', {parts})), lower(?)))", text)
        return replace(narrowed, subject={**self.subject, "filter": text})

    def from_source(self, source: str) -> Self:
        return replace(self, source=source, subject={**self.subject, "source": source})

    def with_key(self, key: str) -> Self:
        """Ignores spaces around an id, which a pasted one or a padded column often has."""
        return self._where("trim(key) = trim(?)", key)

    def numbered(self, number: int) -> Self:
        return self._where("_row = ?", min(number, _LAST_ROW) - 1)

    def at(self, positions: Iterable[int]) -> Self:
        numbers = ", ".join(str(self.start + int(each)) for each in positions)
        return self._where(f"file_row_number IN ({numbers or 'NULL'})")

    def order_by(self, key: str, *tie_breakers: str) -> Self:
        way, name = "DESC" if key.startswith("-") else "ASC", key.lstrip("-")
        if name.isdecimal():  # one of `fields`
            first = f"TRY_CAST(fields[{int(name) + 1}] AS DOUBLE) {way}, fields[{int(name) + 1}]"
        else:
            first = _SORT_KEYS[name].format(way=way) if name in _SORT_KEYS else values.name(name)
        return replace(self, order=f"{first} {way}, file_row_number")

    def count(self) -> int:
        if (known := self._known_subtotals()) is not None:
            return sum(subtotal.rows for subtotal in known)
        return int(_cached_row(*self._query("count(*)"))[0])

    def total(self) -> Decimal | None:
        """Returns the sum of the contributions, or None where no row has one, as in a count or a ratio."""
        if (known := self._known_subtotals()) is not None:
            amounts = [subtotal.amount for subtotal in known if subtotal.amount is not None]
            return money.total(amounts) if amounts else None
        total: Decimal | None = _cached_row(*self._query("sum(contribution)"))[0]
        return total

    def __getitem__(self, page: slice) -> list[SourceRow]:
        if page.stop <= page.start:
            return []
        if self.conditions or self.order or (first := self._first_position()) is None:
            order = f"ORDER BY {self.order}" if self.order else ""
            query = self._query(_COLUMNS, f"{order} LIMIT {page.stop - page.start} OFFSET {page.start}")
            return list(self._rows(run_query(*query)))
        return list(self._where(f"file_row_number BETWEEN {first + page.start} AND {first + page.stop - 1}"))

    def __iter__(self) -> Iterator[SourceRow]:
        rows = stream_query(*self._query(f"{_COLUMNS}, file_row_number"), order=self.order)
        return self._rows(row[:-1] for row in rows)

    def has_same_rows(self, other: "SourceRows") -> bool:
        """Returns whether two lists have the same rows and contributions in the same order, by a hash of each."""
        amount = values.plain_number("CAST(contribution AS VARCHAR)", "INTEGER")
        summary = f"count(*), sum(hash(ordinal, source, _row, {amount}))"
        return self.relation == other.relation or _cached_row(*self._query(summary)) == _cached_row(
            *other._query(summary)
        )

    def record_export(self, **part: int) -> None:
        """Journals an export. Call it before the first row leaves, so that a download cut short is on record too."""
        facts = {**self.subject, "file": self.path.stem, "rows": self.count(), **part}
        journal.record("rows_exported", facts, actor=self.reader)

    def find(self, source: str, number: int) -> SourceRow | None:
        return next(iter(self.from_source(source).numbered(number)), None)

    def fields_of(self, row: SourceRow, *, unmask: bool = False) -> list[FieldValue]:
        """Returns the whole row from its snapshot. A column tagged `pii`, then or since, is read only to unmask it."""
        if unmask:
            self.reader.require(Ability.UNMASK)
        try:
            with workspace() as space, on_failure("The row could not be read from its snapshot."):
                content = open_content(row.table, space, verify=False, rows=range(row.number - 1, row.number))
                personal = [row.table.is_personal(name) for name in content.names]
                shown = [
                    "NULL" if personal[n] and not unmask else values.as_text(f"c{n}", kind)
                    for n, kind in enumerate(content.types)
                ]
                space.open_to_read([content.path])
                texts = space.row(f"SELECT {', '.join(shown)} FROM {content.relation} WHERE _row = {row.number - 1}")
        except (Unproven, OSError) as problem:
            raise WrongState("The row's snapshot is missing from the store, or damaged. Upload it again.") from problem
        columns = zip(content.names, content.types, texts, personal, strict=True)
        fields = [FieldValue(name, kind, text, hidden, hidden and not unmask) for name, kind, text, hidden in columns]
        if unmask and (unmasked := [field.name for field in fields if field.is_personal]):
            # The entry names the values, and never holds them.
            place = {"namespace": row.table.namespace, "dataset": row.table.name, "snapshot": row.table.snapshot}
            facts = {**self.subject, **place, "row": row.number, "columns": unmasked}
            journal.record("row_unmasked", facts, actor=self.reader)
        return fields

    def sizes_by_block(self, length: int) -> list[Decimal]:
        """Returns the total of the contributions without their signs, for each block of `length` rows."""
        query = self._query("sum(abs(contribution))", f"GROUP BY {_block(length)} ORDER BY {_block(length)}")
        return [Decimal(size or 0) for (size,) in run_query(*query)]

    def sizes_within(self, blocks: Iterable[int], length: int) -> dict[int, list[Decimal]]:
        """Returns each contribution without its sign, for some of the blocks."""
        wanted = self._where(f"{_block(length)} IN ({', '.join(map(str, map(int, blocks)))})")
        sizes = "list(coalesce(abs(contribution), 0) ORDER BY file_row_number)"
        return {row[0]: row[1] for row in run_query(*wanted._query(f"{_block(length)}, {sizes}", "GROUP BY 1"))}

    def _known_subtotals(self) -> list[Subtotal] | None:
        if self.subtotals is None or self.conditions:
            return None
        return [subtotal for source, subtotal in self.subtotals.items() if self.source in (None, source)]

    def _first_position(self) -> int | None:
        """Returns where the rows start if they lie side by side in the file, so that a page is a range of it."""
        if self.source is None or (self.subtotals is not None and list(self.subtotals) == [self.source]):
            return self.start
        first, last, count = _cached_row(*self._query("min(file_row_number), max(file_row_number), count(*)"))
        return int(first) if count and last - first + 1 == count else None

    def _where(self, condition: str, *parameters: object) -> Self:
        return replace(self, conditions=(*self.conditions, condition), parameters=(*self.parameters, *parameters))

    def _rows(self, found: Iterable[tuple[Any, ...]]) -> Iterator[SourceRow]:
        for source, row, *rest in found:
            yield SourceRow(source, self.trace.tables[source], row + 1, *rest)

    def _query(self, columns: str, tail: str = "") -> tuple[str, tuple[Any, ...]]:
        rows = self if self.source is None else self._where("source = ?", self.source)
        where = " AND ".join(rows.conditions) or "TRUE"
        return f"SELECT {columns} FROM ({self._masked()}) WHERE {where} {tail}", rows.parameters

    def _masked(self) -> str:
        """Returns SQL for the file without any id or time tagged `pii` since, so that no filter gives one away."""
        columns = []
        for column, tag, instead in (
            ("key", TagKey.ROW_KEY, "CAST(_row + 1 AS VARCHAR)"),
            ("occurred_at", TagKey.OCCURRED_AT, "NULL"),
        ):
            hidden = [key for key, table in self.trace.tables.items() if any(map(table.is_personal, table.tagged(tag)))]
            listed = ", ".join(map(values.literal, hidden))
            columns.append(f"if(source IN ({listed}), {instead}, {column}) AS {column}" if hidden else column)
        present = column_names(self.path)
        columns += [f"{instead} AS {values.name(name)}" for name, instead in _OPTIONAL.items() if name not in present]
        return f"SELECT * EXCLUDE (key, occurred_at), {', '.join(columns)} FROM {self.relation}"


@dataclass(frozen=True)
class ManyRows:
    """Reads the rows of many answers, with one query for all that share a file."""

    trace: Trace
    reader: User
    subject: Mapping[str, Any]

    def as_csv(self, names: Mapping[str, str], sources: Mapping[str, tuple[int, str]]) -> Iterator[bytes]:
        """Returns the rows of labelled answers as CSV, without a header. Another thread can read the pieces.

        A row has its label, the number and the name that `sources` has for its table's key, and then its own number,
        key, time and contribution.
        """
        labels, numbered = list(map(as_field, names)), dict(enumerate(names.values()))
        tables = values.relation_of(
            {"source": "VARCHAR", "number": "INTEGER", "dataset": "VARCHAR"},
            [(key, number, as_field(name)) for key, (number, name) in sources.items()],
        )
        texts = ", ".join(map(as_field_in_sql, ("key", "occurred_at")))
        columns = f"label, number, dataset, _row + 1, {texts}, contribution"
        files = []
        for (digest,), numbers in answers.by_files({number: [name] for number, name in numbered.items()}).items():
            rows = self._in_file(digest, partial(answers.relation_of_many, {n: numbered[n] for n in numbers}))
            lists = values.relation_of({"list": "INTEGER", "label": "VARCHAR"}, [(n, labels[n]) for n in numbers])
            joined = f"({rows._masked()}) JOIN {tables} USING (source) JOIN {lists} USING (list)"
            files.append(stream_csv(columns, joined, rows.path, order="list, file_row_number"))
        return chain.from_iterable(files)

    def matching(
        self, names: Mapping[int, str], narrow: Callable[[SourceRows], SourceRows] = lambda rows: rows
    ) -> dict[int, list[SourceRow]]:
        """Returns each numbered answer's rows, or those that `narrow` keeps, as by `SourceRows.with_key`."""
        found: dict[int, list[SourceRow]] = {number: [] for number in names}
        for (digest,), numbers in answers.by_files({number: [name] for number, name in names.items()}).items():
            rows = narrow(self._in_file(digest, partial(answers.relation_of_many, {n: names[n] for n in numbers})))
            for number, source, row, *rest in run_query(*rows._query(f"list, {_COLUMNS}", "ORDER BY file_row_number")):
                found[number].append(SourceRow(source, self.trace.tables[source], row + 1, *rest))
        return found

    def _in_file(self, digest: str, relation: Callable[[Path], str]) -> SourceRows:
        path = derived_file(digest, "rows")
        return SourceRows(path, relation(path), self.trace, self.reader, self.subject)


def _block(length: int) -> str:
    return f"ordinal // {length}"


@lru_cache(maxsize=1024)
def _cached_row(query: str, parameters: tuple[Any, ...]) -> tuple[Any, ...]:
    """Returns a query's one row, from a cache. A file is named by its content, so the answer never changes."""
    [row] = run_query(query, parameters)
    return row
