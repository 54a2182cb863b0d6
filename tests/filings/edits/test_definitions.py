"""Adding, changing and uploading a report's edits on its pages."""

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from reviews.filings.models import Report
from tests.filings.edits.conftest import EDITS
from tests.filings.filed_files.files import workbook

HEADER = "Id,Kind,Formula,Message\n"


def formulas():
    return {edit.id: edit.formula for edit in Report.objects.get().form.edits}


def upload(close, content, **more):
    file = SimpleUploadedFile("edits", content.encode() if isinstance(content, str) else content)
    return close.people.preparer.browser.post("/reports/form/upload-edits", {"file": file, **more})


def test_an_edit_is_added_changed_and_removed(close):
    def send(query="", **typed):
        return close.people.preparer.browser.post(f"/reports/form/define-edit{query}", {"kind": "quality"} | typed)

    assert "at position 7" in send(id="N", formula="cc:a >").text
    assert "already has an edit" in send(id="V1", formula="TRUE").text
    send(id="N", formula="cc:a > 0")
    send("?edit=V1", formula="cc:b > 0")
    send("?edit=V2", formula="TRUE", remove="1")
    assert list(formulas()) == ["V1", "Q1", "Q/2", "N"]
    assert (formulas()["V1"], formulas()["N"]) == ("cc:b > 0", "cc:a > 0")


def test_after_a_signature_a_changed_formula_is_proposed(close, desk):
    close.define(edits=EDITS[:1])
    line = close.start()
    desk.baseline()
    desk.sign(line)
    assert upload(close, f"{HEADER}V1,validity,{EDITS[0]['formula']},Reworded\nN,quality,TRUE,").status_code == 302
    weaker = f"{HEADER}V1,quality,TRUE,"
    assert "needs a second person" in upload(close, weaker).text
    proposal = upload(close, weaker, reason="It was withdrawn.").url.rpartition("/")[2]
    assert formulas()["V1"] == EDITS[0]["formula"]
    desk.decide(proposal)
    assert formulas() == {"V1": "TRUE", "N": "TRUE"}


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["csv", "xlsx"])
def test_an_export_is_read_back(close, kind):
    awkward = {"id": "007", "kind": "quality", "formula": '-cc:a < 0 And\ncc:signer <> "é, ""x"""', "message": "=1+1"}
    close.define(edits=[*EDITS, awkward])
    before = Report.objects.get().form.edits
    exported = close.people.auditor.browser.get(f"/reports/form/edits?edits-export={kind}").getvalue()
    close.define(edits=[EDITS[0] | {"id": "old"}])
    assert upload(close, exported, remove_others="on").status_code == 302
    assert Report.objects.get().form.edits == before


@pytest.mark.slow
def test_every_sheet_with_edits_is_read(close):
    header = ["Edit Type", "Edit Name", "Formula"]
    sheets = {"Notes": [["Published in June"]], "V": [["Validity edits"], header, ["Validity", 1020, "cc:a > 0"]]}
    upload(close, workbook(**sheets, Q=[header, ["QUALITY", "Q1", "cc:b > 0"]]))
    assert (formulas()["1020"], formulas()["Q1"], len(formulas())) == ("cc:a > 0", "cc:b > 0", 5)


@pytest.mark.slow
def test_a_bad_row_is_named_and_changes_nothing(close):
    before = formulas()
    refusals = {
        "B,quality,cc:a >,": "Line 3: Edit “B”, at position 7",
        "B,quality,cc:z > 0,": "Line 3: Edit “B”, at position 1: the report has no line “z”.",
        "B,advice,TRUE,": "Line 3, kind: Use validity or quality.",
        ",quality,TRUE,": "Line 3, id: ",
        "A,quality,TRUE,": "Line 3: The id “A” is already used. See line 2.",
        "B,quality,Min(1, 2, 3) > 0,": "Line 3: It has 6 fields",
    }
    for row, message in refusals.items():
        assert message in upload(close, f"{HEADER}A,quality,TRUE,\n{row}\n").text
    assert "has no column kind or formula" in upload(close, "Id,Message\nA,B\n").text
    assert formulas() == before
