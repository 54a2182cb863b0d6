"""Names of files, jobs and datasets, where they come back on the pages of backfills, gaps and filed files."""

import csv
import io
from urllib.parse import quote

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils.html import escape

from lineage_app.core.web.exports import csv_response
from tests.support.bank import settle
from tests.support.events import dataset

MARKUP = '=1"><img src=x>'


def assert_is_text(page):
    assert (escape(MARKUP) in page, "<img src=x" in page) == (True, False)


def exported_cells(person, path, table):
    return [cell for row in csv.reader(io.StringIO(person.page(path, **{f"{table}-export": "csv"}))) for cell in row]


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1+1", "@A1", "\t=1", "\r=1", "\n=1", " =1"])
def test_a_formula_in_a_csv_s_header_or_rows_is_marked_as_text(text):
    response = csv_response('a"\r\nSet-Cookie: b', [text], [[text]])
    assert list(csv.reader(io.StringIO(response.getvalue().decode()))) == [[f"'{text}"]] * 2
    assert response["Content-Disposition"] == 'attachment; filename="a-set-cookie-b.csv"'


def test_a_backfill_s_file_name_and_problems(people):
    created = people.engineer.api("POST", f"/backfills?name={quote(MARKUP)}.jsonl", b"not JSON\n").json()
    settle()
    page = people.auditor.page(f"/backfills/{created['id']}")
    assert "line 1" in page
    assert_is_text(page)
    assert_is_text(people.auditor.page("/backfills"))
    assert f"'{MARKUP}.jsonl" in exported_cells(people.auditor, "/backfills", "backfills")


def test_the_names_in_a_gap(bank, people):
    bank.define()
    _, end = bank.events(dataset("report"), dataset(MARKUP))
    bank.send(end | {"job": {"namespace": "jobs", "name": MARKUP}, "run": {"runId": MARKUP}})
    assert_is_text(people.auditor.page("/gaps"))
    assert_is_text(people.auditor.page(f"/findings/{bank.listed('/gaps')[0]['id']}"))
    assert not any(cell.startswith("=") for cell in exported_cells(people.auditor, "/gaps", "gaps"))


def test_the_bad_lines_in_a_filed_file_s_preview(bank, people):
    bank.define()
    content = io.StringIO()
    csv.writer(content).writerows([("Code", "Value"), ("L1", "1.25"), ("L1", MARKUP)])
    form = {"file": SimpleUploadedFile("q3.csv", content.getvalue().encode()), "entity": "bank"}
    form |= {"period": "2026-09-30", "unit": "dollars"}
    assert_is_text(people.preparer.browser.post("/reports/form/upload-filing", form).text)


@pytest.mark.parametrize("name", ['a"\r\nSet-Cookie: b.csv', "a.csv\n", "é💶.csv"])
def test_a_filed_file_s_name_stays_within_its_header(bank, people, name):
    bank.define()
    address = f"/reports/form/filed-files?entity=bank&period=2026-09-30&unit=dollars&name={quote(name)}"
    created = people.preparer.api("POST", address, b"Code,Value\nL1,1.25\n").json()
    header = people.auditor.api("GET", f"/filings/{created['id']}/file/content")["Content-Disposition"]
    assert (header.startswith("attachment; filename"), header.isascii(), header.isprintable()) == (True,) * 3
