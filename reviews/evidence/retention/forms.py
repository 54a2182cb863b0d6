from typing import Any

from django import forms

from lineage_app.accounts.models import User
from lineage_app.core.web.serializer_forms import SerializerForm
from reviews.evidence.retention.serializers import NewHoldSerializer, TermSerializer
from reviews.filings.queries import visible_filings


class TermForm(SerializerForm):
    serializer = TermSerializer


class HoldForm(SerializerForm):
    serializer = NewHoldSerializer
    filing = forms.TypedChoiceField(
        coerce=int, empty_value=None, required=False, help_text="For a filing. Its amendments are held too."
    )

    def __init__(self, actor: User, *arguments: Any) -> None:
        super().__init__(*arguments)
        filings = visible_filings(actor).only("title", "period", "entity").order_by("-period", "-id")
        chooser = self.fields["filing"]
        assert isinstance(chooser, forms.ChoiceField)
        chooser.choices = [("", "None"), *((each.pk, f"{each}, {each.entity} (filing {each.pk})") for each in filings)]
