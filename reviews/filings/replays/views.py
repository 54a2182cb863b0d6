from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import redirect
from django.urls import path

from lineage_app.accounts.authentication import signed_in
from lineage_app.core.web.listings import render_page
from lineage_app.proofs.replays import queries
from lineage_app.proofs.replays.views import replay_listing
from reviews.filings.queries import find_filing
from reviews.filings.replays.actions import replay_filing
from reviews.filings.replays.queries import is_being_replayed


def filing_replays(request: HttpRequest, filing_id: int) -> HttpResponseBase:
    person = signed_in(request)
    filing = find_filing(person, filing_id)
    if request.method == "POST":
        replay_filing(filing, actor=person)
        return redirect("filing-replays", filing_id)
    context = {
        "filing": filing,
        "listing": replay_listing(request, queries.visible_replays(person).filter(run__in=filing.run_ids())),
        "is_under_way": is_being_replayed(filing),
    }
    return render_page(request, "replays/replays.html", context, export_prefix=filing.export_prefix)


urlpatterns = [path("filings/<int:filing_id>/replays", filing_replays, name="filing-replays")]
