"""The pages that list, open and show incidents, and those that decide on a filing or withdraw the incident."""

from typing import Any

from django.contrib import messages
from django.db.models import Model
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.views.decorators.http import require_POST

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.core.errors import WrongState
from lineage_app.core.web.forms import refusals_shown_on
from lineage_app.core.web.listings import render_page
from lineage_app.findings.queries import find_finding
from lineage_app.graph.models import Dataset, Run, TransformVersion
from reviews.incidents import forms, listings, queries
from reviews.incidents.actions import incidents
from reviews.incidents.actions.decisions import choices_for, decide_on_filing
from reviews.incidents.faults import BadRows, BadRun, BadVersion
from reviews.incidents.models import Incident
from reviews.incidents.named_rows import open_named_rows
from reviews.incidents.standings import Stage
from reviews.proposals.models import Proposal


def incident_list(request: HttpRequest) -> HttpResponseBase:
    return render_page(request, "incidents/incidents.html", {"listing": listings.of_incidents(request)})


def about_rows(request: HttpRequest, dataset_id: int) -> HttpResponseBase:
    actor = signed_in(request).require(Ability.OPEN_INCIDENTS)
    dataset = get_object_or_404(Dataset, pk=dataset_id)
    form = forms.BadRowsForm(dataset, actor, request.POST or None, request.FILES or None)
    return _opening_page(request, form, dataset, "rows")


def about_run(request: HttpRequest, run_id: int) -> HttpResponseBase:
    signed_in(request).require(Ability.OPEN_INCIDENTS)
    run = get_object_or_404(Run, pk=run_id)
    return _opening_page(request, forms.BadRunForm(run, request.POST or None), run, "run")


def about_version(request: HttpRequest, version_id: int) -> HttpResponseBase:
    signed_in(request).require(Ability.OPEN_INCIDENTS)
    version = get_object_or_404(TransformVersion, pk=version_id)
    return _opening_page(request, forms.BadVersionForm(version, request.POST or None), version.job, "version")


def _opening_page(request: HttpRequest, form: forms.IncidentForm, back: Model, noun: str) -> HttpResponseBase:
    if form.is_valid():
        with refusals_shown_on(form):
            reason = form.cleaned_data["reason"]
            return redirect(incidents.open_incident(form.fault(), reason=reason, actor=signed_in(request)))
    context = {"heading": f"Report {'wrong' if noun == 'rows' else 'a wrong'} {noun}", "button": "Open the incident"}
    return render(request, form.page, context | {"form": form, "lede": form.lede, "back": back})


@require_POST
def from_finding(request: HttpRequest, finding_id: int) -> HttpResponseBase:
    actor = signed_in(request).require(Ability.OPEN_INCIDENTS)
    first, *others = incidents.open_from_finding(find_finding(actor, finding_id), actor=actor)
    if others:
        messages.success(request, "Several sources were corrected, and each has an incident of its own.")
    return redirect("incidents" if others else first)


def incident(request: HttpRequest, incident_id: int) -> HttpResponseBase:
    reader = signed_in(request)
    shown = queries.find_incident(reader, incident_id)
    standings = queries.standings(reader, incident=shown)
    live = [each for each in standings if each.stage != Stage.REPLACED]
    context = {
        "incident": shown,
        "progress": queries.progress_of(shown, standings),
        "filings": listings.of_filings(request, standings),
        "unmeasured": [each for each in live if each.measurement and each.measurement.why_unmeasured],
        "may_withdraw": shown.is_open and not queries.why_not_second_person(shown, reader),
        "may_name_correction": not incidents.why_not_name_correction(shown, reader),
        **_what_was_named(shown, reader),
    }
    return render_page(request, "incidents/incident.html", context, export_prefix=str(shown))


def _what_was_named(shown: Incident, reader: User) -> dict[str, Any]:
    if reader.is_limited:
        return {}
    match fault := shown.fault:
        case BadRows():
            counts = {"key_count": len(fault.keys), "unmatched_count": len(shown.unmatched_keys)}
            return {"rows": counts | {name: getattr(fault, name) for name in ("wrong", "corrected")}}
        case BadRun():
            return {"correction": Run.objects.filter(pk=fault.corrected_run_pk or 0).first()}
        case BadVersion():
            return {"correction": Proposal.objects.filter(pk=fault.change_pk or 0).first()}


def lines(request: HttpRequest, incident_id: int) -> HttpResponseBase:
    reader = signed_in(request)
    shown = queries.find_incident(reader, incident_id)
    listing = listings.of_lines(request, queries.standings(reader, incident=shown), with_filings=True)
    context = {"incident": shown, "lines": listing}
    return render_page(request, "incidents/lines.html", context, export_prefix=str(shown))


