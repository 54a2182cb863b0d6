from django.http import Http404, HttpRequest, HttpResponseBase
from django.shortcuts import redirect, render

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.roles import Ability
from lineage_app.core.web.forms import refusals_shown_on
from reviews.filings import queries
from reviews.filings.actions.adjustments import propose_adjustment
from reviews.filings.forms import AdjustmentForm
from reviews.filings.views.rows import row_page


def new_adjustment(request: HttpRequest, filing_id: int, code: str) -> HttpResponseBase:
    actor = signed_in(request).require(Ability.PROPOSE_EXCEPTIONS)
    shown = queries.find_line(actor, filing_id, code)
    queries.require_draft(shown.filing)  # before anyone writes a reason
    form = AdjustmentForm(request.POST or None, request.FILES or None)
    if form.is_valid():
        with refusals_shown_on(form):
            return redirect(propose_adjustment(shown, **form.arguments(), actor=actor))
    lede = f"To {shown.label} in {shown.filing}. It is in the line’s bridge once a risk officer approves it."
    context = {"form": form, "heading": "Propose an adjustment", "lede": lede, "button": "Propose it", "back": shown}
    return render(request, "proposals/form.html", context)


def source_row(request: HttpRequest, filing_id: int, code: str, source: str, number: int) -> HttpResponseBase:
    reader = signed_in(request).require(Ability.READ_ROWS)
    shown = queries.find_line(reader, filing_id, code)
    if (rows := queries.source_rows(reader, shown)) is None:
        raise Http404("This line's rows cannot be reached.")
    return row_page(request, shown, rows, source, number)
