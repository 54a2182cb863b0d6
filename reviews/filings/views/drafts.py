"""The pages that type a draft's values and refresh it, and those that list its revisions."""

from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponseBase
from django.shortcuts import redirect, render

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.roles import Ability
from lineage_app.core.web.forms import refusals_shown_on
from lineage_app.core.web.listings import Column, Listing, render_page
from lineage_app.graph.models import Run
from reviews.filings import queries, revisions
from reviews.filings.actions.drafts import refresh_draft, set_values
from reviews.filings.definitions import Schedule
from reviews.filings.draft_forms import RefreshForm, ValuesForm
from reviews.filings.models import FiledLine, Filing
from reviews.filings.revisions import Revision
from tieout_engine.text import counted, quoted

LINES_A_PAGE = 100
MAX_RUNS_SHOWN = 50


def edit_values(request: HttpRequest, filing_id: int) -> HttpResponseBase:
    """Shows a field for each line on one page of a schedule, or for the one line that the address names."""
    actor = signed_in(request).require(Ability.PREPARE_FILINGS)
    queries.require_draft(filing := queries.find_filing(actor, filing_id))
    context: dict[str, Any] = {"filing": filing}
    if code := request.GET.get("line"):
        lines = [context.setdefault("line", queries.find_line(actor, filing_id, code))]
    else:
        schedule = _schedule(filing, request.GET.get("schedule"))
        page = Paginator(schedule.lines, LINES_A_PAGE).get_page(request.GET.get("page"))
        lines, context = _in_order(filing, list(page)), context | {"schedule": schedule, "page": page}
    form = ValuesForm(lines, request.POST if request.method == "POST" else None)
    if form.is_valid():
        with refusals_shown_on(form):
            typed = form.arguments()
            if count := len(typed["values"]) + len(typed["from_pipeline"]):
                set_values(filing, **typed, actor=actor)
            messages.success(request, f"Saved {counted(count, 'line')}." if count else "No value was changed.")
            return redirect(lines[0] if code else request.get_full_path())
    return render(request, "filings/edit_values.html", context | {"form": form})


def _schedule(filing: Filing, code: str | None) -> Schedule:
    for schedule in filing.form.schedules:
        if code in (None, schedule.code):
            return schedule
    raise Http404(f"Filing {filing.pk} has no schedule {quoted(code)}.")


def _in_order(filing: Filing, codes: list[str]) -> list[FiledLine]:
    lines = {line.code: line for line in filing.lines.filter(code__among=codes).with_statuses()}
    return [lines[code] for code in codes]


def refresh(request: HttpRequest, filing_id: int) -> HttpResponseBase:
    actor = signed_in(request).require(Ability.PREPARE_FILINGS)
    queries.require_draft(filing := queries.find_filing(actor, filing_id))
    form = RefreshForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        with refusals_shown_on(form):
            refresh_draft(filing, **form.cleaned_data, actor=actor)
            return redirect(filing)
    lede = (
        "It will rest on the latest runs, and on the report as it is defined now. Values that agree with the pipeline "
        "move with it. Adjustments, explanations and review marks stay, except where their line changes."
    )
    context = {"form": form, "heading": "Refresh this draft", "lede": lede, "button": "Refresh it", "back": filing}
    return render(request, "proposals/form.html", context)


def revision_list(request: HttpRequest, filing_id: int) -> HttpResponseBase:
    filing = queries.find_filing(signed_in(request), filing_id)
    columns = [
        Column("Revision", "number", "count", link=""),
        Column("What", _what, link=""),
        Column("Values changed", lambda each: len(each.changed), "count"),
        Column("By", lambda each: str(each.made_by or "Tieout")),
        Column("When", "made_at", "time"),
    ]
    listing = Listing(request, "revisions", "Revisions", revisions.revisions_of(filing)[::-1], columns)
    context = {"filing": filing, "listing": listing}
    return render_page(request, "filings/revisions.html", context, export_prefix=filing.export_prefix)


def _what(revision: Revision) -> str:
    label, number = str(revision.cause.label), revision.stated.proposal
    return label.replace(" ", f" {number} ") if number else label


def revision(request: HttpRequest, filing_id: int, number: int) -> HttpResponseBase:
    reader = signed_in(request)
    shown = revisions.find_revision(filing := queries.find_filing(reader, filing_id), number)
    columns = [
        Column("Code", "line.code", "code", link="line"),
        Column("Schedule", "line.definition.schedule"),
        Column("Line", "line.label"),
        Column("Before", "before_text", "figure"),
        Column("After", "after_text", "figure"),
    ]
    changes = revisions.changes_in(shown)
    context = {
        "filing": filing,
        "revision": shown,
        "what": _what(shown),
        "changes": Listing(request, "changes", "Values", changes, columns, empty="No value changed."),
        "runs": {
            heading: Run.objects.named(ids[:MAX_RUNS_SHOWN]).select_related("job").order_by("pk")
            for heading, ids in (("Runs taken up", shown.new_runs), ("Runs left", shown.dropped_runs))
            if ids
        },
        "lapsed": [] if filing.progress.pending else list(revisions.lapsed_since(reader, shown)),
    }
    return render_page(request, "filings/revision.html", context, export_prefix=f"{filing.export_prefix}-{number}")
