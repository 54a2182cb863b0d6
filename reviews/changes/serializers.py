from decimal import Decimal
from typing import Any

from django.utils import timezone
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from lineage_app.core.web.serializers import AmountField, NameSerializer, TextField, optional_text
from lineage_app.findings.serializers import FindingSerializer
from lineage_app.formats.events import SNAPSHOT_NAME
from lineage_app.graph.keys import name_key
from lineage_app.proofs.replays.api import ReplaySerializer
from reviews.changes.actions.scope_removals import MODELS
from reviews.changes.logic import RELATIVE_DATES, logic_from
from reviews.changes.validation.outcomes import Result
from reviews.proposals.models import Proposal
from reviews.proposals.serializers import ProposalDetailSerializer, ReasonSerializer
from tieout_engine.formats.nodes import Node
from tieout_engine.names import Name
from tieout_engine.sql.parser import MAX_SQL_LENGTH

MAX_DATASETS, MAX_TABLES = 1000, 50_000


@extend_schema_field({"type": "object", "additionalProperties": {}})
class ParametersField(serializers.Field[Any, Any, Any, Any]):
    """A run's parameters, spelled as an event's are, so that the fingerprints agree."""

    def to_internal_value(self, data: Any) -> dict[str, str]:
        if not isinstance(data, dict) or any(isinstance(value, dict | list) for value in data.values()):
            raise serializers.ValidationError("Expected an object that gives one value for each parameter.")
        plain = {name: float(value) if isinstance(value, Decimal) else value for name, value in data.items()}
        return {name: value.any_as_text() for name, value in Node(plain).members() if value}

    def to_representation(self, value: Any) -> Any:
        return value


def _datasets() -> serializers.ListSerializer[Any]:
    return serializers.ListSerializer(child=NameSerializer(), required=False, allow_null=True, max_length=MAX_DATASETS)


class VersionSerializer(serializers.Serializer[Any]):
    """A version of a job. The dialect, the datasets and the parameters default to those of the job's last run."""

    job = NameSerializer()
    transform_version = serializers.CharField(max_length=1000, trim_whitespace=False, help_text="Such as a git hash.")
    sql = TextField(
        optional=True,
        allow_null=True,
        max_length=MAX_SQL_LENGTH,
        trim_whitespace=False,
        help_text="Empty for a job that is code.",
    )
    workbook = serializers.RegexField(
        rf"^{SNAPSHOT_NAME.pattern}\Z", required=False, help_text="For a job that is a workbook: its snapshot's name."
    )
    dialect = serializers.CharField(max_length=100, required=False, allow_blank=True, allow_null=True)
    stated_rule = serializers.BooleanField(
        required=False,
        allow_null=True,
        help_text="The job is code, and `sql` states its rule. By default, as in its last run.",
    )
    inputs = _datasets()
    outputs = _datasets()
    parameters = ParametersField(required=False, allow_null=True)
    relative_dates = serializers.ListField(child=serializers.ChoiceField(list(RELATIVE_DATES)), default=list)

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        given = {
            name: value for name in VersionSerializer._declared_fields if (value := attrs.pop(name, None)) is not None
        }
        given |= {side: [Name(**each) for each in given[side]] for side in ("inputs", "outputs") if side in given}
        job, label = Name(**given.pop("job")), given.pop("transform_version")
        logic = logic_from(job=job, label=label, states_rule=given.pop("stated_rule", None), **given)
        return {**super().validate(attrs), "logic": logic}


class EditedChangeSerializer(VersionSerializer, ReasonSerializer):
    ticket = optional_text(max_length=200)
    fallback_plan = TextField(label="Fall-back plan", optional=True)


class NewChangeSerializer(EditedChangeSerializer):
    author = TextField(optional=True, max_length=254, help_text="Their username or e-mail. They cannot decide on it.")
    emergency = serializers.BooleanField(
        label="Emergency: it may run at once, and has to be ratified", default=False, source="is_emergency"
    )


class GateAnswerSerializer(serializers.Serializer[Any]):
    allowed = serializers.BooleanField()
    reasons = serializers.ListField(child=serializers.CharField(), help_text="Why it is not allowed.")
    note = serializers.CharField(help_text="Why it is.")
    fingerprint = serializers.CharField()
    proposal = serializers.IntegerField(allow_null=True)
    in_scope = serializers.BooleanField()
    needs_approval = serializers.BooleanField()
    is_new = serializers.BooleanField(help_text="No event has named the job.")


class CheckSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    result = serializers.ChoiceField(Result.values)
    notes = serializers.ListField(child=serializers.CharField())


