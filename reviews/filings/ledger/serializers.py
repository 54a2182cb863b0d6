from decimal import Decimal

from rest_framework import serializers

from lineage_app.core.web.serializers import AmountField, optional_text
from reviews.filings.ledger.models import State, Tie


class NewTieSerializer(serializers.Serializer[Tie]):
    account = serializers.CharField(label="Ledger account", max_length=200, help_text="Its number or name, or a range.")
    balance = AmountField(label="Balance, in dollars", help_text="With the line’s sign, and not in thousands.")
    tolerance = AmountField(label="Tolerance, in dollars", initial=Decimal("0.00"))
    reference = optional_text("Where an auditor can find the balance.", max_length=500)


class TieSerializer(NewTieSerializer):
    id = serializers.IntegerField()
    state = serializers.CharField(help_text=", ".join(State.values))
    difference = AmountField(allow_null=True, help_text="The line's computed value less the balance.")
    stated_by = serializers.CharField()
    stated_at = serializers.DateTimeField()
