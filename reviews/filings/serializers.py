"""What the API takes and gives about a filing and the values of its lines."""

from decimal import Decimal
from operator import attrgetter
from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from lineage_app.core.web.serializers import (
    AmountField,
    TextField,
)
from reviews.filings.adjustments import left_behind
from reviews.filings.definitions import MAX_LINES
from reviews.filings.models import FiledLine, Filing
from reviews.filings.models.proofs import LINE_STATUSES
from reviews.proposals.serializers import ReasonSerializer
from tieout_engine.money import plain
from tieout_engine.report_lines import LineKind
from tieout_engine.verdicts import Status


@extend_schema_field({"type": "string"})
class ValueField(serializers.Field[Any, Any, Any, Any]):
    """A line's number in full, as a decimal string, or its text. `true` and `false` are "Yes" and "No".

    Where `kind` is the path to the line's kind, a count is written whole, and a ratio with the decimals that it has.
    """

    def __init__(self, *, kind: str = "", **options: Any) -> None:
        super().__init__(**options)
        self.kind = kind

    def get_attribute(self, instance: Any) -> Any:
        value = super().get_attribute(instance)
        if (
            not (self.kind and isinstance(value, Decimal))
            or (kind := attrgetter(self.kind)(instance)) == LineKind.AMOUNT
        ):
            return value
        return plain(value, places=-int(value.as_tuple().exponent) if kind == LineKind.RATIO else 0)

    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, bool):
            return "Yes" if data else "No"
        return data if isinstance(data, str) else AmountField().to_internal_value(data)

    def to_representation(self, value: Decimal | str) -> str:
        return value if isinstance(value, str) else AmountField().to_representation(value)


@extend_schema_field({"type": "string", "format": "decimal", "example": "4218000.00"})
class NumberField(ValueField):
    """A line's number, which is never text."""


class NewAdjustmentSerializer(ReasonSerializer):
    amount = AmountField(help_text="Added to the computed value. In full, and not in thousands.")


class NewFilingSerializer(serializers.Serializer[Any]):
    entity = serializers.CharField(
        max_length=200, help_text="Who files. If runs have an entity parameter, as they name it."
    )
    period = serializers.DateField(error_messages={"invalid": "Give a day that exists, written like 2026-09-30."})
    rounding = AmountField(help_text='The unit filed, such as "1000" or "0.01".')
    values = serializers.DictField(
        child=ValueField(allow_null=True), required=False, help_text="By line code. Amounts are in currency units."
    )
    from_pipeline = serializers.BooleanField(
        default=False, help_text="Lines without a value take the pipeline's. So do all, if there are no `values`."
    )
    like = serializers.IntegerField(
        default=None,
        allow_null=True,
        min_value=1,
        max_value=2**60,
        help_text="The id of a filing to start from: its signed values and runs, or what was typed in a draft.",
    )
    carry_text = serializers.BooleanField(
        default=False,
        label="Carry text over from the prior period",
        help_text="Names, answers and notes, from this entity's last earlier filing. Check that each still holds.",
    )
    runs = serializers.ListField(child=serializers.CharField(trim_whitespace=False), default=list, max_length=MAX_LINES)
    reason = TextField(label="Reason, if it amends a signed filing", optional=True)


class LeftBehindField(serializers.ListField):
    child = serializers.IntegerField()

    def __init__(self) -> None:
        hint = "The adjustments, by proposal, of the filings that it replaces or amends. They do not count here."
        super().__init__(read_only=True, help_text=hint)

    def get_attribute(self, instance: Filing) -> list[int]:
        return [each.proposal_id for each in left_behind(instance)]


class NewDraftSerializer(serializers.Serializer[Filing]):
    id = serializers.IntegerField()
    left_behind = LeftBehindField()


class FilingSerializer(serializers.ModelSerializer[Filing]):
    report = serializers.CharField(source="report.slug")
    rounding = AmountField()
    progress = serializers.FloatField(source="progress.fraction", help_text="How far its testing has got, from 0 to 1.")
    expired_at = serializers.DateTimeField(source="progress.expired_at", allow_null=True, help_text="Of its evidence.")
    expired_under = serializers.IntegerField(source="progress.expired_under_id", allow_null=True)
    discarded_at = serializers.DateTimeField(source="discard.made_at", allow_null=True)

    class Meta:
        model = Filing
        fields = ["id", "report", "title", "entity", "period", "rounding", "created_at", "progress", "amends", "reason"]
        fields += ["expired_at", "expired_under", "discarded_at", "currency"]


class VerdictSerializer(serializers.Serializer[Any]):
    status = serializers.ChoiceField(Status.choices())
    reason = serializers.CharField()


class LaterProofSerializer(VerdictSerializer):
    status = serializers.ChoiceField(LINE_STATUSES)
    computed = NumberField(kind="line.definition.kind", allow_null=True)
    tested_at = serializers.DateTimeField(allow_null=True)
    is_due_to_engine = serializers.BooleanField(help_text="The evidence is what was signed, and the engine is later.")


class LineBriefSerializer(serializers.Serializer[FiledLine]):
    code = serializers.CharField()
    title = serializers.CharField(source="definition.title")
    kind = serializers.CharField(source="definition.kind")
    filed = ValueField(source="value", kind="definition.kind", allow_null=True)
    computed = NumberField(source="proof.computed", kind="definition.kind", allow_null=True)
    status = serializers.ChoiceField(LINE_STATUSES, source="proof.status")
    reason = serializers.CharField(source="proof.reason", help_text="Why it is not proven.")
    since_signing = LaterProofSerializer(allow_null=True, help_text="Tested again after the first signature.")


class FilingDetailSerializer(FilingSerializer):
    lines = LineBriefSerializer(many=True, source="lines.with_values.with_statuses")
    blank = serializers.ListField(child=serializers.CharField(), source="blank_codes", help_text="Their codes.")
    entity_name = serializers.CharField(source="entity_record.name")
    regulator_id = serializers.CharField(source="entity_record.regulator_id")
    left_behind = LeftBehindField()

    class Meta(FilingSerializer.Meta):
        fields = [*FilingSerializer.Meta.fields, "entity_name", "regulator_id", "lines", "blank", "left_behind"]
