"""How every API route reads its input, replies and refuses."""

from collections.abc import Callable, Iterator, Sequence
from functools import wraps
from inspect import getdoc
from typing import Any, cast

from django.http import HttpResponseBase
from django.urls import URLPattern, path
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import exceptions
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import ListSerializer, Serializer
from rest_framework.views import APIView, exception_handler
from rest_framework.viewsets import ViewSetMixin

from lineage_app.core.web.bodies import whole_body
from lineage_app.core.web.pagination import PageQuery, Pagination
from lineage_app.core.web.serializers import CreatedSerializer
from tieout_engine.errors import Refused
from tieout_engine.formats import json_text
from tieout_engine.text import storable

MAX_BODY_MB = 4
MAX_PROBLEMS_SHOWN = 20

CREATED = {201: CreatedSerializer}
CSV = {(200, "text/csv"): OpenApiTypes.STR}
TEXT = {(200, "text/plain"): OpenApiTypes.STR}
DOWNLOAD = {(200, "application/octet-stream"): OpenApiTypes.BINARY}
UPLOAD = {"application/octet-stream": OpenApiTypes.BINARY}

Handler = Callable[..., Any]


class Endpoint(APIView):
    """A view whose handlers are declared with `operation`.

    A handler reads its input when it chooses, so that it can first look up the subject.
    """

    pagination_class = Pagination
    body_serializer: Any
    query_serializer: Any

    def body(self, limit_mb: int = MAX_BODY_MB) -> Any:
        """Returns the validated JSON body. Raises ValidationError."""
        return validated(self.body_serializer, json_body(self.request, limit_mb))

    def query(self) -> Any:
        """Returns the validated query parameters. Raises ValidationError."""
        return validated(self.query_serializer, self.request.query_params)

    def reply_context(self) -> dict[str, Any]:
        return {"request": self.request}

    def serialized(self, result: Any, reply: Any) -> Any:
        """Returns a handler's result as `reply` describes it, and one page of it if that is a list."""
        context = self.reply_context()
        if isinstance(reply, ListSerializer):
            pages, serializer = self.pagination_class(), cast(type[Serializer[Any]], type(reply.child))
            page = serializer(pages.paginate_queryset(result, self.request), many=True, context=context)
            return pages.get_paginated_response(page.data).data
        return reply(result, context=context).data if isinstance(reply, type) else result


class EndpointSet(ViewSetMixin, Endpoint):
    """A viewset, which holds the handlers of several routes."""

    @classmethod
    def route(cls, address: str, name: str, **handlers: Any) -> URLPattern:
        """Returns the URL pattern that sends each method to the handler named for it, as in `post="sign"`."""
        return path(address, cls.as_view(handlers), name=name)


def operation(
    *, needs: Any = None, body: Any = None, query: Any = None, reply: Any, parameters: Sequence[Any] = (), **schema: Any
) -> Callable[[Handler], Handler]:
    """Declares an `Endpoint` handler's permission, input and reply once, for the handler and for the OpenAPI schema.

    `needs` is the `Ability` that a caller must have. Without it, every role may call the handler.
    `body` and `query` are the serializers behind `self.body()` and `self.query()`. `reply` is a serializer, or a map
    from statuses to serializers. What the handler returns is sent as the first of those, unless it is a response
    already. A serializer with `many=True` sends one page of a queryset. The rest goes to `extend_schema`.
    """
    replies = reply if isinstance(reply, dict) else {200: reply}
    status, usual = next(iter(replies.items()))
    parameters = [*filter(None, [query]), *parameters, *([PageQuery] if isinstance(usual, ListSerializer) else [])]

    def decorate(handler: Handler) -> Handler:
        if needs:
            summary = schema.get("description") or getdoc(handler)
            schema["description"] = f"{summary}\n\nNeeds the {needs.role_names} role."

        @extend_schema(request=body, parameters=parameters, responses=replies, **schema)
        @wraps(handler)
        def respond(view: Endpoint, *args: Any, **kwargs: Any) -> HttpResponseBase:
            if needs:
                cast(Any, view.request.user).require(needs)
            view.body_serializer, view.query_serializer = body, query
            result = handler(view, *args, **kwargs)
            return result if isinstance(result, HttpResponseBase) else Response(view.serialized(result, usual), status)

        return respond

    return decorate


def json_body(request: Request, limit_mb: int = MAX_BODY_MB) -> dict[str, Any]:
    """Returns the body as an object. `request.data` would take a chunked body for an empty one."""
    return json_text.read_object(whole_body(request._request, limit_mb=limit_mb, what="A request"), exact=True)


def validated(serializer: type[Serializer[Any]], data: Any) -> Any:
    checked = serializer(data=data)
    checked.is_valid(raise_exception=True)
    del checked.initial_data  # a serializer and its fields refer to each other, so a large body would outlive its use
    return checked.validated_data


def explain_refusal(error: Exception, context: dict[str, Any]) -> Response | None:
    """Returns a refusal as `{detail}`, with `errors: [{field, message}]` where fields are at fault."""
    if isinstance(error, Refused):
        return _refusal([(error.field or "", error.message)], error.status)
    if isinstance(error, exceptions.ValidationError):
        return _refusal(list(_problems(error.detail, ""))[:MAX_PROBLEMS_SHOWN], 400)
    return exception_handler(error, context)


def _refusal(problems: list[tuple[str, str]], status: int) -> Response:
    body: dict[str, Any] = {"detail": " ".join(f"{field}: {text}" if field else text for field, text in problems)}
    if named := [{"field": field, "message": text} for field, text in problems if field]:
        body["errors"] = named
    return Response(body, status=status)


def _problems(detail: Any, path: str) -> Iterator[tuple[str, str]]:
    if isinstance(detail, str):
        yield path, storable(detail)
        return
    for key, inner in detail.items() if isinstance(detail, dict) else enumerate(detail):
        if isinstance(inner, str) or key == "non_field_errors":
            yield from _problems(inner, path)
        elif isinstance(key, int):
            yield from _problems(inner, f"{path}[{key}]")
        else:
            yield from _problems(inner, storable(f"{path}.{key}" if path else key))


@extend_schema(exclude=True)
class NoSuchRoute(APIView):
    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        raise exceptions.NotFound("There is no such route. Routes have no trailing slash; /api/docs lists them.")
