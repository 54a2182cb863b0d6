from typing import Any, cast

from rest_framework import serializers

from lineage_app.core.web.pagination import PageQuery
from lineage_app.core.web.serializers import AmountField, NameSerializer
from reviews.examination.models import Method, Sample
from reviews.examination.outcomes import Cause
from reviews.examination.samples import MAX_SIZE
from reviews.filings.models.proofs import LINE_STATUSES


class UnderwaySerializer(serializers.Serializer[Any]):
    """A worker has the question. Ask again."""

    done = serializers.IntegerField()
    total = serializers.IntegerField(help_text="0 until the work has begun.")


class RowListNameSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    title = serializers.CharField()
    job = serializers.CharField(allow_null=True, default=None)


class ListedRowSerializer(serializers.Serializer[Any]):
    dataset = NameSerializer()
    table = serializers.CharField(help_text="With `number`, it addresses the whole row.")
    number = serializers.IntegerField(help_text="In its snapshot, from 1.")
    key = serializers.CharField()
    occurred_at = serializers.CharField(allow_null=True)
    contribution = AmountField(allow_null=True, help_text="Behind a movement's bar, the change in it.")
    condition = serializers.CharField(required=False, help_text="What left the row out.")
    before = AmountField(required=False, allow_null=True)
    after = AmountField(required=False, allow_null=True)
    hits = serializers.IntegerField(required=False, help_text="In a monetary-unit sample.")
    values = serializers.DictField(
        child=serializers.CharField(allow_null=True), required=False, help_text="Some columns, never personal ones."
    )


class RowListSerializer(serializers.Serializer[Any]):
    title = serializers.CharField()
    count = serializers.IntegerField()
    total = AmountField(allow_null=True)
    results = ListedRowSerializer(many=True)
    next = serializers.URLField(allow_null=True)


class FieldValueSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    type = serializers.CharField()
    value = serializers.CharField(source="text", allow_null=True)
    masked = serializers.BooleanField(source="is_masked")


class WholeRowSerializer(ListedRowSerializer):
    columns = FieldValueSerializer(many=True)


class NewSampleSerializer(serializers.Serializer[Any]):
    method = serializers.ChoiceField(Method.choices, help_text="Monetary-unit favours the larger rows.")
    size = serializers.IntegerField(min_value=1, max_value=MAX_SIZE, initial=25)
    seed = serializers.RegexField(
        r"^[A-Za-z0-9._-]*\Z",
        max_length=100,
        default="",
        allow_blank=True,
        error_messages={"invalid": "Use letters, digits, dots, hyphens and underscores."},
        help_text="Leave it empty for a new one. The same seed draws the same rows.",
    )


class SampleSerializer(serializers.ModelSerializer[Sample]):
    list = serializers.CharField(source="list_name", help_text="The name of the list of its rows.")
    population_value = AmountField(allow_null=True)
    positions = serializers.ListField(child=serializers.IntegerField(), help_text="Places in rows.csv, from 0.")
    drawn_by = serializers.CharField(source="drawn_by.username")

    class Meta:
        model = Sample
        fields = [
            *("id", "list", "method", "size", "seed", "population", "population_value"),
            *("positions", "drawn_by", "drawn_at"),
        ]


class BarSerializer(serializers.Serializer[Any]):
    cause = serializers.ChoiceField(Cause.choices)
    title = serializers.CharField()
    amount = AmountField()
    rows = serializers.IntegerField(allow_null=True)
    list = serializers.SerializerMethodField(help_text="The name of the list of its rows.")

    def get_list(self, bar: Any) -> str | None:
        return f"moved-{bar.name}" if bar.rows else None


class LogicChangeSerializer(serializers.Serializer[Any]):
    dataset = serializers.CharField()
    prior_run_id = serializers.CharField(source="before.run_id", allow_null=True)
    run_id = serializers.CharField(source="after.run_id", allow_null=True)


class FiledLineSerializer(serializers.Serializer[Any]):
    filing = serializers.IntegerField(source="filing_id")
    report = serializers.CharField(source="filing.title")
    entity = serializers.CharField(source="filing.entity")
    period = serializers.DateField(source="filing.period")
    code = serializers.CharField()
    filed = AmountField()
    status = serializers.ChoiceField(LINE_STATUSES, source="proof.status")


