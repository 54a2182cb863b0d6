from django import forms
from django.contrib.auth.forms import PasswordChangeForm

from lineage_app.accounts.actions.passwords import require_password
from lineage_app.accounts.actions.tokens import ROW_READER_TOKEN_DAYS
from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Role
from lineage_app.core.errors import NotAllowed
from lineage_app.core.web.forms import LinesField, day_field, password_field


def new_password_field(label: str = "Password") -> forms.CharField:
    widget = forms.PasswordInput({"autocomplete": "new-password"})
    return forms.CharField(label=label, strip=False, widget=widget, help_text="At least 12 characters.")


def code_field(*, autofocus: bool = False) -> forms.CharField:
    widget = forms.TextInput({"autocomplete": "one-time-code", "autofocus": autofocus})
    return forms.CharField(max_length=50, widget=widget)


class SignInForm(forms.Form):
    username = forms.CharField(
        max_length=150,
        widget=forms.TextInput({"autocomplete": "username", "autocapitalize": "none", "autofocus": True}),
    )
    password = forms.CharField(strip=False, widget=forms.PasswordInput({"autocomplete": "current-password"}))


class CodeForm(forms.Form):
    code = code_field(autofocus=True)


class ActivationForm(SignInForm):
    code = forms.CharField(label="Activation code", max_length=50, widget=forms.TextInput({"autocomplete": "off"}))
    new_password = new_password_field("New password")
    again = new_password_field("New password again")

    def clean_again(self) -> None:
        if self.cleaned_data["again"] != self.data.get("new_password"):
            raise forms.ValidationError("The two new passwords differ.")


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


class LimitForm(forms.Form):
    entities = LinesField(help_text="One to a line, spelled as on the filings. Leave it empty for all.")
    first_period = day_field(required=False)
    last_period = day_field(required=False, help_text="Filings for these two dates are included.")
    last_day = day_field(label="Last day of access", required=False, help_text="It ends at midnight, UTC.")


class ResetForm(forms.Form):
    password = new_password_field("A password to give them")


class ConfirmationForm(forms.Form):
    password = password_field()


class AuthenticatorForm(forms.Form):
    code = code_field()
    password = password_field()


class PasswordForm(PasswordChangeForm):
    user: User

    def clean_old_password(self) -> str:
        """Checks the old password and counts a wrong one towards the lockout, which Django's own check would not."""
        password: str = self.cleaned_data["old_password"]
        try:
            require_password(self.user, password)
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
