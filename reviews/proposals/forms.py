from typing import Any

from django import forms
from django.core.files.uploadedfile import UploadedFile

from lineage_app.core.web.forms import TypedAmountField, day_field, password_field, text_field
from lineage_app.core.web.middleware import MAX_UPLOAD_MB
from reviews.proposals.kinds import RULES
from reviews.proposals.models import Choice, Proposal, State
from reviews.proposals.uploads import keep_files


class _SeveralFiles(forms.FileInput):
    allow_multiple_selected = True


class FilesField(forms.FileField):
    widget = _SeveralFiles

    def clean(self, data: Any, initial: Any = None) -> "list[UploadedFile[bytes]]":
        clean_one = super().clean
        return [file for each in data or [None] if (file := clean_one(each))]


class ReasonForm(forms.Form):
    reason = text_field()
    attachments = FilesField(required=False, help_text=f"Up to {MAX_UPLOAD_MB} MB together.")

    def arguments(self) -> dict[str, Any]:
        """What was typed, with the files stored and given as `uploads`."""
        typed = dict(self.cleaned_data)
        files = typed.pop("attachments")
        return typed | {"uploads": keep_files((file.name, file.chunks()) for file in files)}


class DecisionForm(forms.Form):
    """The choice is the button that was pressed."""

    choice = forms.TypedChoiceField(choices=Choice.choices, coerce=Choice, widget=forms.HiddenInput)
    digest = forms.CharField(widget=forms.HiddenInput)
    comment = text_field()
    effective_from = day_field(label="Covers runs from", required=False, help_text="Empty for earlier ones too.")
    effective_until = day_field(label="Until", required=False, help_text="Empty for no end.")
    password = password_field()

    def __init__(self, proposal: Proposal, data: Any = None, *, with_dates: bool = True) -> None:
        super().__init__(data, initial={"digest": proposal.digest})
        if not (with_dates and RULES[proposal.kind].has_effective_dates):
            del self.fields["effective_from"], self.fields["effective_until"]
        elif proposal.state in (State.APPROVED, State.REVOKED):
            del self.fields["effective_from"]
            until = self.fields["effective_until"]
            until.label, until.help_text = "Keep it for runs received until", "Empty to take it from every run."


class PolicyForm(forms.Form):
    threshold = TypedAmountField(
        label="Two approvers above, in dollars",
        required=False,
        help_text="An effect that cannot be measured counts as above it. Empty for one approver always.",
    )
    days_to_decide = forms.IntegerField(label="Days to decide on a proposal", min_value=1, max_value=365)
    days_to_ratify = forms.IntegerField(label="Days to ratify an emergency change", min_value=1, max_value=365)
    days_to_file = forms.IntegerField(label="Days from a period's end to its filing", min_value=1, max_value=365)
    requires_line_review = forms.BooleanField(label="Every line has to be marked as reviewed", required=False)
