from decimal import Decimal

from django import forms

from lineage_app.common.errors import BadInput
from lineage_app.formats import amounts


class TieForm(forms.Form):
    account = forms.CharField(label="Ledger account", max_length=200, help_text="Its number or name, or a range.")
    balance = forms.CharField(label="Balance, in dollars", help_text="With the line’s sign, and not in thousands.")
    tolerance = forms.CharField(label="Tolerance, in dollars", initial="0.00")
    reference = forms.CharField(max_length=500, required=False, help_text="Where an auditor can find the balance.")

    def clean_balance(self) -> Decimal:
        return self._amount("balance")

    def clean_tolerance(self) -> Decimal:
        return self._amount("tolerance")

    def _amount(self, field: str) -> Decimal:
        try:
            return amounts.read_typed(self.cleaned_data[field])
        except BadInput as problem:
            raise forms.ValidationError(problem.message) from problem
