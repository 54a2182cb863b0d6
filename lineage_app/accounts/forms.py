from django import forms

from lineage_app.accounts.roles import Role
from lineage_app.web.forms import LinesField

_NEW_PASSWORD = forms.PasswordInput(attrs={"autocomplete": "new-password"})


class PersonForm(forms.Form):
    full_name = forms.CharField(max_length=200, required=False)
    email = forms.EmailField(label="E-mail", required=False, help_text="For notifications.")
    roles = forms.MultipleChoiceField(choices=Role.choices, widget=forms.CheckboxSelectMultiple)
    is_active = forms.BooleanField(label="Can sign in and use tokens", required=False)
    is_cleared = forms.BooleanField(label="Cleared to unmask personal data", required=False)


class NewPersonForm(PersonForm):
    username = forms.CharField(max_length=150)
    password = forms.CharField(strip=False, widget=_NEW_PASSWORD, help_text="At least 12 characters.")
    is_active = is_cleared = None  # type: ignore[assignment]

    field_order = ["username", "full_name", "email", "password", "roles"]


class TokenForm(forms.Form):
    label = forms.CharField(label="What it is for", max_length=100)
    days = forms.IntegerField(label="Days until it expires", required=False, initial=90, help_text="Empty for never.")
    namespaces = LinesField(help_text="One to a line: those of its jobs, and of what they write or tag. Empty for all.")
