from typing import Any

from rest_framework import serializers

from lineage_app.core.web.serializers import AmountField, NameSerializer, TextField, optional_text
from lineage_app.graph.keys import name_key
from lineage_app.graph.models import Job, Run
from reviews.incidents.faults import MAX_KEYS, BadRows, BadRun, BadVersion
from reviews.incidents.models import Incident, Materiality, State
from reviews.incidents.standings import Stage
from tieout_engine.errors import BadInput
from tieout_engine.names import Name
from tieout_engine.text import quoted


def run_named(run_id: str, field: str) -> int:
    if (run := Run.objects.named([run_id]).first()) is None:
        raise BadInput(f"No event has named the run {quoted(run_id)}.", field=field)
    return run.pk


def _key(**options: Any) -> serializers.ListField:
    return serializers.ListField(child=serializers.CharField(max_length=1000), allow_empty=False, **options)


class BadRowsSerializer(serializers.Serializer[Any]):
    dataset = NameSerializer()
    keys = serializers.ListField(
        child=_key(), default=list, max_length=MAX_KEYS, help_text="Each has the key's values, in the schema's order."
    )
    where = TextField(optional=True, label="Filter", help_text="A condition in DuckDB's SQL, such as branch = '12'.")
    values = serializers.DictField(
        child=serializers.CharField(allow_null=True, allow_blank=True, max_length=1000),
        default=dict,
        help_text="By column, what the rows should have had. Without any, they should not be there.",
    )
    wrong = optional_text("sha256:… The snapshot in which the rows are wrong.", label="Wrong snapshot", max_length=71)
    corrected = optional_text("The rows that differ in it are the bad ones.", label="Corrected snapshot", max_length=71)

    def validate(self, attrs: dict[str, Any]) -> BadRows:
        return BadRows(Name(**attrs.pop("dataset")), **attrs)


class BadRunSerializer(serializers.Serializer[Any]):
    run_id = serializers.CharField()
    corrected_run_id = optional_text("Without it, what the run reached is listed and not measured.")

    def validate(self, attrs: dict[str, Any]) -> BadRun:
        corrected = attrs["corrected_run_id"] and run_named(attrs["corrected_run_id"], "run.corrected_run_id")
        return BadRun(run_named(attrs["run_id"], "run.run_id"), corrected or None)


class BadVersionSerializer(serializers.Serializer[Any]):
    job = NameSerializer()
    fingerprint = serializers.CharField(max_length=64)
    change = serializers.IntegerField(
        default=None,
        allow_null=True,
        min_value=1,
        max_value=2**62,
        help_text="The change or baseline that puts it right. Without it, what the version reached is not measured.",
    )

    def validate(self, attrs: dict[str, Any]) -> BadVersion:
        if (job := Job.objects.filter(key=name_key(Name(**attrs["job"]))).first()) is None:
            raise BadInput(f"No event has named the job {quoted(attrs['job']['name'])}.", field="version.job")
        return BadVersion(job.pk, attrs["fingerprint"], attrs["change"])


class NewIncidentSerializer(serializers.Serializer[Any]):
    """Has one of `rows`, `run` and `version`."""

    reason = TextField(label="What went wrong", help_text="Every role reads this, so leave personal data out of it.")
    rows = BadRowsSerializer(required=False)
    run = BadRunSerializer(required=False)
    version = BadVersionSerializer(required=False)

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        reason = attrs.pop("reason")
        if len(attrs) != 1:
            raise serializers.ValidationError("Give one of `rows`, `run` and `version`.")
        return {"reason": reason, "fault": attrs.popitem()[1]}


class IncidentCorrectionSerializer(serializers.Serializer[Any]):
    """Has the one that fits the incident."""

    corrected_run_id = optional_text()
    change = serializers.IntegerField(default=None, allow_null=True, min_value=1, max_value=2**62)


