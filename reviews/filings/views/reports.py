"""The pages that list, show and edit reports."""

from django.contrib import messages
from django.db.models import prefetch_related_objects
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.text import slugify

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.roles import Ability
from lineage_app.core.web.forms import refusals_shown_on
from lineage_app.core.web.kept_forms import get_kept_form
from lineage_app.core.web.listings import Column, Listing, render_page
from lineage_app.graph.aliases import find_datasets
from lineage_app.graph.models import Column as DatasetColumn
from lineage_app.graph.models import Dataset
from reviews.filings import form_conflicts, queries
from reviews.filings.actions.reports import define_report
from reviews.filings.forms import LineForm, LineFormSet, ReportForm, selector_as_text
from reviews.filings.models import Report
from reviews.filings.offers import offered_lines
from reviews.filings.views.filings import filings_listing
from tieout_engine.names import Name
from tieout_engine.report_lines import Line
from tieout_engine.sql.parser import folded
from tieout_engine.text import quoted

MAX_SUGGESTIONS = 500


def report_list(request: HttpRequest) -> HttpResponseBase:
    columns = [
        Column("Report", "title", link=""),
        Column("Short name", "slug", "code"),
        Column("Lines", lambda each: len(each.definition), "count"),
    ]
    empty = "No reports yet. A preparer defines one, by pointing each of its lines at a cell of a dataset."
    listing = Listing(
        request, "reports", "Reports", Report.objects.order_by("title"), columns, ["title", "slug"], empty=empty
    )
    return render_page(request, "filings/reports.html", {"reports": listing, "offered": offered_lines()})


def report(request: HttpRequest, slug: str) -> HttpResponseBase:
    shown = get_object_or_404(Report, slug=slug)
    lines = shown.lines
    datasets = find_datasets({line.dataset for line in lines if line.dataset})
    prefetch_related_objects(list(datasets.values()), "columns")

    def dataset_page(line: Line) -> str | None:
        return dataset.get_absolute_url() if line.dataset and (dataset := datasets.get(line.dataset)) else None

    columns = [
        Column("Line", "number"),
        Column("Caption", "title"),
        Column("Code", "code", "code"),
        Column("Namespace", "dataset.namespace"),
        Column("Dataset", "dataset.name", link=dataset_page),
        Column("Column", "column", "code"),
        Column("Row", lambda line: selector_as_text(line.where), "code"),
    ]
    context = {
        "report": shown,
        "lines": Listing(request, "lines", "Lines", lines, columns, page_size=200),
        "filings": filings_listing(request, queries.visible_filings(signed_in(request)).filter(report=shown)),
        "misspelled": sorted({doubt for line in lines if (doubt := _unknown_name(line, datasets))}),
    }
    return render_page(request, "filings/report.html", context)


def _unknown_name(line: Line, datasets: dict[Name, Dataset]) -> str | None:
    if line.dataset is None:
        return None
    name = f"{quoted(line.dataset.name)} in {quoted(line.dataset.namespace)}"
    if (dataset := datasets.get(line.dataset)) is None:
        return f"the dataset {name}"
    known = {folded(column.name) for column in dataset.columns.all() if column.is_declared}
    unknown = [column for column in (line.column, *line.where) if folded(column) not in known]
    return f"a column {quoted(unknown[0])} of {name}" if known and unknown else None


def edit_report(request: HttpRequest, slug: str | None = None) -> HttpResponseBase:
    actor = signed_in(request).require(Ability.PREPARE_FILINGS)
    existing = get_object_or_404(Report, slug=slug) if slug else None
    if existing:
        shown = list(map(LineForm.initial_for, existing.lines))
        rules, lines = map(str, existing.rules), map(form_conflicts.row_as_text, shown)
        initial = vars(existing) | {"rules": "\n".join(rules), "lines": "\n".join(lines)}
    else:
        shown = list(map(LineForm.initial_for, offered_lines().get(title := request.GET.get("offered", ""), [])))
        initial = {"title": title, "slug": slugify(title)} if shown else {}
    form = ReportForm(request.POST or None, initial=initial)
    if not (existing and existing.filings.exclude(freeze=None).exists()):
        del form.fields["reason"]
    form.fields["slug"].disabled = existing is not None
    if (kept := get_kept_form(request)) and kept.action == request.path:
        shown = form_conflicts.restored_rows(kept, shown if existing else [])
    rows = LineFormSet(request.POST) if request.POST else LineFormSet(initial=shown)
    if form.is_valid() and rows.is_valid():
        form.cleaned_data["lines"] = [row.line for row in rows if row.cleaned_data and not row.cleaned_data["DELETE"]]
        with refusals_shown_on(form):
            defined = define_report(**form.cleaned_data, replace=existing is not None, actor=actor)
            if defined.proposal:
                messages.success(request, "Proposed. The report stays as it is until a risk officer approves.")
                return redirect(defined.proposal)
            note = " Existing filings keep the definition that they were made with." if existing else ""
            messages.success(request, f"Saved.{note}")
            return redirect("report", form.cleaned_data["slug"])
    context = {"report": existing, "form": form, "rows": rows, "suggestions": _suggestions()}
    return render(request, "filings/edit_report.html", context)


def _suggestions() -> dict[str, list[str]]:
    written = list(Dataset.objects.exclude(writers=None).order_by("-id")[:MAX_SUGGESTIONS])
    columns = DatasetColumn.objects.filter(dataset__in=written).order_by("-dataset")[:MAX_SUGGESTIONS]
    return {
        "namespaces": sorted({each.namespace for each in written}),
        "datasets": sorted({each.name for each in written}),
        "columns": sorted(set(columns.values_list("name", flat=True))),
    }
