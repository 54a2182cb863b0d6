"""The tables that show what was read from a file. They answer a POST, so they are paged by the form's buttons."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from django.core.paginator import Paginator
from django.http import HttpRequest
from django.utils.html import format_html

from lineage_app.core.web.listings import Column, Listing
from reviews.filings.filed_files.comparison import MatchedLine
from reviews.filings.filed_files.definitions import Change
from reviews.filings.filed_files.previews import PreviewedLine
from reviews.filings.forms import selector_as_text
from tieout_engine import money
from tieout_engine.report_lines import Line
from tieout_engine.text import shortened

PAGE_SIZE = 100


def paged(request: HttpRequest, name: str, caption: str, rows: list[Any], columns: Sequence[Column]) -> dict[str, Any]:
    """Returns the context of `filed_files/paged_table.html`: the rows that have the text to find, a page at a time."""
    if wanted := request.POST.get("find", "").strip().casefold():
        searched = [column for column in columns if column.title in ("Line", "Caption", "Code", "Schedule")]
        rows = [row for row in rows if any(wanted in str(column.value_of(row)).casefold() for column in searched)]
    page = Paginator(rows, PAGE_SIZE).get_page(request.POST.get("page"))
    return {"listing": Listing(request, name, caption, list(page), columns, has_controls=False), "page": page}


def _written(value: Decimal | str | None, line: Line, currency: str) -> str:
    if isinstance(value, Decimal):
        return line.scale(money.CENT, currency, value).text(value, exact=True)
    return shortened(value or "Blank", 200)


def values_table(request: HttpRequest, lines: list[PreviewedLine], currency: str) -> dict[str, Any]:
    def read_as(line: PreviewedLine) -> str:
        if line.value and line.value.is_count:
            return f"{line.value.filed:,} (a count)"
        return _written(line.value.filed if line.value else None, line.definition, currency)

    columns = [
        Column("Line", "definition.number"),
        Column("Caption", "definition.title"),
        Column("Code", "definition.code", "code"),
        Column("Line in the file", lambda line: line.value and f"{line.value.sheet} {line.value.line:,}", "figure"),
        Column("As written", lambda line: line.value and shortened(line.value.written, 200), "figure"),
        Column("Read as", read_as, "figure"),
    ]
    # Blank lines come last.
    return paged(request, "values", "Values read", sorted(lines, key=lambda line: line.value is None), columns)


def changes_listing(request: HttpRequest, changes: list[Change]) -> Listing:
    def kind(change: Change) -> str:
        return "None" if change.kind == "same" else format_html("<strong>{}</strong>", change.kind.capitalize())

    columns = [
        Column("Change", kind),
        Column("Line", "line.number"),
        Column("Caption", "line.title"),
        Column("Code", "line.code", "code"),
        Column("Namespace", "line.dataset.namespace"),
        Column("Dataset", "line.dataset.name"),
        Column("Column", "line.column", "code"),
        Column("Row", lambda change: selector_as_text(change.line.where), "code"),
    ]
    return Listing(request, "changes", "Lines read", changes, columns, has_controls=False)


def match_table(request: HttpRequest, lines: list[MatchedLine], currency: str) -> dict[str, Any]:
    def written(each: MatchedLine, value: Decimal | str | None) -> str:
        return _written(value, each.line.definition, currency)

    columns = [
        Column("Line", "line.label", link="line"),
        Column("Code", "code", "code"),
        Column("In the filing", lambda each: written(each, each.line.value), "figure"),
        Column("In the file", lambda each: written(each, each.value.filed if each.value else None), "figure"),
        Column("Difference", lambda each: written(each, each.difference) if each.difference else "", "figure"),
        Column("Result", lambda each: "agrees" if each.agrees else "differs", "status"),
    ]
    return paged(request, "matched", "The filing beside the file", lines, columns)
