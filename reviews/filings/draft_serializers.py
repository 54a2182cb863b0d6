"""What the API takes and gives about a draft: its values, refreshes, revisions and adjustments."""

from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from lineage_app.accounts.authentication import signed_in
from lineage_app.core.web.serializers import AmountField
from reviews.filings import revisions
from reviews.filings.definitions import MAX_LINES
from reviews.filings.models import Adjustment
from reviews.filings.serializers import ValueField
from reviews.proposals.serializers import ReasonSerializer


def _texts(**options: Any) -> serializers.ListField:
    return serializers.ListField(child=serializers.CharField(trim_whitespace=False), **options)


def _values(help_text: str) -> serializers.DictField:
    return serializers.DictField(child=ValueField(allow_null=True), default=dict, help_text=help_text)


class NewValuesSerializer(serializers.Serializer[Any]):
    values = _values("By line code. Amounts are in currency units, and null makes a line blank.")
    from_pipeline = _texts(default=list, max_length=MAX_LINES, help_text="The lines that take the pipeline's value.")
    expected = _values("The values as you read them. If one has changed since, nothing is saved and the answer is 409.")


class NewRefreshSerializer(serializers.Serializer[Any]):
    runs = _texts(default=list, max_length=MAX_LINES, help_text="Otherwise, the last for its period and entity.")
    from_pipeline = serializers.BooleanField(
        default=False,
        label="Also replace typed numbers that differ from the pipeline's",
        help_text="Text stays as it is.",
    )


class RefreshSerializer(serializers.Serializer[Any]):
    later_runs = _texts(help_text="The runs that it would rest on after a refresh, and does not now.")
    is_redefined = serializers.BooleanField(help_text="Its report has another definition now.")
    changed_since_file = _texts(help_text="If it was made from a file, the lines whose value is no longer the file's.")


class RevisionSerializer(serializers.Serializer[revisions.Revision]):
    number = serializers.IntegerField()
    cause = serializers.CharField(help_text=f"One of {', '.join(revisions.Cause.values)}.")
    made_by = serializers.CharField(allow_null=True)
    made_at = serializers.DateTimeField()
    entry = serializers.IntegerField(source="entry_id")
    proposal = serializers.IntegerField(source="stated.proposal", allow_null=True)
    values_changed = serializers.SerializerMethodField()

    def get_values_changed(self, revision: revisions.Revision) -> int:
        return len(revision.changed)


class ChangedValueSerializer(serializers.Serializer[revisions.Change]):
    code = serializers.CharField(source="line.code")
    before = ValueField(kind="line.definition.kind", allow_null=True)
    after = ValueField(kind="line.definition.kind", allow_null=True)


class RevisionDetailSerializer(RevisionSerializer):
    changes = serializers.SerializerMethodField()
    new_runs = _texts()
    dropped_runs = _texts()
    is_redefined = serializers.BooleanField()
    lapsed_adjustments = serializers.SerializerMethodField()
    lapsed = serializers.SerializerMethodField(help_text="Marks and explanations that held before it, and do not now.")

    @extend_schema_field(ChangedValueSerializer(many=True))
    def get_changes(self, revision: revisions.Revision) -> Any:
        return ChangedValueSerializer(revisions.changes_in(revision), many=True).data  # type: ignore[arg-type]

    def get_lapsed_adjustments(self, revision: revisions.Revision) -> list[int]:
        return [each.stated.proposal for each in revision.lapses if each.stated.proposal]

    def get_lapsed(self, revision: revisions.Revision) -> dict[str, list[str]]:
        return dict(revisions.lapsed_since(signed_in(self.context["request"]), revision))


class NewEntrySerializer(ReasonSerializer):
    lines = serializers.DictField(
        child=AmountField(), source="amounts", help_text="By line code, what is added to its computed value, in full."
    )
    must_balance = serializers.BooleanField(
        default=False,
        label="Refuse it unless it balances",
        help_text="Its amounts net to zero, or it moves both sides of the form and every footing edit still holds.",
    )


class AdjustedLineSerializer(serializers.Serializer[Adjustment]):
    proposal = serializers.IntegerField(source="proposal_id")
    state = serializers.CharField(source="proposal.state")
    code = serializers.CharField(source="line.code")
    amount = AmountField()
    is_rolled_up = serializers.BooleanField(help_text="The line is a total, and follows its parts.")
