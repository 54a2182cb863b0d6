"""The list of findings, and the pages that show, assign and comment on one."""

from django.contrib import messages
from django.forms import Form
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.roles import Ability
from lineage_app.core.web.forms import refusals_shown_on
from lineage_app.core.web.listings import Column, Listing, render_page
from lineage_app.findings import actions
from lineage_app.findings.forms import AssignmentForm, CommentForm
from lineage_app.findings.models import Finding, State
from lineage_app.findings.queries import find_finding, visible_findings
from lineage_app.ingest.gaps import queries as gaps
from reviews.signoff.blockers import filings_blocked_by


def finding_list(request: HttpRequest) -> HttpResponseBase:
    state = request.GET.get("state") or State.OPEN.value
    columns = [
        Column("Finding", Finding.get_kind_display, link="", sort="kind"),
        Column("About", "subject", link=lambda finding: finding.address),
        Column("What is wrong", "message"),
        Column("Owner", lambda each: str(each.owner or each.stated_owner), sort="owner__username"),
        Column("Closed", "closed_at", "time") if state == State.CLOSED else Column("Due", "due_on", "day"),
    ]
    if state == State.OPEN:
        blocked = filings_blocked_by(Finding.objects.all(), signed_in(request))
        columns.append(Column("Filings blocked", lambda each: len(blocked.get(each.pk, ())), "count"))
        columns.append(Column("Late", lambda each: "overdue" if each.is_overdue else "", "status", sort="due_on"))
    columns += [Column("Id", "pk", is_shown=False), Column("Opened", "opened_at", "time", is_shown=False)]
    findings, caption = visible_findings(signed_in(request), state=state), f"{state.capitalize()} findings"
    if request.GET.get("owner") == "nobody":
        findings, caption = findings.filter(owner=None), f"{caption} without an owner"
    search = ["kind", "subject", "message", "run__run_id", "owner__username", "stated_owner"]
    listing = Listing(request, "findings", caption, findings, columns, search, empty=f"No finding is {state}.")
    return render_page(request, "pages/findings.html", {"listing": listing, "state": state, "states": State.values})


def finding(request: HttpRequest, finding_id: int) -> HttpResponseBase:
    return _page(request, find_finding(signed_in(request), finding_id))


@require_POST
def assign(request: HttpRequest, finding_id: int) -> HttpResponseBase:
    actor = signed_in(request).require(Ability.ASSIGN_FINDINGS)
    shown = find_finding(actor, finding_id)
    form = AssignmentForm(shown, request.POST)
    if form.is_valid():
        with refusals_shown_on(form):
            shown = actions.assign_finding(shown, **form.cleaned_data, actor=actor)
            whose = f"is in the queue of {shown.owner}" if shown.owner else "has no owner"
            messages.success(request, f"{shown} {whose}, and is due on {shown.due_on}.")
            return redirect(shown)
    return _page(request, shown, assignment=form)


@require_POST
def comment(request: HttpRequest, finding_id: int) -> HttpResponseBase:
    actor = signed_in(request).require(Ability.COMMENT)
    shown, form = find_finding(actor, finding_id), CommentForm(request.POST)
    if form.is_valid():
        actions.comment_on(shown, **form.cleaned_data, actor=actor)
        return redirect(f"{shown.get_absolute_url()}#comments")
    return _page(request, shown, comment_form=form)


def _page(request: HttpRequest, shown: Finding, **forms: Form) -> HttpResponseBase:
    context = {
        "finding": shown,
        "blocked": filings_blocked_by(Finding.objects.filter(pk=shown.pk), signed_in(request)).get(shown.pk),
        "lines_at_risk": gaps.lines_at_risk([shown])[shown] if shown.kind in gaps.KINDS else [],
        "waivers": list(shown.waivers.select_related("proposal__proposer").order_by("pk")),
        "comments": shown.comments.select_related("made_by"),
        "comment_form": CommentForm(),
        "assignment": AssignmentForm(shown),
    }
    return render(request, "pages/finding.html", context | forms)
