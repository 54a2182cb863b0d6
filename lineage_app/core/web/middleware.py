"""Turns refusals, bad addresses and oversized uploads into error responses."""

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.utils.deprecation import MiddlewareMixin

from lineage_app.core.errors import NotFound
from lineage_app.core.web.bodies import content_length
from lineage_app.core.web.kept_forms import redirect_if_correctable
from tieout_engine.errors import BadInput, Refused, TooLarge
from tieout_engine.sizes import MB

MAX_UPLOAD_MB = 32


class RefusalMiddleware(MiddlewareMixin):
    """Shows a refusal as a page with its message and status."""

    def process_request(self, request: HttpRequest) -> HttpResponse | None:
        # PostgreSQL refuses U+0000 even in a look-up.
        if "\x00" in request.path or any("\x00" in value for value in request.GET.values()):
            return refusal_response(request, BadInput("The address holds a NUL character."))
        if is_too_large_upload(request):
            return refusal_response(request, TooLarge(f"A form's files can be {MAX_UPLOAD_MB} MB at most, together."))
        return None

    def process_view(
        self, request: HttpRequest, view: object, args: object, kwargs: dict[str, object]
    ) -> HttpResponse | None:
        # SQLite raises an error on a larger one.
        is_too_large = any(name.endswith("_id") and isinstance(n, int) and n >= 2**63 for name, n in kwargs.items())
        return refusal_response(request, NotFound("Nothing has this id.")) if is_too_large else None

    def process_exception(self, request: HttpRequest, exception: Exception) -> HttpResponse | None:
        if not isinstance(exception, Refused):
            return None
        return redirect_if_correctable(request, exception) or refusal_response(request, exception)


def is_too_large_upload(request: HttpRequest) -> bool:
    is_upload = request.content_type == "multipart/form-data" and not request.path.startswith("/api/")
    return is_upload and content_length(request.META) > MAX_UPLOAD_MB * MB


def refusal_response(request: HttpRequest, refusal: Refused) -> HttpResponse:
    if request.path.startswith("/api/"):
        return JsonResponse({"detail": str(refusal)}, status=refusal.status)
    return render(request, "web/refused.html", {"refusal": refusal}, status=refusal.status)
