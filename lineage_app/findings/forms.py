from typing import Any, cast

from django import forms

from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.core.web.serializer_forms import SerializerForm, form_field
from lineage_app.findings.models import Finding
from lineage_app.findings.serializers import AssignmentSerializer, CommentSerializer


class AssignmentForm(SerializerForm):
    serializer = AssignmentSerializer
    owner = forms.ModelChoiceField(User.objects.none(), required=False, empty_label="Nobody")

    def __init__(self, finding: Finding, data: Any = None) -> None:
        super().__init__(data, initial={"owner": finding.owner_id, "due_on": finding.due_on})
        able = [user.pk for user in User.objects.able_to(Ability.ANSWER)]
        owner = cast("forms.ModelChoiceField[User]", self.fields["owner"])
        owner.queryset = User.objects.filter(pk__in=able).order_by("username")


class CommentForm(forms.Form):
    text = form_field(CommentSerializer, "text", label="Comment")
