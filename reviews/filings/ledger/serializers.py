from decimal import Decimal
from typing import Any

from rest_framework import serializers

from lineage_app.core.web.forms import validate_day
from lineage_app.core.web.serializers import AmountField, NameSerializer, TextField, optional_text
from lineage_app.formats.ledger.columns import Options
from lineage_app.formats.ledger.mappings import Sign
from lineage_app.formats.ledger.tables import MAX_LEDGER_ROWS
from lineage_app.formats.ledger.trial_balances import UNITS
from reviews.filings.ledger.models import Tie, TrialBalance
from reviews.filings.ledger.ties import LineTie, State
from reviews.proposals.serializers import PlainReasonSerializer

OPTIONS = Options.__struct_fields__
PROPOSED = "proposed"
TABLE_UNITS, MARKS, SIGNS = list(UNITS), ["point", "comma"], Sign.choices()
_BY_ITS_HEADING = "Its heading or its letter, if it is not found by itself."


def with_options(given: dict[str, Any]) -> dict[str, Any]:
    """Returns what was given, with all that says how to read the table gathered as `options`."""
    options = Options(**{name: value for name, value in given.items() if name in OPTIONS})
    return {name: value for name, value in given.items() if name not in OPTIONS} | {"options": options}


def _choice(choices: list[str], **options: Any) -> serializers.ChoiceField:
    style = {"placeholder": "As the table shows"}
    return serializers.ChoiceField(choices, default="", allow_blank=True, style=style, **options)


class _TypedBalanceSerializer(serializers.Serializer[Any]):
    account = serializers.CharField(label="Ledger account", max_length=200, help_text="Its number or name, or a range.")
    balance = AmountField(help_text="With the line’s sign, and not in thousands.")
    tolerance = AmountField(initial=Decimal("0.00"))
    reference = optional_text("Where an auditor can find the balance.", max_length=500)


class NewTieSerializer(_TypedBalanceSerializer):
    reason = TextField(optional=True, help_text="For the second person, if it takes one.")


class TieSerializer(_TypedBalanceSerializer):
    """A typed balance. Give it the `result` of comparing it with its line."""

    id = serializers.IntegerField()
    source = serializers.CharField(source="result.source", help_text="Always `typed`.")  # type: ignore[assignment]
    state = serializers.SerializerMethodField(help_text=f"tied, differs or untested; {PROPOSED} until it is approved.")
    difference = AmountField(
        source="result.difference", allow_null=True, help_text="The computed value, as adjusted, less the balance."
    )
    proposal = serializers.IntegerField(source="proposal_id", allow_null=True)
    stated_by = serializers.CharField()
    stated_at = serializers.DateTimeField()

    def get_state(self, tie: Tie) -> str:
        return PROPOSED if tie.proposal and tie.proposal.is_open else tie.result.state


class ReconcilingItemSerializer(serializers.Serializer[Any]):
    proposal = serializers.IntegerField(source="adjustment.proposal_id")
    amount = AmountField(source="adjustment.amount")
    reason = serializers.CharField(source="adjustment.reason")
    in_ledger = serializers.BooleanField(help_text="Whether the ledger's balance already holds it.")


class LineTieSerializer(serializers.Serializer[LineTie]):
    code = serializers.CharField()
    state = serializers.CharField(help_text=", ".join(State.values))
    source = serializers.CharField(help_text="trial_balance or typed")  # type: ignore[assignment]
    computed = AmountField(
        source="value",
        allow_null=True,
        help_text="Before adjustments. Zero for a blank line, and the filed value where that differs.",
    )
    reconciling_items = ReconcilingItemSerializer(source="items", many=True)
    balance = AmountField(allow_null=True)
    difference = AmountField(allow_null=True, help_text="`computed`, with the items in the ledger, less `balance`.")
    tolerance = AmountField()
    accounts = serializers.IntegerField(help_text="How many make up the balance.")
    differed_from = serializers.IntegerField(allow_null=True, help_text="An earlier trial balance that it broke with.")


