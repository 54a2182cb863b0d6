"""A batch of an expiry against a transaction that is still open, which only PostgreSQL allows."""

import pytest

from lineage_app.snapshots.actions import touch_snapshot
from reviews.evidence.retention.actions.policies import place_hold
from tests.support.bank import Bank, settle
from tests.support.desk import Desk
from tests.support.people import People
from tests.support.races import overlap

pytestmark = pytest.mark.needs_postgresql


@pytest.fixture
def desk(committing, tmp_path):
    return Desk(Bank(People(), tmp_path))


@pytest.mark.parametrize("rival", ["hold", "offer"])
def test_a_batch_waits_for_what_would_keep_its_snapshot(old, rival):
    def keep_it():
        if rival == "hold":
            place_hold(covers="everything", reason="A subpoena.", actor=old.people.admin.user)
        else:
            assert touch_snapshot(old.snapshot)

    old.approve(old.propose())
    old.one_batch()
    old.one_batch()
    overlap(keep_it, old.one_batch)
    settle()
    assert old.people.engineer.get(f"/snapshots/{old.snapshot}") == {"snapshot": old.snapshot}
