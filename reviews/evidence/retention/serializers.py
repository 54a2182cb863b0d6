from typing import Any

from rest_framework import serializers

from lineage_app.accounts.authentication import signed_in
from lineage_app.core.web.serializers import TextField
from reviews.evidence.retention import queries
from reviews.evidence.retention.models import Cover, DryRun, Expiry, Hold, Part, Release


class TermSerializer(serializers.Serializer[Any]):
    years = serializers.IntegerField(help_text="For what is or was in regulatory scope. Five at least.")
    analytics_days = serializers.IntegerField(help_text="For everything else.")


class NewHoldSerializer(serializers.Serializer[Any]):
    covers = serializers.ChoiceField(Cover.choices)
    filing = serializers.IntegerField(default=None, allow_null=True, min_value=1, max_value=2**63 - 1)
    entity = serializers.CharField(default="", allow_blank=True, max_length=200)
    first_period = serializers.DateField(default=None, allow_null=True)
    last_period = serializers.DateField(default=None, allow_null=True)
    namespace = serializers.CharField(default="", allow_blank=True, trim_whitespace=False)
    job = serializers.CharField(default="", allow_blank=True, trim_whitespace=False)
    reason = TextField()


class ReleaseSerializer(serializers.ModelSerializer[Release]):
    reason = TextField()
    made_by = serializers.CharField(read_only=True)
    made_at = serializers.DateTimeField(read_only=True)

    class Meta:
        model = Release
        fields = ["reason", "made_by", "made_at"]


class HoldSerializer(serializers.ModelSerializer[Hold]):
    made_by = serializers.CharField()
    release = ReleaseSerializer(allow_null=True)

    class Meta:
        model = Hold
        fields = ["id", *NewHoldSerializer().fields, "made_by", "made_at", "release"]


class TallySerializer(serializers.Serializer[Any]):
    part = serializers.ChoiceField(Part.choices)
    due = serializers.IntegerField()
    due_bytes = serializers.IntegerField()
    held = serializers.IntegerField(help_text="Past its term, and kept by a legal hold.")
    held_bytes = serializers.IntegerField()


class ExpirySerializer(serializers.ModelSerializer[Expiry]):
    removed = serializers.DictField(child=serializers.IntegerField(), help_text="By part.")

    class Meta:
        model = Expiry
        fields = ["proposal", "removed", "spared", "finished_at"]


class DryRunSerializer(serializers.ModelSerializer[DryRun]):
    digest = serializers.CharField(help_text="Of its list. Empty while that is being worked out.")
    policy = TermSerializer()
    parts = TallySerializer(source="tallies", many=True)
    due_filings = serializers.SerializerMethodField()
    held_filings = serializers.SerializerMethodField()
    expiry = ExpirySerializer(allow_null=True)

    class Meta:
        model = DryRun
        fields = ["id", "made_at", "digest", "policy", "parts", "due_filings", "held_filings", "expiry"]

    def get_due_filings(self, dry_run: DryRun) -> list[int]:
        return self._visible(dry_run, dry_run.due_filings)

    def get_held_filings(self, dry_run: DryRun) -> list[int]:
        return self._visible(dry_run, dry_run.held_filings)

    def _visible(self, dry_run: DryRun, filings: list[int]) -> list[int]:
        visible = queries.filings_in(signed_in(self.context["request"]), dry_run)
        return list(visible.filter(pk__in=filings).values_list("pk", flat=True))
