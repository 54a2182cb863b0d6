from decimal import Decimal

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.roles import Ability
from lineage_app.common import money
from lineage_app.rows.verdicts import Status
from lineage_app.web.forms import refusals_shown_on
from lineage_app.web.listings import Column, Listing, Style, render_page
from reviews.filings import actions, queries
from reviews.filings.forms import FilingForm
from reviews.filings.models import MAX_LINES, FiledLine, Filing, Report


def filings_listing(request: HttpRequest, filings: QuerySet[Filing]) -> Listing:
    columns = [
        Column("Report", "title", link=""),
        Column("Period", "period"),
        Column("Entity", "entity"),
        Column("Weakest line", lambda each: next(status for status in Status if getattr(each, status)), "status"),
        Column("Lines proven", lambda each: f"{each.proven} of {each.line_count}", sort="proven"),
        Column("Created", "created_at", "time"),
        Column("Note", lambda each: "Replaced by a later filing" if each.is_replaced else "", sort="is_replaced"),
    ]
    rows = queries.with_status_counts(filings).order_by("-period", "-id")
    return Listing(request, "filings", "Filings", rows, columns, ["title", "entity", "period"], 10, "No filings yet.")


def filing(request: HttpRequest, filing_id: int) -> HttpResponseBase:
    reader = signed_in(request)
    shown = queries.find_filing(reader, filing_id)
    lines = list(shown.brief_lines)
    columns = [
        Column("Line", "definition.number"),
        Column("Caption", "definition.title"),
        Column("Code", "code", "code"),
        Column(str(shown.period), lambda line: money.in_units(line.filed, shown.unit), _style(shown), link=""),
    ]
    if prior := queries.prior_filing(reader, shown):
        columns += _prior_columns(shown, prior)
    columns.append(Column("Status", "proof.status", "status"))
    if not any(line.definition.number for line in lines):
        columns.pop(0)
    statuses = [line.proof.status for line in lines]
    context = {
        "filing": shown,
        "lines": Listing(request, "lines", f"{shown}, {shown.unit_in_words}", lines, columns, page_size=MAX_LINES),
        "counts": [(status, statuses.count(status)) for status in reversed(Status) if status in statuses],
        "is_pending": Status.PENDING in statuses,
    }
    return render_page(request, "filings/filing.html", context)


def _style(shown: Filing) -> Style:
    return "amount" if shown.rounding < 1 else "number"


def _prior_columns(shown: Filing, prior: Filing) -> list[Column]:
    before = {line.code: line for line in prior.lines.all()}

    def value(line: FiledLine) -> Decimal | None:
        return money.in_units(before[line.code].filed, shown.unit) if line.code in before else None

    def link(line: FiledLine) -> str | None:
        return before[line.code].get_absolute_url() if line.code in before else None

    return [Column(f"Prior: {prior.period}", value, _style(shown), link)]


def new_filing(request: HttpRequest, slug: str) -> HttpResponseBase:
    actor = signed_in(request, able_to=Ability.PREPARE_FILINGS)
    report = get_object_or_404(Report, slug=slug)
    last = queries.visible_filings(actor).filter(report=report).values("entity", "rounding").last()
    form = FilingForm(report, request.POST or None, initial=last)
    if form.is_valid():
        with refusals_shown_on(form):
            return redirect(actions.create_filing(report, **form.filing, actor=actor))
    return render(request, "filings/new_filing.html", {"report": report, "form": form})
