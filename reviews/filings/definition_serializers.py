"""What the API takes and gives about a report's definition: its lines, rules, edits and thresholds."""

from decimal import Decimal
from functools import cached_property
from typing import Any

import msgspec
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from lineage_app.core.web.api_views import MAX_PROBLEMS_SHOWN
from lineage_app.core.web.serializers import (
    AmountField,
    CurrencyField,
    NameSerializer,
    TextField,
    optional_text,
)
from reviews.filings.definitions import MAX_LINES, Edit, EditKind, Rule, Threshold
from tieout_engine.money import ZERO
from tieout_engine.names import Name
from tieout_engine.report_lines import Line, LineKind
from tieout_engine.text import storable

MAX_CAPTION = 2000
MAX_DECIMALS = 12


@extend_schema_field({"type": "object", "additionalProperties": {"nullable": True}})
class SelectorField(serializers.Field[Any, Any, Any, Any]):
    def to_internal_value(self, data: Any) -> dict[str, str | None]:
        if not isinstance(data, dict) or any(isinstance(value, dict | list) for value in data.values()):
            raise serializers.ValidationError("Expected an object that gives one value for each column.")
        return {storable(column): _as_text(value) for column, value in data.items()}

    def to_representation(self, value: Any) -> Any:
        return value


def _as_text(value: object) -> str | None:
    if isinstance(value, bool):
        return str(value).lower()
    return None if value is None else storable(str(value))


class PlaceSerializer(serializers.Serializer[Any]):
    schedule = optional_text("The code of its schedule: RC", max_length=50)
    number = optional_text("On the form: 13.a", max_length=50)
    form_column = optional_text("Its column, where the schedule is a grid: A", max_length=20)
    column_title = optional_text(max_length=MAX_CAPTION)


class LineSerializer(PlaceSerializer):
    code = serializers.CharField(max_length=100)
    title = serializers.CharField(max_length=MAX_CAPTION)
    kind = serializers.ChoiceField(LineKind.choices(), default=LineKind.AMOUNT)
    dataset = NameSerializer(default=None, allow_null=True, help_text="A text line has none.")
    column = optional_text(trim_whitespace=False)
    where = SelectorField(default=dict, allow_null=True, help_text="The values that select one row.")
    total = serializers.BooleanField(default=False, help_text="The line is the sum of all that `where` selects.")
    decimals = serializers.IntegerField(
        default=None,
        allow_null=True,
        min_value=0,
        max_value=MAX_DECIMALS,
        help_text="A ratio's. Otherwise, those filed.",
    )
    unit = optional_text("Written after a count or a ratio: %", max_length=20)
    also_at = serializers.ListSerializer[Any](
        child=PlaceSerializer(), max_length=100, default=list, help_text="Its places in other schedules."
    )

    def run_validation(self, data: Any = serializers.empty) -> Any:
        if type(data) is dict:  # a program may send null for what a line does not have
            data = {name: value for name, value in data.items() if value is not None}
        # Field by field, 50,000 lines would take a quarter of a minute.
        return self._if_plainly_valid(data) or super().run_validation(data)

    def _if_plainly_valid(self, data: Any) -> Line | None:
        """Returns the line if the fields would take it exactly as it is."""
        try:
            dataset = data.get("dataset")
            line = msgspec.convert(data | {"dataset": dataset and (dataset["namespace"], dataset["name"])}, Line)
        except (msgspec.ValidationError, AttributeError, KeyError, TypeError):
            return None
        trimmed = [(getattr(line, name), limit) for name, limit in self._limits.items()]
        names = [line.column, *(line.dataset or ()), *line.where, *filter(None, line.where.values())]
        is_valid = line.code and line.title and all(line.dataset or ()) and not line.also_at
        is_valid = is_valid and 0 <= (line.decimals or 0) <= MAX_DECIMALS
        is_valid = is_valid and all(len(text) <= limit and text == text.strip() for text, limit in trimmed)
        return line if is_valid and "".join([*names, *(text for text, _ in trimmed)]).isprintable() else None

    @cached_property
    def _limits(self) -> dict[str, int]:
        texts = ((name, each) for name, each in self.fields.items() if isinstance(each, serializers.CharField))
        return {name: each.max_length for name, each in texts if each.max_length}

    def to_representation(self, instance: Line) -> Any:
        return msgspec.to_builtins(instance) | {"dataset": instance.dataset and instance.dataset._asdict()}

    def validate(self, attrs: dict[str, Any]) -> Line:
        dataset = attrs["dataset"] and Name(**attrs["dataset"])
        return msgspec.convert({**attrs, "dataset": dataset, "where": attrs["where"] or {}}, Line)


