"""A hop that is crossed by its item records can be proven again only with them."""

import re

import pytest

from lineage_app.accounts.models import User
from lineage_app.graph.actions import tag_dataset
from lineage_app.graph.models import Dataset
from lineage_app.proofs.items.models import RecordFile
from lineage_app.snapshots import store
from tests.evidence.packs import ALL_PROVEN, NONE_PROVEN
from tests.proofs.items.conftest import Job
from tests.support.bank import ENTRIES, settle
from tieout_engine.tags import TagKey

pytestmark = pytest.mark.one_database


def filtered_in_code(bank, *, bodies=False):
    job = Job(bank)
    job.entries(bodies=bodies).filter("posted", lambda row: row["kind"] != "void").sink("load", job.rows.append)
    job.run(ENTRIES)
    return bank.file("137.75")


def records_in(pack):
    return [name for name in pack.members if name.startswith("item-records/")]


def test_a_pack_holds_the_records_that_the_journal_names(bank, pack_of):
    pack = pack_of(filtered_in_code(bank))
    said = pack.verify("--prove")
    assert said.endswith(ALL_PROVEN)
    assert "server's word" not in said
    assert "Item records of make_loaded" in pack.workpaper

    key, table = pack.table("loaded")
    items, [member] = ("trace", "tables", key, "hop", "items"), records_in(pack)
    assert "is not the snapshot" in pack.verify(content=pack.forged({member: b"{}"}), expect=1)
    assert "other files of item records" in pack.refusal_of(pack.with_records(key, pack.members[member] + b"\n"))
    assert "reported differently" in pack.refusal_of(
        pack.rewriting({(*items, "node_count"): table["hop"]["items"]["node_count"] + 1})
    )


@pytest.mark.parametrize("has_bodies", [True, False])
def test_records_with_bodies_or_of_personal_tables_are_only_for_a_cleared_reader(bank, pack_of, has_bodies):
    line = filtered_in_code(bank, bodies=has_bodies)
    if not has_bodies:
        tag_dataset(Dataset.objects.get(name="entries"), TagKey.PII, "account", actor=bank.people.engineer.user)
        settle()
    pack = pack_of(line)
    assert records_in(pack) == []
    said = pack.verify("--prove", expect=1)
    assert f"leaves out {'the item records of loaded' if has_bodies else 'the snapshot'}" in said
    assert said.endswith(NONE_PROVEN)

    User.objects.filter(username="auditor").update(is_cleared=True)
    assert pack_of(line).verify("--prove").endswith(ALL_PROVEN)


def test_records_that_are_fewer_than_the_pipeline_reported_cannot_pass_for_all(bank, pack_of, monkeypatch):
    monkeypatch.setattr("lineage_app.proofs.items.tasks._doubt_from_report", lambda pipeline: "")
    job = Job(bank)
    job.entries().filter("posted", lambda row: row["kind"] != "void").sink("load", job.rows.append)
    job.run(ENTRIES, send=False)
    job.send(lambda content: re.sub(rb'(?i)("record_?count": ?)', rb"\g<1>9", content))
    assert "reported differently" in pack_of(bank.file("137.75")).refusal_of({})


def test_a_new_filing_does_not_take_over_a_proof_whose_records_are_lost_or_back(bank):
    assert filtered_in_code(bank)["status"] == "proven"
    path = store.path_of(RecordFile.objects.get().stored_as)
    path.rename(aside := bank.folder / "aside")
    assert "item records is missing" in bank.file("137.75")["reason"]
    aside.rename(path)
    assert bank.file("137.75")["status"] == "proven"
