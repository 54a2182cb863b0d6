from typing import Any

from rest_framework import serializers

from lineage_app.accounts.models import User
from lineage_app.core.web.forms import validate_day
from lineage_app.core.web.serializers import AmountField, TextField
from lineage_app.findings.models import Finding, FindingKind, State


class FindingSerializer(serializers.ModelSerializer[Finding]):
    kind = serializers.CharField(help_text=f"The list may grow: {', '.join(FindingKind.values)}.")
    state = serializers.CharField(help_text=" or ".join(State.values))
    run_id = serializers.CharField(source="run.run_id", allow_null=True)
    blocking = serializers.BooleanField()
    owner = serializers.CharField(allow_null=True)
    amount = AmountField(allow_null=True)
    currency = serializers.CharField(source="amount_currency", allow_null=True, help_text="Of the amount.")

    class Meta:
        model = Finding
        fields = ["id", "kind", "state", "run_id", "blocking", "subject", "message", "amount", "currency"]
        fields += ["owner", "stated_owner", "due_on", "opened_at", "closed_at", "declaration"]


class CommentSerializer(serializers.Serializer[Any]):
    text = TextField()
    made_by = serializers.CharField(read_only=True)
    made_at = serializers.DateTimeField(read_only=True)


class FindingDetailSerializer(FindingSerializer):
    comments = CommentSerializer(many=True)

    class Meta(FindingSerializer.Meta):
        fields = [*FindingSerializer.Meta.fields, "comments"]


class AssignmentSerializer(serializers.Serializer[Finding]):
    owner = serializers.SlugRelatedField("username", queryset=User.objects.all(), allow_null=True)
    due_on = serializers.DateField(label="Due", validators=[validate_day])
