from django import forms

from lineage_app.core.web.forms import password_field, text_field
from reviews.signoff.models import Meaning


class SignatureForm(forms.Form):
    meaning = forms.TypedChoiceField(choices=Meaning.choices, coerce=Meaning, widget=forms.HiddenInput)
    digest = forms.CharField(widget=forms.HiddenInput)
    password = password_field()


class AmendmentRequestForm(forms.Form):
    reason = text_field(help_text="What is wrong, and on which lines. Every role can read it.")


class TextForm(forms.Form):
    text = text_field()
