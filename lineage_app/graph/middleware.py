"""Masks the credentials that release 1.0.0 left in the names of datasets and jobs."""

from collections.abc import Callable
from functools import cache

from django.http import FileResponse, HttpRequest, HttpResponse, HttpResponseBase, StreamingHttpResponse

from lineage_app.graph.stored_secrets import StoredSecrets

_TEXT = ("text/html", "text/csv", "application/json")


class MaskedNamesMiddleware:
    """Masks credentials in text responses. The names themselves stay, since signed traces and messages hold them.

    It also gives the request `get_redaction`, for a view that searches names or whose response is not text.
    """

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponseBase]) -> None:
        self.get_response = get_response
        self._secrets = StoredSecrets()

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        request.get_redaction = cache(self._secrets.redaction)  # type: ignore[attr-defined]
        response = self.get_response(request)
        if response.status_code >= 500:  # it names nothing, and the database may be down
            return response
        is_text = response.get("Content-Type", "").startswith(_TEXT) and not isinstance(response, FileResponse)
        if is_text and request.user.is_authenticated and (redaction := self._secrets.redaction()):

            def masked(content: bytes) -> bytes:
                return redaction(content.decode(errors="surrogateescape")).encode(errors="surrogateescape")

            del response["Content-Length"]
            if isinstance(response, StreamingHttpResponse):
                response.streaming_content = map(masked, response)
            elif isinstance(response, HttpResponse):
                response.content = masked(response.content)
        return response
