"""This app's part of tests/config/test_access.py."""

from lineage_app.accounts.roles import Role
from reviews.filings.filed_files.models import FiledFile
from reviews.filings.models import Filing
from reviews.proposals.uploads import store_files

ALLOWED = {
    **{(m, name): {"preparer"} for m in ("GET", "POST") for name in ("upload-filing", "upload-lines", "upload-report")},
    **{("POST", name): {"preparer"} for name in ("api-upload-filing", "api-preview-filing", "api-preview-lines")},
    **{("GET", name): {"preparer", "risk_officer", "auditor"} for name in ("filed-file", "api-filed-bytes")},
    **{(m, "match-filing"): set(Role.values) for m in ("GET", "POST")},
    **{("GET", f"{api}filing-{name}"): set(Role.values) for api in ("", "api-") for name in ("workbook", "values")},
    ("PUT", "api-upload-lines"): {"preparer"},
    ("GET", "api-filed-file"): set(Role.values),
}


def route_arguments(bank, people, line):
    filing = Filing.objects.get(pk=line.filing)
    [upload] = store_files([("filed.csv", [b"Code,Value\nL1,77.25\n"])])
    read = {"format": "CSV", "unit": "dollars", "options": {}, "bad_lines": [], "notes": []}
    FiledFile.objects.create(filing=filing, entry=filing.entry, **upload._asdict(), **read)
    return {}
