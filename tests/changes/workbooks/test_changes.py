"""A changed workbook needs approval, and shows its cells and its effect. Other changes are carried through one."""

from decimal import Decimal

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from lineage_app.graph.models import Run
from reviews.changes.models import Change
from tests.changes.workbooks.books import LOANS, MORE_LOANS
from tests.examination.conftest import ask  # noqa: F401
from tests.examination.test_movements import bars
from tests.support.bank import settle
from tests.support.sharing import shared

pytestmark = pytest.mark.one_database


def propose_on_page(person, *, version="", file=None):
    run = Run.objects.last()
    address = f"/jobs/{run.job_id}/new-change?version={version}"
    form = person.browser.get(address).context["form"]
    typed = (
        form.initial | {"reason": "It is right."} | ({"workbook": SimpleUploadedFile("a.xlsx", file)} if file else {})
    )
    reply = person.browser.post(address, typed)
    settle()
    return Change.objects.last() if reply.status_code == 302 else reply.context["form"].errors


def cells_shown(person, change):
    return [tuple(each) for each in person.browser.get(change.get_absolute_url()).context["formulas"].rows]


def test_a_changed_workbook_is_unapproved_until_its_cells_and_its_effect_are_approved(books, bank, desk, people):
    shared(books.approved_line)
    bank.parameters["reporting_date"] = "2026-12-31"
    books.run(MORE_LOANS, kind="retail", rate=3, note="Holder 9")
    line = books.file()
    assert (line["status"], bank.all_findings()) == ("proven", ["unapproved_version"])

    change = propose_on_page(people.preparer, version=Run.objects.last().version.fingerprint)
    assert books.effects(change.pk) == {"value": (Decimal("8206.50"), 1560), "retail": (520, 520)}
    assert [each["rows_moved"] for each in desk.change(change.pk)["impact"]] == [5, 0]
    checks = {each["name"]: each for each in desk.change(change.pk)["checks"]}
    assert checks["reproducibility"]["result"] == "passed"
    assert checks["version"]["notes"] == [
        "It differs in 1 formula: “form!B1”.",
        "It differs in 2 typed values: “form!E1”, “form!G1”.",
    ]
    formula, rate, note = cells_shown(people.risk_officer, change)
    assert ('"corp"' in formula[1], '"retail"' in formula[2], rate) == (True, True, ("form!E1", "2", "3"))
    page = people.risk_officer.page(change.get_absolute_url())
    assert "<ins>retail</ins>" in page
    assert "$6,646.50" in page

    assert "Holder 9" not in note[2] + page
    assert "3" not in cells_shown(people.engineer, change)[1][2]
    type(people.auditor.user).objects.filter(username="auditor").update(is_cleared=True)
    assert "Holder 9" in cells_shown(people.auditor, change)[2][2]

    desk.decide(change.pk)
    assert bank.all_findings() == []


def test_a_workbook_is_proposed_before_it_has_run(books, bank, desk, people):
    shared(books.approved_line)
    assert "is damaged" in propose_on_page(people.preparer, file=b"id,amount\n")["workbook"][0]
    proposed = books.workbook(LOANS[:2], rate=3)
    change = propose_on_page(people.preparer, file=proposed.path.read_bytes())
    assert books.effects(change.pk)["value"] == (Decimal("206.50"), Decimal("309.75"))
    assert f"/proposals/{change.pk}/edit" in people.preparer.page(change.get_absolute_url())
    assert not desk.gate("report", workbook=proposed.snapshot)["allowed"]
    desk.decide(change.pk)
    assert desk.gate("report", workbook=proposed.snapshot)["allowed"]
    assert "a label alone is not trusted" in desk.gate("report", label="v9")["reasons"][-1]

    bank.parameters["reporting_date"] = "2026-12-31"
    books.run(MORE_LOANS, rate=3)
    assert bank.all_findings() == []
    assert "No such workbook" in desk.propose("report", workbook=books.source().snapshot, expect=400)["detail"]


def test_a_change_upstream_is_carried_through_it(books, bank, desk):
    raw = bank.source("raw", "id VARCHAR, holder VARCHAR, class VARCHAR, amount DECIMAL(18,2)", MORE_LOANS)
    books.run(source=bank.sql("loans", "SELECT * FROM raw WHERE id < 'l4'", raw, tags={"row_key": "id"}))
    assert books.file()["status"] == "proven"
    change = desk.propose("loans", "SELECT * FROM raw WHERE id <> 'l1'")
    assert books.effects(change) == {"value": (Decimal("206.50"), 8006), "retail": (20, 520)}


def test_an_incident_is_measured_through_it(books, bank, people):
    shared(books.approved_line)
    rows = {"dataset": {"namespace": "warehouse", "name": "loans"}, "keys": [["l1"]], "values": {"amount": "10.25"}}
    incident = people.preparer.api("POST", "/incidents", {"reason": "Keyed wrongly.", "rows": rows}).json()["id"]
    settle()
    [found] = bank.listed(f"/incidents/{incident}/lines")
    assert (found["code"], Decimal(found["computed"]), Decimal(found["should_be"])) == ("value", 206.5, 26.5)


def test_a_movement_is_split_into_the_data_and_the_formulas(books, bank, ask):  # noqa: F811
    shared(books.approved_line)
    bank.parameters["reporting_date"] = "2026-12-31"
    books.run(MORE_LOANS, rate=3)
    movement = ask(f"{books.file().path}/movement")
    assert bars(movement) == {"data-new": "8000.00", "logic-changed": "4103.25"}
    assert [each["dataset"] for each in movement["logic_changes"]] == ["report"]
