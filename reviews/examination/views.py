"""The pages of a line's rows, movement and samples, of a transaction, and of the versions behind a filing."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import redirect, render
from django.urls import path, reverse
from django.utils.cache import add_never_cache_headers

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.roles import Ability
from lineage_app.core.errors import NotFound, WrongState
from lineage_app.core.web.forms import refusals_shown_on
from lineage_app.core.web.listings import Column, Listing, render_page
from lineage_app.core.web.serializer_forms import SerializerForm
from lineage_app.graph.aliases import find_dataset
from lineage_app.graph.models import Dataset
from lineage_app.graph.name_lookup import name_in_query
from reviews.examination import (
    actions,
    breakdown_views,
    comment_views,
    comments,
    listings,
    movements,
    row_lists,
    transactions,
)
from reviews.examination.outcomes import Transaction
from reviews.examination.serializers import NewSampleSerializer
from reviews.examination.studies import InProgress
from reviews.examination.waterfall import Waterfall
from reviews.filings import queries
from reviews.filings.models import FiledLine
from reviews.filings.steps import HopStep, Steps
from reviews.filings.views.rows import row_page
from tieout_engine import money
from tieout_engine.tags import TagKey
from tieout_engine.text import quoted
from tieout_engine.traces import Trace
from tieout_engine.verdicts import CellProof, Status, Verdict


class SampleForm(SerializerForm):
    serializer = NewSampleSerializer


def row_list(request: HttpRequest, filing_id: int, code: str, list_name: str) -> HttpResponseBase:
    line = _line(request, filing_id, code)
    try:
        listed = row_lists.find(signed_in(request), line, list_name)
    except (InProgress, WrongState) as obstacle:
        return _not_ready(request, obstacle, "Finding the rows", line)
    tables = listings.of_rows(request, listed)
    context: dict[str, Any] = {"line": line, "listed": listed, "tables": tables, "total": listed.rows.total()}
    if listed.step:
        context["hidden_columns"] = any(table.tag(TagKey.PII) for table in listed.rows.trace.tables.values())
    context |= {table.name: table for table in tables}
    response = render_page(request, "examination/row_list.html", context, export_prefix=line.export_prefix)
    if listed.breakdown and listed.breakdown.unmasked:
        add_never_cache_headers(response)
    return response


def listed_row(
    request: HttpRequest, filing_id: int, code: str, list_name: str, source: str, number: int
) -> HttpResponseBase:
    line = _line(request, filing_id, code)
    try:
        listed = row_lists.find(signed_in(request), line, list_name)
    except (InProgress, WrongState) as obstacle:
        return _not_ready(request, obstacle, "Finding the row", line)
    return row_page(request, line, listed.rows, source, number, among=listed)


def movement(request: HttpRequest, filing_id: int, code: str) -> HttpResponseBase:
    reader, line = signed_in(request), _line(request, filing_id, code)
    to_comment_on = comments.movement_on_line(reader, line)
    try:
        moved = movements.movement_of(reader, line)
    except (InProgress, WrongState) as obstacle:
        return _not_ready(request, obstacle, "Why it moved", line, **comment_views.comment_context(to_comment_on))
    context = comment_views.comment_context(to_comment_on, bars=moved.largest_bars if moved else "")
    context |= {"line": line, "movement": moved, "no_prior": movements.why_no_prior(reader)}
    if moved:
        waterfall = Waterfall(moved)
        columns = [
            Column("Step", "title", link=lambda entry: entry.address),
            Column("Cause", "cause_label"),
            Column("Rows", "rows", "number"),
            replace(listings.amount_column("Change", "amount", line), on_page=lambda entry: entry.shown),
            listings.amount_column("Running total", "running", line),
        ]
        context["waterfall"] = waterfall
        context["by_cause"] = {cause: money.without_noise(each, line.filed) for cause, each in moved.by_cause.items()}
        context["bars"] = Listing(request, "bars", "Movement", waterfall.entries, columns)
    return render_page(request, "examination/movement.html", context, export_prefix=line.export_prefix)


def samples(request: HttpRequest, filing_id: int, code: str) -> HttpResponseBase:
    line, form = _line(request, filing_id, code), SampleForm(request.POST or None)
    if form.is_valid():
        with refusals_shown_on(form):
            return redirect(actions.draw_sample(line, **form.cleaned_data, actor=signed_in(request)))
    columns = [
        Column("Sample", str, link="", sort="pk"),
        Column("Method", lambda sample: sample.get_method_display(), sort="method"),
        Column("Size", "size", "count"),
        Column("Seed", "seed", "code"),
        Column("Drawn by", "drawn_by.username"),
        Column("When", "drawn_at", "time"),
    ]
    search, empty = ["seed", "method", "drawn_by__username"], "None has been drawn from this line."
    drawn = Listing(request, "samples", "Samples drawn", row_lists.samples_of(line), columns, search, empty=empty)
    context = {"line": line, "form": form, "samples": drawn}
    return render_page(request, "examination/samples.html", context, export_prefix=line.export_prefix)


def transaction(request: HttpRequest) -> HttpResponseBase:
    reader = signed_in(request).require(Ability.READ_ROWS)
    source = name_in_query(request.GET, Dataset)
    wanted = Transaction(request.GET.get("key", ""), *source, request.GET.get("snapshot", ""))
    context: dict[str, Any] = {"wanted": wanted}
    if wanted.name and not reader.is_limited and not find_dataset(source):
        raise NotFound(f"The address names a dataset that is not known: {quoted(wanted.name)}.")
    if wanted.key:
        try:
            journey = transactions.journey(reader, wanted)
        except (InProgress, WrongState) as obstacle:
            return _not_ready(request, obstacle, "Following the transaction", None)
        context["reached"] = listings.of_reached(request, wanted.key, journey.reached)
        columns = [
            Column("Report", "filing.title", link="filing"),
            Column("Entity", "filing.entity"),
            Column("Period", "filing.period"),
            Column("Line", "label", link=""),
            Column("Status", "proof.status", "status"),
            Column("Why", "proof.reason"),
            Column("Note", "revision_note"),
        ]
        caption = "Lines that it may also have reached"
        context["unknown"] = Listing(request, "unknown", caption, journey.unknown, columns)
    return render_page(request, "examination/transaction.html", context, export_prefix=wanted.key[:60])


def _line(request: HttpRequest, filing_id: int, code: str) -> FiledLine:
    return queries.find_line(signed_in(request).require(Ability.READ_ROWS), filing_id, code)


def _not_ready(
    request: HttpRequest, obstacle: InProgress | WrongState, title: str, line: FiledLine | None, **more: Any
) -> HttpResponseBase:
    if isinstance(obstacle, WrongState):
        context = {"title": title, "line": line, "reason": obstacle.message, **more}
        return render(request, "examination/not_ready.html", context, status=obstacle.status)
    return render(request, "examination/not_ready.html", {"title": title, "line": line, "underway": obstacle})


def versions(request: HttpRequest, filing_id: int) -> HttpResponseBase:
    reader = signed_in(request)
    filing = queries.find_filing(reader, filing_id)
    lines = list(filing.lines.numbers().with_statuses().prefetch_related("proof__trace_document"))
    traces = {line.proof.trace_document_id: line.proof.trace for line in lines}
    runs, cut_short = _runs_behind(traces.values()), {pk for pk, trace in traces.items() if _is_cut_short(trace)}

    def page_of(name: str, pk: int | None) -> str | None:
        return reverse(name, args=[pk]) if pk and not reader.is_limited else None

    def its_proposal(run: HopStep) -> str | None:
        return page_of("proposal", run.approval.proposal_id if run.approval else None)

    columns = [
        Column("Job", "hop.job", link=lambda run: page_of("job", run.hop.job_pk)),
        Column("Version", "hop.declared_version", "code"),
        Column("Fingerprint", "hop.fingerprint", "hash"),
        Column("Run ended", "hop.ended_at", "time", link=lambda run: page_of("run", run.hop.run_pk)),
        Column("Approval", lambda run: "approved" if run.approval else "unapproved", "status"),
        Column("Approved by", "approval.approved_by", link=its_proposal),
        Column("Approved", "approval.approved_at", "time"),
        Column("Given", _when_given),
        Column("Run", "hop.run_id", is_shown=False),
        Column("Proposal", "approval.proposal_id", is_shown=False),
    ]
    if any(run.hop.runs for run in runs):
        columns.insert(3, Column("Runs", "run_count", "count"))
    if any(run.retired_at for run in runs):
        columns.insert(1, Column("Job today", "job_state", "status"))
    context = {
        "filing": filing,
        "runs": Listing(request, "runs", "Versions that ran", runs, columns, empty="No run has been traced."),
        "unapproved": sum(not run.approval for run in runs),
        "ratified": sum(run.approval.is_ratified for run in runs if run.approval),
        "cut_short": [line for line in lines if line.proof.trace_document_id in cut_short],
        "is_pending": any(line.proof.status == Status.PENDING for line in lines),
    }
    return render_page(request, "examination/versions.html", context, export_prefix=filing.export_prefix)


def _runs_behind(traces: Iterable[Trace]) -> list[HopStep]:
    """Returns each run on the traces once, with today's approval. Those that have none come first."""
    whole = Trace({key: table for trace in traces for key, table in trace.tables.items()})
    runs = Steps(whole, CellProof(Verdict(Status.PENDING))).with_approvals().runs
    return sorted(runs, key=lambda run: run.approval is not None)


def _is_cut_short(trace: Trace) -> bool:
    return not trace.tables or any(table.ending and not table.ending.is_source for table in trace.tables.values())


def _when_given(run: HopStep) -> str:
    if run.approval is None:
        return ""
    return "After the run" if run.approval.is_ratified else "Before the run"


_LINE = "filings/<int:filing_id>/lines/<str:code>"
urlpatterns = [
    *comment_views.urlpatterns,
    path("filings/<int:filing_id>/versions", versions, name="filing-versions"),
    path(f"{_LINE}/lists/<slug:list_name>", row_list, name="row-list"),
    path(f"{_LINE}/lists/<slug:list_name>/<slug:source>/<int:number>", listed_row, name="listed-row"),
    path(f"{_LINE}/movement", movement, name="movement"),
    path(f"{_LINE}/breakdown", breakdown_views.breakdown, name="breakdown"),
    path(f"{_LINE}/samples", samples, name="samples"),
    path("transactions", transaction, name="transaction"),
]
