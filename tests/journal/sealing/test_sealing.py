import json
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest
from django.core.management import call_command
from django.db import connection, transaction

from lineage_app.core.errors import WrongState
from lineage_app.core.work.leases import try_lease
from lineage_app.journal import actions as journal
from lineage_app.journal.drafts import Draft
from lineage_app.journal.models import Entry, Unsealed
from lineage_app.journal.sealing import actions, external_checkpoints
from lineage_app.journal.sealing.keys import key_file, load_keys
from lineage_app.journal.sealing.models import Checkpoint, Seal
from lineage_app.journal.sealing.verification import check_journal
from tests.journal.sealing.test_merkle import head
from tieout_client.proofs import merkle, notes


def write(count):
    start = Entry.objects.count()
    drafts = [Draft.of("event", b"%d" % n, identity=b"%d" % n) for n in range(start, start + count)]
    return journal.append(drafts, actor=None)


def sealed(count):
    write(count)
    actions.seal_entries()
    return actions.sign_checkpoint()


def text(person, path):
    return person.api("GET", path).content.decode()


def latest(person):
    key = notes.PublicKey.read(text(person, "/journal/key"))
    return notes.open_checkpoint(text(person, "/journal/checkpoint"), [key])[0]


def test_the_api_proves_every_entry_and_every_earlier_head(people, monkeypatch):
    monkeypatch.setattr(actions, "BATCH_ENTRIES", 50)
    auditor, heads = people.auditor, []
    for count in (1, 61, 2, 64, 7):
        sealed(count)
        heads.append(latest(auditor))
    last, envelopes = heads[-1], {}
    for entry in Entry.objects.all():
        found = auditor.get(f"/journal/entries/{entry.pk}/proof")
        envelope = envelopes[found["index"]] = found["envelope"].encode()
        proof = list(map(notes.decoded, found["proof"]))
        assert merkle.is_included(merkle.leaf_hash(envelope), found["index"], last.size, proof, last.root)
        assert json.loads(envelope)["payload_sha256"] == entry.payload_sha256
    for old in heads:
        assert old.root == head([envelopes[index] for index in range(old.size)])
        proof = list(map(notes.decoded, auditor.get(f"/journal/consistency?old_size={old.size}")["proof"]))
        assert merkle.is_consistent(old.size, old.root, last.size, last.root, proof)
    assert check_journal() == last.size == Entry.objects.count()


def test_no_proof_is_given_beyond_the_latest_checkpoint(people):
    auditor = people.auditor
    auditor.api("GET", "/journal/checkpoint", expect=404)
    size, [newer] = sealed(3).size, write(1)
    auditor.api("GET", f"/journal/entries/{newer}/proof", expect=404)
    auditor.api("GET", f"/journal/entries/{10**30}/proof", expect=404)
    for query in (f"old_size=1&size={size + 1}", f"old_size={size + 1}", "old_size=0"):
        auditor.api("GET", f"/journal/consistency?{query}", expect=400)


def test_a_decision_is_signed_at_once_and_events_within_a_minute(db):
    size = sealed(1).size
    write(2)
    actions.seal_pending()
    assert (Checkpoint.objects.count(), Unsealed.objects.count()) == (1, 0)
    journal.record("proposal_approved", {}, actor=None)
    actions.seal_pending()
    assert (
        external_checkpoints.read(load_keys().name, external_checkpoints.LATEST)
        == Checkpoint.objects.get(size=size + 3).note
    )


def test_rotation_keeps_the_history_and_is_itself_in_it(people, capsys):
    auditor = people.auditor
    old_note, old_key = sealed(3).note, text(auditor, "/journal/key")
    call_command("rotate_key")
    new_key = capsys.readouterr().out
    assert text(auditor, "/journal/key") == new_key != old_key
    assert text(auditor, "/journal/key?retired=true") == new_key + old_key
    old, _ = notes.open_checkpoint(old_note, [notes.PublicKey.read(old_key)])
    assert latest(auditor).size == old.size + 1 == check_journal()
    assert Entry.objects.last().kind == "journal_key_rotated"
    assert key_file().stat().st_mode & 0o077 == 0


def test_a_lost_key_is_not_replaced_unless_someone_gives_a_reason(db):
    sealed(3)
    name = load_keys().name
    key_file().unlink()
    with pytest.raises(WrongState, match="key cannot be read"):
        sealed(1)
    assert actions.rotate_key(after_loss="The disk failed.").name != name
    assert check_journal() == 5


def test_the_builder_seals_without_waiting_for_another_signer(people):
    people.engineer.api("POST", "/lineage", {"eventType": "START"})
    with try_lease("checkpoint"):
        actions.seal_without_waiting()
    assert (Unsealed.objects.count(), Checkpoint.objects.count()) == (0, 0)


def test_a_checkpoint_that_cannot_be_kept_outside_is_not_signed(db, settings, tmp_path, caplog):
    (tmp_path / "file").touch()
    settings.TIEOUT_CHECKPOINTS = str(tmp_path / "file" / "folder")
    write(1)
    actions.seal_pending()
    assert (Seal.objects.count(), Checkpoint.objects.count()) == (1, 0)
    assert "No checkpoint was signed" in caplog.text


def in_a_thread(pool, act):
    def closing():
        try:
            return act()
        finally:
            connection.close()

    return pool.submit(closing)


@pytest.mark.needs_postgresql
def test_an_entry_that_commits_after_later_ones_is_sealed_after_them(committing):
    written, sealed_meanwhile = Event(), Event()

    @transaction.atomic
    def slowly():
        entry = journal.record("slow", {}, actor=None)
        written.set()
        assert sealed_meanwhile.wait(30)
        return entry

    with ThreadPoolExecutor() as pool:
        slow = in_a_thread(pool, slowly)
        assert written.wait(30)
        quick = journal.record("quick", {}, actor=None)
        actions.seal_entries()
        sealed_meanwhile.set()
    actions.seal_entries()
    assert slow.result() < quick
    assert list(Seal.objects.order_by("index").values_list("entry", flat=True)) == [quick, slow.result()]


@pytest.mark.needs_postgresql
def test_sealers_that_race_make_one_tree(committing, monkeypatch):
    monkeypatch.setattr(actions, "BATCH_ENTRIES", 7)
    write(300)
    with ThreadPoolExecutor() as pool:
        for sealer in [in_a_thread(pool, actions.seal_entries) for _ in range(4)]:
            sealer.result()
    assert actions.sign_checkpoint().size == check_journal() == 300


def test_steady_traffic_holds_up_no_checkpoint(db, monkeypatch):
    def store_as_more_arrive(*sealed, original=actions._store):
        original(*sealed)
        assert Entry.objects.count() < 20, "The sealer goes on for as long as entries arrive."
        write(1)

    write(3)
    monkeypatch.setattr(actions, "_store", store_as_more_arrive)
    actions.seal_pending()
    assert (Checkpoint.objects.get().size, Unsealed.objects.count()) == (3, 1)
