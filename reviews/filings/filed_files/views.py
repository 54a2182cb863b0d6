from collections.abc import Iterator
from contextlib import contextmanager

from django.contrib import messages
from django.forms import BaseForm
from django.http import FileResponse, HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404, render
from django.urls import path, reverse

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.roles import Ability
from lineage_app.core.errors import WrongState
from lineage_app.core.web.forms import refusals_shown_on
from lineage_app.core.web.kept_forms import full_page_redirect
from lineage_app.formats.tables.files import AmbiguousFile
from reviews.filings.filed_files import actions, exports, listings, queries
from reviews.filings.filed_files.comparison import match_filing
from reviews.filings.filed_files.definitions import preview_definition
from reviews.filings.filed_files.forms import DefinitionFileForm, FiledFileForm, ReadingForm
from reviews.filings.filed_files.previews import preview_filing, require_unchanged
from reviews.filings.models import Report
from reviews.filings.queries import find_filing
from tieout_engine.errors import TooLarge
from tieout_engine.text import counted, quoted


def upload_filing(request: HttpRequest, slug: str) -> HttpResponseBase:
    actor = signed_in(request).require(Ability.PREPARE_FILINGS)
    report = get_object_or_404(Report, slug=slug)
    form, preview = FiledFileForm(request.POST or None, request.FILES or None, currency=report.currency), None
    if form.is_valid():
        with _file_errors_shown_on(form):
            file = form.cleaned_data["file"]
            preview = preview_filing(report, file.read(), form.options, **form.given("entity"))
            if (is_update := _is_confirmed(request, preview.digest, "update")) or _is_confirmed(
                request, preview.digest
            ):
                if (earlier := preview.replaces) and request.POST.get("replaces") not in (None, str(earlier.pk)):
                    raise WrongState("A filing for this period was created after your preview. Confirm to replace it.")
                if is_update and earlier:
                    count = actions.update_draft_from_file(preview, **form.given("skip_bad_lines"), actor=actor)
                    messages.success(request, f"The file changed {counted(count, 'value')}.")
                    return full_page_redirect(request, earlier.get_absolute_url())
                asked = form.given("runs", "reason", "skip_bad_lines")
                filing = actions.create_filing_from_file(preview, name=file.name, **asked, actor=actor)
                return full_page_redirect(request, filing.get_absolute_url())
    table = listings.values_table(request, preview.lines, report.currency) if preview else {}
    context = {"report": report, "form": form, "preview": preview, **table}
    return render(request, "filed_files/upload_filing.html", context)


def upload_definition(request: HttpRequest, slug: str | None = None) -> HttpResponseBase:
    actor = signed_in(request).require(Ability.PREPARE_FILINGS)
    report = get_object_or_404(Report, slug=slug) if slug else None
    initial = {"title": report.title, "slug": report.slug} if report else None
    form, preview = DefinitionFileForm(request.POST or None, request.FILES or None, initial=initial), None
    form.fields["slug"].disabled = report is not None
    if form.is_valid():
        with _file_errors_shown_on(form):
            slug = form.cleaned_data["slug"]
            if report is None and Report.objects.filter(slug=slug).exists():
                raise WrongState(f"There is already a report named {quoted(slug)}.", field="slug")
            content = form.cleaned_data["file"].read()
            preview = preview_definition(content=content, **form.options)
            if _is_confirmed(request, preview.digest):
                asked = form.given("reason", "skip_bad_lines")
                if proposal := actions.define_report_from_file(preview, **asked, actor=actor).proposal:
                    messages.success(request, "Proposed. The report stays as it is until a risk officer approves.")
                    return full_page_redirect(request, proposal.get_absolute_url())
                messages.success(request, "Saved. Existing filings keep the definition that they were made with.")
                return full_page_redirect(request, reverse("report", args=[slug]))
    table = listings.changes_table(request, preview) if preview else {}
    context = {"report": report, "form": form, "preview": preview, **table}
    return render(request, "filed_files/upload_definition.html", context)


def match(request: HttpRequest, filing_id: int) -> HttpResponseBase:
    filing = find_filing(signed_in(request), filing_id)
    form, found = ReadingForm(request.POST or None, request.FILES or None, currency=filing.currency), None
    if form.is_valid():
        with _file_errors_shown_on(form):
            found = match_filing(filing, form.cleaned_data["file"].read(), form.options)
    table = listings.match_table(request, found.lines, filing.currency) if found else {}
    context = {"filing": filing, "form": form, "match": found, **table}
    return render(request, "filed_files/match.html", context)


def download(request: HttpRequest, filing_id: int) -> FileResponse:
    return queries.download_file(signed_in(request), filing_id)


def workbook(request: HttpRequest, filing_id: int) -> HttpResponseBase:
    return exports.export_workbook(signed_in(request), filing_id)


def values(request: HttpRequest, filing_id: int) -> HttpResponseBase:
    return exports.export_values(signed_in(request), filing_id)


def _is_confirmed(request: HttpRequest, digest: str, button: str = "confirm") -> bool:
    """Returns whether the preview was confirmed. The button carries the digest of the preview that it was under."""
    require_unchanged(confirmed := request.POST.get(button, ""), digest)
    return bool(confirmed)


@contextmanager
def _file_errors_shown_on(form: BaseForm) -> Iterator[None]:
    with refusals_shown_on(form):
        try:
            yield
        except AmbiguousFile as doubt:
            for option, question in doubt.questions.items():
                form.add_error(option if option in form.fields else "file", question)
        except TooLarge as refusal:
            form.add_error("file", refusal.message)


urlpatterns = [
    path("reports/<slug:slug>/upload-filing", upload_filing, name="upload-filing"),
    path("reports/<slug:slug>/upload-lines", upload_definition, name="upload-lines"),
    path("new-report/upload", upload_definition, name="upload-report"),
    path("filings/<int:filing_id>/file", download, name="filed-file"),
    path("filings/<int:filing_id>/match", match, name="match-filing"),
    path("filings/<int:filing_id>/workbook.xlsx", workbook, name="filing-workbook"),
    path("filings/<int:filing_id>/values.csv", values, name="filing-values"),
]
