import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from lineage_app.graph.models import Dataset
from lineage_app.proofs.reconciliations.models import Reconciliation
from tests.evidence.integrity.superuser import ALL_IS_WELL, verdict
from tests.support.bank import settle
from tieout_engine.digests import sha256

pytestmark = pytest.mark.one_database

LEFT, RIGHT = b"id,amount\na,1\nb,2\n", b"id,amount\nb,2\na,1\n"


def send(person, **fields):
    files = {name: SimpleUploadedFile("side.csv", each) for name, each in fields.items() if isinstance(each, bytes)}
    return person.browser.post("/new-reconciliation", fields | files)


@pytest.mark.parametrize("role", ["engineer", "preparer"])
def test_both_sides_can_be_uploaded_on_the_page(people, role):
    assert send(getattr(people, role), left_file=LEFT, right_file=RIGHT, key="id").status_code == 302
    settle()
    done = Reconciliation.objects.get()
    assert (done.left, done.state, verdict()) == (f"sha256:{sha256(LEFT)}", "matched", ALL_IS_WELL)


@pytest.mark.parametrize("key", ["", "misspelt"])
def test_an_error_elsewhere_in_the_form_does_not_lose_an_upload(people, key):
    page = send(people.preparer, left_file=LEFT, right_file=RIGHT, key=key).text
    names = {"left": f"sha256:{sha256(LEFT)}", "right": f"sha256:{sha256(RIGHT)}"}
    assert all(f'name="{side}" value="{name}"' in page for side, name in names.items())
    assert send(people.preparer, **names, key="id").status_code == 302


def test_a_side_that_is_missing_or_unreadable_is_refused_at_its_field(people):
    assert "or upload a file" in send(people.preparer, left_file=LEFT, key="id").text
    assert "file is empty" in send(people.preparer, left_file=LEFT, right_file=b"", key="id").text
    page = send(people.preparer, left_file=LEFT, right_file=RIGHT, key="id", encoding="klingon").text
    assert 'id="id_left_file_error"' in page
    assert send(people.auditor, left_file=LEFT, right_file=RIGHT, key="id").status_code == 403
    assert not Reconciliation.objects.exists()


def test_an_unclear_encoding_is_asked_about_before_the_side_is_stored(people):
    text = "id,name\na,Müller\n"
    sides = {"left_file": text.encode(), "right_file": text.encode("mac-roman"), "key": "id"}
    assert "“Müller” in mac-roman" in send(people.preparer, **sides).text
    assert send(people.preparer, **sides, encoding="mac-roman").status_code == 302
    settle()
    assert Reconciliation.objects.get().state == "matched"


def test_an_originals_hash_is_on_its_page_and_is_found_by_search(bank, people):
    core, export = bank.source("core"), bank.source(suffix="csv")
    bank.send({"eventTime": str(bank.clock), "dataset": core.mention()})
    address = Dataset.objects.get(name="core").get_absolute_url()
    page = people.preparer.page(address)
    assert (f'data-copy="{core.snapshot}"' in page, "Reconcile it" in page) == (True, True)
    assert "Reconcile it" not in people.auditor.page(address)

    found = bank.reconcile(core.snapshot, export.snapshot)
    digits, link = core.snapshot.removeprefix("sha256:"), f'href="/reconciliations/{found["id"]}"'
    for text in (core.snapshot, digits.upper(), digits[:10]):
        page = people.auditor.page("/search", q=text)
        assert (f'href="{address}"' in page, link in page) == (True, True)
    assert link in people.auditor.page("/search", q=found["left_hash"])


def test_a_detected_code_page_is_stated_and_can_be_overruled(people):
    text = "id,name\na,Miglė\n"
    sides = {"left_file": text.encode(), "right_file": text.encode("cp1257"), "key": "id"}
    address = send(people.preparer, **sides).url
    assert "Read as cp1252, in which it has “Miglë”" in people.preparer.page(address)
    page = people.auditor.page(address)
    assert ("<td>cp1252</td>" in page, "Migl" in page) == (True, False)
    assert "“Miglė”" in people.preparer.page(send(people.preparer, **sides, encoding="windows-1257").url)
    settle()
    assert [each.state for each in Reconciliation.objects.order_by("pk")] == ["differs", "matched"]


def test_a_snapshot_stored_in_an_unknown_code_page_is_reconciled_once_that_is_given(people):
    text = "id,name\na,Müller\n"
    content = text.encode("mac-roman")
    people.engineer.api("PUT", f"/snapshots/sha256:{sha256(content)}", content)
    sides = {"left_file": f"{text}\n".encode(), "right_file": content, "key": "id"}
    assert "“Müller” in mac-roman" in send(people.preparer, **sides).text
    assert send(people.preparer, **sides, encoding="mac-roman").status_code == 302
    settle()
    assert (Reconciliation.objects.get().state, verdict()) == ("matched", ALL_IS_WELL)
