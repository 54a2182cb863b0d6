from typing import Any

from rest_framework import serializers

from lineage_app.accounts.authentication import signed_in
from lineage_app.core.web.serializers import TextField, optional_text
from reviews.evidence.retention import queries
from reviews.evidence.retention.models import MAX_DAYS, MIN_DAYS, MIN_YEARS, Cover, DryRun, Expiry, Hold, Part
from reviews.proposals.serializers import PlainReasonSerializer


class TermSerializer(serializers.Serializer[Any]):
    years = serializers.IntegerField(
        label="Years, in regulatory scope",
        help_text=f"At least {MIN_YEARS}, counted from the last filing that rests on the evidence.",
    )
    analytics_days = serializers.IntegerField(
        label="Days, for analytics", help_text=f"From {MIN_DAYS} to {MAX_DAYS:,}, counted from its arrival."
    )


class NewHoldSerializer(serializers.Serializer[Any]):
    covers = serializers.ChoiceField(Cover.choices, label="What it covers", initial=Cover.EVERYTHING)
    filing = serializers.IntegerField(default=None, allow_null=True, min_value=1, max_value=2**63 - 1)
    entity = optional_text("For an entity’s periods.", max_length=200)
    first_period = serializers.DateField(default=None, allow_null=True, help_text="Empty for all earlier ones.")
    last_period = serializers.DateField(default=None, allow_null=True, help_text="Empty for all later ones.")
    namespace = optional_text("For a namespace of jobs or of datasets.", trim_whitespace=False)
    job = optional_text("Empty for the whole namespace.", trim_whitespace=False)
    reason = TextField(help_text="The matter, and who asked.")


class ReleaseSerializer(PlainReasonSerializer):
    made_by = serializers.CharField(read_only=True)
    made_at = serializers.DateTimeField(read_only=True)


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
    parts = TallySerializer(source="totals", many=True)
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
