"""The pages for baselines, mapping tables and scope."""

from functools import partial
from itertools import filterfalse
from typing import cast

from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.roles import Ability
from lineage_app.core.web.forms import refusals_shown_on
from lineage_app.core.web.listings import Column, Listing, render_page
from lineage_app.findings.queries import visible_findings
from lineage_app.graph.models import Dataset, Job
from lineage_app.graph.scope.actions import put_in_scope
from reviews.changes.actions import baselines, scope_removals
from reviews.changes.logic import has_known_logic
from reviews.changes.models import ReferenceContent
from reviews.changes.views.changes import impact_listing
from reviews.changes.views.formulas import formulas_listing
from reviews.proposals.forms import ReasonForm
from reviews.proposals.models import ProposalKind
from reviews.proposals.queries import find_proposal
from reviews.proposals.views import decision_context, proposal_form_page
from tieout_engine.sql.descriptions import in_words
from tieout_engine.text import counted


def new_baseline(request: HttpRequest) -> HttpResponseBase:
    actor = signed_in(request).require(Ability.PROPOSE_CHANGES)
    form = ReasonForm(request.POST or None, request.FILES or None)
    if form.is_valid():
        with refusals_shown_on(form):
            return redirect(baselines.propose_baseline(**form.arguments(), actor=actor))
    runs = baselines.runs_for_baseline()
    columns = [
        Column("Job", "job.name", link="job"),
        Column("Version", "declared_version", "code"),
        Column("Fingerprint", "version.fingerprint", "hash"),
        Column("Last ran", "first_event_at", "time"),
    ]
    known, unknown = list(filter(has_known_logic, runs)), list(filterfalse(has_known_logic, runs))
    empty = "None is left. A job comes into scope when a report points at what it writes."
    jobs = Listing(request, "jobs", counted(len(known), "job"), known, columns, empty=empty, has_controls=False)
    return render(request, "changes/new_baseline.html", {"form": form, "jobs": jobs, "unknown": unknown})


def baseline(request: HttpRequest, proposal_id: int) -> HttpResponseBase:
    reader = signed_in(request)
    shown = find_proposal(reader, proposal_id, ProposalKind.BASELINE)
    candidates = list(shown.candidates.order_by("pk"))
    jobs = Job.objects.in_bulk([each.job_key for each in candidates], field_name="key")
    books = (each for each in candidates if each.logic.workbook)
    formulas = {each.pk: formulas_listing(request, each.logic, name=f"formulas{each.pk}") for each in books}
    versions = [
        (each, jobs[each.job_key], in_words(each.logic.masked.sql, each.logic.dialect), formulas.get(each.pk))
        for each in candidates
    ]
    sources = sorted({name for each in candidates for name in each.provenance.sources})
    context = {"versions": versions, "sources": sources, **{each.name: each for each in formulas.values()}}
    return render_page(request, "changes/baseline.html", context | decision_context(shown, reader))


def reference_content(request: HttpRequest, content_id: int) -> HttpResponseBase:
    shown = get_object_or_404(ReferenceContent.objects.select_related("dataset", "first_read_by"), pk=content_id)
    finding = visible_findings(signed_in(request)).filter(origin=str(shown.origin)).first()
    context = {"content": shown, "finding": finding, "impact": impact_listing(request, shown.impact)}
    return render_page(request, "changes/reference.html", context)


def _subject(noun: str, subject_id: int) -> Dataset | Job:
    if noun not in scope_removals.MODELS:
        raise Http404("Only a dataset or a job has a scope.")
    return cast(Dataset | Job, get_object_or_404(scope_removals.MODELS[noun], pk=subject_id))


@require_POST
def enter_scope(request: HttpRequest, noun: str, subject_id: int) -> HttpResponseBase:
    put_in_scope(subject := _subject(noun, subject_id), actor=signed_in(request))
    messages.success(request, "It is in regulatory scope. Taking it out again needs a second person.")
    return redirect(subject)


def leave_scope(request: HttpRequest, noun: str, subject_id: int) -> HttpResponseBase:
    actor, subject = signed_in(request).require(Ability.NARROW_SCOPE), _subject(noun, subject_id)
    scope_removals.check_can_leave(subject)  # before anyone writes a reason
    form = ReasonForm(request.POST or None, request.FILES or None)
    lede = "A risk officer has to approve. Its later runs are then not replayed, and need no approval."
    propose = partial(scope_removals.propose_removal, subject, actor=actor)
    return proposal_form_page(request, form, propose, subject, heading="Take it out of scope", lede=lede)
