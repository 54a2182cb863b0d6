"""A workbook is a snapshot, and its formulas and typed values are its run's version."""

import hashlib
import zipfile

import pytest

from lineage_app.core.work.tasks import do_pending
from lineage_app.graph.models import Run
from lineage_app.ingest.actions import queue_everything_again
from lineage_app.snapshots import store
from lineage_app.snapshots.actions import allow_root
from lineage_app.snapshots.models import Snapshot, WorkbookLogic, WorkbookReading
from tests.changes.workbooks.books import MORE_LOANS
from tests.evidence.integrity.superuser import ALL_IS_WELL, drop_triggers, erase, misnamed, verdict
from tests.evidence.retention.conftest import archive  # noqa: F401
from tests.support.bank import settle
from tests.support.events import dataset, upstream
from tieout_engine.workbooks import files

pytestmark = pytest.mark.one_database


def fingerprint_of(run_id):
    return Run.objects.get(run_id=run_id).version.fingerprint


@pytest.mark.quick
def test_a_workbook_that_cannot_be_opened_is_refused_with_the_reason(books, people, monkeypatch):
    def refusal(content, status=400):
        name = f"sha256:{hashlib.sha256(content).hexdigest()}"
        said = people.engineer.api("PUT", f"/snapshots/{name}", content, expect=status).json()["detail"]
        assert (store.holds(name), Snapshot.objects.count()) == (False, 0)
        return said

    whole = books.workbook().path.read_bytes()
    assert "is damaged" in refusal(whole[:-40])
    assert "by a password" in refusal(b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le"))
    monkeypatch.setattr(files, "MAX_PARTS", 3)
    assert "is oversized" in refusal(whole, 413)


@pytest.mark.quick
def test_the_version_is_the_same_in_any_order_for_a_longer_sheet_and_after_a_rebuild(books, bank, people, tmp_path):
    first, loans = fingerprint_of(books.run()), dataset("loans")
    bank.parameters["reporting_date"] = "2026-12-31"
    later = books.workbook(MORE_LOANS)
    bank.send(*bank.events(later, loans, version="another label"))
    assert fingerprint_of(bank.last_run) != first
    bank.upload(later)
    settle()
    assert fingerprint_of(bank.last_run) == first

    (folder := tmp_path / "shared").mkdir()
    allow_root(folder.as_uri(), actor=people.admin.user)
    (folder / "q4.xlsx").write_bytes(later.path.read_bytes())
    bank.send(*bank.events(later.mention(snapshot=(folder / "q4.xlsx").as_uri()), loans))
    for name in Snapshot.objects.filter(is_workbook=True).values_list("name", flat=True):
        store.remove(name)
    queue_everything_again()
    settle()
    assert set(Run.objects.values_list("version__fingerprint", flat=True)) == {first}


def test_a_formula_or_a_typed_value_makes_another_version(books, bank):
    def version(*more_outputs, **changes):
        events = bank.events(bank.upload(books.workbook(**changes)), dataset("loans"))
        events[-1]["outputs"] += more_outputs
        bank.send(*events)
        return fingerprint_of(bank.last_run)

    copy = dataset("copy")
    versions = [version(), version(kind="retail"), version(rate=3), version(copy), version(copy, rate=3)]
    assert len(set(versions)) == len(versions)


def test_a_run_is_not_approved_until_its_workbook_has_been_read(books, bank, desk):
    def approval():
        return Run.objects.get(run_id=bank.last_run).scoped.proposal_id

    bank.define()
    bank.send(*bank.events(workbook := books.workbook(), books.source()))
    as_code = desk.baseline()
    assert approval() == as_code
    bank.upload(workbook)
    do_pending()  # which leaves the graph as it was
    assert approval() is None
    settle()
    assert (approval(), bank.all_findings()) == (None, ["unapproved_version"])


def test_a_workbook_whose_cells_cannot_be_read_is_a_version_of_its_own(books, bank, people):
    for text in ("<workbook", "<workbook><"):
        with zipfile.ZipFile((workbook := books.workbook()).path, "w") as content:
            content.writestr("xl/workbook.xml", text)
        bank.send(*bank.events(bank.upload(workbook), dataset("loans")))
    assert len(set(Run.objects.values_list("version__fingerprint", flat=True))) == 2
    assert "is damaged" in people.auditor.page(Run.objects.last().get_absolute_url())


def test_column_lineage_crosses_it(books, bank, people):
    books.run()
    edges = people.auditor.get(f"/runs/{bank.last_run}")["column_edges"]
    assert {(each["from"]["field"], each["to"]["field"]) for each in edges} == {
        (source, target) for source in ("class", "amount") for target in ("value", "retail")
    }
    direct = Run.objects.get().column_edges.filter(is_direct=True)
    assert {each.source.name for each in direct} == {"amount"}
    assert upstream(people, "report", "value") == {("report", "value"), ("loans", "amount"), ("loans", "class")}


def test_verify_notices_a_change_to_what_is_kept_of_a_workbook(books):
    books.run()
    assert verdict() == ALL_IS_WELL
    drop_triggers()
    other = WorkbookLogic.objects.get().logic_json.replace("corp", "mort")
    assert not misnamed(
        [
            (lambda: WorkbookLogic.objects.update(logic_json=other), "have been changed"),
            (lambda: erase(WorkbookLogic.objects.all()), "have been deleted"),
            (lambda: WorkbookReading.objects.update(digest="0" * 64), "in “digest”"),
            (lambda: erase(WorkbookReading.objects.all()), "has been deleted"),
            (lambda: Snapshot.objects.update(is_workbook=False), "in “is workbook”"),
        ]
    )


def test_the_version_outlasts_its_file_and_only_what_was_proposed_is_kept(books, bank, desk, archive):  # noqa: F811
    with archive.years_ago(8):
        bank.define()
        books.run(note="Never proposed")
        old, file = books.run(), books.last.snapshot
        desk.baseline()
    bank.clock, bank.parameters["reporting_date"] = bank.clock.replace(year=2026), "2026-09-30"
    recent = books.run(MORE_LOANS)
    archive.expire()
    queue_everything_again()
    settle()
    assert not archive.has(file)
    assert fingerprint_of(old) == fingerprint_of(recent)
    assert ["Checked" in each.logic_json for each in WorkbookLogic.objects.all()] == [True]

    # The approved version is run from a later workbook that has it.
    books.run(rate=3)
    books.file()
    assert books.effects(desk.propose("report", workbook=books.last.snapshot))["value"] == (206.5, 309.75)
