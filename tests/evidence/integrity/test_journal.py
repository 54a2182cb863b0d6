"""The journal itself is altered."""

import os
import zlib
from contextlib import suppress

import pytest
from django.db import connection
from django.db.models import F

from lineage_app.core import s3
from lineage_app.journal.models import Entry, Payload, Unsealed
from lineage_app.journal.sealing import actions, external_checkpoints, verification
from lineage_app.journal.sealing.keys import key_file, load_keys
from lineage_app.journal.sealing.models import Checkpoint, Node, Seal
from lineage_app.journal.sealing.verification import Altered
from lineage_app.snapshots import store
from reviews.evidence.integrity.checks import check_triggers
from tests.evidence.integrity.superuser import ALL_IS_WELL, drop_triggers, erase, misnamed, replaced, verdict
from tests.journal.sealing.test_sealing import sealed, write
from tieout_engine.digests import sha256
from tieout_engine.sizes import MB


def cut_the_tail(size):
    lost = list(Seal.objects.filter(index__gte=size).values_list("entry", flat=True))
    erase(Seal.objects.filter(index__gte=size), Payload.objects.filter(pk__in=lost), Entry.objects.filter(pk__in=lost))


def grow_another_tree():
    erase(Seal.objects.all(), Node.objects.all(), Checkpoint.objects.all())
    Unsealed.objects.bulk_create([Unsealed(entry=each) for each in Entry.objects.all()], ignore_conflicts=True)
    actions.seal_entries()


def test_each_alteration_of_the_journal_is_named(db):
    sealed(70)
    sealed(10)
    [waiting] = write(1)
    assert verdict() == ALL_IS_WELL
    drop_triggers()
    pk = Seal.objects.get(index=5).entry_id
    entry, payload = Entry.objects.filter(pk=pk), Payload.objects.filter(pk=pk)

    def edit_with_its_hash():
        payload.update(compressed=zlib.compress(b"other"))
        entry.update(payload_sha256=sha256(b"other"))

    def reorder():
        pair = Seal.objects.filter(index__in=[5, 6])
        assert pair.update(index=F("index") + 1000) == 2
        Seal.objects.filter(index__gt=1000).update(index=1011 - F("index"))

    def slip_one_in():
        erase(Unsealed.objects.filter(pk__in=write(1)))

    def all_of(*steps):
        return lambda: [step() for step in steps]

    cut, later = (lambda: cut_the_tail(70)), Checkpoint.objects.filter(size=80)
    outside_is_longer = "latest.txt, kept outside, covers 80 entries, and the journal has"
    cases = [
        (lambda: payload.update(compressed=zlib.compress(b"other")), f"payload of journal entry {pk} has been changed"),
        (edit_with_its_hash, f"Journal entry {pk}, at leaf 5, is not the one that was sealed"),
        (lambda: erase(payload), f"payload of journal entry {pk} has been deleted"),
        (lambda: erase(payload, entry), f"Journal entry {pk}, at leaf 5, has been deleted"),
        (lambda: erase(Seal.objects.filter(index=5), payload, entry), "The entry, at leaf 5, has been deleted"),
        (reorder, "node over leaves 0 to 63 is not theirs"),
        (slip_one_in, "is not sealed, and is not waiting to be"),
        (lambda: erase(Entry.objects.filter(pk=waiting)), f"entry {waiting} was deleted while it waited"),
        (cut, "covers 80 entries, and the journal has 70. Its end was cut off"),
        (all_of(cut, lambda: erase(later)), f"{outside_is_longer} 70"),
        (all_of(cut, grow_another_tree), f"{outside_is_longer} 71"),
        (all_of(cut, lambda: write(20), grow_another_tree), "disagrees: the journal was rewritten from leaf"),
        (all_of(edit_with_its_hash, grow_another_tree), "disagrees: the journal was rewritten from leaf 0"),
        (lambda: later.update(note=later.get().note.replace("\n80\n", "\n79\n")), "changed since it was signed"),
    ]
    assert misnamed(cases) == []


