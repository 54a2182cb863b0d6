from typing import Any, cast

from django import forms

from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.core.web.forms import password_field
from lineage_app.core.web.serializer_forms import SerializerForm, form_field
from reviews.signoff.models import Meaning
from reviews.signoff.serializers import AmendmentRequestSerializer, NewSchedulePeopleSerializer, SaidSerializer


class SignatureForm(forms.Form):
    meaning = forms.TypedChoiceField(choices=Meaning.choices, coerce=Meaning, widget=forms.HiddenInput)
    digest = forms.CharField(widget=forms.HiddenInput)
    password = password_field()


class AssignmentForm(forms.Form):
    schedules = forms.MultipleChoiceField(widget=forms.CheckboxSelectMultiple)
    preparer = forms.ModelChoiceField(User.objects.none(), required=False, empty_label="Nobody")
    reviewer = forms.ModelChoiceField(User.objects.none(), required=False, empty_label="Nobody")
    reason = form_field(NewSchedulePeopleSerializer, "reason")

    def __init__(self, schedules: list[str], data: Any = None) -> None:
        super().__init__(data)
        cast(forms.ChoiceField, self.fields["schedules"]).choices = [(code, code) for code in schedules]
        people = list(User.objects.filter(is_active=True))
        for name, ability in ("preparer", Ability.PREPARE_FILINGS), ("reviewer", Ability.REVIEW_FILINGS):
            able = User.objects.filter(pk__among=[each.pk for each in people if each.can(ability)])
            cast("forms.ModelChoiceField[User]", self.fields[name]).queryset = able.order_by("username")


class AmendmentRequestForm(SerializerForm):
    serializer = AmendmentRequestSerializer


class TextForm(SerializerForm):
    serializer = SaidSerializer
