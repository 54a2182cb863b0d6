from django import forms

from lineage_app.core.web.middleware import MAX_UPLOAD_MB


class UploadForm(forms.Form):
    file = forms.FileField(
        help_text=f"JSON, JSON Lines or a log, gzipped or not; run logs in CSV or XLSX; "
        f"or a zip of those, or of dbt’s target folder. "
        f"Up to {MAX_UPLOAD_MB} MB here, and more by the API or tieout import."
    )
    namespace = forms.CharField(
        label="For dbt or a sheet: its tables’ namespace",
        required=False,
        max_length=1000,
        help_text="Such as postgres://db:5432",
    )
    encoding = forms.CharField(max_length=40, required=False, help_text="Such as windows-1250. Empty to detect it.")


class SourceForm(forms.Form):
    address = forms.CharField(max_length=1000, help_text="A folder on the server, or a Marquez server’s address.")
