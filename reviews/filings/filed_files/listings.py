"""The tables that show what was read from a file. They answer a POST, so they have no controls."""

from django.http import HttpRequest
from django.utils.html import format_html

from lineage_app.core.web.listings import Column, Listing
from lineage_app.core.web.templatetags.display import amount
from reviews.filings.filed_files.comparison import MatchedLine
from reviews.filings.filed_files.definitions import Change
from reviews.filings.filed_files.previews import PreviewedLine
from reviews.filings.forms import selector_as_text


def values_listing(request: HttpRequest, lines: list[PreviewedLine]) -> Listing:
    def read_as(line: PreviewedLine) -> str:
        if line.value is None:
            return "Blank"
        return f"{line.value.amount:,} (a count)" if line.value.is_count else amount(line.value.amount)

    columns = [
        Column("Line", "definition.number"),
        Column("Caption", "definition.title"),
        Column("Code", "definition.code", "code"),
        Column("Line in the file", lambda line: line.value and f"{line.value.sheet} {line.value.line:,}", "figure"),
        Column("As written", "value.written", "figure"),
        Column("Read as ($)", read_as, "figure"),
    ]
    return Listing(request, "values", "Values read", lines, columns, has_controls=False)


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


def match_listing(request: HttpRequest, lines: list[MatchedLine]) -> Listing:
    columns = [
        Column("Line", "line.label", link="line"),
        Column("Code", "code", "code"),
        Column("In the filing ($)", lambda each: amount(each.line.filed) if each.line else "Blank", "figure"),
        Column("In the file ($)", lambda each: amount(each.value.amount) if each.value else "Blank", "figure"),
        Column("Difference ($)", lambda each: each.difference or None, "amount"),
        Column("Result", lambda each: "agrees" if each.agrees else "differs", "status"),
    ]
    return Listing(request, "matched", "The filing beside the file", lines, columns, has_controls=False)
