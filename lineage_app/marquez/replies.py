"""How Marquez's routes render a reply and say no."""

from typing import Any, NoReturn

from django.http import HttpRequest
from rest_framework.exceptions import MethodNotAllowed
from rest_framework.renderers import JSONRenderer
from rest_framework.response import Response
from rest_framework.views import APIView

READ_ONLY = "Tieout serves Marquez's API for reading only. Send OpenLineage events to POST /api/v1/lineage instead."


class AsciiRenderer(JSONRenderer):
    # A facet can hold half a surrogate pair, which UTF-8 cannot.
    ensure_ascii = True


def with_marquez_fields(refusal: Response) -> Response:
    refusal.data |= {"code": refusal.status_code, "message": refusal.data["detail"]}
    return refusal


class ReadOnlyView(APIView):
    renderer_classes = [AsciiRenderer]

    def handle_exception(self, exc: Exception) -> Response:
        return with_marquez_fields(super().handle_exception(exc))

    def http_method_not_allowed(self, request: HttpRequest, *args: Any, **kwargs: Any) -> NoReturn:
        raise MethodNotAllowed(request.method or "", READ_ONLY)
