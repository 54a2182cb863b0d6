"""The pages that list, show and edit reports."""

from functools import partial
from itertools import chain, repeat
from typing import Any

from django.contrib import messages
from django.core.paginator import Page, Paginator
from django.db.models import prefetch_related_objects
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.text import slugify

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.roles import Ability
from lineage_app.core.web.addresses import address_with
from lineage_app.core.web.forms import refusals_shown_on
from lineage_app.core.web.kept_forms import get_kept_form
from lineage_app.core.web.listings import Column, Listing, Style, render_page
from lineage_app.graph.aliases import find_datasets
from lineage_app.graph.models import Column as DatasetColumn
from lineage_app.graph.models import Dataset
from lineage_app.graph.tags import metadata_of
from reviews.filings import form_conflicts, queries
from reviews.filings.actions.reports import define_report, is_under_review
from reviews.filings.definitions import Schedule
from reviews.filings.forms import LineForm, ReportForm, line_forms
from reviews.filings.line_cells import LABELS, cell_of
from reviews.filings.line_changes import changes_between
from reviews.filings.models import Report
from reviews.filings.offers import offered_lines
from reviews.filings.views.filings import filings_listing
from reviews.proposals.models import OPEN, Proposal, ProposalKind
from tieout_engine.names import Name
from tieout_engine.report_lines import Line
from tieout_engine.sql.parser import folded
from tieout_engine.text import quoted

MAX_SUGGESTIONS = 200
LINES_EDITED = 25
MAX_NOTICES = 5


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

    def column(name: str, style: Style = "text", *, is_shown: bool = True) -> Column:
        return Column(LABELS[name], partial(cell_of, name=name), style, is_shown=is_shown)

    schedules = shown.form.schedules
    titles = {each.code: each.title for each in schedules}
    columns = [
        column("number"),
        column("title"),
        column("code", "code"),
        column("namespace"),
        Column("Dataset", "dataset.name", link=dataset_page),
        column("column", "code"),
        column("where", "code"),
        column("kind"),
        column("schedule", is_shown=len(schedules) > 1),
        Column("Schedule title", lambda line: titles.get(line.schedule), is_shown=False),
        column("form_column", is_shown=any(line.form_column for line in lines)),
        *(column(name, is_shown=False) for name in ("column_title", "total", "decimals", "unit", "also_at")),
    ]
    context = {
        "report": shown,
        "lines": Listing(request, "lines", "Lines", _chosen_lines(request, lines, schedules), columns, page_size=100),
        "schedules": schedules,
        **_proposed_changes(request, shown, lines),
        "filings": filings_listing(request, queries.visible_filings(signed_in(request)).filter(report=shown)),
        "misspelled": _misspelled(lines, datasets),
    }
    return render_page(request, "filings/report.html", context)


def _chosen_lines(request: HttpRequest, lines: list[Line], schedules: list[Schedule]) -> list[Line]:
    """Returns the lines of the schedule that the address names, or all of them."""
    by_code, chosen = {line.code: line for line in lines}, request.GET.get("schedule") or None
    return next(([by_code[code] for code in each.lines] for each in schedules if each.code == chosen), lines)


def _proposed_changes(request: HttpRequest, report: Report, lines: list[Line]) -> dict[str, Any]:
    proposals = Proposal.objects.filter(kind=ProposalKind.REDEFINITION, content__slug=report.slug, state__in=OPEN)
    if (proposal := proposals.last()) is None:
        return {}
    changes = changes_between(lines, Report(definition=proposal.content["wanted"]["definition"]).lines)
    columns = [
        Column("Change", lambda change: change.kind.capitalize()),
        Column("Code", "line.code", "code"),
        Column("Caption", "line.title"),
        Column("What changes", "differences"),
    ]
    rows, empty = [change for change in changes if change.kind != "same"], "No line changes."
    return {
        "proposal": proposal,
        "proposed": Listing(request, "proposed", "Proposed changes", rows, columns, empty=empty),
    }


def _misspelled(lines: list[Line], datasets: dict[Name, Dataset]) -> list[str]:
    """Returns the first few datasets and columns that the lines name, and no event has."""
    named: dict[Name, set[str]] = {}
    for line in lines:
        if line.dataset:
            named.setdefault(line.dataset, set()).update([line.column, *line.where])
    doubts = []
    for dataset, columns in named.items():
        name = f"{quoted(dataset.name)} in {quoted(dataset.namespace)}"
        if dataset not in datasets:
            doubts.append(f"the dataset {name}")
        elif known := {folded(each.name) for each in datasets[dataset].columns.all() if each.is_declared}:
            doubts += [f"a column {quoted(each)} of {name}" for each in columns if folded(each) not in known]
    return sorted(doubts)[:MAX_NOTICES]


