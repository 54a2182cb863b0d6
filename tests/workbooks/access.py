"""This app's part of tests/config/test_access.py."""

from types import SimpleNamespace

from lineage_app.accounts.roles import Role
from lineage_app.graph.models import RunInput
from tests.workbooks.books import upload

ALLOWED = {
    **{("GET", name): set(Role.values) for name in ("workbooks", "workbook-upload")},
    **{(m, "upload-workbook"): {"preparer"} for m in ("GET", "POST")},
    ("POST", "api-workbooks"): {"preparer"},
}


def route_arguments(bank, people, line):
    read = RunInput.objects.filter(dataset__name="entries").earliest("pk")
    return {
        ("workbook-upload", "entry_id"): upload(bank, SimpleNamespace(name="entries", snapshot=read.snapshot))["id"]
    }
