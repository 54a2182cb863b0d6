import base64
from typing import Any

from rest_framework import serializers

from lineage_app.core.web.serializers import AmountField, CurrencyField, MaskedFields, TextField
from reviews.proposals.models import Attachment, Choice, Decision, Proposal, ProposalKind, State
from reviews.proposals.uploads import MAX_FILES, store_files


class FileSerializer(serializers.Serializer[Any]):
    name = serializers.CharField(max_length=255)
    content = serializers.CharField(help_text="Base64.")

    def validate_content(self, text: str) -> bytes:
        try:
            return base64.b64decode("".join(text.split()), validate=True)
        except ValueError as error:
            raise serializers.ValidationError("Expected Base64.") from error


class PlainReasonSerializer(serializers.Serializer[Any]):
    reason = TextField()


class ReasonSerializer(PlainReasonSerializer):
    """A reason, and the files that support it."""

    attachments = serializers.ListSerializer[Any](child=FileSerializer(), default=list, max_length=MAX_FILES)

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        """Stores the files, and gives them as `uploads`."""
        files = attrs.pop("attachments", ())
        return attrs | {"uploads": store_files((each["name"], [each["content"]]) for each in files)}


class NewDecisionSerializer(serializers.Serializer[Any]):
    decision = serializers.ChoiceField(Choice.values, source="choice")
    comment = TextField()
    password = serializers.CharField(trim_whitespace=False, write_only=True, allow_blank=True)
    digest = serializers.CharField(default="", help_text="Of the proposal as you read it. Needed once it is edited.")
    effective_from = serializers.DateField(
        label="Covers runs from", default=None, allow_null=True, help_text="Empty for earlier ones too."
    )
    effective_until = serializers.DateField(
        default=None, allow_null=True, help_text="The last day, in a revocation too."
    )


class DecisionSerializer(serializers.ModelSerializer[Decision]):
    decision = serializers.CharField(source="choice")
    made_by = serializers.CharField()
    is_void = serializers.BooleanField(help_text="An approval of something that has changed since.")

    class Meta:
        model = Decision
        fields = ["id", "decision", "comment", "digest", "effective_from", "effective_until", "is_void"]
        fields += ["made_by", "made_at"]


class AttachmentSerializer(serializers.ModelSerializer[Attachment]):
    class Meta:
        model = Attachment
        fields = ["id", "name", "stored_as", "size"]


class ProposalSerializer(serializers.ModelSerializer[Proposal]):
    kind = serializers.CharField(help_text=", ".join(ProposalKind.values))
    state = serializers.CharField(help_text=", ".join(State.values))
    proposer = serializers.CharField()
    effect = AmountField(allow_null=True)
    currency = serializers.CharField(source="effect_currency", allow_null=True, help_text="Of an effect above zero.")

    class Meta:
        model = Proposal
        fields = ["id", "kind", "state", "title", "reason", "effect", "proposer", "author", "digest", "revision"]
        fields += ["approvers_needed", "proposed_at", "due_at", "approved_by", "approved_at", "revoked_at"]
        fields += ["effective_from", "effective_until", "currency"]


class ProposalDetailSerializer(MaskedFields, ProposalSerializer):
    details = serializers.ListField(child=serializers.CharField())
    decisions = DecisionSerializer(many=True)
    attachments = AttachmentSerializer(many=True)

    class Meta(ProposalSerializer.Meta):
        fields = [*ProposalSerializer.Meta.fields, "details", "decisions", "attachments"]


class PolicySerializer(serializers.Serializer[Any]):
    threshold = AmountField(
        label="Two approvers above",
        allow_null=True,
        help_text="An effect that cannot be measured counts as above it. Empty for one approver always.",
    )
    material_amount = AmountField(
        label="A misstatement is material from",
        required=False,
        allow_null=True,
        help_text="Without this or a percentage, no misstatement is called immaterial.",
    )
    currency = CurrencyField(
        label="Currency of those amounts", required=False, help_text="An amount in any other is never taken as small."
    )
    material_percent = AmountField(
        label="It is material from this percentage of a line", required=False, allow_null=True
    )
    material_line = serializers.CharField(
        label="The code of that line",
        required=False,
        allow_blank=True,
        max_length=100,
        help_text="Such as RCON2170, BHCK2170. Of several, each filing uses the first that its form has.",
    )
    days_to_decide = serializers.IntegerField(label="Days to decide on a proposal", min_value=1, max_value=365)
    days_to_ratify = serializers.IntegerField(label="Days to ratify an emergency change", min_value=1, max_value=365)
    days_to_file = serializers.IntegerField(label="Days from a period's end to its filing", min_value=1, max_value=365)
    requires_line_review = serializers.BooleanField(label="Every line has to be marked as reviewed")


class ProposedPolicySerializer(PolicySerializer):
    proposal = serializers.IntegerField(help_text="It holds the looser values, which are not in force yet.")
