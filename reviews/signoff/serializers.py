"""Signatures, blockers, questions and amendments, as the API takes and gives them."""

from typing import Any

from rest_framework import serializers

from lineage_app.core.web.serializers import AmountField, TextField
from lineage_app.findings.serializers import CommentSerializer
from reviews.filings.serializers import ValueField
from reviews.signoff.models import Meaning, Signature


class NewSignatureSerializer(serializers.Serializer[Any]):
    meaning = serializers.ChoiceField(Meaning.values)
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


class SignoffSerializer(serializers.Serializer[Any]):
    digest = serializers.CharField()
    next = serializers.CharField(allow_null=True, help_text="The meaning of the signature that is due.")
    blockers = BlockerSerializer(many=True)
    signatures = SignatureSerializer(many=True)


class SaidSerializer(CommentSerializer):
    id = serializers.IntegerField(read_only=True)


class QuestionSerializer(SaidSerializer):
    answers = SaidSerializer(many=True, read_only=True)


class ComparedSerializer(serializers.Serializer[Any]):
    code = serializers.CharField(source="line.code")
    before = ValueField(source="old.value", allow_null=True)
    after = ValueField(source="new.value", allow_null=True)
    difference = AmountField()
    what_changed = serializers.ListField(child=serializers.CharField())


class AmendmentRequestSerializer(serializers.Serializer[Any]):
    reason = TextField(help_text="What is wrong, and on which lines. Every role can read it.")
