"""The pages of a filing's ties, a report's mapping and its trial balances, and the forms that change them."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.roles import Ability
from lineage_app.core.web.exports import csv_response
from lineage_app.core.web.forms import refusals_shown_on, set_currency
from lineage_app.core.web.listings import render_page
from lineage_app.formats.ledger.mappings import as_rows
from reviews.filings.ledger import effects, listings, queries
from reviews.filings.ledger.actions import mappings, trial_balances, typed_balances
from reviews.filings.ledger.forms import MappingForm, TieForm, TrialBalanceForm
from reviews.filings.models import Report
from reviews.filings.queries import DEFINITION, find_filing, find_line, latest_unreplaced
from reviews.proposals.models import OPEN
from tieout_engine.text import counted


def filing_ledger(request: HttpRequest, filing_id: int) -> HttpResponseBase:
    filing = find_filing(signed_in(request), filing_id)
    ledger = queries.Ledger(filing)
    context = {"filing": filing, "ledger": ledger, "ties": listings.ties(request, ledger.ties)}
    context["trial_balances"] = listings.trial_balances(request, ledger.trial_balances)
    return render_page(request, "ledger/filing.html", context, export_prefix=filing.export_prefix)


def left_out(request: HttpRequest, filing_id: int) -> HttpResponseBase:
    filing = find_filing(reader := signed_in(request), filing_id)
    ledger = queries.Ledger(filing)
    context = {"filing": filing, "accounts": listings.unmapped(request, ledger.unmapped(reader))}
    context["lacking"] = listings.lacking(request, filing, ledger.lacking(reader))
    return render_page(request, "ledger/left_out.html", context, export_prefix=filing.export_prefix)


def line_accounts(request: HttpRequest, filing_id: int, code: str) -> HttpResponseBase:
    line = find_line(reader := signed_in(request), filing_id, code)
    ledger = queries.Ledger(line.filing, code)
    accounts = listings.behind(request, ledger.accounts_behind(reader, code))
    mapped = ledger.tying.mapping.rules.accounts_in_words(code) if ledger.tying else ""
    context = {"line": line, "filing": line.filing, "accounts": accounts, "mapped": mapped, "ties": ledger.ties}
    return render_page(request, "ledger/line_accounts.html", context, export_prefix=line.export_prefix)


def new_tie(request: HttpRequest, filing_id: int, code: str) -> HttpResponseBase:
    actor = signed_in(request).require(Ability.PREPARE_FILINGS)
    line = find_line(actor, filing_id, code)
    form = TieForm(request.POST or None)
    set_currency(form, line.filing.currency)
    if form.is_valid():
        with refusals_shown_on(form):
            tie = typed_balances.tie_line(line, **form.cleaned_data, actor=actor)
            return redirect(tie.proposal or f"{line.get_absolute_url()}#ledger")
    return render(request, "ledger/new_tie.html", {"line": line, "form": form})


def mapping(request: HttpRequest, slug: str) -> HttpResponseBase:
    """Shows the mapping in force, or another `version` beside the one before it."""
    reader, report = signed_in(request), get_object_or_404(Report, slug=slug)
    versions, asked = report.ledger_mappings.select_related("proposal"), request.GET.get("version", "")
    shown = current = queries.mapping_in_force(report.pk)
    if asked.isdecimal():
        shown = get_object_or_404(versions, pk=asked[:18])
    rules = queries.rules_of(shown)
    if "download" in request.GET:
        header, *rows = as_rows(rules.lines)
        return csv_response(f"{slug} ledger mapping", header, rows)
    before = queries.rules_of(queries.mapping_in_force(report.pk, before=shown.pk)) if shown and asked else rules
    context: dict[str, object] = {"report": report, "mapping": shown, "rules": rules, "is_in_force": shown == current}
    context["lines"] = listings.mapped_lines(request, effects.lines_beside(before, rules), is_compared=bool(asked))
    context["proposed"] = versions.filter(proposal__state__in=OPEN).first()
    context["versions"] = listings.versions(
        request, versions.select_related("proposal__proposer", "report").defer(*DEFINITION).order_by("-pk")
    )
    context["trial_balances"] = listings.trial_balances(
        request, queries.visible_trial_balances(reader).filter(report=report)
    )
    return render_page(request, "ledger/mapping.html", context, export_prefix=slug)


def edit_mapping(request: HttpRequest, slug: str) -> HttpResponseBase:
    actor, report = signed_in(request).require(Ability.PREPARE_FILINGS), get_object_or_404(Report, slug=slug)
    initial = MappingForm.initial_for(queries.rules_of(queries.mapping_in_force(report.pk)))
    form = MappingForm(request.POST or None, request.FILES or None, initial=initial)
    if form.is_valid():
        with refusals_shown_on(form):
            return redirect(mappings.propose_from_file(report, **form.arguments(), actor=actor))
    return render(request, "ledger/edit_mapping.html", {"report": report, "form": form})


def trial_balance(request: HttpRequest, trialbalance_id: int) -> HttpResponseBase:
    reader = signed_in(request).require(Ability.READ_ROWS)
    shown = queries.find_trial_balance(reader, trialbalance_id)
    earlier = queries.trial_balance_before(shown)
    accounts = listings.changed_accounts(request, effects.accounts_beside(earlier, shown), is_compared=bool(earlier))
    context = {"read": shown, "earlier": earlier, "accounts": accounts}
    return render_page(request, "ledger/trial_balance.html", context, export_prefix=str(shown))


def trial_balance_content(request: HttpRequest, trialbalance_id: int) -> HttpResponseBase:
    return queries.download_trial_balance(signed_in(request), trialbalance_id)


def new_trial_balance(request: HttpRequest, slug: str) -> HttpResponseBase:
    actor, report = signed_in(request).require(Ability.PREPARE_FILINGS), get_object_or_404(Report, slug=slug)
    initial = {name: request.GET.get(name) for name in ("entity", "period")}
    form = TrialBalanceForm(request.POST or None, request.FILES or None, initial=initial)
    if form.is_valid():
        with refusals_shown_on(form):
            read = trial_balances.add_trial_balance(report, **form.arguments(), actor=actor)
            if read.proposal:
                return redirect(read.proposal)
            messages.success(request, f"Read {counted(read.accounts, 'account')}.")
            filing = latest_unreplaced(report, read.entity, read.period)
            return redirect("filing-ledger", filing.pk) if filing and not filing.is_frozen else redirect(read)
    return render(request, "ledger/new_trial_balance.html", {"report": report, "form": form})


_FILING, _REPORT = "filings/<int:filing_id>", "reports/<slug:slug>"
urlpatterns = [
    path(f"{_FILING}/ledger", filing_ledger, name="filing-ledger"),
    path(f"{_FILING}/ledger/left-out", left_out, name="ledger-left-out"),
    path(f"{_FILING}/lines/<str:code>/accounts", line_accounts, name="line-accounts"),
    path(f"{_FILING}/lines/<str:code>/new-tie", new_tie, name="new-tie"),
    path(f"{_REPORT}/ledger-mapping", mapping, name="ledger-mapping"),
    path(f"{_REPORT}/ledger-mapping/edit", edit_mapping, name="edit-ledger-mapping"),
    path(f"{_REPORT}/new-trial-balance", new_trial_balance, name="new-trial-balance"),
    path("trial-balances/<int:trialbalance_id>", trial_balance, name="trial-balance"),
    path("trial-balances/<int:trialbalance_id>/content", trial_balance_content, name="trial-balance-content"),
]
