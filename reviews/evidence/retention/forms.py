from typing import Any

from django import forms

from lineage_app.accounts.models import User
from lineage_app.core.web.forms import day_field, text_field
from reviews.evidence.retention.models import MAX_DAYS, MIN_DAYS, MIN_YEARS, Cover
from reviews.filings.queries import visible_filings


class TermForm(forms.Form):
    years = forms.IntegerField(
        label="Years, in regulatory scope",
        help_text=f"At least {MIN_YEARS}, counted from the last filing that rests on the evidence.",
    )
    analytics_days = forms.IntegerField(
        label="Days, for analytics", help_text=f"From {MIN_DAYS} to {MAX_DAYS:,}, counted from its arrival."
    )


class HoldForm(forms.Form):
    covers = forms.ChoiceField(label="What it covers", choices=Cover.choices, initial=Cover.EVERYTHING)
    filing = forms.TypedChoiceField(
        coerce=int, empty_value=None, required=False, help_text="For a filing. Its amendments are held too."
    )
    entity = forms.CharField(max_length=200, required=False, help_text="For an entity’s periods.")
    first_period = day_field(required=False, help_text="Empty for all earlier ones.")
    last_period = day_field(required=False, help_text="Empty for all later ones.")
    namespace = forms.CharField(required=False, help_text="For a namespace of jobs or of datasets.")
    job = forms.CharField(required=False, help_text="Empty for the whole namespace.")
    reason = text_field(help_text="The matter, and who asked.")

    def __init__(self, actor: User, *arguments: Any) -> None:
        super().__init__(*arguments)
        filings = visible_filings(actor).only("title", "period", "entity").order_by("-period", "-id")
        chooser = self.fields["filing"]
        assert isinstance(chooser, forms.ChoiceField)
        chooser.choices = [("", "None"), *((each.pk, f"{each}, {each.entity} (filing {each.pk})") for each in filings)]


class ReleaseForm(forms.Form):
    reason = text_field()
