"""What is wrong in a workbook is a finding that names the cell, for the filings whose lines depend on that."""

import pytest

from tests.changes.workbooks.books import LOANS
from tests.evidence.integrity.superuser import ALL_IS_WELL, verdict
from tests.evidence.packs import Downloaded
from tests.examination.conftest import ask  # noqa: F401
from tests.filings.test_declarations import declare
from tests.owners.test_routing import give
from tests.support.bank import Line, settle

pytestmark = pytest.mark.one_database

FAULTS = {
    "A range that does not fit": ("form!B1", {"cells": {"form!B1": ("=SUM(loans!D2:D3)", 120.25)}}),
    "A pasted row that was edited": ("loans!D2", {"cells": {"loans!D2": 1}}),
}


def test_a_fault_is_a_finding_until_the_filing_rests_on_a_mended_workbook(books, bank, desk, people):
    def faults():
        return desk.open_findings("workbook_fault")

    def refresh(**changes):
        books.run(source=source, **changes)
        people.preparer.api("POST", f"{line.path.partition('/lines')[0]}/refresh", {})
        settle()

    books.run(source=(source := books.source(LOANS)))
    line = books.file()
    give(people, "dataset", "report", "preparer")
    for kind, (cell, changes) in FAULTS.items():
        refresh(**changes)
        [finding] = (each for each in faults() if each["message"].startswith(kind))
        assert cell in finding["message"]
        assert (finding["run_id"], finding["owner"], finding["blocking"]) == (bank.last_run, "preparer", True)
        assert {each["run_id"] for each in faults()} == {bank.last_run}
        assert line["status"] != "proven"
    assert [(each["status"], cell in each["reason"]) for each in bank.listed("/replays")[:1]] == [("broken", True)]
    assert [each["message"][:7] for each in desk.open_findings("line_not_proven")] == ["2 lines"]
    assert "upload it again" in people.preparer.page(f"/findings/{finding['id']}")
    refresh()
    assert (faults(), line["status"], verdict()) == ([], "proven", ALL_IS_WELL)


def test_the_rows_that_no_output_takes_in_are_listed(books, bank, ask):  # noqa: F811
    books.run([*LOANS, ("l9", "Holder 9", "mort", "5")])
    line = bank.file("206.50")
    [name] = (each["name"] for each in ask(f"{line.path}/lists")["results"] if each["name"].startswith("left-out"))
    assert [each["key"] for each in ask(f"{line.path}/lists/{name}")["results"]] == ["l9"]


def test_a_fault_in_a_cell_that_no_line_uses_is_no_finding(books, bank, desk):
    books.run(cells={"form!B4": ("=SUM(loans!D2:D3)", 120.25)})
    assert (bank.file("206.50")["status"], desk.open_findings("workbook_fault")) == ("proven", [])


def test_a_typed_amount_is_declared_and_then_proven_offline(books, bank, desk, people, tmp_path):
    people.engineer = people.add("uploader", "engineer", "preparer")
    books.run(plus=5000)
    line = books.file()
    assert (line["status"], Line(bank, line.filing, "retail")["status"]) == ("recorded", "proven")
    [finding], [offer] = desk.open_findings("workbook_fault"), line["declarable"]
    assert finding["owner"] == "uploader"
    assert "Declare the constant" in people.preparer.page(f"/findings/{finding['id']}")
    desk.decide(declare(bank, offer, value="Reserve"))
    assert (line["status"], line.bridge["constant"], desk.open_findings("workbook_fault")) == ("proven", 5000, [])
    said = Downloaded(people.auditor, f"/filings/{line.filing}", tmp_path).verify("--prove")
    assert said.endswith("Lines proven again: 2. Not proven again: 0.\n")
    assert "server's word" not in said
