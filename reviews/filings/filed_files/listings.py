"""The tables that show what was read from a file. They answer a POST, so they are paged by the form's buttons."""

from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any

from django.core.paginator import Paginator
from django.http import HttpRequest
from django.utils.html import format_html, format_html_join

from lineage_app.core.web.listings import Column, Listing
from reviews.filings.filed_files.comparison import MatchedLine
from reviews.filings.filed_files.definitions import DefinitionPreview
from reviews.filings.filed_files.forms import KIND
from reviews.filings.filed_files.previews import PreviewedLine
from reviews.filings.filed_files.serializers import PAGE_SIZE
from reviews.filings.line_cells import PERCENTAGE, kind_in_words, selector_as_text
from reviews.filings.line_changes import Change
from tieout_engine import money
from tieout_engine.report_lines import Line
from tieout_engine.text import shortened

KINDS = ("amount", "count", "ratio", PERCENTAGE, "text")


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


def changes_table(request: HttpRequest, preview: DefinitionPreview) -> dict[str, Any]:
    missing = preview.coverage.missing

    def change_in_words(change: Change) -> str:
        words = format_html("<strong>{}</strong> {}", change.kind.capitalize(), shortened(change.differences, 200))
        return "None" if change.kind == "same" else words

    def kind(change: Change) -> str:
        line, own = change.line, kind_in_words(change.line)
        if change.kind == "removed":
            return own.capitalize()
        others = format_html_join("", "<option>{}</option>", ((each,) for each in KINDS if each != own))
        select = '<select name="{}" aria-label="Kind of {}"><option value="">{}</option>{}</select>'
        return format_html(select, KIND + line.code, line.code, own, others)

    def cell(change: Change) -> str:
        line = change.line
        if line.dataset is None:
            return "Typed"
        named = [line.dataset.name, line.column, selector_as_text(line.where)]
        return shortened(" · ".join(filter(None, named)), 200)

    shows: dict[str, tuple[str, Callable[[Change], bool]]] = {
        "proposed": ("Proposed as counts, percentages or text", lambda each: each.line.code in preview.proposed_kinds),
        "all": ("All lines", lambda each: True),
        "changed": ("New, changed or removed", lambda each: each.kind != "same"),
        "missing": ("Without a row", lambda each: each.line.code in missing),
    }
    if not preview.proposed_kinds:
        del shows["proposed"]
    if (show := request.POST.get("show", "")) not in shows:
        show = next(iter(shows)) if len(preview.changes) > PAGE_SIZE else "all"
    columns = [
        Column("Change", change_in_words),
        Column("Schedule", lambda each: ", ".join(place.schedule for place in each.line.places)),
        Column("Line", lambda each: f"{each.line.number} {each.line.form_column}".strip()),
        Column("Caption", lambda each: f"{each.line.title} {each.line.column_title}", on_page=_caption),
        Column("Code", "line.code", "code"),
        Column("Kind", kind),
        Column("Cell", cell, "code"),
        Column("In the latest run", lambda each: missing.get(each.line.code, "Found" if each.line.dataset else "")),
    ]
    table = paged(request, "changes", "Lines read", list(filter(shows[show][1], preview.changes)), columns)
    return table | {"show": show, "shows": {name: label for name, (label, _) in shows.items()}}


def _caption(change: Change) -> str:
    """Returns the end of a caption, which is what tells its line from those around it."""
    own = shortened(change.line.title.rpartition(" > ")[2], 160)
    return f"{own}: {shortened(change.line.column_title, 80)}" if change.line.column_title else own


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
