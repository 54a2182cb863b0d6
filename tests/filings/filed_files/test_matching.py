import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from lineage_app.journal.models import Entry
from tests.filings.filed_files.files import CODES, SDF, TABLE, XBRL


@pytest.fixture
def match(people):
    """Against a filing that was read from SDF, and in which RCON0081 is blank."""
    cell = {"dataset": {"namespace": "warehouse", "name": "report"}, "column": "value"}
    lines = [{"code": code, "title": code, **cell} for code in [*CODES, "RCON0081"]]
    people.preparer.api("PUT", "/reports/rc", {"title": "RC", "lines": lines})
    filing = people.preparer.api("POST", "/reports/rc/filed-files?name=q3.sdf", SDF.encode()).json()["id"]
    browser = people.auditor.browser
    return lambda text: browser.post(f"/filings/{filing}/match", {"file": SimpleUploadedFile("copy", text.encode())})


def test_a_copy_agrees_in_any_format_and_is_not_saved(match):
    entries = Entry.objects.count()
    same, other = match(SDF).text, match(XBRL).text
    assert ("Every line agrees" in same, "It is the file that the filing was read from" in same) == (True, True)
    assert ("Every line agrees" in other, "The filing was read from another file" in other) == (True, True)
    assert Entry.objects.count() == entries


@pytest.mark.parametrize(
    ("copy", "heading", "first"),
    [
        (SDF.replace(";4218;", ";4219;"), "1 of 3 lines differs", "RCON2200"),
        (SDF.replace(";-35;", ";;"), "1 of 3 lines differs", "RCON3123"),
        (SDF + "20260930;77001;RCON0081;0;20261020;Cash;RC;1a\n", "1 of 4 lines differs", "RCON0081"),
        (SDF + "20260930;77001;RCON0081;CONF;20261020;Cash;RC;1a\n", "Part of the file could not be read", "RCON2170"),
    ],
    ids=["another value", "a blank for a value", "a zero for a blank", "a bad line"],
)
def test_what_does_not_agree_is_said_and_comes_first(match, copy, heading, first):
    page = match(copy)
    assert heading in page.text
    assert (page.context["match"].agrees, page.context["match"].lines[0].code) == (False, first)


@pytest.mark.parametrize(
    ("copy", "refusal"),
    [
        (SDF.replace("20260930", "20260630"), "The file has no values for 2026-09-30. It has them for 2026-06-30."),
        (TABLE.replace("2026-09-30", "2026-06-30"), "It has them for 2026-06-30."),
        (SDF.replace("77001", "88002"), "The file is for “88002”, and not for “77001”."),
        (f"Entity: bank_002\n{TABLE}", "The file is for “bank_002”"),
    ],
    ids=["period", "period in a title", "filer", "entity in a title"],
)
def test_a_file_for_another_period_or_bank_is_refused(match, copy, refusal):
    page = match(copy)
    assert (page.context["match"], refusal in page.text) == (None, True)


@pytest.mark.parametrize(("answer", "agrees"), [("Yes", True), ("true", True), ("No", False), ("", False)])
def test_text_is_compared_too(people, answer, agrees):
    cell = {"dataset": {"namespace": "warehouse", "name": "report"}, "column": "value"}
    lines = [{"code": "N", "title": "Staff", "kind": "count", **cell}, {"code": "T", "title": "Asked", "kind": "text"}]
    people.preparer.api("PUT", "/reports/rc", {"title": "RC", "lines": lines})
    filed = {"entity": "bank", "period": "2026-09-30", "rounding": "1000", "values": {"N": "6500", "T": "Yes"}}
    filing = people.preparer.api("POST", "/reports/rc/filings", filed).json()["id"]
    copy = SimpleUploadedFile("copy", f"Code,Value\nN,6500\nT,{answer}".encode())
    assert people.auditor.browser.post(f"/filings/{filing}/match", {"file": copy}).context["match"].agrees == agrees
