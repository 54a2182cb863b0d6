"""Every page and export says which entity's filing it is about, and whether that filing stands."""

import csv
import io
import re

import pytest

from tests.examination.looking import key_of
from tests.support.desk import TOTAL
from tests.support.sharing import shared


def breadcrumb(page):
    return re.search(r'<nav class="crumbs".*?</nav>', page, re.DOTALL)[0]


def found_lines(reader):
    rows = csv.DictReader(io.StringIO(reader.page("/search", q="Deposits", **{"lines-export": "csv"})))
    return [(row["Entity"], row["Note"]) for row in rows]


@pytest.mark.one_database
def test_pages_and_exports_name_the_entity_and_mark_a_replaced_filing(bank, people):
    lines, auditor = {}, people.auditor
    for entity in ("north", "south"):
        bank.parameters["entity"] = entity
        bank.sql("report", TOTAL, bank.source())
        lines[entity] = bank.file("1136.75", entity=entity)
    line, filing = lines["north"], f"/filings/{lines['north'].filing}"
    sample = auditor.api("POST", f"{line.path}/samples", {"method": "random", "size": 1}).json()["list"]
    bank.file("1", entity="north")
    current = bank.file("2", entity="north")

    below_line = ["", "/samples", "/movement", "/evidence", f"/lists/{sample}", f"/rows/{key_of(line, 'entries')}/1"]
    below_filing = ["/sign-off", "/trend", "/versions"]
    for path in [line.path + each for each in below_line] + [filing + each for each in below_filing]:
        page = auditor.page(path)
        assert "Form, 2026-09-30, north (replaced)" in breadcrumb(page), path
        assert page.count(f"Filing {current.filing} is the current one") == 1, path
    assert "Form, 2026-09-30, south</a>" in breadcrumb(auditor.page(lines["south"].path))
    assert found_lines(auditor) == [("north", ""), ("north", "Replaced"), ("north", "Replaced"), ("south", "")]

    for response in (
        auditor.browser.get(filing, {"lines-export": "xlsx"}),
        auditor.browser.get(line.path, {"rows-export": "csv"}),
        auditor.browser.get(f"{line.path}/lists/{sample}", {"rows-export": "csv"}),
        auditor.api("GET", f"{line.path}/rows.csv"),
        auditor.api("GET", f"{line.path}/lists/{sample}/rows.csv"),
    ):
        assert f'filename="north-2026-09-30-filing-{line.filing}-' in response["Content-Disposition"]
        assert response.getvalue()


@pytest.mark.slow
def test_an_amendment_stands_once_it_has_a_signature(bank, desk, people):
    original = shared(desk.ready_line)
    for meaning in ("prepared", "reviewed", "attested"):
        desk.sign(original, meaning)
    amendment = bank.file("1136.75", reason="Filed again.")
    assert [note for _, note in found_lines(people.auditor)] == ["Draft amendment", ""]
    desk.sign(amendment)
    assert [note for _, note in found_lines(people.auditor)] == ["Amendment in force", "Replaced"]
    assert "(amendment in force)" in breadcrumb(people.auditor.page(amendment.path))
    assert "Amendment in force" in people.auditor.page("/transactions", key="e1")
