from typing import Any

from django import forms
from django.core.files.uploadedfile import UploadedFile

from lineage_app.core.web.forms import password_field, set_currency
from lineage_app.core.web.middleware import MAX_UPLOAD_MB
from lineage_app.core.web.serializer_forms import SerializerForm, form_field
from reviews.proposals.kinds import RULES
from reviews.proposals.models import Choice, Proposal, State
from reviews.proposals.serializers import NewDecisionSerializer, PlainReasonSerializer, PolicySerializer
from reviews.proposals.uploads import store_files


class _SeveralFiles(forms.FileInput):
    allow_multiple_selected = True


class FilesField(forms.FileField):
    widget = _SeveralFiles

    def clean(self, data: Any, initial: Any = None) -> "list[UploadedFile[bytes]]":
        clean_one = super().clean
        return [file for each in data or [None] if (file := clean_one(each))]


class PlainReasonForm(SerializerForm):
    serializer = PlainReasonSerializer


class ReasonForm(PlainReasonForm):
    attachments = FilesField(required=False, help_text=f"Up to {MAX_UPLOAD_MB} MB together.")

    def arguments(self) -> dict[str, Any]:
        """Returns what was typed, with the files stored and given as `uploads`."""
        typed = dict(self.cleaned_data)
        files = typed.pop("attachments")
        return typed | {"uploads": store_files((file.name, file.chunks()) for file in files)}


class DecisionForm(forms.Form):
    """The form that decides on a proposal. The choice is the button that was pressed."""

    choice = forms.TypedChoiceField(choices=Choice.choices, coerce=Choice, widget=forms.HiddenInput)
    digest = forms.CharField(widget=forms.HiddenInput)
    comment = form_field(NewDecisionSerializer, "comment")
    effective_from = form_field(NewDecisionSerializer, "effective_from")
    effective_until = form_field(NewDecisionSerializer, "effective_until", label="Until", help_text="Empty for no end.")
    password = password_field()

    def __init__(self, proposal: Proposal, data: Any = None, *, with_dates: bool = True) -> None:
        super().__init__(data, initial={"digest": proposal.digest})
        if not (with_dates and RULES[proposal.kind].has_effective_dates):
            del self.fields["effective_from"], self.fields["effective_until"]
        elif proposal.state in (State.APPROVED, State.REVOKED):
            del self.fields["effective_from"]
            until = self.fields["effective_until"]
            until.label, until.help_text = "Keep it for runs received until", "Empty to take it from every run."


class PolicyForm(SerializerForm):
    serializer = PolicySerializer

    def full_clean(self) -> None:
        set_currency(self, self["currency"].value() or self.initial["currency"], "threshold", "material_amount")
        super().full_clean()