def rows(request: HttpRequest, incident_id: int) -> HttpResponseBase:
    """Shows the keys, the filter and the values that the incident was given. A POST unmasks them."""
    reader, unmask = signed_in(request).require(Ability.READ_ROWS), request.method == "POST"
    shown = queries.find_incident(reader, incident_id)
    named = open_named_rows(shown, reader=reader, unmask=unmask)
    keys = listings.of_keys(request, shown, named, is_unmasked=unmask)
    context = {"incident": shown, "named": named, "keys": keys, "is_unmasked": unmask}
    context["corrections"] = named.values.items()  # a template would take `items` for a column of that name
    return render_page(request, "incidents/rows.html", context, export_prefix=str(shown))


def filing(request: HttpRequest, incident_id: int, filing_id: int) -> HttpResponseBase:
    """Shows what the incident does to one filing, and takes the decision on it."""
    reader = signed_in(request)
    if request.method == "POST":
        reader.require(Ability.DECIDE_INCIDENTS)
    standing = queries.find_standing(reader, incident_id, filing_id)
    shown, form = standing.reached.incident, forms.DecisionForm(request.POST or None)
    if form.is_valid():
        with refusals_shown_on(form):
            made = decide_on_filing(standing, **form.cleaned_data, actor=reader)
            messages.success(request, f"{standing.filing} is {'' if made.amend else 'not '}to be amended.")
            return redirect(shown)
    context = {
        "incident": shown,
        "standing": standing,
        "filing": standing.filing,
        "lines": listings.of_lines(request, [standing], with_filings=False),
        "form": form,
        "offered": choices_for(standing) if shown.is_open else [],
        "why_not": queries.why_not_second_person(shown, reader),
        **_what_was_named(shown, reader),
    }
    return render_page(request, "incidents/filing.html", context, export_prefix=standing.filing.export_prefix)


def correct(request: HttpRequest, incident_id: int) -> HttpResponseBase:
    """Takes the run or the change that puts the error right, for an incident that was opened before there was one."""
    actor = signed_in(request).require(Ability.OPEN_INCIDENTS)
    shown = queries.find_incident(actor, incident_id)
    form: forms.IncidentForm
    match fault := shown.fault:
        case BadRun():
            form = forms.BadRunForm(Run.objects.get(pk=fault.run_pk), request.POST or None)
        case BadVersion():
            versions = TransformVersion.objects.filter(job=fault.job_pk, fingerprint=fault.fingerprint)
            form = forms.BadVersionForm(get_object_or_404(versions[:1]), request.POST or None)
        case BadRows():
            raise WrongState(incidents.why_not_name_correction(shown, actor))
    del form.fields["reason"]
    if form.is_valid():
        with refusals_shown_on(form):
            [correction] = form.cleaned_data.values()
            return redirect(incidents.name_correction(shown, correction, actor=actor))
    lede = "Each filing is then measured, and has to be decided on with its new figures."
    context = {"heading": "Name what puts it right", "lede": lede, "button": "Measure its filings"}
    return render(request, "proposals/form.html", context | {"form": form, "back": shown})


def withdraw(request: HttpRequest, incident_id: int) -> HttpResponseBase:
    actor = signed_in(request).require(Ability.DECIDE_INCIDENTS)
    shown, form = queries.find_incident(actor, incident_id), forms.WithdrawalForm(request.POST or None)
    if form.is_valid():
        with refusals_shown_on(form):
            return redirect(incidents.withdraw_incident(shown, **form.cleaned_data, actor=actor))
    lede = "For an incident that was a mistake. Its decisions lapse, and any drafts that they started stay."
    context = {"heading": f"Withdraw {str(shown).lower()}", "lede": lede, "button": "Withdraw it"}
    return render(request, "proposals/form.html", context | {"form": form, "back": shown})


urlpatterns = [
    path("incidents", incident_list, name="incidents"),
    path("incidents/new/dataset/<int:dataset_id>", about_rows, name="new-rows-incident"),
    path("incidents/new/run/<int:run_id>", about_run, name="new-run-incident"),
    path("incidents/new/version/<int:version_id>", about_version, name="new-version-incident"),
    path("incidents/new/finding/<int:finding_id>", from_finding, name="new-finding-incident"),
    path("incidents/<int:incident_id>", incident, name="incident"),
    path("incidents/<int:incident_id>/lines", lines, name="incident-lines"),
    path("incidents/<int:incident_id>/rows", rows, name="incident-rows"),
    path("incidents/<int:incident_id>/filings/<int:filing_id>", filing, name="incident-filing"),
    path("incidents/<int:incident_id>/correction", correct, name="correct-incident"),
    path("incidents/<int:incident_id>/withdraw", withdraw, name="withdraw-incident"),
]
