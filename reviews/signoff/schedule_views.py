"""The page that gives a report's schedules their people, and the marking of a whole schedule."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.roles import Ability
from lineage_app.core.web.forms import refusals_shown_on
from lineage_app.core.web.listings import Column, Listing, render_page
from reviews.filings.models import Report
from reviews.filings.queries import find_filing
from reviews.proposals.models import ProposalKind
from reviews.proposals.queries import visible_proposals
from reviews.signoff.actions import line_reviews
from reviews.signoff.actions.assignments import assign_schedules
from reviews.signoff.forms import AssignmentForm
from reviews.signoff.schedules import find_schedule, people_of, schedule_address
from tieout_engine.text import counted


def assignments(request: HttpRequest, slug: str) -> HttpResponseBase:
    reader = signed_in(request)
    if request.method == "POST":
        reader.require(Ability.ASSIGN_SCHEDULES)
    report = get_object_or_404(Report.objects.defer("definition"), slug=slug)
    rows = people_of(report)
    form = AssignmentForm([row.schedule for row in rows], request.POST or None)
    if form.is_valid():
        with refusals_shown_on(form):
            if proposal := assign_schedules(report, **form.cleaned_data, actor=reader):
                return redirect(proposal)
            messages.success(request, "Saved. It holds for every filing that is not yet signed.")
            return redirect("assignments", slug)
    columns = [
        Column("Schedule", "schedule", "code"),
        Column("Title", "title", is_shown=any(row.title for row in rows)),
        Column("Lines", "lines", "count"),
        Column("Preparer", "assignment.preparer.username"),
        Column("Reviewer", "assignment.reviewer.username"),
        Column("Since", "assignment.made_at", "time"),
    ]
    waiting = visible_proposals(reader, state="open", kind=ProposalKind.REASSIGNMENT)
    context = {
        "report": report,
        "form": form,
        "people": Listing(request, "people", "Schedules", rows, columns, page_size=100, empty="It has no schedules."),
        "waiting": waiting.filter(about=report.get_absolute_url()),
    }
    return render_page(request, "signoff/assignments.html", context)


@require_POST
def tick_schedule(request: HttpRequest, filing_id: int, schedule: str) -> HttpResponseBase:
    actor = signed_in(request).require(Ability.REVIEW_FILINGS)
    filing = find_filing(actor, filing_id)
    shown = find_schedule(filing, schedule)
    marked = line_reviews.tick_schedule(filing, shown, digest=request.POST.get("digest", ""), actor=actor)
    messages.success(request, f"You have marked {counted(marked, 'line')} as reviewed.")
    return redirect(schedule_address(filing_id, shown.code))
