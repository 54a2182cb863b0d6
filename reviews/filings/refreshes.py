"""Finds what a refresh would bring to a draft: later runs, or a new definition of its report."""

from copy import copy

from django.utils import timezone
from msgspec import structs

from lineage_app.graph.models import Run, RunOutput
from reviews.filings.definitions import Form, schedules_of
from reviews.filings.models import Filing, Report
from reviews.filings.pinned_runs import find_usual_writes
from tieout_engine.names import Name
from tieout_engine.verdicts import Status


def later_runs(filing: Filing) -> list[Run]:
    """Returns the runs for the filing's period and entity that its lines would rest on now, and do not."""
    traced = filing.lines.exclude(proof__status=Status.PENDING, proof__pinned_run_id="").order_by()
    pairs = traced.values_list("pinned_definition__dataset", "proof__pinned_run_id").distinct()
    pins = {(Name(*dataset), run_id) for dataset, run_id in pairs if dataset}
    refreshed = copy(filing)
    refreshed.pinned_at = timezone.now()
    writes = find_usual_writes(refreshed, {(name, "") for name, _ in pins})
    latest = ((writes[name, ""], run_id) for name, run_id in pins)
    runs = {write.run for write, run_id in latest if isinstance(write, RunOutput) and write.run.run_id != run_id}
    return sorted(runs, key=lambda run: run.last_event_at, reverse=True)


def is_redefined(filing: Filing) -> bool:
    """Returns whether the report's definition differs from the filing's copy of it."""
    if not Report.history.filter(id=filing.report_id, history_date__gt=filing.pinned_at).exists():
        return False
    report = Report.objects.get(pk=filing.report_id)
    if (report.title, report.footing, report.currency) != (filing.title, filing.footing, filing.currency):
        return True
    lines = filing.lines.values_list("pinned_definition", flat=True)[: len(report.definition)]
    return form_of(report) != filing.form or list(lines) != report.definition


def form_of(report: Report) -> Form:
    """Returns the form that a filing of the report keeps."""
    return structs.replace(report.form, schedules=report.form.schedules or schedules_of(report.lines, {}))