class LinesSerializer(serializers.ListSerializer[Line]):
    """Stops checking once a refusal has all the problems that it can show."""

    problems = 0

    def run_child_validation(self, data: Any) -> Any:
        try:
            return self.problems < MAX_PROBLEMS_SHOWN and super().run_child_validation(data)
        except serializers.ValidationError:
            self.problems += 1
            raise


class EditSerializer(serializers.Serializer[Edit]):
    id = serializers.CharField(max_length=100)
    kind = serializers.ChoiceField(EditKind.choices(), error_messages={"invalid_choice": "Use validity or quality."})
    formula = serializers.CharField(max_length=20_000)
    message = TextField(optional=True, help_text="What a preparer reads when it fails.")

    def validate(self, attrs: dict[str, Any]) -> Edit:
        return msgspec.convert(attrs, Edit)


class ScheduleSerializer(serializers.Serializer[Any]):
    code = serializers.CharField(max_length=50, allow_blank=True)
    title = optional_text(max_length=MAX_CAPTION)


class RuleSerializer(serializers.Serializer[Rule]):
    total = serializers.CharField(max_length=100)
    plus = serializers.ListField(child=serializers.CharField(max_length=100), max_length=MAX_LINES)
    minus = serializers.ListField(child=serializers.CharField(max_length=100), max_length=MAX_LINES, default=list)
    tolerance = AmountField(default=ZERO)

    def validate(self, attrs: dict[str, Any]) -> Rule:
        return Rule(**attrs)


class LimitField(AmountField):
    def to_internal_value(self, data: Any) -> Decimal:
        if (limit := super().to_internal_value(data)) < 0:
            raise serializers.ValidationError("It cannot be negative.")
        return limit


class ThresholdSerializer(serializers.Serializer[Threshold]):
    """A movement needs a comment if it is more than `percent`, and at least the least for its kind of line."""

    schedule = optional_text("Its code. Without this or a line, it is for the whole report.", max_length=50)
    line = optional_text("Its code.", max_length=100)
    percent = LimitField(help_text="Of the prior value.")
    amount = LimitField(default=ZERO, label="Least amount", help_text="In currency units, not in thousands.")
    count = LimitField(default=ZERO, label="Least count")
    ratio = LimitField(default=ZERO, label="Least ratio", help_text="As filed: 0.5 is half a point of a percentage.")

    def validate(self, attrs: dict[str, Any]) -> Threshold:
        if attrs["schedule"] and attrs["line"]:
            raise serializers.ValidationError("A threshold is for a schedule or for a line, not both.")
        return Threshold(**attrs)


class ReportSerializer(serializers.Serializer[Any]):
    slug = serializers.CharField(read_only=True)
    title = serializers.CharField(max_length=200)
    lines = LinesSerializer(child=LineSerializer(), max_length=MAX_LINES)
    rules = serializers.ListSerializer[Rule](child=RuleSerializer(), max_length=MAX_LINES, required=False)
    edits = serializers.ListSerializer[Edit](
        child=EditSerializer(), max_length=MAX_LINES, required=False, source="form.edits"
    )
    schedules = serializers.ListSerializer[Any](
        child=ScheduleSerializer(), max_length=1000, required=False, source="form.schedules", help_text="Their titles."
    )
    thresholds = serializers.ListSerializer[Threshold](
        child=ThresholdSerializer(), max_length=MAX_LINES, required=False, source="form.thresholds"
    )
    currency = CurrencyField(required=False)
    reason = TextField(optional=True, write_only=True, help_text="Where the new definition needs a second person.")

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        attrs |= attrs.pop("form", {})
        if "schedules" in attrs:
            attrs["schedules"] = {each["code"]: each["title"] for each in attrs["schedules"]}
        return attrs
