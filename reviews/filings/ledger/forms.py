from django import forms

from lineage_app.core.web.forms import TypedAmountField


class TieForm(forms.Form):
    account = forms.CharField(label="Ledger account", max_length=200, help_text="Its number or name, or a range.")
    balance = TypedAmountField(label="Balance, in dollars", help_text="With the line’s sign, and not in thousands.")
    tolerance = TypedAmountField(label="Tolerance, in dollars", initial="0.00")
    reference = forms.CharField(max_length=500, required=False, help_text="Where an auditor can find the balance.")
