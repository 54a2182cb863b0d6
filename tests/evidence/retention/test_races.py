"""A batch of an expiry against a transaction that is still open, which only PostgreSQL allows."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection, transaction

from lineage_app.snapshots.actions import offer
from reviews.evidence.retention.actions.policies import place_hold
from tests.support.bank import Bank, settle
from tests.support.desk import Desk
from tests.support.people import People
from tests.support.services import eventually

pytestmark = pytest.mark.needs_postgresql


@pytest.fixture
def desk(committing, tmp_path):
    return Desk(Bank(People(), tmp_path))


def is_anyone_waiting():
    with connection.cursor() as cursor:
        cursor.execute("SELECT 1 FROM pg_locks WHERE pg_backend_pid() = ANY(pg_blocking_pids(pid))")
        return cursor.fetchone()


@pytest.mark.parametrize("rival", ["hold", "offer"])
def test_a_batch_waits_for_what_would_keep_its_snapshot(old, rival):
    def last_batch():
        try:
            old.one_batch()
        finally:
            connection.close()

    old.approve(old.propose())
    old.one_batch()
    old.one_batch()
    with ThreadPoolExecutor(1) as pool, transaction.atomic():
        if rival == "hold":
            place_hold(covers="everything", reason="A subpoena.", actor=old.people.admin.user)
        else:
            assert offer(old.snapshot)
        batch = pool.submit(last_batch)
        eventually(is_anyone_waiting, "the batch to wait", seconds=30)
    batch.result()
    settle()
    assert old.people.engineer.get(f"/snapshots/{old.snapshot}") == {"snapshot": old.snapshot}
