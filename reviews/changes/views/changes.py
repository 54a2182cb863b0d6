"""The pages that propose, edit and show a change."""

from typing import Any

from django.http import Http404, HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.safestring import mark_safe
from django.utils.text import capfirst

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.roles import Ability
from lineage_app.core.web.forms import refusals_shown_on
from lineage_app.core.web.listings import Column, Listing, render_page
from lineage_app.graph.models import Job
from lineage_app.proofs.rows.queries import SourceRows
from reviews.changes import moved_rows, queries
from reviews.changes.actions import changes
from reviews.changes.differences import side_by_side
from reviews.changes.edits import edits_of
from reviews.changes.forms import ChangeForm
from reviews.changes.gate import ask_gate
from reviews.changes.logic import Logic, last_run
from reviews.changes.validation.outcomes import Flow, Impact, LineImpact, Outcome
from reviews.changes.views.formulas import formulas_listing
from reviews.examination.row_changes import KINDS
from reviews.proposals.views import decision_context


def impact_listing(request: HttpRequest, impact: Impact, change_id: int | None = None) -> Listing:
    """Returns the table of effects on lines: first those that could not be measured, then the largest of each kind."""

    def its_rows(line: LineImpact) -> str | None:
        may_open = line.rows and signed_in(request).can(Ability.READ_ROWS)
        return reverse("moved-rows", args=[change_id, line.filing, line.code]) if may_open else None

    columns = [
        Column("Line", "label", link=lambda line: reverse("line", args=[line.filing, line.code])),
        Column("Filing", lambda line: f"{line.report}, {line.entity}, {line.period}"),
        Column("Before", "before", "figure", on_page=lambda line: line.in_words.get("before")),
        Column("After", "after", "figure", on_page=lambda line: line.in_words.get("after")),
        Column("Effect", "difference", "figure", on_page=lambda line: line.in_words.get("movement")),
    ]
    if change_id:
        columns.append(Column("Rows moved", lambda line: line.row_count or None, "number", link=its_rows))
    if any(line.remark for line in impact.lines):
        columns.append(Column("Note", "remark"))
    columns.append(Column("Currency", "currency_of_amount", is_shown=False))
    measured = sorted(impact.measured, key=lambda line: (not line.size, line.kind, line.currency, -line.size))
    lines = [*impact.unmeasured, *measured]
    return Listing(request, "impact", "Effect on each line", lines, columns, page_size=25, empty="None was measured.")


def _flows_listing(request: HttpRequest, outcome: Outcome, *, is_known: bool) -> Listing:
    added = set(outcome.flows_added)

    def marked(flow: Flow) -> str:
        return mark_safe("<ins>+ New</ins>" if flow in added else "<del>− Gone</del>")

    columns = [
        Column("Difference", lambda flow: "New" if flow in added else "Gone", on_page=marked),
        Column("Dataset", "dataset"),
        Column("Column", "column", "code"),
        Column("Used as", lambda flow: capfirst(flow.how)),
        Column("Into", lambda flow: flow.target or "Every column"),
    ]
    rows = [*outcome.flows_added, *outcome.flows_removed]
    empty = "The same columns are used in the same ways." if is_known else "None is known."
    return Listing(request, "lineage", "Column lineage", rows, columns, page_size=500, empty=empty)


def change(request: HttpRequest, proposal_id: int) -> HttpResponseBase:
    reader = signed_in(request)
    shown = queries.find_change(reader, proposal_id)
    logic, outcome = shown.candidate.logic, shown.validation.outcome if shown.validation else None
    base = outcome.base if outcome else None
    base_title = "Approved" if outcome and outcome.is_base_approved else "Ran without approval"
    runs = queries.runs_in_scope(shown.candidate.job_key).filter(version__fingerprint=shown.candidate.fingerprint)
    context = {
        "change": shown,
        "logic": logic,
        "outcome": outcome,
        "impact": impact_listing(request, shown.impact, shown.pk),
        "flows": outcome and _flows_listing(request, outcome, is_known=bool(shown.candidate.provenance.flows)),
        "comparison": side_by_side(base.masked.sql, logic.masked.sql) if base and (base.sql or logic.sql) else None,
        "formulas": logic.workbook and formulas_listing(request, logic, base, base_title=base_title),
        "run_count": runs.count(),
        "edits": edits_of(shown),
        "gate": ask_gate(logic) if shown.is_emergency and shown.proposal.is_open else None,
    }
    return render_page(request, "changes/change.html", context | decision_context(shown.proposal, reader))


def rows_moved(
    request: HttpRequest,
    proposal_id: int,
    filing_id: int,
    code: str,
    is_restated: bool = False,
    candidate_id: int | None = None,
) -> HttpResponseBase:
    reader = signed_in(request).require(Ability.READ_ROWS)
    shown = queries.find_candidate(reader, proposal_id, candidate_id)
    line, by_kind = moved_rows.moved_rows(reader, shown, filing_id, code, is_restated=is_restated)
    columns = moved_rows.columns_for(line)
    listings = {
        kind: Listing(request, kind, KINDS[kind], rows, columns, on_export=SourceRows.record_export)
        for kind, rows in by_kind.items()
    }
    context = {"candidate": shown, "line": line, "listings": listings.values(), "is_restated": is_restated}
    return render_page(request, "changes/moved_rows.html", {**listings, **context})


def new_change(request: HttpRequest, job_id: int) -> HttpResponseBase:
    """Proposes a change, starting from the job's last run, or from the last of the version in the address."""
    actor = signed_in(request)
    job, version = get_object_or_404(Job, pk=job_id), request.GET.get("version")
    run = last_run(job.full_name, **({"version__fingerprint": version} if version else {}))
    if version and run is None:
        raise Http404("The job has not run this version.")
    start = Logic.of_run(run) if run else Logic(job.full_name, "", "", "", [], [], {})
    actor.require(start.to_propose)
    initial = {"label": start.label} if version else {}
    form = ChangeForm(start, request.POST or None, request.FILES or None, initial=initial, actor=actor)
    if form.is_valid():
        with refusals_shown_on(form):
            return redirect(changes.propose_change(**form.arguments(), actor=actor))
    return render(request, "changes/form.html", {"form": form, "back": job, "heading": f"Propose a change to {job}"})


def edit_change(request: HttpRequest, proposal_id: int) -> HttpResponseBase:
    actor = signed_in(request)
    shown = queries.find_change(actor, proposal_id)
    actor.require(shown.candidate.logic.to_propose)
    initial: dict[str, Any] = {"label": shown.candidate.logic.label, "reason": shown.proposal.reason}
    initial |= {"ticket": shown.ticket, "fallback_plan": shown.fallback_plan}
    form = ChangeForm(shown.candidate.logic, request.POST or None, request.FILES or None, initial=initial, actor=actor)
    del form.fields["is_emergency"]
    if form.is_valid():
        with refusals_shown_on(form):
            return redirect(changes.edit_change(shown.pk, **form.arguments(), actor=actor))
    context = {"back": shown, "heading": f"Edit {shown}", "is_edit": True, "returned": shown.proposal.last_return}
    return render(request, "changes/form.html", {"form": form, **context})
