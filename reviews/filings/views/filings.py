"""The pages that create, discard and replay a filing, and the table of filings."""

from typing import Any

from django.contrib import messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.roles import Ability
from lineage_app.core.web.forms import refusals_shown_on
from lineage_app.core.web.kept_forms import get_kept_form
from lineage_app.core.web.listings import Column, Listing, render_page
from lineage_app.graph.aliases import find_dataset
from lineage_app.graph.writers import successful_writes
from lineage_app.proofs.replays.queries import visible_replays
from lineage_app.proofs.replays.views import replay_listing
from reviews.filings import queries
from reviews.filings.actions.filings import WouldReplace, create_unless_replacing, discard_draft, replay_filing
from reviews.filings.draft_forms import FilingForm
from reviews.filings.models import ATTESTED, Filing, Report
from reviews.filings.tasks.line_proofs import is_being_replayed
from reviews.proposals.forms import PlainReasonForm
from tieout_engine.checks.periods import period_of
from tieout_engine.sql.fingerprint import ENTITY, PERIOD
from tieout_engine.verdicts import Status

SOURCE_COLUMNS = [
    Column("System", "table.namespace"),
    Column("Dataset", "table.name", link=lambda source: reverse("dataset", args=[source.table.dataset_pk])),
    Column("Kind of source", "kind"),
    Column("Declared by", "declared_by"),
    Column("Completeness", "completeness"),
    Column("Snapshot", "table.snapshot", "hash"),
]


def filings_listing(request: HttpRequest, filings: QuerySet[Filing]) -> Listing:
    columns = [
        Column("Report", "title", link=""),
        Column("Period", "period", "day"),
        Column("Entity", "entity"),
        Column("Weakest line", lambda each: next((status for status in Status if getattr(each, status)), ""), "status"),
        Column("Lines proven", lambda each: f"{each.proven} of {each.line_count}", sort="proven"),
        Column("Sign-off", _sign_off, "status", sort="progress__signed_as"),
        Column("Note", _note, sort="is_replaced"),
    ]
    rows = queries.with_status_counts(filings).select_related("progress", "discard").order_by("-period", "-id")
    search = ["title", "entity", "period", "progress__signed_as", "revision_note"]
    return Listing(request, "filings", "Filings", rows, columns, search, 10, "No filings yet.")


def _sign_off(filing: Any) -> str:
    unsigned = "Discarded" if hasattr(filing, "discard") else "Replaced" if filing.is_replaced else "Draft"
    return str(filing.progress.signed_as.capitalize() or unsigned)


def _note(filing: Any) -> str:
    if filing.progress.expired_at:
        return "Evidence expired"
    if filing.is_replaced and filing.progress.signed_as:
        return "Replaced by a later filing"
    return "" if filing.is_replaced else str(filing.revision_note)


def _in_progress(report: Report, suggested: dict[str, Any]) -> Filing | None:
    """Returns the unfinished filing for the entity and period that the form suggests."""
    entity, period = suggested.get("entity"), period_of({PERIOD: suggested.get("period", "")})
    latest = queries.latest_unreplaced(report, entity, period) if entity and period else None
    return latest if latest and latest.progress.signed_as != ATTESTED else None


def _last_run_for(report: Report) -> dict[str, str]:
    """Returns the period and entity that the pipeline last ran for, which is nearly always what is filed next."""
    dataset = next((find_dataset(line.dataset) for line in report.lines if line.dataset), None)
    write = successful_writes(dataset).first() if dataset else None
    stated = write.run.parameters if write else {}
    found = {"period": stated.get(PERIOD, "")[:10], "entity": stated.get(ENTITY, "")}
    return {name: value for name, value in found.items() if value}


def discard(request: HttpRequest, filing_id: int) -> HttpResponseBase:
    actor = signed_in(request).require(Ability.PREPARE_FILINGS)
    draft, form = queries.find_filing(actor, filing_id), PlainReasonForm(request.POST or None)
    if form.is_valid():
        with refusals_shown_on(form):
            discard_draft(draft, **form.cleaned_data, actor=actor)
            return redirect(draft)
    lede = "It can then not be signed, and leaves every queue. It stays to be read. This cannot be undone."
    context = {"form": form, "heading": "Discard this draft", "lede": lede, "button": "Discard it", "back": draft}
    return render(request, "proposals/form.html", context)


def new_filing(request: HttpRequest, slug: str) -> HttpResponseBase:
    actor = signed_in(request).require(Ability.PREPARE_FILINGS)
    report = get_object_or_404(Report, slug=slug)
    copied = request.GET.get("amends") or request.GET.get("like", "")
    earlier = queries.find_filing(actor, int(copied)) if copied.isdecimal() and len(copied) < 19 else None
    if earlier:
        initial = {"entity": earlier.entity, "period": earlier.period, "rounding": earlier.rounding}
        latest = queries.latest_unreplaced(report, earlier.entity, earlier.period)
        is_starting = "amends" in request.GET and not request.POST and not get_kept_form(request)
        if is_starting and latest and latest.pk > earlier.pk:
            messages.info(request, "That filing has an amendment already. This is it.")
            return redirect(latest)
    else:
        last = queries.visible_filings(actor).filter(report=report).values("entity", "rounding").last()
        initial = dict(last or {}) | _last_run_for(report)
    form = FilingForm(report, request.POST or None, initial=initial, is_copy=bool(earlier))
    in_progress = None if earlier else _in_progress(report, initial)
    if form.is_valid():
        with refusals_shown_on(form):
            typed: dict[str, Any] = form.cleaned_data | {"like": earlier}
            agreed = typed.pop("replaces") or (earlier.pk if earlier else None)
            try:
                return redirect(create_unless_replacing(report, **typed, may_replace=agreed, actor=actor))
            except WouldReplace as refusal:
                in_progress = refusal.filing
                raise
    context = {"report": report, "form": form, "earlier": earlier, "in_progress": in_progress}
    return render(request, "filings/new_filing.html", context)


def filing_replays(request: HttpRequest, filing_id: int) -> HttpResponseBase:
    person = signed_in(request)
    filing = queries.find_filing(person, filing_id)
    if request.method == "POST":
        replay_filing(filing, actor=person)
        return redirect("filing-replays", filing_id)
    context = {
        "filing": filing,
        "listing": replay_listing(request, visible_replays(person).filter(run__among=filing.run_ids())),
        "is_under_way": is_being_replayed(filing),
    }
    return render_page(request, "replays/replays.html", context, export_prefix=filing.export_prefix)
