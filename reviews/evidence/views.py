from itertools import chain
from typing import Any

from django.contrib import messages
from django.http import FileResponse, HttpRequest, HttpResponseBase
from django.shortcuts import redirect, render
from django.urls import path
from django.utils import timezone

from lineage_app.accounts.authentication import signed_in
from lineage_app.core.errors import WrongState
from lineage_app.journal.sealing.keys import load_keys
from reviews.evidence.actions import open_pack, request_pack
from reviews.evidence.binder import Binder
from reviews.filings.queries import find_filing, find_line


def evidence(request: HttpRequest, filing_id: int, code: str = "") -> HttpResponseBase:
    """Shows the pack's progress. With `?download` it sends the zip, unless that has to be built again."""
    reader = signed_in(request)
    context: dict[str, Any] = {"filing": find_filing(reader, filing_id)}
    context["line"] = find_line(reader, filing_id, code) if code else None
    try:
        context |= {"pack": request_pack(filing_id, code, reader=reader), "key": load_keys().current.public}
    except WrongState as refusal:
        return render(request, "evidence/pack.html", context | {"reason": refusal.message}, status=refusal.status)
    if "download" not in request.GET:
        return render(request, "evidence/pack.html", context)
    if (pack := context["pack"]).is_built:
        return FileResponse(open_pack(pack), as_attachment=True, filename=pack.file_name)
    messages.info(request, "The pack was out of date, and is being built again. Download it when it is ready.")
    return redirect(request.path)


def binder(request: HttpRequest, filing_id: int) -> HttpResponseBase:
    """Shows the whole filing as one document, to print."""
    contents = Binder(reader := signed_in(request), find_filing(reader, filing_id))
    for line in chain.from_iterable(contents.batches()):
        contents.add(line)
    return render(
        request, "evidence/binder.html", {"binder": contents, "filing": contents.filing, "now": timezone.now()}
    )


urlpatterns = [
    path("filings/<int:filing_id>/binder", binder, name="filing-binder"),
    path("filings/<int:filing_id>/evidence", evidence, name="evidence"),
    path("filings/<int:filing_id>/lines/<str:code>/evidence", evidence, name="line-evidence"),
]
