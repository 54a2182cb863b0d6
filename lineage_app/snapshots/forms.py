from django import forms


class RootForm(forms.Form):
    address = forms.CharField(
        max_length=500,
        help_text="Like s3://bucket/folder or file:///srv/folder. Engineers can then have any file under it fetched.",
    )