def edit_report(request: HttpRequest, slug: str | None = None) -> HttpResponseBase:
    """Edits a report, and one page of its lines. The other lines stay as they are."""
    actor = signed_in(request).require(Ability.PREPARE_FILINGS)
    existing = get_object_or_404(Report, slug=slug) if slug else None
    lines, schedules = (existing.lines, existing.form.schedules) if existing else ([], [])
    page = _page_to_edit(request, _chosen_lines(request, lines, schedules))
    if existing:
        shown = list(map(LineForm.initial_for, page))
        typed = {
            "rules": map(str, existing.rules),
            "lines": map(form_conflicts.row_as_text, shown),
            "schedules": (f"{each.code} = {' '.join(each.title.split())}" for each in schedules if each.title),
        }
        initial = vars(existing) | {name: "\n".join(texts) for name, texts in typed.items()}
    else:
        title, offered = _offered(request)
        shown = list(map(LineForm.initial_for, offered))
        initial = {"title": title, "slug": slugify(title)} if shown else {}
    form = ReportForm(request.POST or None, initial=initial)
    if not (existing and is_under_review(existing)):
        del form.fields["reason"]
    form.fields["slug"].disabled = existing is not None
    if (kept := get_kept_form(request)) and kept.action == request.path:
        shown = form_conflicts.restored_rows(kept, shown if existing else [])
    before = {line.code: line for line in page}
    rows = line_forms(request.POST, before=before) if request.POST else line_forms(initial=shown, before=before)
    if form.is_valid() and rows.is_valid():
        edited = [row.line if row.cleaned_data and not row.cleaned_data["DELETE"] else None for row in rows]
        form.cleaned_data["lines"] = _with_page_replaced(lines, list(before), edited)
        with refusals_shown_on(form):
            defined = define_report(**form.cleaned_data, replace=existing is not None, based_on=existing, actor=actor)
            if defined.proposal:
                messages.success(request, "Proposed. The report stays as it is until a risk officer approves.")
                return redirect(defined.proposal)
            note = " Existing filings keep the definition that they were made with." if existing else ""
            messages.success(request, f"Saved.{note}")
            if len(page) < len(lines):  # there may be more to edit
                return redirect(request.get_full_path())
            return redirect("report", form.cleaned_data["slug"])
    context = {"report": existing, "form": form, "rows": rows, "suggestions": _suggestions(), "page": page}
    steps = {
        "previous": address_with(request, page=page.number - 1),
        "next": address_with(request, page=page.number + 1),
    }
    paging = {"schedules": schedules, "steps": steps, "is_partial": len(page) < len(lines)}
    return render(request, "filings/edit_report.html", context | paging)


def _offered(request: HttpRequest) -> tuple[str, list[Line]]:
    """Returns what a new report starts with: what a pipeline offers, or a line for each column that is not text."""
    if not (asked := request.GET.get("dataset", "")):
        return (title := request.GET.get("offered", "")), offered_lines().get(title, [])
    dataset = get_object_or_404(Dataset, pk=int(asked) if asked.isdecimal() and len(asked) < 19 else 0)
    columns = [each.name for each in metadata_of(dataset.pk).fields[:MAX_SUGGESTIONS] if each.type != "VARCHAR"]
    return dataset.name, [Line(slugify(each.replace("!", "_")), each, dataset.full_name, each) for each in columns]


def _page_to_edit(request: HttpRequest, lines: list[Line]) -> Page[Line]:
    if wanted := request.GET.get("find", "").strip().casefold():
        lines = [line for line in lines if wanted in f"{line.code} {line.number} {line.title}".casefold()]
    return Paginator(lines, LINES_EDITED).get_page(request.GET.get("page"))


def _with_page_replaced(lines: list[Line], page: list[str], edited: list[Line | None]) -> list[Line]:
    """Returns all the lines. An edited one keeps its place, and an added one follows the page's last."""
    places: dict[str | None, list[Line]] = {code: [] for code in [*page, None]}
    for line, shown in zip(edited, chain(page, repeat(page[-1] if page else None)), strict=False):
        if line:
            places[line.code if line.code in places else shown].append(line)
    return [each for line in lines for each in places.get(line.code, [line])] + places[None]


def _suggestions() -> dict[str, list[str]]:
    written = list(Dataset.objects.exclude(writers=None).order_by("-id")[:MAX_SUGGESTIONS])
    columns = DatasetColumn.objects.filter(dataset__in=written).order_by("-dataset")[:MAX_SUGGESTIONS]
    return {
        "namespaces": sorted({each.namespace for each in written}),
        "datasets": sorted({each.name for each in written}),
        "columns": sorted(set(columns.values_list("name", flat=True))),
    }
