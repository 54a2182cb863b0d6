"""On a real S3-compatible server."""

import hashlib
import os
import shutil

import pytest
from django.utils import timezone

from lineage_app.core import s3
from lineage_app.core.work.models import Work
from lineage_app.core.work.tasks import do_pending
from lineage_app.graph.models import RunInput
from lineage_app.ingest.tasks.graph_builds import build_graph
from lineage_app.ingest.tasks.pointer_fetches import MAX_FAILURES
from lineage_app.snapshots import store
from lineage_app.snapshots.actions import allow_root
from lineage_app.snapshots.models import Miss, Snapshot
from tests.support.bank import ENTRIES, NET, NET_ROWS, SOME_ENTRIES
from tests.support.events import dataset, event
from tests.support.parts import in_parts

pytestmark = pytest.mark.one_database

CONTENT = b"id,amount\n1,2.50\n"
NAME = "sha256:" + hashlib.sha256(CONTENT).hexdigest()
KEY = f"tieout/snapshots/{NAME[7:9]}/{NAME[7:]}"


@pytest.fixture
def forget_copies(bucket, settings):
    """Puts the store in S3. Calling it is like moving to another machine."""
    settings.TIEOUT_STORE = f"s3://{bucket}/tieout"
    return lambda: shutil.rmtree(settings.TIEOUT_HOME / "cache")


def reading(bank, **pointers):
    inputs = [dataset(name, snapshot=pointer) for name, pointer in pointers.items()]
    return event("START", "job", "reader", bank.clock, inputs=inputs)


def test_a_line_is_proven_and_its_rows_are_read_on_another_machine(bank, forget_copies, settings):
    line = bank.simple_line()
    forget_copies()
    assert (line["status"], line.rows) == ("proven", NET_ROWS)
    assert not (settings.TIEOUT_HOME / "snapshots").exists()


def test_a_table_in_parts_is_proven_on_another_machine(bank, forget_copies):
    entries = in_parts(bank, "entries", ENTRIES, SOME_ENTRIES[:1], SOME_ENTRIES[1:]).upload(bank)
    forget_copies()
    bank.sql("report", NET.format("entries"), entries)
    line = bank.file("77.25")
    assert (line["status"], line.rows) == ("proven", NET_ROWS)
    forget_copies()
    assert store.stored_list(entries.snapshot).files == [each.snapshot for each in entries.parts]


def test_a_damaged_object_is_never_used_and_an_upload_repairs_it(people, bucket, forget_copies):
    people.engineer.api("PUT", f"/snapshots/{NAME}", CONTENT, expect=201)
    stamp = store.stamp_of(NAME)
    forget_copies()
    assert (store.stamp_of(NAME), store.path_of(NAME).read_bytes()) == (stamp, CONTENT)
    forget_copies()
    s3.client().put_object(Bucket=bucket, Key=KEY, Body=CONTENT.replace(b"2", b"3"))
    assert (store.is_intact(NAME), store.path_of(NAME).exists(), store.stamp_of(NAME) == stamp) == (False, False, False)
    people.engineer.api("PUT", f"/snapshots/{NAME}", CONTENT, expect=200)
    assert s3.client().get_object(Bucket=bucket, Key=KEY)["Body"].read() == CONTENT


def test_the_object_and_the_copy_repair_each_other(bucket, forget_copies):
    store.save(NAME, [CONTENT])
    s3.client().delete_object(Bucket=bucket, Key=KEY)
    assert store.is_intact(NAME)
    store.path_of(NAME).chmod(0o600)
    store.path_of(NAME).write_bytes(b"damaged")
    assert (store.is_intact(NAME), store.path_of(NAME).read_bytes()) == (True, CONTENT)


def test_a_large_file_goes_in_parts_and_an_unused_copy_is_dropped(forget_copies):
    content = os.urandom(9 * 1024 * 1024)
    name, _ = store.add([content])
    (unused := store.path_of(name).with_name("unused")).touch()
    os.utime(unused, (0, 0))
    store.path_of(name).unlink()
    assert (store.path_of(name).read_bytes() == content, unused.exists()) == (True, False)


def test_an_upload_that_s3_refuses_is_not_acknowledged(people, forget_copies, settings):
    settings.TIEOUT_S3_SECRET_KEY = "mistyped"
    assert "S3 refused" in people.engineer.api("PUT", f"/snapshots/{NAME}", CONTENT, expect=503).json()["detail"]
    assert not Snapshot.objects.exists()


def test_pointers_are_followed_under_their_root_alone(bank, people, bucket):
    client, root = s3.client(), f"s3://{bucket}/exports"
    client.put_bucket_versioning(Bucket=bucket, VersioningConfiguration={"Status": "Enabled"})
    version = client.put_object(Bucket=bucket, Key="exports/a b.csv", Body=CONTENT)["VersionId"]
    for key in ("exports/a b.csv", "exports-private/a.csv"):
        client.put_object(Bucket=bucket, Key=key, Body=b"newer")
    allow_root(root, actor=people.admin.user)
    pointers = {
        "pinned": f"/a b.csv?versionId={version}",
        "latest": "/a b.csv",
        "beside": "-private/a.csv",
        "gone": "/x",
    }
    bank.send(reading(bank, **{name: root + rest for name, rest in pointers.items()}))
    fetched = {
        each.dataset.name: store.path_of(each.snapshot).read_bytes() for each in RunInput.objects.all() if each.snapshot
    }
    assert fetched == {"pinned": CONTENT, "latest": b"newer"}
    assert {miss.reason for miss in Miss.objects.all()} == {
        "It is not under an allowed root.",
        "There is no such file.",
    }


def test_a_failing_fetch_is_tried_again_and_then_given_up(bank, people, bucket, settings):
    allow_root(f"s3://{bucket}", actor=people.admin.user)
    settings.TIEOUT_S3_SECRET_KEY = "mistyped"
    people.engineer.api("POST", "/lineage", reading(bank, entries=f"s3://{bucket}/a.csv"))
    build_graph()
    for _ in range(MAX_FAILURES + 1):
        assert not Miss.objects.exists()
        Work.objects.update(due_at=timezone.now())
        do_pending()
    assert ("S3 refused" in Miss.objects.get().reason, Work.objects.count()) == (True, 0)


def test_removing_a_snapshot_takes_its_typed_copies_and_no_other_file(forget_copies, tmp_path):
    store.save(NAME, [CONTENT])
    neighbour = hashlib.sha256(b"rows").hexdigest()
    for path in (store.copy_path(NAME, "typed"), store.derived_path(neighbour)):
        (tmp_path / "draft").write_bytes(b"rows")
        store.publish(tmp_path / "draft", path)
    assert store.copy_path(NAME, "typed").name.startswith(f"{NAME[7:]}-")  # as earlier releases' copies do
    forget_copies()
    assert store.size_of(NAME) == len(CONTENT)
    store.remove(NAME)
    assert store.size_of(NAME) == 0
    assert (store.copy_path(NAME, "typed").exists(), store.derived_path(neighbour).exists()) == (False, True)
