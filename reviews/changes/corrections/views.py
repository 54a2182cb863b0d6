from functools import partial

from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.roles import Ability
from lineage_app.core.web.forms import refusals_shown_on
from lineage_app.graph.models import Dataset, Job
from reviews.changes.corrections import actions
from reviews.changes.corrections.forms import JoinForm, ManualHopForm, SourcesForm, SplitForm, TagRemovalForm
from reviews.changes.corrections.rule_views import rule
from reviews.changes.corrections.sources import add_suggestions, sources_behind
from reviews.examination.studies import InProgress
from reviews.filings.models import Filing, Report
from reviews.filings.queries import find_filing
from reviews.proposals.forms import ReasonForm
from reviews.proposals.views import proposal_form_page

_IN_SCOPE = "In regulatory scope, a risk officer has to approve."
_submit = partial(proposal_form_page, button="Submit it")


def join(request: HttpRequest, subject_id: int) -> HttpResponseBase:
    actor, dataset = signed_in(request).require(Ability.CORRECT_LINEAGE), get_object_or_404(Dataset, pk=subject_id)
    form = JoinForm(request.POST or None, request.FILES or None)
    lede = f"For one dataset that two tools name differently. {_IN_SCOPE}"
    action = partial(actions.join_names, dataset, actor=actor)
    return _submit(request, form, action, dataset, heading="Join it to another name", lede=lede)


def manual_hop(request: HttpRequest, subject_id: int) -> HttpResponseBase:
    actor, dataset = signed_in(request).require(Ability.CORRECT_LINEAGE), get_object_or_404(Dataset, pk=subject_id)
    form = ManualHopForm(request.POST or None, request.FILES or None)
    lede = f"For one time that someone made this dataset by hand. Attach their working. {_IN_SCOPE}"
    action = partial(actions.document_manual_hop, dataset, actor=actor)
    advice = "corrections/upload_instead.html"
    return _submit(request, form, action, dataset, heading="Document a manual hop", lede=lede, advice=advice)


def retire(request: HttpRequest, subject_id: int) -> HttpResponseBase:
    actor, job = signed_in(request).require(Ability.CORRECT_LINEAGE), get_object_or_404(Job, pk=subject_id)
    form = ReasonForm(request.POST or None, request.FILES or None)
    lede = f"It leaves today’s lineage, and filings keep its runs. {_IN_SCOPE}"
    action = partial(actions.retire_job, job, actor=actor)
    return _submit(request, form, action, job, heading="Retire the job", lede=lede)


def split(request: HttpRequest, subject_id: int) -> HttpResponseBase:
    actor, dataset = signed_in(request).require(Ability.CORRECT_LINEAGE), get_object_or_404(Dataset, pk=subject_id)
    form = SplitForm(dataset, request.POST or None, request.FILES or None)
    lede = "For two datasets that an event has wrongly called one. A risk officer has to approve."
    action = partial(actions.split_names, actor=actor)
    return _submit(request, form, action, dataset, heading="Undo a symlink", lede=lede)


def remove_tag(request: HttpRequest, dataset_id: int, tag_id: int | None = None) -> HttpResponseBase:
    """Offers all the dataset's tags, also at the address that names one of them."""
    actor, dataset = signed_in(request).require(Ability.TAG_DATASETS), get_object_or_404(Dataset, pk=dataset_id)
    form = TagRemovalForm(dataset, request.POST or None, request.FILES or None)
    lede = "It stays removed even if events state it. In regulatory scope, or for `pii`, a risk officer has to approve."
    action = partial(actions.remove_tag, dataset, actor=actor)
    return _submit(request, form, action, dataset, heading="Remove a tag", lede=lede)


def filing_sources(request: HttpRequest, filing_id: int) -> HttpResponseBase:
    return _confirm_sources(request, find_filing(signed_in(request), filing_id))


def report_sources(request: HttpRequest, slug: str) -> HttpResponseBase:
    return _confirm_sources(request, get_object_or_404(Report, slug=slug))


def dataset_as_source(request: HttpRequest, subject_id: int) -> HttpResponseBase:
    return _confirm_sources(request, get_object_or_404(Dataset, pk=subject_id))


def _confirm_sources(request: HttpRequest, subject: Filing | Report | Dataset) -> HttpResponseBase:
    """Lists the sources behind the subject, to confirm them in one proposal."""
    actor = signed_in(request).require(Ability.CORRECT_LINEAGE)
    sources, underway = sources_behind(subject, actor), None
    if request.GET.get("suggestions") != "no":
        try:
            add_suggestions(sources)
        except InProgress as progress:
            underway = None if request.POST else progress
    form = SourcesForm(sources, request.POST or None, request.FILES or None)
    if form.is_valid():
        with refusals_shown_on(form):
            return redirect(actions.confirm_sources(**form.arguments(), actor=actor))
    return render(request, "corrections/sources.html", {"form": form, "back": subject, "underway": underway})


urlpatterns = [
    path("datasets/<int:subject_id>/join", join, name="correction-join"),
    path("datasets/<int:subject_id>/manual-hop", manual_hop, name="correction-manual-hop"),
    path("jobs/<int:subject_id>/retire", retire, name="correction-retire"),
    path("runs/<int:run_id>/rule", rule, name="correction-rule"),
    path("datasets/<int:subject_id>/system-of-record", dataset_as_source, name="correction-system-of-record"),
    path("datasets/<int:subject_id>/split", split, name="correction-split"),
    path("datasets/<int:dataset_id>/tags/remove", remove_tag, name="remove-tag"),
    path("datasets/<int:dataset_id>/tags/<int:tag_id>/remove", remove_tag, name="remove-tag"),
    path("filings/<int:filing_id>/sources", filing_sources, name="filing-sources"),
    path("reports/<slug:slug>/sources", report_sources, name="report-sources"),
]