def test_the_loss_of_the_key_or_of_the_checkpoints_outside_is_named(db, settings, tmp_path):
    sealed(3)
    with replaced(key_file(), None):
        assert "key cannot be read" in verdict()
    settings.TIEOUT_CHECKPOINTS = str(tmp_path / "empty")
    assert "is not kept outside the database" in verdict()


def test_a_key_that_is_rotated_during_the_check_raises_no_alarm(db, monkeypatch):
    sealed(3)
    rotations = [actions.rotate_key]

    def load_and_then_rotate():
        keys = load_keys()
        with suppress(IndexError):
            rotations.pop()()
        return keys

    monkeypatch.setattr(verification, "load_keys", load_and_then_rotate)
    assert (verdict(), rotations) == (ALL_IS_WELL, [])


@pytest.fixture
def in_s3(bucket, settings):
    settings.TIEOUT_STORE, settings.TIEOUT_CHECKPOINTS = f"s3://{bucket}/store", f"s3://{bucket}/heads"
    return bucket


def test_checkpoints_and_snapshots_are_checked_in_s3_itself(in_s3, bank, settings):
    name = bank.source().snapshot
    first, last = sealed(70), sealed(10)
    assert (verdict(), external_checkpoints.read(load_keys().name, external_checkpoints.LATEST)) == (
        ALL_IS_WELL,
        last.note,
    )
    assert not (settings.TIEOUT_HOME / "checkpoints").exists()

    # With the size and the mark of the true one, while this machine's copy is intact.
    content, key = store.path_of(name).read_bytes(), f"store/snapshots/{name[7:9]}/{name[7:]}"
    s3.client().put_object(Bucket=in_s3, Key=key, Body=content[::-1], Metadata={"name": name[7:]})
    assert f"{name} has other bytes" in verdict()
    s3.client().delete_object(Bucket=in_s3, Key=key)
    assert f"{name} is missing" in verdict()

    drop_triggers()
    cut_the_tail(first.size)
    erase(Checkpoint.objects.filter(size=last.size))
    assert f"kept outside, covers {last.size} entries" in verdict()
    settings.TIEOUT_S3_SECRET_KEY = "another"
    assert "could not be checked, so nothing is known of it. Unavailable: S3 refused" in verdict()


def test_a_bucket_with_object_lock_takes_uploads_and_keeps_a_hidden_checkpoint_in_sight(bucket, db, settings):
    client, locked, unchecked = s3.client(), f"{bucket}-locked", []
    client.create_bucket(Bucket=locked, ObjectLockEnabledForBucket=True)
    rule = {"ObjectLockEnabled": "Enabled", "Rule": {"DefaultRetention": {"Mode": "COMPLIANCE", "Days": 1}}}
    client.put_object_lock_configuration(Bucket=locked, ObjectLockConfiguration=rule)
    settings.TIEOUT_STORE, settings.TIEOUT_CHECKPOINTS = f"s3://{locked}/store", f"s3://{locked}/checkpoints"

    def note(request, event_name, **details):  # AWS refuses these, and SeaweedFS only checks a checksum that is there
        if request.method == "PUT" and "Content-MD5" not in request.headers:
            unchecked.append(event_name)

    client.meta.events.register("before-send.s3", note)
    for content in (b"", b"small", os.urandom(9 * MB)):  # the last goes in parts
        name, size = store.add([content])
        assert store.measure(name) == (name.removeprefix("sha256:"), size)
    last = sealed(10)
    client.meta.events.unregister("before-send.s3", note)
    assert (unchecked, verdict()) == ([], ALL_IS_WELL)

    drop_triggers()
    cut_the_tail(last.size - 3)
    erase(Checkpoint.objects.all())
    for each in client.list_objects_v2(Bucket=locked, Prefix="checkpoints/")["Contents"]:
        client.delete_object(Bucket=locked, Key=each["Key"])
    assert f"kept outside, covers {last.size} entries" in verdict()


def test_the_trigger_that_keeps_people_is_missed(db):
    on_table = " ON accounts_user" if connection.vendor == "postgresql" else ""
    connection.cursor().execute(f"DROP TRIGGER people_are_kept{on_table}")
    with pytest.raises(Altered, match="people_are_kept"):
        check_triggers()
