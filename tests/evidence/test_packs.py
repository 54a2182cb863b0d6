import csv
import io
import json
import random
from datetime import timedelta
from decimal import Decimal

import pytest
from django.utils import timezone

from lineage_app.accounts.models import User
from lineage_app.core.work.tasks import do_pending
from lineage_app.graph.actions import tag_dataset
from lineage_app.graph.models import Dataset
from lineage_app.journal.models import Entry
from lineage_app.journal.sealing.actions import rotate_key
from lineage_app.snapshots import store
from reviews.evidence.models import Pack
from reviews.proposals.models import Proposal
from tests.evidence.packs import ALL_PROVEN, LINE, NONE_PROVEN, ROWS, zipped
from tests.support.bank import NET, NET_ROWS, alter_trace, settle
from tests.support.sharing import shared
from tieout_client.packs import document_member
from tieout_client.proofs.notes import PrivateKey
from tieout_engine.tags import TagKey

pytestmark = pytest.mark.one_database


def signed_line(bank, desk):
    """entries.csv → staged → report, with an adjustment and three signatures."""
    staged = bank.sql("staged", "SELECT * FROM entries", bank.source(suffix="csv"))
    bank.sql("report", NET.format("staged"), staged)
    line = bank.file("80.00")
    desk.baseline()
    desk.decide(desk.adjust(line, "2.75", reason="<script>Booked late</script>"))
    for meaning in ("prepared", "reviewed", "attested"):
        desk.sign(line, meaning)
    settle()
    return line


@pytest.mark.quick
def test_a_pack_holds_the_filing_and_reaches_its_number_offline(bank, desk, pack_of):
    line = signed_line(bank, desk)
    pack = pack_of(line)
    said = pack.verify("--replay", "--prove")
    assert said.endswith(ALL_PROVEN)
    assert "Signed: prepared by preparer; reviewed by risk_officer; attested by second_officer." in said
    assert "2 hops give their recorded output" in said
    assert "1 of 1 lines reach their filed value" in said
    assert "Not tested" not in said

    rows = csv.DictReader(io.StringIO(pack.members[ROWS].decode()))
    assert {(row["dataset"], row["key"]): Decimal(row["contribution"]) for row in rows} == NET_ROWS
    assert sorted(name.rpartition(".")[2] for name in pack.members if name.startswith("snapshots/")) == [
        *("csv", "parquet", "parquet")
    ]
    baseline = f"Baseline {min(map(int, pack.filing['proposals']))}"
    for told in ("77.25", "80.00", "I attest that", "&lt;script&gt;Booked late", baseline, "make_staged", "void"):
        assert told in pack.workpaper
    assert "<script" not in pack.workpaper
    exported = json.loads(Entry.objects.get(kind="pack_exported", actor__username="auditor").payload.content)
    assert exported["manifest_sha256"] == Pack.objects.get().manifest_sha256
    assert "Download" in bank.people.auditor.page(f"/filings/{line.filing}/evidence")

    one_line = pack_of(line, line.path)
    assert not one_line.filing["is_whole"]
    assert "This pack has only the line L1." in one_line.verify()


