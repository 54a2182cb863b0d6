"""One row's page, whichever of a line's lists it is in."""

from django.http import Http404, HttpRequest, HttpResponseBase
from django.shortcuts import render
from django.urls import reverse
from django.utils.cache import add_never_cache_headers
from django.utils.html import format_html

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.roles import Ability
from lineage_app.core.web.listings import Column, Listing
from lineage_app.core.web.templatetags.display import float_text
from lineage_app.graph.name_lookup import as_query
from lineage_app.proofs.rows.queries import FieldValue, SourceRow, SourceRows, has_key
from reviews.filings import queries
from reviews.filings.models import FiledLine
from tieout_engine.names import Name


def source_row(request: HttpRequest, filing_id: int, code: str, source: str, number: int) -> HttpResponseBase:
    reader = signed_in(request).require(Ability.READ_ROWS)
    shown = queries.find_line(reader, filing_id, code)
    if (rows := queries.source_rows(reader, shown)) is None:
        raise Http404("This line's rows cannot be reached.")
    return row_page(request, shown, rows, source, number)


def row_page(
    request: HttpRequest, line: FiledLine, rows: SourceRows, source: str, number: int, *, among: object = None
) -> HttpResponseBase:
    """Shows a row. Only a POST unmasks it, so that following a pasted address discloses nothing."""
    if (row := rows.find(source, number)) is None:
        raise Http404("This row is not one of the line's.")
    fields = rows.fields_of(row, unmask=request.method == "POST")
    columns = [Column("Column", "name", "code"), Column("Value", _value), Column("Type", "type", "code")]
    context = {
        "line": line,
        "row": row,
        "among": among,
        "fields": Listing(request, "fields", "Its columns", fields, columns, has_controls=False),
        "has_masked": any(field.is_masked for field in fields),
        "is_unmasked": any(field.is_personal and not field.is_masked for field in fields),
        "is_keyed": has_key(row.table),
        "source": line.proof.steps.by_key.get(source),
        "forward": None if row.table.hop else forward_address(row),
    }
    response = render(request, "filings/source_row.html", context)
    add_never_cache_headers(response)
    return response


def _value(field: FieldValue) -> str:
    if field.is_masked or field.text is None:
        return format_html('<span class="muted">{}</span>', "Personal data, masked" if field.is_masked else "Empty")
    if field.type == "DOUBLE":
        return format_html('<span title="Stored as {}">{}</span>', field.text, float_text(field.text))
    return field.text


def forward_address(row: SourceRow) -> str:
    query = {"key": row.key, **as_query(Name(row.table.namespace, row.table.name))}
    if not has_key(row.table):
        query |= {"key": str(row.number), "snapshot": row.table.snapshot}
    return reverse("transaction", query=query)
