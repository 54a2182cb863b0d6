from datetime import UTC, datetime, time

from django import forms

from lineage_app.core.web.serializer_forms import form_field
from lineage_app.graph.serializers import TraceQuery
from lineage_app.graph.walks import DEFAULT_DEPTH


class WalkForm(forms.Form):
    direction = form_field(TraceQuery, "direction")
    edges = form_field(TraceQuery, "edges", label="Follow")
    as_of = forms.DateField(label="As of the end of (UTC)", required=False, widget=forms.DateInput({"type": "date"}))
    depth = form_field(
        TraceQuery, "depth", label="Hops", min_value=1, widget=forms.NumberInput({"placeholder": DEFAULT_DEPTH})
    )

    def clean_as_of(self) -> datetime | None:
        day = self.cleaned_data["as_of"]
        return datetime.combine(day, time.max, UTC) if day else None
