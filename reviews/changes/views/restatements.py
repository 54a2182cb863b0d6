"""The pages that show a version's effect on every filing, and what a revocation puts in doubt."""

from collections.abc import Callable, Iterator
from operator import attrgetter

from django import forms
from django.db.models import Count
from django.http import Http404, HttpRequest, HttpResponseBase
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.html import format_html

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.roles import Ability
from lineage_app.core.errors import WrongState
from lineage_app.core.web.listings import Column, Listing, render_page
from reviews.changes import queries
from reviews.changes.models import Candidate
from reviews.changes.restatements import doubts, results
from reviews.changes.restatements.grid import Grid, Period, Row
from reviews.changes.restatements.results import Restated
from reviews.changes.validation.outcomes import LineImpact
from reviews.filings.models import Filing
from reviews.filings.queries import visible_filings
from reviews.proposals.queries import find_proposal
from tieout_engine.errors import BadInput

NOT_MEASURED = "Not measured"


def restatement(request: HttpRequest, proposal_id: int, candidate_id: int | None = None) -> HttpResponseBase:
    reader = signed_in(request)
    candidate = queries.find_candidate(reader, proposal_id, candidate_id)
    if request.method == "POST":
        results.forget_unmeasured(candidate)
        return redirect(request.path)
    found = results.restatement_of(reader, candidate)
    if found.done < found.total and "lines-export" in request.GET:
        raise WrongState("Not every filing has been recomputed, so the export would not be whole.")
    grid = Grid(found, with_unmoved="all" in request.GET)
    titles = {each.filing.pk: each.filing.title for each in found.filings}
    columns = [
        Column("Line", lambda row: row.latest.label),
        Column("Code", lambda row: row.latest.code, is_shown=False),
        Column("Filing", lambda row: f"{titles[row.latest.filing]}, {row.latest.entity}"),
        *(each for period in grid.periods for each in _period_columns(request, candidate, period)),
        Column("Currency", lambda row: row.latest.currency_of_amount, is_shown=False),
    ]
    context = {
        "candidate": candidate,
        "restatement": found,
        "with_unmoved": "all" in request.GET,
        "moved": sum(bool(each.moved_count) for each in found.results),
        "unmeasured": sum(bool(each.unmeasured_count) for each in found.results) + len(found.stopped),
        "filings": _filings_listing(request, found.filings),
        "lines": Listing(request, "lines", "By line and period", grid, columns, page_size=25, empty="No line moves."),
    }
    return render_page(
        request, "changes/restatement.html", context, export_prefix=f"{candidate.proposal.kind}-{proposal_id}"
    )


def _filings_listing(request: HttpRequest, filings: list[Restated]) -> Listing:
    columns = [
        Column("Filing", lambda each: str(each.filing), link="filing"),
        Column("Signed as", lambda each: _standing(each.filing)),
        Column("Result", "state", "status"),
        Column("Lines", "result.line_count", "number"),
        Column("Moved", "result.moved_count", "number"),
        Column(NOT_MEASURED, "result.unmeasured_count", "number"),
        Column("Notes", lambda each: " ".join(each.notes)),
    ]
    # Without controls, so that no reason or assumption is cut short.
    empty = "No filing rests on this job."
    return Listing(request, "filings", "Filings", filings, columns, empty=empty, has_controls=False)


def _standing(filing: Filing) -> str:
    return filing.progress.signed_as.capitalize() or ("Draft amendment" if filing.amends_id else "Draft")


def _period_columns(request: HttpRequest, candidate: Candidate, period: Period) -> Iterator[Column]:
    """Yields a period's one column on the page, and the others that its export has."""
    may_read_rows = signed_in(request).can(Ability.READ_ROWS)

    def of_cell(read: Callable[[LineImpact], object]) -> Callable[[Row], object]:
        return lambda row: read(row.cells[period]) if period in row.cells else None

    def on_page(line: LineImpact) -> str:
        own_page, words = reverse("line", args=[line.filing, line.code]), line.in_words
        if line.difference is None:
            return format_html('<a href="{}" class="warning" title="{}">{}</a>', own_page, line.remark, NOT_MEASURED)
        filed = format_html('<a href="{}">{}</a>', own_page, words["before"])
        if not line.movement:
            return format_html('No change<small class="under">{}</small>', filed)
        moved = f"+{words['movement']}" if line.movement > 0 else words["movement"]
        if line.rows and may_read_rows:
            its_rows = candidate.restatement_url(line.filing, line.code)
            moved = format_html('<a href="{}">{}</a>', its_rows, moved)
        return format_html('<strong>{}</strong><small class="under">{} → {}</small>', moved, filed, words["after"])

    difference = of_cell(lambda line: NOT_MEASURED if line.difference is None else line.difference)
    yield Column(f"{period}: as filed", of_cell(attrgetter("before")), is_shown=False)
    yield Column(f"{period}: recomputed", of_cell(attrgetter("after")), is_shown=False)
    yield Column(str(period), difference, "figure", on_page=of_cell(on_page))
    yield Column(f"{period}: note", of_cell(attrgetter("remark")), is_shown=False)


def in_doubt(request: HttpRequest, proposal_id: int) -> HttpResponseBase:
    """Lists what rests on the runs that a revocation uncovers. Until it is made, the address gives its last day."""
    reader = signed_in(request)
    proposal = find_proposal(reader, proposal_id)
    if not proposal.candidates.exists():
        raise Http404(f"{proposal} is not about versions of jobs.")
    try:
        day = forms.DateField(required=False).clean(request.GET.get("last_day"))
    except forms.ValidationError as error:
        raise BadInput("Give a date such as 2026-09-30.", field="last_day") from error
    runs = doubts.runs_in_doubt(proposal, day)
    filings = doubts.filings_on_runs(runs).filter(pk__in=visible_filings(reader).values("pk"))
    lines = doubts.lines_on_runs(filings, runs)
    counts = dict(lines.order_by().values_list("filing").annotate(Count("pk")))
    filing_columns = [
        Column("Filing", str, link=""),
        Column("Signed as", _standing),
        Column("Lines in doubt", lambda filing: counts.get(filing.pk, 0), "number"),
    ]
    line_columns = [
        Column("Filing", lambda line: str(line.filing), sort="filing__period"),
        Column("Line", "label", link="", sort="position"),
        Column("Code", "code", "code"),
        Column("Filed", lambda line: line.filed, "figure", on_page=lambda line: line.scale.text(line.filed)),
    ]
    rows = lines.select_related("filing").order_by("filing__period", "filing", "position", "pk")
    listed = list(filings.select_related("progress"))
    context = {
        "proposal": proposal,
        "day": day,
        "filings": Listing(request, "filings", "Filings", listed, filing_columns, empty="No filing rests on them."),
        "lines": Listing(request, "lines", "Lines", rows, line_columns, search=["code", "filing__entity"]),
    }
    return render_page(request, "changes/in_doubt.html", context, export_prefix=f"proposal-{proposal.pk}-in-doubt")