class TableOptionsSerializer(serializers.Serializer[Any]):
    account_column = optional_text(_BY_ITS_HEADING, max_length=200)
    balance_column = optional_text("Debits are positive, and credits negative.", max_length=200)
    debit_column = optional_text(max_length=200)
    credit_column = optional_text(max_length=200)
    entity_value = optional_text("The entity’s name in the table’s own column, if that is another.", max_length=200)
    unit = _choice(TABLE_UNITS)
    mark = _choice(MARKS, label="Decimal mark")


class FileTableOptionsSerializer(TableOptionsSerializer):
    sheet = optional_text("If the workbook has several.", max_length=200)
    encoding = optional_text("Such as cp1252.", max_length=40)


class NewTrialBalanceSerializer(FileTableOptionsSerializer):
    entity = serializers.CharField(max_length=200, help_text="As its filings name it.")
    period = serializers.DateField(validators=[validate_day])
    name = serializers.CharField(default="trial-balance", max_length=255, help_text="The file's.")
    snapshot = optional_text("The sha256: name of a stored snapshot, in place of a file.", max_length=71)
    reason = TextField(
        optional=True, help_text="Needed if it takes the place of another. A second person then decides."
    )


class TrialBalanceSerializer(serializers.Serializer[TrialBalance]):
    id = serializers.IntegerField()
    entity = serializers.CharField()
    period = serializers.DateField()
    name = serializers.CharField()
    stored_as = serializers.CharField()
    run_id = serializers.CharField(help_text="Empty unless it was found in a pipeline's events.")
    accounts = serializers.IntegerField()
    debits = AmountField()
    credits = AmountField()
    out_of_balance = AmountField(help_text="Debits less credits.")
    notes = serializers.ListField(child=serializers.CharField())
    proposal = serializers.IntegerField(source="proposal_id", allow_null=True, help_text="It counts once approved.")
    made_by = serializers.CharField(allow_null=True)
    made_at = serializers.DateTimeField()


class MappedLineSerializer(serializers.Serializer[Any]):
    code = serializers.CharField(max_length=100)
    accounts = serializers.ListField(child=serializers.CharField(), help_text="Such as 1010, 2000..2299 or 41*.")
    sign = serializers.ChoiceField(SIGNS, default=Sign.DEBIT, help_text="The side that is positive on the line.")
    tolerance = AmountField(default=None, allow_null=True, help_text="Zero if no row of the line has one.")


class LedgerRulesSerializer(serializers.Serializer[Any]):
    lines = serializers.ListSerializer[Any](child=MappedLineSerializer(), max_length=MAX_LEDGER_ROWS)
    dataset = NameSerializer(default=None, allow_null=True, help_text="Where each period's trial balance is found.")
    options = TableOptionsSerializer(default=dict, help_text="How to read that dataset.")


class NewLedgerMappingSerializer(LedgerRulesSerializer, PlainReasonSerializer):
    pass


class MappingFileSerializer(PlainReasonSerializer, TableOptionsSerializer):
    namespace = optional_text("The dataset’s.", max_length=1000)
    dataset = optional_text("Where each period’s trial balance is found. Empty to upload each.", max_length=1000)


class LedgerSerializer(serializers.Serializer[Any]):
    mapping = serializers.IntegerField(source="tying.mapping_id", default=None, help_text="The id of its proposal.")
    trial_balance = TrialBalanceSerializer(source="tying.trial_balance", allow_null=True)
    problem = serializers.CharField(source="tying.problem", default="", help_text="Why there is no trial balance.")
    counts = serializers.DictField(child=serializers.IntegerField(), help_text="Of ties, by state.")
    unmapped = serializers.IntegerField(source="tying.balances.unmapped", default=0, help_text="Accounts in no line.")
    unmapped_balance = AmountField(source="tying.balances.unmapped_balance", default=Decimal(0))
    lacking = serializers.IntegerField(source="tying.balances.lacking", default=0, help_text="Mapped, and not found.")


class AccountSerializer(serializers.Serializer[Any]):
    account = serializers.CharField(source="number")
    name = serializers.CharField()
    balance = AmountField(help_text="A credit is negative.")


class AccountInLineSerializer(AccountSerializer):
    contribution = AmountField(help_text="With the line's sign.")


class LackingSerializer(serializers.Serializer[Any]):
    code = serializers.CharField()
    accounts = serializers.CharField()