class IncidentWithdrawalSerializer(serializers.Serializer[Any]):
    reason = TextField()
    password = serializers.CharField(trim_whitespace=False, write_only=True, allow_blank=True)


class NewAmendmentDecisionSerializer(IncidentWithdrawalSerializer):
    amend = serializers.BooleanField()
    digest = serializers.CharField(help_text="The filing's, as you read it in the incident.")


class IncidentSerializer(serializers.ModelSerializer[Incident]):
    state = serializers.CharField(help_text=", ".join(State.values))
    opened_by = serializers.CharField()
    withdrawn_by = serializers.CharField(allow_null=True)
    reason = serializers.CharField(help_text="Empty for a limited auditor, as `why_withdrawn` is.")

    class Meta:
        model = Incident
        fields = ["id", "state", "subject", "reason", "opened_by", "opened_at", "searched_at", "ended_at"]
        fields += ["withdrawn_by", "why_withdrawn"]

    def to_representation(self, instance: Incident) -> dict[str, Any]:
        hidden = {"reason": "", "why_withdrawn": ""} if self.context["request"].user.is_limited else {}
        return super().to_representation(instance) | hidden


class AmendmentDecisionSerializer(serializers.Serializer[Any]):
    amend = serializers.BooleanField()
    reason = serializers.CharField()
    made_by = serializers.CharField()
    made_at = serializers.DateTimeField()


def _or_null(source: str, help_text: str | None = None) -> dict[str, Any]:
    return {"source": source, "allow_null": True, "help_text": help_text}


class ReachedFilingSerializer(serializers.Serializer[Any]):
    filing = serializers.IntegerField(source="filing.pk")
    title = serializers.CharField(source="filing.title")
    entity = serializers.CharField(source="filing.entity")
    period = serializers.DateField(source="filing.period")
    currency = serializers.CharField(source="filing.currency")
    stage = serializers.CharField(help_text=", ".join(Stage.values))
    lines_reached = serializers.IntegerField(**_or_null("measurement.lines_reached"))
    lines_misstated = serializers.IntegerField(**_or_null("measurement.lines_misstated"))
    largest = AmountField(**_or_null("measurement.largest", "By how much the most misstated amount is too high."))
    why_unmeasured = serializers.CharField(**_or_null("measurement.why_unmeasured"))
    materiality = serializers.CharField(**_or_null("judgement.materiality", ", ".join(Materiality.values)))
    rule = serializers.CharField(**_or_null("judgement.rule"))
    decision = AmendmentDecisionSerializer(allow_null=True, help_text="On its figures as they are now.")
    amendment = serializers.IntegerField(**_or_null("successor.pk", "The latest filing for its period, if another."))
    digest = serializers.CharField(help_text="Send it with a decision.")


class MisstatementSerializer(serializers.Serializer[Any]):
    filing = serializers.IntegerField(source="impact.filing")
    entity = serializers.CharField(source="impact.entity")
    period = serializers.DateField(source="impact.period")
    code = serializers.CharField(source="impact.code")
    kind = serializers.CharField(source="impact.kind", help_text="`amount`, `count` or `ratio`.")
    filed = AmountField(allow_null=True)
    computed = AmountField(**_or_null("impact.before"))
    should_be = AmountField(**_or_null("impact.after"))
    misstatement = AmountField(**_or_null("amount", "By how much it is too high. Null where it was not measured."))
    remark = serializers.CharField(source="impact.remark")


class NamedKeySerializer(serializers.Serializer[Any]):
    number = serializers.IntegerField()
    values = _key()
    is_matched = serializers.BooleanField(allow_null=True, help_text="Null until the filings have been searched.")


class NamedRowsSerializer(serializers.Serializer[Any]):
    key_columns = serializers.ListField(child=serializers.CharField())
    keys = NamedKeySerializer(many=True)
    where = serializers.CharField()
    values = serializers.DictField(child=serializers.CharField(allow_null=True))
    masked = serializers.ListField(child=serializers.CharField(), help_text="The columns whose values are left out.")
