from django import forms

from lineage_app.accounts.models import User
from lineage_app.web.forms import day_field, text_field


class AssignmentForm(forms.Form):
    owner = forms.ModelChoiceField(
        User.objects.filter(is_active=True).order_by("username"), required=False, empty_label="Nobody"
    )
    due_on = day_field(label="Due")


class CommentForm(forms.Form):
    text = text_field(label="Comment")
