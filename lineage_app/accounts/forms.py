from django import forms
from django.contrib.auth.forms import PasswordChangeForm

from lineage_app.accounts.actions.users import ROW_READER_TOKEN_DAYS
from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Role
from lineage_app.core.errors import NotAllowed
from lineage_app.core.web.forms import LinesField


def new_password_field(label: str = "Password") -> forms.CharField:
    widget = forms.PasswordInput({"autocomplete": "new-password"})
    return forms.CharField(label=label, strip=False, widget=widget, help_text="At least 12 characters.")


class PersonForm(forms.Form):
    full_name = forms.CharField(max_length=200, required=False)
    email = forms.EmailField(label="E-mail", required=False, help_text="For notifications.")
    roles = forms.MultipleChoiceField(
        choices=Role.choices,
        widget=forms.CheckboxSelectMultiple,
        required=False,
        help_text="Every role but engineer waits for a second person, as a clearance does.",
    )
    is_active = forms.BooleanField(label="Can sign in and use tokens", required=False)
    is_cleared = forms.BooleanField(label="Cleared to unmask personal data", required=False)

    def leave_to_the_provider(self) -> None:
        for name in ("full_name", "email", "roles"):
            field = self.fields[name]
            field.disabled, field.required, field.help_text = True, False, "From the identity provider."


class NewPersonForm(PersonForm):
    username = forms.CharField(max_length=150)
    password = new_password_field()
    is_active = is_cleared = None  # type: ignore[assignment]

    field_order = ["username", "full_name", "email", "password", "roles"]


class PasswordForm(PasswordChangeForm):
    user: User

    def clean_old_password(self) -> str:
        """Counts towards the lockout, which Django's own check would not."""
        password: str = self.cleaned_data["old_password"]
        try:
            self.user.require_password(password)
        except NotAllowed as refusal:
            raise forms.ValidationError(refusal.message) from refusal
        return password


class TokenForm(forms.Form):
    label = forms.CharField(label="What it is for", max_length=100)
    days = forms.IntegerField(
        label="Days until it expires",
        required=False,
        initial=ROW_READER_TOKEN_DAYS,
        help_text=f"Empty for never, or for {ROW_READER_TOKEN_DAYS} if you can read rows.",
    )
    namespaces = LinesField(help_text="One to a line: those of its jobs, and of what they write or tag. Empty for all.")
