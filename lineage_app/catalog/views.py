"""The page that sets the owners and the definition of a dataset, a column or a job."""

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.roles import Ability
from lineage_app.catalog.actions import describe
from lineage_app.catalog.queries import Subject, Value, entry_of
from lineage_app.catalog.serializers import NotesSerializer
from lineage_app.core.web.forms import refusals_shown_on
from lineage_app.core.web.serializer_forms import form_field
from lineage_app.formats.catalog import Topic
from lineage_app.graph.models import Column, Dataset, Job
from tieout_engine.sql.parser import folded


class NotesForm(forms.Form):
    owners = form_field(NotesSerializer, "owners", label="Owners, one to a line")
    definition = form_field(NotesSerializer, "definition", widget=forms.Textarea({"rows": 5}))


def describe_dataset(request: HttpRequest, dataset_id: int) -> HttpResponseBase:
    return _describe(request, get_object_or_404(Dataset, pk=dataset_id))


def describe_job(request: HttpRequest, job_id: int) -> HttpResponseBase:
    return _describe(request, get_object_or_404(Job, pk=job_id))


def describe_column(request: HttpRequest, column_id: int) -> HttpResponseBase:
    column = get_object_or_404(Column.objects.select_related("dataset"), pk=column_id)
    return _describe(request, column.dataset, column)


def _describe(request: HttpRequest, subject: Subject, column: Column | None = None) -> HttpResponseBase:
    actor, entry, name = signed_in(request).require(Ability.EDIT_CATALOG), entry_of(subject), column and column.name
    keys = {topic.value: (topic, folded(name or "")) for topic in Topic}
    initial = {field: entry.manual.get(key, Value()).text for field, key in keys.items()}
    form = NotesForm(request.POST or None, initial=initial)
    if form.is_valid():
        with refusals_shown_on(form):
            describe(subject, name or "", **form.cleaned_data, actor=actor)
            messages.success(request, "Saved.")
            return redirect(column or subject)
    stated = {field: entry.stated.get(key) for field, key in keys.items()}
    return render(request, "catalog/edit.html", {"form": form, "subject": subject, "column": column, "stated": stated})


urlpatterns = [
    path("datasets/<int:dataset_id>/describe", describe_dataset, name="describe-dataset"),
    path("jobs/<int:job_id>/describe", describe_job, name="describe-job"),
    path("columns/<int:column_id>/describe", describe_column, name="describe-column"),
]
