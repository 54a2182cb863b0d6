"""A table in parts, from its upload to its pack, its backup and `tieout verify`."""

import tarfile

import pytest
from django.db import connection

from lineage_app.snapshots import store
from lineage_app.snapshots.actions import store_list
from lineage_app.snapshots.models import Part
from reviews.evidence.integrity import backups, dumps
from reviews.evidence.snapshots import DAMAGED, PERSONAL
from reviews.filings.models import LineProof
from tests.evidence.integrity.superuser import ALL_IS_WELL, replaced, verdict
from tests.evidence.packs import ALL_PROVEN
from tests.support.bank import ENTRIES, NET, NET_ROWS, SOME_ENTRIES, settle
from tests.support.parts import in_parts
from tieout_engine.formats import part_lists
from tieout_engine.names import Field

pytestmark = pytest.mark.one_database


@pytest.fixture
def entries(bank):
    return in_parts(bank, "entries", ENTRIES, SOME_ENTRIES[:2], SOME_ENTRIES[2:])


def line_on(bank, entries):
    bank.sql("report", NET.format("entries"), entries)
    return bank.file("77.25")


def messages(bank):
    return bank.people.auditor.page("/findings")


@pytest.mark.quick
def test_a_line_follows_its_last_part_as_it_arrives_is_altered_and_is_repaired(bank, entries):
    first, last = entries.parts
    line = line_on(bank, entries.upload(bank, [first]))
    assert line["status"] == "recorded"
    assert f"is waiting for 1 part, {last.snapshot}" in messages(bank)
    assert bank.last_run in bank.people.auditor.page("/search", q=last.snapshot)

    bank.upload(last)
    settle()
    assert (line["status"], line.rows, bank.findings()) == ("proven", NET_ROWS, [])
    [source] = LineProof.objects.get().cell.sources
    assert "7.50" in bank.people.auditor.page(f"{line.path}/rows/{source}/3")

    store.path_of(last.snapshot).unlink()
    store.path_of(last.snapshot).write_bytes(first.path.read_bytes())
    line = bank.file("77.25")
    assert line["status"] == "broken"
    bank.people.auditor.api("POST", f"/filings/{line.filing}/replays")
    settle()
    assert bank.findings() == ["snapshot_mismatch"]
    assert f"the part {last.snapshot} is missing or no longer has its hash" in messages(bank)

    bank.upload(last)
    settle()
    assert (line["status"], bank.findings()) == ("proven", [])


def test_a_pack_has_each_part_once_and_is_proven_offline(bank, entries, pack_of):
    earlier = in_parts(bank, "earlier", ENTRIES, SOME_ENTRIES[:2]).upload(bank)
    sql = "SELECT (SELECT sum(amount) FROM entries) - (SELECT sum(amount) FROM earlier) AS value"
    report = bank.sql("report", sql, entries.upload(bank), earlier)
    pack = pack_of(bank.file("1006.50"))
    files = [f"{each.snapshot[7:]}.parquet" for each in (*entries.parts, report)]
    files += [f"{each.snapshot[7:]}.json" for each in (entries, earlier)]
    assert {name for name in pack.members if name.startswith("snapshots/")} == {f"snapshots/{each}" for each in files}
    said = pack.verify("--prove")
    assert (said.endswith(ALL_PROVEN), "server's word" in said) == (True, False)
    without = pack.forged({f"snapshots/{files[1]}": None})
    assert f"It lacks the part {entries.parts[1].snapshot}" in pack.verify(content=without, expect=1)


@pytest.mark.parametrize("cause", ["lost part", "shared part", "dropped column"])
def test_a_pack_leaves_out_a_list_with_all_its_parts(bank, entries, pack_of, cause):
    name, inputs = entries.upload(bank).snapshot, [entries]
    if cause == "shared part":
        inputs.append(in_parts(bank, "people", ENTRIES, SOME_ENTRIES[:2], pii="account").upload(bank))
    elif cause == "dropped column":
        kept = {column: kind for column, kind in entries.fields.items() if column != "account"}
        name = store_list((part_lists.Part(each.snapshot) for each in entries.parts), map(Field._make, kept.items()))
        inputs = [entries.mention(snapshot=name, fields=kept)]
    sql = NET.format("entries") + " AND id IN (SELECT id FROM people UNION SELECT 'e3')" * (cause == "shared part")
    report = bank.upload(bank.compute("report", NET.format("entries"), entries))
    bank.send(*bank.events(report, *inputs, sql=sql))
    line = bank.file("77.25")
    assert line["status"] == "proven"
    if cause == "lost part":
        store.path_of(entries.parts[0].snapshot).unlink()
    pack = pack_of(line)
    assert pack.filing["snapshots"][name]["left_out"] == (DAMAGED if cause == "lost part" else PERSONAL)
    assert not any(each.snapshot[7:] in member for each in entries.parts for member in pack.members)


def test_it_is_reconciled_with_the_same_rows_in_one_file(bank, entries):
    body = {"left": entries.upload(bank, []).snapshot, "right": bank.source().snapshot, "key": ["id"]}
    refusal = bank.people.engineer.api("POST", "/reconciliations", body, expect=400).json()["detail"]
    assert "is waiting for 2 parts" in refusal
    found = bank.reconcile(entries.upload(bank).snapshot, body["right"])
    assert (found["state"], found["left_hash"]) == ("matched", found["right_hash"])


def test_a_backup_has_the_parts_and_verify_names_one_that_is_lost(bank, entries, tmp_path, monkeypatch):
    entries.upload(bank)
    settle()
    monkeypatch.setattr(dumps, "dump", lambda folder: (folder / dumps.FILE_NAMES[connection.vendor]).touch())
    backups.back_up(tmp_path / "backup")
    with tarfile.open(tmp_path / "backup") as archive:
        kept = {f"sha256:{name.rpartition('/')[2]}" for name in archive.getnames()}
    assert {each.snapshot for each in (entries, *entries.parts)} <= kept

    assert verdict() == ALL_IS_WELL
    with replaced(store.path_of(part := entries.parts[0].snapshot), None):
        assert f"{part} is missing from the store" in verdict()
    Part.objects.filter(name=part).delete()
    assert f"{entries.snapshot} is recorded with other parts than it names" in verdict()
