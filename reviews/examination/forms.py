from django import forms

from reviews.examination.models import Method
from reviews.examination.samples import MAX_SIZE

SEED = r"^[A-Za-z0-9._-]*\Z"
SEED_RULE = "Use letters, digits, dots, hyphens and underscores."


class SampleForm(forms.Form):
    method = forms.ChoiceField(choices=Method.choices, help_text="Monetary-unit favours the larger rows.")
    size = forms.IntegerField(min_value=1, max_value=MAX_SIZE, initial=25)
    seed = forms.RegexField(
        SEED,
        strip=True,
        max_length=100,
        required=False,
        error_messages={"invalid": SEED_RULE},
        help_text="Leave it empty for a new one. The same seed draws the same rows.",
    )
