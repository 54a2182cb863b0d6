from django.contrib import messages
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.template.defaultfilters import filesizeformat
from django.urls import path, reverse
from django.views.decorators.http import require_POST

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.roles import Ability
from lineage_app.core.web.forms import refusals_shown_on
from lineage_app.core.web.listings import Column, Listing, render_page
from reviews.evidence.retention import files, queries
from reviews.evidence.retention.actions import policies
from reviews.evidence.retention.actions.expiries import propose_expiry, request_dry_run, why_not_proposable
from reviews.evidence.retention.forms import HoldForm, TermForm
from reviews.evidence.retention.models import DryRun, Hold, Part, Term
from reviews.proposals.forms import PlainReasonForm, ReasonForm


def retention(request: HttpRequest) -> HttpResponseBase:
    actor = signed_in(request).require(Ability.SET_POLICY if request.method == "POST" else Ability.READ_RETENTION)
    term = Term.current()
    form = TermForm(request.POST or None, initial=vars(term))
    if form.is_valid():
        with refusals_shown_on(form):
            messages.success(request, f"The policy is now {policies.set_term(**form.cleaned_data, actor=actor)}.")
            return redirect("retention")
    latest = queries.visible_dry_runs(actor).first()
    context = {
        "term": term,
        "form": form,
        **(_dry_run_context(request, latest) if latest else {}),
        "files_waiting": files.awaiting_removal().count(),
        "holds": _holds(request),
        "expiries": _expiries(request),
    }
    return render_page(request, "retention/retention.html", context)


def _holds(request: HttpRequest) -> Listing:
    reader = signed_in(request)

    def state(hold: Hold) -> str:
        if not hasattr(hold, "release"):
            return "In force"
        return f"Released by {hold.release.made_by} on {hold.release.made_at:%Y-%m-%d}: {hold.release.reason}"

    def release_page(hold: Hold) -> str | None:
        return None if hasattr(hold, "release") else reverse("release-hold", args=[hold.pk])

    columns = [
        Column("Hold", lambda hold: str(hold.pk), sort="id"),
        Column("On", "in_words", link="filing", sort="covers"),
        Column("Reason", "reason"),
        Column("Placed by", "made_by.username"),
        Column("Placed", "made_at", "time"),
        Column("State", state, sort="release__made_at"),
    ]
    if reader.can(Ability.HOLD_EVIDENCE):
        columns.append(Column("Action", lambda hold: "" if hasattr(hold, "release") else "Release", link=release_page))
    search = ["reason", "entity", "namespace", "job", "filing__title"]
    return Listing(request, "holds", "Legal holds", queries.visible_holds(reader), columns, search, 10, "None.")


def _expiries(request: HttpRequest) -> Listing:
    def removed(part: Part) -> Column:
        return Column(str(part.label), lambda each: each.expiry.removed.get(part, 0), "count")

    columns = [
        Column("Expiry", lambda each: str(each.expiry), link="", sort="id"),
        Column("State", lambda each: each.expiry.state, "status"),
        Column("Proposed by", "expiry.proposal.proposer.username"),
        Column("Approved by", "expiry.proposal.approved_by"),
        Column("Finished", "expiry.finished_at", "time"),
        *map(removed, (Part.FILINGS, Part.RUNS, Part.SNAPSHOTS)),
    ]
    rows = queries.visible_dry_runs(signed_in(request)).exclude(expiry=None)
    empty = "None yet. Nothing expires until a dry run has been proposed and approved."
    return Listing(request, "expiries", "Expiries", rows, columns, ["expiry__proposal__reason"], 10, empty)


def new_hold(request: HttpRequest) -> HttpResponseBase:
    actor = signed_in(request).require(Ability.HOLD_EVIDENCE)
    form = HoldForm(actor, request.POST or None)
    if form.is_valid():
        with refusals_shown_on(form):
            messages.success(request, f"{policies.place_hold(**form.cleaned_data, actor=actor)} is in force.")
            return redirect("retention")
    lede = "It takes effect at once, also on an expiry that is under way."
    context = {"form": form, "heading": "Place a legal hold", "lede": lede, "button": "Place it"}
    return render(request, "retention/hold.html", context)


def release_hold(request: HttpRequest, hold_id: int) -> HttpResponseBase:
    actor = signed_in(request).require(Ability.HOLD_EVIDENCE)
    hold, form = get_object_or_404(queries.visible_holds(actor), pk=hold_id), PlainReasonForm(request.POST or None)
    if form.is_valid():
        with refusals_shown_on(form):
            policies.release_hold(hold, **form.cleaned_data, actor=actor)
            messages.success(request, f"{hold} is released.")
            return redirect("retention")
    lede = "What it kept can go only after a new dry run, a proposal and an approval."
    context = {"form": form, "hold": hold, "heading": f"Release hold {hold.pk}", "lede": lede, "button": "Release it"}
    return render(request, "retention/release.html", context)


@require_POST
def new_dry_run(request: HttpRequest) -> HttpResponseBase:
    return redirect(request_dry_run(actor=signed_in(request)))


def dry_run(request: HttpRequest, dry_run_id: int) -> HttpResponseBase:
    actor = signed_in(request)
    if request.method == "POST":
        actor.require(Ability.PROPOSE_EXPIRY)
    shown = get_object_or_404(queries.visible_dry_runs(actor), pk=dry_run_id)
    form = ReasonForm(request.POST or None, request.FILES or None)
    if form.is_valid():
        with refusals_shown_on(form):
            return redirect(propose_expiry(shown, **form.arguments(), actor=actor))
    context = _dry_run_context(request, shown) | {"form": form, "filings": _filings(request, shown)}
    return render_page(request, "retention/dry_run.html", context)


def _dry_run_context(request: HttpRequest, shown: DryRun) -> dict[str, object]:
    columns = [
        Column("Evidence", "part.label"),
        Column("Due", "due", "count"),
        Column("Size", lambda each: filesizeformat(each.due_bytes) if each.due_bytes else "", "figure"),
        Column("Kept by holds", "held", "count"),
        Column("Size held", lambda each: filesizeformat(each.held_bytes) if each.held_bytes else "", "figure"),
    ]
    counts = Listing(request, "counts", "Past its term", shown.totals, columns, has_controls=False)
    return {"dry_run": shown, "counts": counts, "why_not": why_not_proposable(shown)}


def _filings(request: HttpRequest, shown: DryRun) -> Listing:
    held = set(shown.held_filings)
    columns = [
        Column("Report", "title", link=""),
        Column("Period", "period"),
        Column("Entity", "entity"),
        Column("In this dry run", lambda filing: "Held" if filing.pk in held else "Due"),
        Column("Evidence expired", "progress.expired_at", "time"),
    ]
    rows, empty = queries.filings_in(signed_in(request), shown), "No filing is past its term."
    return Listing(request, "filings", "Filings affected", rows, columns, ["title", "entity", "period"], empty=empty)


urlpatterns = [
    path("retention", retention, name="retention"),
    path("retention/new-hold", new_hold, name="new-hold"),
    path("retention/holds/<int:hold_id>/release", release_hold, name="release-hold"),
    path("retention/dry-runs", new_dry_run, name="new-dry-run"),
    path("retention/dry-runs/<int:dry_run_id>", dry_run, name="dry-run"),
]
