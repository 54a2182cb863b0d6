from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404, render
from django.urls import path

from lineage_app.accounts.authentication import signed_in
from lineage_app.findings.models import Finding, State
from lineage_app.findings.queries import visible_findings
from lineage_app.web.listings import Column, Listing, render_page


def finding_list(request: HttpRequest) -> HttpResponseBase:
    state = request.GET.get("state") or State.OPEN.value
    columns = [
        Column("Finding", Finding.get_kind_display, link="", sort="kind"),
        Column("About", "subject", link=lambda finding: finding.address),
        Column("What is wrong", "message"),
        Column("Opened", "opened_at", "time"),
        Column("Blocking", lambda finding: "Yes" if finding.blocking else "No", sort="blocks_while_open")
        if state == State.OPEN
        else Column("Closed", "closed_at", "time"),
    ]
    findings, caption = visible_findings(signed_in(request), state=state), f"{state.capitalize()} findings"
    search = ["kind", "subject", "message", "run__run_id"]
    listing = Listing(request, "findings", caption, findings, columns, search, empty=f"No finding is {state}.")
    return render_page(request, "findings/findings.html", {"listing": listing, "state": state})


def finding(request: HttpRequest, finding_id: int) -> HttpResponseBase:
    shown = get_object_or_404(visible_findings(signed_in(request)), pk=finding_id)
    return render(request, "findings/finding.html", {"finding": shown})


urlpatterns = [
    path("findings", finding_list, name="findings"),
    path("findings/<int:finding_id>", finding, name="finding"),
]
