from typing import Any

from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import render
from django.urls import path

from lineage_app.accounts.authentication import signed_in
from lineage_app.common.errors import WrongState
from lineage_app.sealing.keys import load_keys
from reviews.evidence.actions import ask_for_pack
from reviews.filings.queries import find_filing, find_line


def evidence(request: HttpRequest, filing_id: int, code: str = "") -> HttpResponseBase:
    reader = signed_in(request)
    context: dict[str, Any] = {"filing": find_filing(reader, filing_id)}
    context["line"] = find_line(reader, filing_id, code) if code else None
    try:
        context |= {"pack": ask_for_pack(filing_id, code, reader=reader), "key": load_keys().current.public}
    except WrongState as refusal:
        return render(request, "evidence/pack.html", context | {"reason": refusal.message}, status=refusal.status)
    return render(request, "evidence/pack.html", context)


urlpatterns = [
    path("filings/<int:filing_id>/evidence", evidence, name="evidence"),
    path("filings/<int:filing_id>/lines/<str:code>/evidence", evidence, name="line-evidence"),
]
