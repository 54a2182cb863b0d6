from decimal import Decimal
from functools import cached_property
from operator import attrgetter
from typing import Any

import msgspec
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from lineage_app.core.web.api_views import MAX_PROBLEMS_SHOWN
from lineage_app.core.web.serializers import (
    AmountField,
    CurrencyField,
    MaskedFields,
    NameSerializer,
    TextField,
    optional_text,
)
from lineage_app.graph.quality.serializers import QualityResultSerializer
from lineage_app.proofs.replays.api import ReplaySerializer
from reviews.filings import declarations
from reviews.filings.adjustments import left_behind
from reviews.filings.declarations import DeclarationKind
from reviews.filings.definitions import MAX_LINES, Edit, EditKind, Rule, Threshold
from reviews.filings.models import FiledLine, Filing
from reviews.filings.models.proofs import LINE_STATUSES
from reviews.proposals.serializers import ReasonSerializer
from tieout_engine.bridges import PartKind
from tieout_engine.checks.periods import Relation
from tieout_engine.money import ZERO, plain
from tieout_engine.names import Name
from tieout_engine.report_lines import Line, LineKind
from tieout_engine.text import storable
from tieout_engine.verdicts import Status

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


class NewAdjustmentSerializer(ReasonSerializer):
    amount = AmountField(help_text="Added to the computed value. In full, and not in thousands.")


class DeclarationSerializer(serializers.Serializer[Any]):
    job = NameSerializer()
    fingerprint = serializers.CharField(max_length=64, help_text="Of the transform version.")
    kind = serializers.RegexField(
        f"^({'|'.join(DeclarationKind.values)})$",
        error_messages={"invalid": f"Use one of {', '.join(DeclarationKind.values)}."},
    )
    subject = TextField(
        help_text="A constant's `sql` as its hop lists it, or an input as namespace/name or by its key."
    )
    value = serializers.CharField(
        max_length=200, help_text=f"A constant's name, the other entity, or one of {', '.join(Relation)}."
    )


class NewDeclarationSerializer(DeclarationSerializer, ReasonSerializer):
    pass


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


class NewDraftSerializer(serializers.Serializer[Filing]):
    id = serializers.IntegerField()
    left_behind = serializers.SerializerMethodField(
        help_text="The adjustments, by proposal, of the filings that it replaces or amends. They do not count here."
    )

    def get_left_behind(self, filing: Filing) -> list[int]:
        return [each.proposal_id for each in left_behind(filing)]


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


class FilingDetailSerializer(FilingSerializer, NewDraftSerializer):
    lines = LineBriefSerializer(many=True, source="lines.with_values.with_statuses")
    blank = serializers.ListField(child=serializers.CharField(), source="blank_codes", help_text="Their codes.")
    entity_name = serializers.CharField(source="entity_record.name")
    regulator_id = serializers.CharField(source="entity_record.regulator_id")

    class Meta(FilingSerializer.Meta):
        fields = [*FilingSerializer.Meta.fields, "entity_name", "regulator_id", "lines", "blank", "left_behind"]


class ApprovalSerializer(serializers.Serializer[Any]):
    proposal = serializers.IntegerField(source="proposal_id")
    approved_by = serializers.CharField()
    approved_at = serializers.DateTimeField()
    is_ratified = serializers.BooleanField(help_text="It was given after the run.")


class DeclaredSerializer(serializers.Serializer[Any]):
    proposal = serializers.IntegerField(source="proposal_id")
    kind = serializers.CharField()
    subject = serializers.CharField()
    value = serializers.CharField(help_text="For the kind `parent`, the parent of the entity in `subject`.")
    reason = serializers.CharField()
    approved_by = serializers.CharField()


class ConstantSerializer(serializers.Serializer[Any]):
    sql = serializers.CharField()
    amount = AmountField(allow_null=True, help_text="What it adds to the line. Null in a ratio or a rate.")
    rows = serializers.IntegerField(help_text="How many rows or groups it applied to.")


class HopSerializer(MaskedFields, VerdictSerializer):
    run_id = serializers.CharField(source="hop.run_id")
    job = NameSerializer()
    transform_version = serializers.CharField(source="hop.declared_version")
    fingerprint = serializers.CharField(source="hop.fingerprint")
    parameters = serializers.DictField(child=serializers.CharField(), source="hop.parameters")
    checks = serializers.DictField(child=serializers.BooleanField(), source="proof.checks")
    approval = ApprovalSerializer(allow_null=True)
    declared = DeclaredSerializer(many=True, source="hop.declared")
    constants = ConstantSerializer(many=True, source="proof.constants")
    doubts = serializers.DictField(child=serializers.CharField(), help_text="By column, why it is not proven.")


class ReconciledExportSerializer(VerdictSerializer):
    id = serializers.IntegerField(source="table.reconciliation_pk")
    export = NameSerializer(source="table")


class SourceSerializer(VerdictSerializer):
    dataset = NameSerializer(source="table")
    snapshot = serializers.CharField(source="table.snapshot")
    ending = serializers.CharField(source="table.ending")
    declared_by = serializers.CharField()
    completeness = serializers.CharField()
    reconciliation = serializers.IntegerField(source="table.reconciliation_pk", allow_null=True)
    rows = serializers.IntegerField()
    amount = AmountField()


class PartSerializer(serializers.Serializer[Any]):
    kind = serializers.ChoiceField(PartKind.choices())
    amount = AmountField()
    description = serializers.CharField()


class ReachedTableSerializer(serializers.Serializer[Any]):
    dataset = NameSerializer(source="step.table")
    is_source = serializers.BooleanField()
    rows = serializers.IntegerField()
    amount = AmountField(allow_null=True)
    list = serializers.CharField(source="list_name", help_text="The name of the line's list that has these rows.")


class LineDetailSerializer(LineBriefSerializer):
    hops = HopSerializer(many=True, source="proof.steps.with_approvals.runs")
    reconciliations = ReconciledExportSerializer(many=True, source="proof.steps.reconciliations")
    sources = SourceSerializer(many=True, source="proof.steps.sources")
    tests = QualityResultSerializer(many=True, source="proof.steps.all_tests", help_text="Of the data on its trace.")
    bridge = PartSerializer(many=True, source="proof.bridge")
    assumptions = serializers.ListField(child=serializers.CharField(), source="proof.cell.assumptions")
    reached = ReachedTableSerializer(
        many=True, source="proof.steps.reached", help_text="Where the sources cannot be reached: how far the rows go."
    )
    declarable = serializers.SerializerMethodField()

    @extend_schema_field(DeclarationSerializer(many=True))
    def get_declarable(self, line: FiledLine) -> list[dict[str, Any]]:
        return [offer.content for offer in declarations.offers(line.since_signing or line.proof)]


class FilingReplaysSerializer(serializers.Serializer[Any]):
    pending = serializers.BooleanField()
    runs = serializers.IntegerField(help_text="How many runs the filing rests on. One without snapshots has no replay.")
    replays = ReplaySerializer(many=True, help_text="The latest for each output of each run.")
