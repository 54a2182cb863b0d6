from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import redirect, render
from django.urls import path

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.roles import Ability
from lineage_app.core.web.forms import refusals_shown_on
from lineage_app.core.web.listings import Column, Listing, render_page
from lineage_app.core.web.serializer_forms import SerializerForm
from reviews.filings.ledger import actions, queries
from reviews.filings.ledger.serializers import NewTieSerializer
from reviews.filings.queries import find_filing, find_line


class TieForm(SerializerForm):
    serializer = NewTieSerializer


def new_tie(request: HttpRequest, filing_id: int, code: str) -> HttpResponseBase:
    actor = signed_in(request).require(Ability.PREPARE_FILINGS)
    line = find_line(actor, filing_id, code)
    form = TieForm(request.POST or None)
    if form.is_valid():
        with refusals_shown_on(form):
            actions.tie_line(line, **form.cleaned_data, actor=actor)
            return redirect(f"{line.get_absolute_url()}#ledger")
    return render(request, "ledger/new_tie.html", {"line": line, "form": form})


def filing_ledger(request: HttpRequest, filing_id: int) -> HttpResponseBase:
    filing = find_filing(signed_in(request), filing_id)
    columns = [Column("Line", "label", link=""), Column("Result", "state.label", "status")]
    ties = Listing(request, "ties", "Ties", queries.ties_on(filing), columns)
    return render_page(request, "ledger/filing.html", {"filing": filing, "ties": ties})


urlpatterns = [
    path("filings/<int:filing_id>/ledger", filing_ledger, name="filing-ledger"),
    path("filings/<int:filing_id>/lines/<str:code>/new-tie", new_tie, name="new-tie"),
]
