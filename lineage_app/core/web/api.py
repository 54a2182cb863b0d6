"""How every API route reads a body and says no."""

from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from drf_spectacular.utils import extend_schema, extend_schema_field, inline_serializer
from rest_framework import exceptions, serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView, exception_handler

from lineage_app.core.web.bodies import whole_body
from lineage_app.core.web.forms import MAX_TEXT_LENGTH
from lineage_app.core.web.secrets import masker
from lineage_app.formats import amounts
from tieout_engine import money
from tieout_engine.errors import BadInput, Refused
from tieout_engine.formats import json_text
from tieout_engine.text import storable

MAX_BODY_MB = 4
MAX_PROBLEMS_SHOWN = 20


def json_body(request: Request) -> dict[str, Any]:
    """Read here rather than from `request.data`, which takes a chunked body for an empty one."""
    return json_text.read_object(whole_body(request._request, limit_mb=MAX_BODY_MB, what="A request"), exact=True)


def validated(serializer: type[serializers.Serializer[Any]], data: Any) -> Any:
    checked = serializer(data=data)
    checked.is_valid(raise_exception=True)
    return checked.validated_data


@extend_schema_field({"type": "string", "format": "decimal", "example": "4218000.00"})
class AmountField(serializers.Field[Decimal, Any, str, Any]):
    def to_internal_value(self, data: Any) -> Decimal:
        try:
            return amounts.read_plain(data)
        except BadInput as problem:
            raise serializers.ValidationError(problem.message) from problem

    def to_representation(self, value: Decimal) -> str:
        return money.plain(value)


class NameSerializer(serializers.Serializer[Any]):
    """A job or a dataset."""

    namespace = serializers.CharField(trim_whitespace=False)
    name = serializers.CharField(trim_whitespace=False)


class TextField(serializers.CharField):
    """What a person writes: a reason, a comment."""

    def __init__(self, *, optional: bool = False, **options: Any) -> None:
        usual: dict[str, Any] = {"default": "", "allow_blank": True} if optional else {}
        usual["max_length"] = MAX_TEXT_LENGTH
        super().__init__(**usual | options)


class CreatedSerializer(serializers.Serializer[Any]):
    id = serializers.IntegerField()


def listed(serializer: type[serializers.Serializer[Any]]) -> serializers.Serializer[Any]:
    """For the schema of a list that comes whole."""
    fields = {"results": serializer(many=True), "next": serializers.URLField(allow_null=True)}
    return inline_serializer(f"{serializer.__name__.removesuffix('Serializer')}List", fields)


def explain_refusal(error: Exception, context: dict[str, Any]) -> Response | None:
    """Every refusal is `{detail}`, with `errors: [{field, message}]` where fields are at fault."""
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


class MaskedFields(serializers.Serializer[Any]):
    """Goes first among the bases of a serializer that shows a run's SQL, parameters or addresses."""

    def to_representation(self, instance: Any) -> Any:
        return masker().record(super().to_representation(instance))
