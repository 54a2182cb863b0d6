"""Signatures, blockers, questions and amendments, as the API takes and gives them."""

from typing import Any

from rest_framework import serializers

from lineage_app.accounts.models import User
from lineage_app.core.web.serializers import AmountField, TextField
from lineage_app.findings.serializers import CommentSerializer
from reviews.filings.serializers import ValueField
from reviews.signoff.models import Meaning, ScheduleSignoff, Signature


class NewSignatureSerializer(serializers.Serializer[Any]):
    meaning = serializers.ChoiceField(Meaning.choices)
    password = serializers.CharField(trim_whitespace=False, write_only=True, allow_blank=True)
    digest = serializers.CharField(default="", help_text="Of the filing as you read it.")


class SignatureSerializer(serializers.ModelSerializer[Signature]):
    made_by = serializers.CharField()

    class Meta:
        model = Signature
        fields = ["id", "meaning", "name", "statement", "digest", "waivers", "made_by", "made_at"]


class BlockerSerializer(serializers.Serializer[Any]):
    what = serializers.CharField()
    why = serializers.CharField()
    address = serializers.CharField()


class NewScheduleSignoffSerializer(NewSignatureSerializer):
    digest = serializers.CharField(default="", help_text="Of the schedule as you read it.")


class ScheduleSignoffSerializer(serializers.ModelSerializer[ScheduleSignoff]):
    made_by = serializers.CharField()

    class Meta:
        model = ScheduleSignoff
        fields = ["id", "schedule", "meaning", "name", "statement", "digest", "made_by", "made_at"]


class ShareSerializer(serializers.Serializer[Any]):
    done = serializers.IntegerField()
    total = serializers.IntegerField()


class ScheduleReviewSerializer(serializers.Serializer[Any]):
    state = serializers.CharField(help_text="not signed, prepared, reviewed, lapsed or pending")
    next = serializers.CharField(source="next_meaning", allow_null=True)
    preparer = serializers.CharField(allow_null=True)
    reviewer = serializers.CharField(allow_null=True)
    in_force = ScheduleSignoffSerializer(source="standing_signoffs", many=True)


class ScheduleStandingSerializer(serializers.Serializer[Any]):
    code = serializers.CharField(source="schedule.code", help_text="Empty for lines that name none. In a route: -")
    title = serializers.CharField()
    lines = serializers.ListField(source="schedule.lines", child=serializers.CharField())
    digest = serializers.CharField(help_text="What a sign-off binds to. It is empty while a line is pending.")
    pending = serializers.IntegerField()
    proven = ShareSerializer()
    explained = ShareSerializer(help_text="Of the lines that are in a failed edit or moved past their threshold.")
    reviewed = ShareSerializer()
    attention = serializers.DictField(
        source="concerns", child=serializers.ListField(child=serializers.CharField()), help_text="Codes, by concern."
    )
    sign_off = ScheduleReviewSerializer(source="review", allow_null=True)


class ScheduleTickSerializer(serializers.Serializer[Any]):
    digest = serializers.CharField(default="", write_only=True, help_text="Of the schedule as you read it.")
    marked = serializers.IntegerField(read_only=True, help_text="How many lines you had not yet marked.")


class NewSchedulePeopleSerializer(serializers.Serializer[Any]):
    schedules = serializers.ListField(child=serializers.CharField(), allow_empty=False, max_length=1000)
    preparer = serializers.SlugRelatedField("username", queryset=User.objects.all(), allow_null=True)
    reviewer = serializers.SlugRelatedField("username", queryset=User.objects.all(), allow_null=True)
    reason = TextField(
        default="",
        allow_blank=True,
        help_text="Needed to replace or take away a reviewer, which a risk officer approves.",
    )


class AssignedSerializer(serializers.Serializer[Any]):
    proposal = serializers.IntegerField(allow_null=True, help_text="The one that has to be approved first.")


class SchedulePeopleSerializer(serializers.Serializer[Any]):
    schedule = serializers.CharField()
    title = serializers.CharField()
    preparer = serializers.CharField(source="assignment.preparer", allow_null=True)
    reviewer = serializers.CharField(source="assignment.reviewer", allow_null=True)


class SignoffSerializer(serializers.Serializer[Any]):
    digest = serializers.CharField()
    next = serializers.CharField(allow_null=True, help_text="The meaning of the signature that is due.")
    blockers = BlockerSerializer(many=True)
    signatures = SignatureSerializer(many=True)
    schedules = ScheduleSignoffSerializer(many=True, help_text="The schedules' own sign-offs that are in force.")


class SaidSerializer(CommentSerializer):
    id = serializers.IntegerField(read_only=True)


class QuestionSerializer(SaidSerializer):
    answers = SaidSerializer(many=True, read_only=True)


class CausesSerializer(serializers.Serializer[Any]):
    """The parts that add up to a line's difference."""

    source_data = AmountField(source="data", help_text="Under the signed filing's logic and mapping tables.")
    mapping_tables = AmountField()
    logic = AmountField()
    unsplit = AmountField(help_text="Due to those three, where they cannot be told apart.")
    adjustments = AmountField()
    rounding = AmountField()
    unexplained = AmountField()


class ComparedSerializer(serializers.Serializer[Any]):
    code = serializers.CharField(source="line.code")
    before = ValueField(source="old.value", kind="old.definition.kind", allow_null=True)
    after = ValueField(source="new.value", kind="new.definition.kind", allow_null=True)
    difference = AmountField(allow_null=True, help_text="Null if the currency changed.")
    what_changed = serializers.ListField(child=serializers.CharField())
    causes = CausesSerializer(allow_null=True, help_text="The first request has them worked out. Until then, null.")
    not_split = serializers.CharField(help_text="Why a number from a pipeline has no causes, or an `unsplit` part.")


class AmendmentRequestSerializer(serializers.Serializer[Any]):
    reason = TextField(help_text="What is wrong, and on which lines. Every role can read it.")
