"""The page on which a rule is tried on a run of code, and then proposed for its version."""

from typing import Any

from django.http import Http404, HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.roles import Ability
from lineage_app.core.web.forms import refusals_shown_on
from lineage_app.core.web.listings import Listing, render_page
from lineage_app.graph.models import Run
from lineage_app.proofs.rows.differences import listing_columns
from reviews.changes.corrections import rules
from reviews.changes.corrections.forms import RuleForm
from reviews.examination import rule_trials
from reviews.examination.studies import InProgress
from reviews.proposals.forms import ReasonForm
from reviews.proposals.models import ProposalKind
from reviews.proposals.queries import find_proposal


def rule(request: HttpRequest, run_id: int) -> HttpResponseBase:
    """Shows the trial that the address names, by its own name or by its proposal, and the forms to go on from it."""
    reader = signed_in(request).require(Ability.CORRECT_LINEAGE if request.method == "POST" else Ability.FOLLOW_ITEMS)
    run = get_object_or_404(Run.objects.select_related("job", "version", "script"), pk=run_id)
    if (why_not := rules.why_no_rule(run)) and request.method != "POST":
        return render_page(request, "corrections/rule.html", {"run": run, "reason": why_not})
    tried = _rule_in_address(request, run)
    sql, dialect = tried or (("", "") if why_not else rules.first_draft(run))
    is_proposing = bool(tried) and "reason" in request.POST
    form = RuleForm(None if is_proposing else request.POST or None, initial={"sql": sql, "dialect": dialect})
    reasons = ReasonForm(request.POST, request.FILES) if is_proposing else ReasonForm()
    if form.is_valid():
        with refusals_shown_on(form):
            return redirect(f"{request.path}?trial={rules.try_rule(run, **form.cleaned_data, actor=reader)}")
    context: dict[str, Any] = {"run": run, "form": form, "reasons": reasons, "sql": sql}
    try:
        if reasons.is_valid():
            with refusals_shown_on(reasons):
                return redirect(rules.propose_rule(run, sql=sql, dialect=dialect, **reasons.arguments(), actor=reader))
        context |= _results(request, rule_trials.trials_of(run, sql, dialect)) if tried else {}
    except InProgress as progress:
        context["underway"] = progress
    return render_page(request, "corrections/rule.html", context)


def _rule_in_address(request: HttpRequest, run: Run) -> tuple[str, str] | None:
    if (number := request.GET.get("proposal", "")).isdecimal() and len(number) < 19:
        content = find_proposal(signed_in(request), int(number), ProposalKind.CORRECTION).content
        if content.get("tried_on") != run.pk:
            raise Http404(f"Correction {number} has no rule that was tried on this run.")
        return content["sql"], content["dialect"]
    return rule_trials.rule_in_trial(name, run) if (name := request.GET.get("trial", "")).isalnum() else None


def _results(request: HttpRequest, trials: list[rule_trials.Trial]) -> dict[str, Any]:
    results: dict[str, Any] = {"trials": trials, "was_compared": any(each.was_compared for each in trials)}
    # A rule fills one output, unless it is a script. The first that disagrees is enough to go on with.
    if found := next(filter(None, (each.differing_rows(signed_in(request)) for each in trials)), None):
        names, rows = found
        columns = listing_columns(["Found only in", *names[1:]])
        results["differences"] = Listing(request, "differences", "Rows that disagree", rows, columns, page_size=25)
    return results
