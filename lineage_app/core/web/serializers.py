"""The fields and serializers that every part of the API shares."""

from decimal import Decimal
from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from lineage_app.core.web.secrets import masker
from lineage_app.formats import amounts
from tieout_engine import money
from tieout_engine.errors import BadInput

MAX_TEXT_LENGTH = 10_000


class CurrencyField(serializers.RegexField):
    default_error_messages = {"invalid": "Give a currency's code, such as USD or EUR."}

    def __init__(self, **options: Any) -> None:
        super().__init__(r"^[A-Z]{3}\Z", **options)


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


def optional_text(help_text: str | None = None, **options: Any) -> serializers.CharField:
    """Returns a field for one line of text that may be empty or left out."""
    return serializers.CharField(default="", allow_blank=True, help_text=help_text, **options)


class TextField(serializers.CharField):
    """What a person writes: a reason, a comment."""

    def __init__(self, *, optional: bool = False, **options: Any) -> None:
        usual: dict[str, Any] = {"default": "", "allow_blank": True} if optional else {}
        usual["max_length"] = MAX_TEXT_LENGTH
        super().__init__(**usual | options)


class CreatedSerializer(serializers.Serializer[Any]):
    id = serializers.IntegerField(source="pk")


class MaskedFields(serializers.Serializer[Any]):
    """Masks the secrets in a run's SQL, parameters or addresses. List it first among a serializer's bases."""

    def to_representation(self, instance: Any) -> Any:
        return masker().record(super().to_representation(instance))


def listed(serializer: type[serializers.Serializer[Any]]) -> type[serializers.Serializer[Any]]:
    """Returns a serializer for a short list, which comes whole as its own only page."""

    class WholeList(serializers.Serializer[Any]):
        results = serializer(many=True)
        next = serializers.URLField(allow_null=True)

        class Meta:
            ref_name = f"{serializer.__name__.removesuffix('Serializer')}List"

        def to_representation(self, instance: Any) -> Any:
            return super().to_representation({"results": instance, "next": None})

    return WholeList