class MovementSerializer(serializers.Serializer[Any]):
    prior = FiledLineSerializer(
        source="prior_if_filed", allow_null=True, help_text="Null where there is none, or it is blank."
    )
    amount = AmountField(allow_null=True)
    not_split = serializers.CharField(source="outcome.not_split", help_text="Why data and logic cannot be told apart.")
    bars = BarSerializer(many=True, help_text="They add up to `amount`.")
    logic_changes = LogicChangeSerializer(many=True)


class BreakdownQuerySerializer(PageQuery):
    namespace = serializers.CharField(required=False, trim_whitespace=False)
    name = serializers.CharField(required=False, trim_whitespace=False)
    column = serializers.CharField(required=False, trim_whitespace=False)
    by = serializers.ChoiceField(["entity"], required=False, help_text="For a parent's line, in place of those three.")
    side = serializers.IntegerField(
        default=0, min_value=0, max_value=2, help_text="1 for a ratio's numerator, or 2 for its denominator."
    )
    gone = serializers.BooleanField(default=False, help_text="Also list the parts that only the prior period has.")
    unmasked = serializers.IntegerField(
        required=False, min_value=1, max_value=2**62, help_text="From the reader's POST, for 15 minutes."
    )

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        needed = () if "by" in attrs else ("namespace", "name", "column")
        if missing := {name: self.fields[name].error_messages["required"] for name in needed if name not in attrs}:
            raise serializers.ValidationError(missing)
        return attrs


class PartSerializer(serializers.Serializer[Any]):
    value = serializers.CharField(allow_null=True, help_text="As text. Null is NULL, and not empty text.")
    rows = serializers.IntegerField()
    amount = AmountField(allow_null=True, help_text="Null where the line is not a sum of rows.")
    prior_rows = serializers.IntegerField(allow_null=True, help_text="Null where no prior period is compared.")
    prior_amount = AmountField(allow_null=True)
    list = serializers.SerializerMethodField(help_text="The name of the list of its rows.")
    prior_list = serializers.SerializerMethodField()

    class Meta:
        ref_name = "BreakdownPart"

    def get_list(self, part: Any) -> str | None:
        return cast(str | None, self.context["breakdown"].list_name(part))

    def get_prior_list(self, part: Any) -> str | None:
        return cast(str | None, self.context["breakdown"].list_name(part, is_prior=True))


class BreakdownStepSerializer(serializers.Serializer[Any]):
    title = serializers.CharField()
    amount = AmountField()
    prior_amount = AmountField(allow_null=True)


class BreakdownSerializer(serializers.Serializer[Any]):
    count = serializers.IntegerField()
    total = AmountField(source="breakdown.total.amount", allow_null=True, help_text="Of all the parts.")
    ties = BreakdownStepSerializer(
        source="breakdown.steps", many=True, help_text="The parts, and all else that adds up to the last: the value."
    )
    joined_to = serializers.ListField(
        source="breakdown.total.joined_to",
        child=serializers.CharField(),
        help_text="Where the dataset only joins, those whose rows the parts hold.",
    )
    prior = FiledLineSerializer(source="breakdown.prior", allow_null=True)
    no_prior = serializers.CharField(source="breakdown.no_prior", help_text="Why no prior period is compared.")
    unmasked = serializers.IntegerField(source="breakdown.unmasked", allow_null=True)
    results = PartSerializer(many=True)
    next = serializers.URLField(allow_null=True)


class TransactionQuerySerializer(serializers.Serializer[Any]):
    namespace = serializers.CharField(default="", trim_whitespace=False)
    name = serializers.CharField(default="", trim_whitespace=False, help_text="Without it, every source is searched.")
    snapshot = serializers.CharField(default="", help_text="With it, the key is a row's number in that snapshot.")

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if bool(attrs["namespace"]) != bool(attrs["name"]):
            raise serializers.ValidationError("Give the dataset's namespace and name together.")
        return attrs


class ReachedSerializer(serializers.Serializer[Any]):
    line = FiledLineSerializer()
    replaced = serializers.BooleanField(source="is_replaced", help_text="By a later filing, or discarded.")
    dataset = NameSerializer(source="row")
    table = serializers.CharField(source="row.source")
    number = serializers.IntegerField(source="row.number")
    contribution = AmountField(source="row.contribution", allow_null=True)


class JourneySerializer(serializers.Serializer[Any]):
    reached = ReachedSerializer(many=True)
    unknown = FiledLineSerializer(many=True, help_text="Lines that it may have reached, whose rows cannot be listed.")
