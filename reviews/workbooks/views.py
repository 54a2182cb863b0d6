"""The pages that list uploaded workbooks, upload one, and say what comes next."""

import json
from datetime import date, timedelta
from typing import Any

from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404, render
from django.urls import path
from django.utils import timezone
from django.utils.cache import add_never_cache_headers

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.roles import Ability
from lineage_app.core.batches import grouped
from lineage_app.core.errors import WrongState
from lineage_app.core.web.forms import refusals_shown_on
from lineage_app.core.web.kept_forms import full_page_redirect
from lineage_app.core.web.listings import Column, Listing, render_page
from lineage_app.graph.models import Run, RunOutput
from lineage_app.journal.models import Entry
from reviews.changes.queries import candidates_of
from reviews.filings.models import Report
from reviews.workbooks import actions, uploads
from reviews.workbooks.forms import ChoicesForm, WorkbookFileForm
from reviews.workbooks.previews import preview_of
from reviews.workbooks.uploads import Upload
from tieout_engine.digests import sha256
from tieout_engine.names import Name
from tieout_engine.sql.fingerprint import ENTITY, PERIOD
from tieout_engine.sql.parser import folded


def workbook_list(request: HttpRequest) -> HttpResponseBase:
    columns = [
        Column("Workbook", "job.name", link=uploads.address_of),
        Column("Last period", lambda run: run.parameters.get(PERIOD), "day"),
        Column("Entity", lambda run: run.parameters.get(ENTITY)),
        Column("File", "declared_version"),
        Column("Uploaded", "received_at", "time"),
    ]
    runs, empty = [each.run for each in uploads.latest_uploads()], "None yet. A preparer uploads one, with no code."
    listing = Listing(request, "workbooks", "Workbooks", runs, columns, empty=empty)
    return render_page(request, "workbooks/workbooks.html", {"listing": listing})


def new_upload(request: HttpRequest) -> HttpResponseBase:
    """Previews a workbook and records it. The address can name the workbook, for another period's file of it."""
    actor, name = signed_in(request).require(Ability.UPLOAD_WORKBOOKS), request.GET.get("workbook", "")
    form = WorkbookFileForm(request.POST or None, request.FILES or None, initial=None if request.POST else _usual(name))
    context: dict[str, Any] = {"form": form, "workbook": name}
    if form.is_valid():
        with refusals_shown_on(form):
            file = form.cleaned_data.pop("file")
            content, stated = file.read(), form.cleaned_data | {"file_name": file.name}
            # Choices that were made for another file start afresh.
            sent = request.POST if request.POST.get("previewed") == (digest := sha256(content)) else None
            choices = ChoicesForm(preview_of(content), sent, name=name, **stated)
            context |= {"choices": choices, "digest": digest}
            if "confirm" in request.POST and not (sent and sent.get("basis") == choices.basis):
                raise WrongState("The file, the entity or the period changed. Check the new preview, and record it.")
            if "confirm" in request.POST and choices.is_valid():
                with refusals_shown_on(choices):
                    upload = actions.record_workbook(content, **stated, **choices.arguments(), actor=actor)
                    return full_page_redirect(request, upload.get_absolute_url())
    response = render(request, "workbooks/new_upload.html", context)
    add_never_cache_headers(response)  # the preview has the sender's pasted rows
    return response


def _usual(name: str) -> dict[str, object]:
    """Returns the last quarter's end, and the entity of the last upload."""
    today, runs = timezone.now().date(), (each.run for each in uploads.latest_uploads())
    last = max(runs, key=lambda run: (run.job.name == name, run.received_at), default=None)
    period = date(today.year, today.month - (today.month - 1) % 3, 1) - timedelta(days=1)
    return {"period": period, "entity": last.parameters.get(ENTITY, "") if last else ""}


def upload(request: HttpRequest, entry_id: int) -> HttpResponseBase:
    """Says what an upload recorded, and what comes next. It shows no value from the file."""
    entry = get_object_or_404(Entry.objects.select_related("actor", "payload"), pk=entry_id, kind=uploads.UPLOADED)
    shown = Upload(entry.pk, Name(uploads.NAMESPACE, json.loads(entry.payload.content)["name"]))
    run = Run.objects.named([shown.run_id]).select_related("job", "version", "scoped").first()
    context: dict[str, object] = {"entry": entry, "upload": shown, "run": run}
    if run and (write := run.outputs.select_related("dataset", "description").first()):
        of_version = candidates_of(run.job.key).filter(fingerprint=run.version.fingerprint)
        context |= {
            "write": write,
            "pasted": uploads.pasted_into(run).items(),
            "candidate": of_version.select_related("proposal").order_by("pk").last(),
            **_bindings(request, write),
        }
    return render_page(request, "workbooks/upload.html", context, export_prefix=shown.name.name)


def _bindings(request: HttpRequest, write: RunOutput) -> dict[str, Any]:
    """Returns the reports, and the table of the outputs with the lines that point at each."""
    reports, name = list(Report.objects.order_by("title")), write.dataset.full_name
    bound = [(report, line) for report in reports for line in report.lines if line.dataset == name]
    by_column = grouped(bound, lambda pair: folded(pair[1].column))

    def its_lines(output: str) -> str:
        return "; ".join(f"{report}: {line.code}" for report, line in by_column[folded(output)]) or "None yet"

    def its_report(output: str) -> str | None:
        return next((report.get_absolute_url() for report, _ in by_column[folded(output)]), None)

    columns = [Column("Output", str, "code"), Column("Report lines", its_lines, link=its_report)]
    return {
        "outputs": Listing(request, "outputs", "Outputs", uploads.outputs_of(write), columns, page_size=25),
        "reports": reports,
        "bound_reports": list(dict.fromkeys(report for report, _ in bound)),
    }


urlpatterns = [
    path("workbooks", workbook_list, name="workbooks"),
    path("workbooks/upload", new_upload, name="upload-workbook"),
    path("workbooks/uploads/<int:entry_id>", upload, name="workbook-upload"),
]
