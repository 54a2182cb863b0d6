import csv
import io
from typing import Any

import msgspec
from django import forms

from lineage_app.core.web.serializer_forms import SerializerForm
from lineage_app.formats.ledger.mappings import as_rows
from reviews.filings.ledger import serializers
from reviews.filings.ledger.documents import AccountMap

# A longer mapping is changed in a spreadsheet.
MAX_TYPED_LENGTH = 100_000
_TABLES = forms.FileInput({"accept": ".csv,.txt,.tsv,.xlsx"})


class TieForm(SerializerForm):
    serializer = serializers.NewTieSerializer


class _TableForm(forms.Form):
    """A form with a file, and with the options for reading a table, which its page folds away."""

    @property
    def options(self) -> list[forms.BoundField]:
        return [field for field in self if field.name in serializers.OPTIONS]

    @property
    def main(self) -> list[forms.BoundField]:
        return [field for field in self if field.name not in serializers.OPTIONS]

    @property
    def shows_options(self) -> bool:
        return any(field.errors or field.value() for field in self.options)

    def arguments(self) -> dict[str, Any]:
        given = serializers.with_options(self.cleaned_data)
        file = given.pop("file")
        return given | {"name": file.name if file else "", "content": file.read() if file else b""}


class TrialBalanceForm(_TableForm, SerializerForm):
    serializer = serializers.NewTrialBalanceSerializer
    field_order = ["entity", "period", "file", "snapshot", "reason"]
    edits = False

    file = forms.FileField(required=False, widget=_TABLES, help_text="CSV or XLSX, as the ledger exports it.")

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        del self.fields["name"]


class MappingForm(_TableForm, SerializerForm):
    serializer = serializers.MappingFileSerializer
    field_order = ["rows", "file", "dataset", "namespace", "reason"]

    rows = forms.CharField(
        required=False,
        max_length=MAX_TYPED_LENGTH,
        widget=forms.Textarea({"rows": 12, "class": "mono", "spellcheck": "false"}),
        help_text="Such as: RCON2200, 2000..2299; 2410; 25*, credit, 50.00. You can paste cells from a spreadsheet.",
    )
    file = forms.FileField(required=False, widget=_TABLES, help_text="The same columns, in place of the rows above.")

    @staticmethod
    def initial_for(rules: AccountMap) -> dict[str, Any]:
        csv.writer(text := io.StringIO(), lineterminator="\n").writerows(as_rows(rules.lines))
        namespace, dataset = rules.dataset or ("", "")
        rows = text.getvalue().strip() if text.tell() <= MAX_TYPED_LENGTH // 2 else ""
        return {"rows": rows, "namespace": namespace, "dataset": dataset, **msgspec.to_builtins(rules.options)}

    def arguments(self) -> dict[str, Any]:
        given = super().arguments()
        rows = given.pop("rows")
        return given | {"content": given["content"] or rows.encode("utf-8-sig")}
