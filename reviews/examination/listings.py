"""The tables of the examiner's pages."""

from collections.abc import Callable
from decimal import Decimal
from typing import Any

from django.http import HttpRequest
from django.urls import reverse

from lineage_app.accounts.authentication import signed_in
from lineage_app.core.web.listings import Column, Listing, Style
from lineage_app.core.web.templatetags.display import float_text
from lineage_app.journal import actions as journal
from lineage_app.proofs.rows.queries import SourceRow, SourceRows, has_key
from reviews.examination.outcomes import ShownColumn, Topic
from reviews.examination.row_lists import RowList
from reviews.examination.transactions import ReachedLine
from reviews.filings.models import FiledLine
from tieout_engine.sql.parser import folded
from tieout_engine.tags import TagKey

_AMOUNTS = {"left-out": "Amount", "moved": "Change"}


def amount_column(
    title: str, name: str, line: FiledLine | None, link: Callable[[Any], str | None] | None = None
) -> Column:
    """Returns a column of a line's numbers, with their unit in its heading. Without a line, the unit is not known."""
    unit = (line.scale.prefix or line.scale.suffix).strip() if line else ""
    style: Style = "amount" if line is None or line.is_amount else "number"
    return Column(f"{title} ({unit})" if unit else title, name, style, link)


def of_rows(request: HttpRequest, listed: RowList) -> list[Listing]:
    """Returns one table, or where the rows come with their own columns, one for each dataset that has any."""

    def its_page(row: SourceRow) -> str:
        name = f"hop-{row.source}" if listed.kind == "reached" and row.table.hop else listed.name
        return reverse("listed-row", args=[listed.line.filing_id, listed.line.code, name, row.source, row.number])

    def listing(name: str, caption: str, rows: SourceRows, columns: list[Column]) -> Listing:
        if rows.total() is not None:
            columns.append(amount_column(_AMOUNTS.get(listed.kind, "Contribution"), "contribution", listed.in_terms_of))
        return Listing(request, name, caption, rows, columns, empty="No rows.", on_export=SourceRows.record_export)

    if not listed.columns:
        columns = [
            Column("System", "table.namespace", sort="source"),
            Column("Dataset", "table.name", sort="source"),
            Column("Id", "key", "code", link=its_page),
            Column("Time", "occurred_at"),
        ]
        if listed.kind == "moved":
            columns += [amount_column(each.capitalize(), each, listed.line) for each in ("before", "after")]
        if hits := listed.hits:
            columns.append(Column("Hits", lambda row: hits[row.position], "count"))
        return [listing("rows", _caption(listed), listed.rows, columns)]
    found: list[Listing] = []
    for source, shown in listed.columns.items():
        if not (rows := listed.rows.from_source(source)).count():
            continue
        columns = [Column("Row", "number", "count", link=its_page, sort="source")]
        table = rows.trace.tables[source]
        if has_key(table) and not table.tagged(TagKey.ROW_KEY) <= {folded(each.name) for each in shown}:
            columns.append(Column("Id", "key", "code"))
        columns += [_own_column(number, each) for number, each in enumerate(shown)]
        if listed.kind == Topic.LEFT_OUT:
            has_sql = listed.step and listed.step.hop and listed.step.hop.sql
            columns.append(
                Column("Condition not met", "condition", "code") if has_sql else Column("Reason", "condition")
            )
        found.append(listing(f"rows{len(found) or ''}", table.name, rows, columns))
    return found


def _caption(listed: RowList) -> str:
    """Returns the table's caption. It also names the exported file, so a sample's says how to draw it again."""
    sample = listed.sample
    return f"{sample}, {sample.get_method_display().lower()}, seed {sample.seed}" if sample else listed.title


def _own_column(number: int, shown: ShownColumn) -> Column:
    def value(row: SourceRow) -> Decimal | str | None:
        text = row.fields[number] if row.fields else None
        return Decimal(text) if text and shown.is_decimal else text

    def without_noise(row: SourceRow) -> str | None:
        return float_text(row.fields[number] if row.fields else None)

    style: Style = "amount" if shown.is_decimal else "text"
    return Column(shown.name, value, style, sort=str(number), on_page=without_noise if shown.is_float else None)


def of_reached(
    request: HttpRequest, key: str, reached: list[ReachedLine], *, caption: str = "Lines reached"
) -> Listing:
    def its_page(each: ReachedLine) -> str:
        return reverse("source-row", args=[each.line.filing_id, each.line.code, each.row.source, each.row.number])

    def contribution(each: ReachedLine) -> str:
        return "–" if each.row.contribution is None else each.line.scale.text(each.row.contribution)

    def record(selected: list[ReachedLine]) -> None:
        journal.record("rows_exported", {"transaction": key, "rows": len(selected)}, actor=signed_in(request))

    columns = [
        Column("Report", "line.filing.title", link="line.filing"),
        Column("Entity", "line.filing.entity"),
        Column("Period", "line.filing.period"),
        Column("Line", "line.label", link="line"),
        Column("Status", "line.proof.status", "status"),
        Column("Source", "row.name"),
        Column("Contribution", "row.contribution", "figure", on_page=contribution),
        Column("Row", "row.number", "count", link=its_page),
    ]
    if any(each.row.key != key for each in reached):
        columns.insert(6, Column("Its id there", "row.key", "code"))
    columns.append(Column("Currency", lambda each: each.line.filing.currency * each.line.is_amount, is_shown=False))
    note = Column("Note", "line.revision_note")
    if any(map(note.value_of, reached)):
        columns.append(note)
    empty = "It flows into no line whose rows can be listed."
    return Listing(request, "reached", caption, reached, columns, empty=empty, on_export=record)
