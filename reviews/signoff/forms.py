from django import forms

from lineage_app.core.web.forms import password_field
from lineage_app.core.web.serializer_forms import SerializerForm
from reviews.signoff.models import Meaning
from reviews.signoff.serializers import AmendmentRequestSerializer, SaidSerializer


class SignatureForm(forms.Form):
    meaning = forms.TypedChoiceField(choices=Meaning.choices, coerce=Meaning, widget=forms.HiddenInput)
    digest = forms.CharField(widget=forms.HiddenInput)
    password = password_field()


class AmendmentRequestForm(SerializerForm):
    serializer = AmendmentRequestSerializer


class TextForm(SerializerForm):
    serializer = SaidSerializer
