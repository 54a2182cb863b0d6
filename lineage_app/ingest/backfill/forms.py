from django import forms

from lineage_app.core.web.middleware import MAX_UPLOAD_MB
from lineage_app.core.web.serializer_forms import form_field
from lineage_app.ingest.backfill.serializers import UploadSerializer


class UploadForm(forms.Form):
    file = forms.FileField(
        help_text=f"JSON, JSON Lines or a log, gzipped or not; run logs in CSV or XLSX; "
        f"or a zip of those, or of dbt’s target folder. "
        f"Up to {MAX_UPLOAD_MB} MB here, and more by the API or tieout import."
    )
    namespace = form_field(
        UploadSerializer,
        "namespace",
        label="For dbt or a sheet: its tables’ namespace",
        help_text="Such as postgres://db:5432",
    )
    encoding = form_field(UploadSerializer, "encoding")


class SourceForm(forms.Form):
    address = forms.CharField(max_length=1000, help_text="A folder on the server, or a Marquez server’s address.")
