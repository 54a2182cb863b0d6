import json

from django.core.management import call_command


def test_the_openapi_schema_is_valid_and_complete(tmp_path):
    path = tmp_path / "schema.json"
    call_command("spectacular", "--validate", "--fail-on-warn", "--format=openapi-json", f"--file={path}")
    assert "/api/v1/filings/{filing_id}/lines/{code}/rows.csv" in json.loads(path.read_text())["paths"]
