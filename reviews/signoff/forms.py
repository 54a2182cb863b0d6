from django import forms

from lineage_app.web.forms import password_field, text_field
from reviews.signoff.models import Meaning


class SignatureForm(forms.Form):
    meaning = forms.TypedChoiceField(choices=Meaning.choices, coerce=Meaning, widget=forms.HiddenInput)
    digest = forms.CharField(widget=forms.HiddenInput)
    password = password_field()


class TextForm(forms.Form):
    text = text_field()
