"""The page of a filing's edits, on which they are also explained."""

from collections import Counter
from typing import Any

from django import forms
from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponseBase
from django.shortcuts import redirect
from django.urls import path, reverse

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.roles import Ability
from lineage_app.core.web.forms import refusals_shown_on
from lineage_app.core.web.listings import Column, Listing, render_page
from lineage_app.core.web.serializer_forms import SerializerForm
from reviews.filings.edits.actions import explain_edit
from reviews.filings.edits.outcomes import State
from reviews.filings.edits.queries import earlier_explanation, results_on
from reviews.filings.edits.results import Operand, Result
from reviews.filings.edits.serializers import NewExplanationSerializer
from reviews.filings.models import FiledLine, Filing
from reviews.filings.queries import find_filing
from tieout_engine.text import quoted

EDITS_SHOWN = 20
SINCE_SIGNING = "since_signing"


class ExplanationForm(SerializerForm):
    serializer = NewExplanationSerializer
    edits = False

    digest = forms.CharField(required=False, widget=forms.HiddenInput)


def filing_edits(request: HttpRequest, filing_id: int) -> HttpResponseBase:
    reader = signed_in(request)
    if request.method == "POST":
        reader.require(Ability.PREPARE_FILINGS)
    filing = find_filing(reader, filing_id)
    results = results_on(filing, reader)
    if "edit" in request.GET:
        return _one_edit(request, filing, results)
    counts, wanted, code = Counter(each.state for each in results), request.GET.get("state"), request.GET.get("line")
    changed = [each for each in results if each.as_signed]
    chosen = changed if wanted == SINCE_SIGNING else [each for each in results if not wanted or each.state == wanted]
    context = {
        "filing": filing,
        "count": len(results),
        "counts": [(state, counts[state]) for state in State if counts[state]],
        "changed": len(changed),
        "is_pending": State.PENDING in counts,
        "edits": _listing(request, most_urgent_first([each for each in chosen if not code or code in each.codes])),
    }
    return render_page(request, "edits/filing_edits.html", context, export_prefix=filing.export_prefix)


def most_urgent_first(results: list[Result]) -> list[Result]:
    places = {state: place for place, state in enumerate(State)}
    return sorted(results, key=lambda each: places[each.state])


def _listing(request: HttpRequest, results: list[Result]) -> Listing:
    columns = [
        Column("Edit", "id"),
        Column("Kind", "kind"),
        Column("State", "state"),
        Column("Message", "message"),
        Column("Formula", "formula"),
        Column("Reason", "reason"),
        Column("Explanation", "explanation.text"),
    ]
    if request.GET.get("edits-export"):  # filling in parses each formula, which a filter has no time for
        columns.insert(5, Column("With its values", "filled_in"))
    return Listing(request, "edits", "Edits", results, columns, page_size=EDITS_SHOWN, empty="There are none.")


def _one_edit(request: HttpRequest, filing: Filing, results: list[Result]) -> HttpResponseBase:
    if (result := next((each for each in results if each.id == request.GET["edit"]), None)) is None:
        raise Http404(f"Filing {filing.pk} has no edit {quoted(request.GET['edit'])}.")
    last = result.explanation or result.lapsed
    offered = last or (earlier_explanation(filing, result.id) if result.state == State.FAILED else None)
    form = ExplanationForm(request.POST or None, initial={"text": offered.text} if offered else {})
    if form.is_valid():
        with refusals_shown_on(form):
            explain_edit(filing, result.id, **form.cleaned_data, actor=signed_in(request))
            messages.success(request, f"{result.id} is explained.")
            return redirect(reverse("filing-edits", args=[filing.pk]))
    context: dict[str, Any] = {
        "filing": filing,
        "result": result,
        "form": form,
        "operands": _operands_listing(request, result.operands),
        "earlier": [each for each in reversed(result.explanations) if each != last][:EDITS_SHOWN],
    }
    return render_page(request, "edits/edit.html", context, export_prefix=filing.export_prefix)


def _operands_listing(request: HttpRequest, operands: list[Operand]) -> Listing:
    filings, codes = {each.filing for each in operands} - {None}, {each.code for each in operands}
    found = FiledLine.objects.filter(filing__among=filings, code__among=codes).prefetch_related("filing")
    lines = {(line.filing_id, line.code): line for line in found}

    def of_line(operand: Operand, name: str) -> object:
        return getattr(lines.get((operand.filing or 0, operand.code)), name, None)

    columns = [
        Column("Item", "written", "code"),
        Column("Line", lambda operand: of_line(operand, "label"), link=""),
        Column("Filing", lambda operand: of_line(operand, "filing")),
        Column("Value", lambda operand: "Outside your access" if operand.is_withheld else operand.shown, "figure"),
    ]
    return Listing(request, "operands", "Its items", operands, columns, empty="It has none.")


urlpatterns = [path("filings/<int:filing_id>/edits", filing_edits, name="filing-edits")]