class UnmeasuredSerializer(serializers.Serializer[Any]):
    filing = serializers.IntegerField()
    report = serializers.CharField()
    entity = serializers.CharField()
    period = serializers.DateField()
    code = serializers.CharField()
    remark = serializers.CharField()


class ImpactSerializer(UnmeasuredSerializer):
    kind = serializers.CharField(help_text="`amount`, `count` or `ratio`. Only amounts count toward the effect.")
    before = AmountField()
    after = AmountField()
    currency = serializers.CharField(source="currency_of_amount", help_text="Empty for a count or a ratio.")
    rows_moved = serializers.IntegerField(source="row_count")


class RestatedLineSerializer(ImpactSerializer):
    before = AmountField(allow_null=True, help_text="As the filing computed it, before rounding and adjustments.")
    after = AmountField(allow_null=True, help_text="Null if it could not be measured. `remark` then says why.")

    def to_representation(self, instance: Any) -> dict[str, Any]:
        return super().to_representation(instance.impact)


class ChangeSerializer(ProposalDetailSerializer):
    job = NameSerializer(source="change.candidate.logic.job")
    transform_version = serializers.CharField(source="change.candidate.logic.label")
    sql = serializers.CharField(source="change.candidate.logic.sql")
    stated_rule = serializers.BooleanField(source="change.candidate.logic.states_rule")
    fingerprint = serializers.CharField(source="change.candidate.fingerprint")
    ticket = serializers.CharField(source="change.ticket")
    fallback_plan = serializers.CharField(source="change.fallback_plan")
    emergency = serializers.BooleanField(source="change.is_emergency")
    checks = CheckSerializer(many=True, source="change.checks")
    impact = ImpactSerializer(many=True, source="change.impact.measured")
    unmeasured = UnmeasuredSerializer(many=True, source="change.impact.unmeasured")

    class Meta(ProposalDetailSerializer.Meta):
        model = Proposal
        fields = [*ProposalDetailSerializer.Meta.fields, "job", "transform_version", "sql", "fingerprint", "ticket"]
        fields += ["stated_rule", "fallback_plan", "emergency", "checks", "impact", "unmeasured"]


class ScopeSubjectSerializer(serializers.Serializer[Any]):
    """Either a job or a dataset."""

    job = NameSerializer(required=False)
    dataset = NameSerializer(required=False)

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        named = {noun: attrs.pop(noun) for noun in MODELS if noun in attrs}
        if len(named) != 1:
            raise serializers.ValidationError("Name either a job or a dataset.")
        [(noun, name)] = named.items()
        if (subject := MODELS[noun].objects.filter(key=name_key(Name(**name))).first()) is None:
            raise serializers.ValidationError({noun: f"No event has named this {noun}."})
        return {**super().validate(attrs), "subject": subject}


class NewRemovalSerializer(ScopeSubjectSerializer, ReasonSerializer):
    pass


class ScopeSerializer(serializers.Serializer[Any]):
    in_scope = serializers.BooleanField()
    because = serializers.ListField(child=serializers.CharField())


class ProjectSerializer(serializers.Serializer[Any]):
    manifest = serializers.JSONField(help_text="dbt's, compiled.")
    transform_version = serializers.CharField(max_length=1000)
    job_namespace = optional_text()
    vars = serializers.DictField(default=None, help_text="Those that it was compiled with.")
    parameters = ParametersField(default=dict, help_text="They come before the variables.")


class TablesSerializer(serializers.Serializer[Any]):
    namespace = serializers.CharField()
    names = serializers.ListField(child=serializers.CharField(), max_length=MAX_TABLES)


class LastRunQuery(serializers.Serializer[Any]):
    name = serializers.CharField(trim_whitespace=False)
    namespace = optional_text("Needed where several jobs have the name.")
    or_model = serializers.BooleanField(default=False, help_text="Failing a job of that name, take the dbt model.")
    wait = serializers.BooleanField(default=False, help_text="Answer only `pending` and `since` until it is reviewed.")
    since = serializers.DateTimeField(default=timezone.now, help_text="What arrived later is not waited for.")


class RunSummarySerializer(serializers.Serializer[Any]):
    sql = serializers.CharField()
    in_scope = serializers.BooleanField()
    approved_by = serializers.CharField()
    sources = NameSerializer(many=True)
    unknown = serializers.ListField(child=serializers.CharField())
    findings = FindingSerializer(many=True)
    replays = ReplaySerializer(many=True)
    changes = serializers.ListField(child=serializers.CharField())
    input_changes = serializers.ListField(child=serializers.CharField(), allow_null=True)
