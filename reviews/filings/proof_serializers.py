"""What the API takes and gives about a line's proof: its hops, sources, bridge, declarations and replays."""

from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from lineage_app.core.web.serializers import (
    AmountField,
    MaskedFields,
    NameSerializer,
    TextField,
)
from lineage_app.graph.quality.serializers import QualityResultSerializer
from lineage_app.proofs.replays.api import ReplaySerializer
from reviews.filings import declarations
from reviews.filings.declarations import DeclarationKind
from reviews.filings.models import FiledLine
from reviews.filings.serializers import LineBriefSerializer, VerdictSerializer
from reviews.filings.stream_faults import faulty_rows
from reviews.proposals.serializers import ReasonSerializer
from tieout_engine.bridges import PartKind
from tieout_engine.checks.periods import Relation

MAX_FAULTY_ROWS = 50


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


class StatedRuleSerializer(MaskedFields):
    sql = serializers.CharField()
    proposal = serializers.IntegerField(source="rule.proposal_id", allow_null=True, help_text="That added it, if any.")


class HopSerializer(MaskedFields, VerdictSerializer):
    run_id = serializers.CharField(source="hop.run_id")
    run_count = serializers.IntegerField(help_text="How many runs of this version it stands for. `run_id` is the last.")
    job = NameSerializer()
    transform_version = serializers.CharField(source="hop.declared_version")
    fingerprint = serializers.CharField(source="hop.fingerprint")
    parameters = serializers.DictField(child=serializers.CharField(), source="hop.parameters")
    stated_rule = StatedRuleSerializer(allow_null=True, help_text="Set for code whose output is tested against a rule.")
    checks = serializers.DictField(child=serializers.BooleanField(), source="proof.checks")
    approval = ApprovalSerializer(allow_null=True)
    declared = DeclaredSerializer(many=True, source="hop.declared")
    constants = ConstantSerializer(many=True, source="proof.constants")
    doubts = serializers.DictField(child=serializers.CharField(), help_text="By column, why it is not proven.")


class ReconciledExportSerializer(VerdictSerializer):
    id = serializers.IntegerField(source="table.reconciliation_pk")
    export = NameSerializer(source="table")


class FaultyRowSerializer(serializers.Serializer[Any]):
    fault = serializers.CharField()
    run_id = serializers.CharField(allow_null=True, help_text="Of the run that wrote the row, or else read it.")
    key = serializers.DictField(child=serializers.CharField(allow_null=True))


class StreamLinkSerializer(VerdictSerializer):
    dataset = NameSerializer(source="table")
    on_their_way = serializers.IntegerField(source="proof.on_their_way", help_text="Rows written, and not yet read.")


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


class LineTestSerializer(QualityResultSerializer):
    """Its `run_id` is null for a limited auditor, since any entity's run can test a snapshot that they share."""

    def to_representation(self, instance: Any) -> dict[str, Any]:
        hidden = {"run_id": None} if self.context["request"].user.is_limited else {}
        return super().to_representation(instance) | hidden


class LineDetailSerializer(LineBriefSerializer):
    hops = HopSerializer(many=True, source="proof.steps.with_approvals.runs")
    reconciliations = ReconciledExportSerializer(many=True, source="proof.steps.reconciliations")
    links = StreamLinkSerializer(many=True, source="proof.steps.links", help_text="Of what was read to its batches.")
    faulty_rows = serializers.SerializerMethodField(help_text="The first that broke a stream, if you may see rows.")
    sources = SourceSerializer(many=True, source="proof.steps.sources")
    tests = LineTestSerializer(many=True, source="proof.steps.all_tests", help_text="Of the data on its trace.")
    bridge = PartSerializer(many=True, source="proof.bridge")
    assumptions = serializers.ListField(child=serializers.CharField(), source="proof.cell.assumptions")
    reached = ReachedTableSerializer(
        many=True, source="proof.steps.reached", help_text="Where the sources cannot be reached: how far the rows go."
    )
    declarable = serializers.SerializerMethodField()

    @extend_schema_field(FaultyRowSerializer(many=True))
    def get_faulty_rows(self, line: FiledLine) -> list[dict[str, Any]]:
        steps = (step for step in line.proof.steps.hops if step.table.is_streamed)
        found = (faulty_rows(line, step, reader=self.context["request"].user) for step in steps)
        return [
            {"fault": fault, "run_id": run_id, "key": dict(zip(names, key, strict=True))}
            for names, rows in filter(None, found)
            for fault, run_id, *key in rows[0:MAX_FAULTY_ROWS]
        ]

    @extend_schema_field(DeclarationSerializer(many=True))
    def get_declarable(self, line: FiledLine) -> list[dict[str, Any]]:
        return [offer.content for offer in declarations.offers(line.since_signing or line.proof)]


class FilingReplaysSerializer(serializers.Serializer[Any]):
    pending = serializers.BooleanField()
    runs = serializers.IntegerField(help_text="How many runs the filing rests on. One without snapshots has no replay.")
    replays = ReplaySerializer(many=True, help_text="The latest for each output of each run.")
