"""A batch of an expiry against a transaction that is still open, which only PostgreSQL allows."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection, transaction

from lineage_app.snapshots import store
from lineage_app.snapshots.actions import record_files, store_list, touch_snapshot
from lineage_app.snapshots.queries import snapshot_status
from reviews.evidence.retention.actions.policies import place_hold
from tests.support.bank import Bank, settle
from tests.support.desk import Desk
from tests.support.people import People
from tests.support.races import overlap
from tieout_engine.formats.part_lists import Part, build_tree

pytestmark = pytest.mark.needs_postgresql


@pytest.fixture
def desk(committing, tmp_path):
    return Desk(Bank(People(), tmp_path))


@pytest.mark.parametrize("rival", ["hold", "offer", "list"])
def test_a_batch_waits_for_what_would_keep_its_snapshot(old, rival):
    def keep_it():
        if rival == "hold":
            place_hold(covers="everything", reason="A subpoena.", actor=old.people.admin.user)
        elif rival == "list":
            store_list([Part(old.snapshot)])
        else:
            assert touch_snapshot(old.snapshot)

    old.approve(old.propose())
    old.one_batch()
    old.one_batch()
    overlap(keep_it, old.one_batch)
    settle()
    assert old.people.engineer.get(f"/snapshots/{old.snapshot}") == {"snapshot": old.snapshot}


def test_a_list_and_its_last_part_do_not_miss_each_other(desk):
    name, size = store.add([b"id\n1\n"])
    overlap(lambda: store_list([Part(name)]), lambda: store_list([], added={name: size}))
    assert snapshot_status(build_tree([Part(name)]).name).is_stored


def test_the_last_two_parts_of_an_inner_list_complete_the_outer_one(committing):
    one, other = (dict([store.add([content])]) for content in (b"id\n1\n", b"id\n2\n"))
    outer = store_list([Part(store_list(map(Part, one | other)))])
    overlap(lambda: record_files(one), lambda: record_files(other))
    assert snapshot_status(outer).is_stored


def test_only_uploads_of_related_files_wait_for_each_other(committing):
    one, other, twice = (dict([store.add([f"id\n{n}\n".encode()])]) for n in range(3))

    def upload_without_waiting():
        try:
            connection.cursor().execute("SET lock_timeout = '1s'")
            return store_list(map(Part, other), added=other)
        finally:
            connection.close()

    with ThreadPoolExecutor(1) as pool, transaction.atomic():
        store_list(map(Part, one), added=one)
        assert snapshot_status(pool.submit(upload_without_waiting).result()).is_stored
    overlap(lambda: record_files(twice), lambda: record_files(twice))
    assert snapshot_status(*twice).is_stored
