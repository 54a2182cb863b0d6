"""A filing's page, which looks like the form."""

from collections.abc import Callable
from decimal import Decimal
from typing import Any

from django.http import HttpRequest, HttpResponseBase

from lineage_app.accounts.authentication import signed_in
from lineage_app.core.web.listings import Column, Listing, Style, render_page
from reviews.filings import queries
from reviews.filings.definitions import MAX_LINES
from reviews.filings.models import FiledLine, Filing
from reviews.signoff import queries as signoff
from reviews.signoff.blockers import blockers_of
from tieout_engine import money
from tieout_engine.verdicts import Status


def filing(request: HttpRequest, filing_id: int) -> HttpResponseBase:
    reader = signed_in(request)
    shown = queries.find_filing(reader, filing_id)
    lines = list(shown.lines.with_values().with_statuses())
    columns = [
        Column("Line", "definition.number"),
        Column("Caption", "definition.title"),
        Column("Code", "code", "code"),
        period_column(str(shown.period), shown, lambda line: line),
    ]
    if prior := queries.earlier_filings(reader, shown).first():
        before = {line.code: line for line in prior.lines.numbers()}
        columns.append(period_column(f"Prior: {prior.period}", shown, lambda line: before.get(line.code)))
    columns.append(Column("Status", "proof.status", "status"))
    if any(line.since_signing for line in lines):
        columns.append(Column("Since signing", lambda line: (line.since_signing or line.proof).status, "status"))
    if not any(line.definition.number for line in lines):
        columns.pop(0)
    statuses = [line.proof.status for line in lines]
    context = {
        "filing": shown,
        "lines": Listing(
            request, "lines", f"{shown.title}, {shown.unit_in_words}", lines, columns, page_size=MAX_LINES
        ),
        "counts": [(status, statuses.count(status)) for status in reversed(Status) if status in statuses],
        "signoff": {
            "signatures": list(shown.signatures.all()),
            "next": signoff.next_meaning(shown),
            "blockers": blockers_of(shown, reader=reader),
            "is_replaced": queries.has_been_replaced(shown),
        },
        "overturned": [line for line in lines if line.since_signing and line.since_signing.is_overturned_by_engine],
        "is_pending": Status.PENDING in statuses,
        "has_unproven": Status.RECORDED in statuses or Status.BROKEN in statuses,
    }
    return render_page(request, "pages/filing.html", context, export_prefix=shown.export_prefix)


def style_of(shown: Filing) -> Style:
    return "amount" if shown.rounding < 1 else "number"


def period_column(title: str, shown: Filing, line_of: Callable[[Any], FiledLine | None]) -> Column:
    """Returns a column of one period's filed values, in the unit of `shown`. Each links to its line."""

    def value(row: Any) -> Decimal | None:
        if (line := line_of(row)) is None or line.filed is None:
            return None
        return money.in_units(line.filed, shown.unit) if line.is_amount else line.filed

    def link(row: Any) -> str | None:
        return line.get_absolute_url() if (line := line_of(row)) else None

    return Column(title, value, style_of(shown), link)