def test_a_pack_that_is_damaged_cut_short_or_added_to_is_refused_plainly(bank, desk, pack_of, tmp_path):
    pack, chance = pack_of(signed_line(bank, desk)), random.Random(7)
    for name, content in pack.members.items():
        altered = bytearray(content)
        altered[chance.randrange(len(content))] ^= 1
        assert name in pack.verify(content=zipped(pack.members | {name: bytes(altered)}), expect=1)
        assert name in pack.verify(content=zipped({n: c for n, c in pack.members.items() if n != name}), expect=1)
    assert "has been added" in pack.verify(content=zipped(pack.members | {"extra": b""}), expect=1)
    for length in (0, 10, len(pack.content) // 2, len(pack.content) - 30):
        assert "damaged or cut short" in pack.verify(content=pack.content[:length], expect=1)
    for reply in (b'{"state": "building"}', b"\n<!DOCTYPE html>"):
        assert "until the status is 200" in pack.verify(content=reply, expect=1)
    middle = len(pack.content) // 2
    assert pack.verify(content=pack.content[:middle] + pack.content[middle + 900 :], expect=1).count("\n") == 1

    for again in ({f"pack/{n}": c for n, c in pack.members.items()}, pack.members | {"__MACOSX/._filing.json": b""}):
        assert "zipped again" in pack.verify(content=zipped(again), expect=1)
    pack.verify(content=zipped({"lines/": b""} | pack.members))

    key = (tmp_path / "key.txt").read_text()
    (tmp_path / "key.txt").write_text(f"\ufeff{key.strip()}\r\n\r\n", "utf-16-le")
    pack.verify()
    (tmp_path / "key.txt").write_text(str(PrivateKey(key.partition("+")[0], bytes(32)).public))
    assert "was not signed with this key. If the server has rotated" in pack.verify(expect=1)
    (tmp_path / "key.txt").write_text(f"\n{key[:60]}\n{key[60:]}")
    assert "line 2: this is not a public key" in pack.verify(expect=1)


def test_even_the_holder_of_the_key_cannot_make_a_pack_contradict_its_journal(bank, desk, pack_of):
    pack = pack_of(signed_line(bank, desk))
    pack.verify(content=pack.forged({}))
    created, snapshot = f"journal/{pack.filing['entry']}.json", max(n for n in pack.members if "snapshots/" in n)
    first, second = sorted(pack.filing["proposals"], key=int)
    baseline, trace = pack.filing["proposals"][first], document_member(pack.read(LINE)["trace_sha256"])

    def filing(**changes):
        return {"filing.json": json.dumps(pack.filing | changes).encode()}

    for changes, message in [
        (pack.replacing(created, "80.00", "90.00"), "is not the one that was sealed"),
        (pack.replacing("journal/entries.jsonl", "risk_officer", "someone_else"), "is not in the signed checkpoint"),
        (pack.replacing(LINE, '"80.00', '"90.00'), "is not as it was filed"),
        (pack.editing(LINE, {("cell", "verdict", "reason"): "Other"}), "is not what was signed"),
        (pack.editing(LINE, {("trace", "tables", pack.table("staged")[0], "hop", "job"): "x"}), "not what was signed"),
        (pack.replacing(trace, "void", "null"), "has another hash"),
        ({trace: None}, "lacks the document"),
        (pack.replacing(ROWS, "7.50", "7.51"), "do not add up"),
        (pack.replacing("filing.json", "2.75", "2.76"), "does not add up"),
        ({snapshot: b"other rows"}, "is not the snapshot"),
        (filing(entity="another"), "entity is not the one in the journal"),
        (filing(lines=[]), "lacks some of the filing's lines"),
        (filing(proposals=pack.filing["proposals"] | {first: baseline | {"approved_by": ["x"]}}), "other approvers"),
        (filing(proposals={first: baseline}), "unapproved adjustment"),
        (filing(proposals={first: baseline, second: baseline}), "is about another"),
    ]:
        assert message in pack.verify(content=pack.forged(changes), expect=1)


def test_a_snapshot_with_personal_data_is_only_for_a_cleared_reader(bank, people, pack_of):
    source = bank.source(columns="id VARCHAR, owner VARCHAR, amount DECIMAL(9,2)", rows=[("e1", "Secret-Owner", "5")])
    staged = bank.sql("staged", "SELECT upper(owner) AS shouted, amount FROM entries", source)
    report = bank.sql("report", "SELECT sum(amount) AS value FROM staged", staged)
    line = bank.file("5")
    assert not any(each["left_out"] for each in pack_of(line).filing["snapshots"].values())

    tag_dataset(Dataset.objects.get(name="entries"), TagKey.PII, "owner", actor=people.engineer.user)
    settle()
    pack = pack_of(line)
    assert {name for name, each in pack.filing["snapshots"].items() if each["member"]} == {report.snapshot}
    assert source.snapshot in pack.workpaper
    assert b"secret-owner" not in b"".join(pack.members.values()).lower()
    said = pack.verify("--replay")
    assert "Snapshots left out: 2. They may hold personal data" in said
    assert "0 of 1 lines reach" in said
    said = pack.verify("--prove", expect=1)
    assert "L1 was not proven again. The pack leaves out the snapshot of entries. They may hold personal data" in said
    assert said.endswith(NONE_PROVEN)

    User.objects.filter(username="auditor").update(is_cleared=True)
    assert pack_of(line).verify("--prove").endswith(ALL_PROVEN)
    exported = json.loads(Entry.objects.filter(kind="pack_exported").last().payload.content)
    assert set(exported["personal_snapshots"]) == {source.snapshot, staged.snapshot}


def test_a_pack_says_what_it_could_not_test(bank, desk, pack_of):
    copied = bank.code("copied", "SELECT * FROM entries", bank.source())
    report = bank.sql("report", "SELECT sum(amount)::numeric(18,2) AS value FROM copied", copied, dialect="postgres")
    line = bank.file("1136.75")
    said = pack_of(line).verify("--prove")
    for told in ("1 proven", "Nobody has signed", "Runs that no approval covers: 2", ALL_PROVEN):
        assert told in said

    store.path_of(report.snapshot).unlink()
    desk.waive_all()
    pack = pack_of(line)
    assert f"Waiver {Proposal.objects.earliest('pk').pk}" in pack.workpaper
    assert "Snapshots left out: 1. They are missing" in pack.verify("--replay")


def test_a_pack_is_built_again_when_its_evidence_or_the_key_changes_and_is_dropped_after_a_week(bank, desk, pack_of):
    bank.sql("report", NET.format("entries"), bank.source())
    line, auditor = bank.file("77.25", wait=False), bank.people.auditor
    address = f"/filings/{line.filing}/evidence.zip"
    auditor.api("GET", address, expect=202)
    assert not Pack.objects.exists()  # its line is pending
    settle()
    auditor.api("GET", address, expect=202)
    auditor.api("POST", f"{line.path}/questions", {"text": "Why?"})
    settle()
    assert not Pack.objects.exists()  # it was out of date before it was built
    first = pack_of(line)
    assert auditor.api("GET", address, expect=200).getvalue() == first.content
    bank.people.preparer.api("GET", address, expect=202)
    rotate_key()
    pack_of(line).verify()
    first.verify(expect=1)
    (bank.folder / "key.txt").write_bytes(auditor.api("GET", "/journal/key?retired=true").content)
    first.verify()

    files = [store.pack_path(each.basis) for each in Pack.objects.all()]
    assert all(each.exists() for each in files)
    Pack.objects.update(asked_at=timezone.now() - timedelta(days=8))
    do_pending()
    assert not any(each.exists() for each in files)


def test_the_server_signs_no_pack_for_a_filing_whose_stored_proof_was_altered(bank, people):
    line = shared(bank.simple_line)
    alter_trace("void", "null")
    people.auditor.api("GET", f"/filings/{line.filing}/evidence.zip", expect=202)
    settle()
    refusal = people.auditor.api("GET", f"/filings/{line.filing}/evidence.zip", expect=409)
    assert "has that SQL" in refusal.content.decode()
    assert people.auditor.browser.get(f"/filings/{line.filing}/evidence").status_code == 409
