"""Renders the replies and errors of Marquez's routes."""

from typing import Any, NoReturn

from django.http import HttpRequest
from rest_framework.exceptions import MethodNotAllowed
from rest_framework.renderers import JSONRenderer
from rest_framework.request import Request
from rest_framework.response import Response

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.roles import Ability
from lineage_app.core.web.api_views import Endpoint
from lineage_app.formats.secrets.errors import without_error_text

READ_ONLY = "Tieout serves Marquez's API for reading only. Send OpenLineage events to POST /api/v1/lineage instead."


class AsciiRenderer(JSONRenderer):
    # A facet can hold half a surrogate pair, which UTF-8 cannot.
    ensure_ascii = True


def with_marquez_fields(refusal: Response) -> Response:
    refusal.data |= {"code": refusal.status_code, "message": refusal.data["detail"]}
    return refusal


class ReadOnlyView(Endpoint):
    renderer_classes = [AsciiRenderer]

    def finalize_response(self, request: Request, response: Response, *args: Any, **kwargs: Any) -> Response:
        has_data = isinstance(response, Response) and not response.exception
        if has_data and not signed_in(request).can(Ability.UNMASK):
            response.data = without_error_text(response.data)
        return super().finalize_response(request, response, *args, **kwargs)

    def handle_exception(self, exc: Exception) -> Response:
        return with_marquez_fields(super().handle_exception(exc))

    def http_method_not_allowed(self, request: HttpRequest, *args: Any, **kwargs: Any) -> NoReturn:
        raise MethodNotAllowed(request.method or "", READ_ONLY)
