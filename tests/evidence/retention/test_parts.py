"""A part stays for as long as any list that has it."""

import pytest

from lineage_app.snapshots.queries import snapshot_status
from reviews.evidence.retention.tasks import expiries
from tests.evidence.integrity.superuser import ALL_IS_WELL, verdict
from tests.support.bank import settle
from tieout_engine.formats.part_lists import Part, PartList

pytestmark = pytest.mark.one_database


def listing(*names):
    return PartList(tuple(map(Part, names))).encoded().decode()


@pytest.fixture
def past(archive):
    """An analytics run from three years ago read a list of one part, and of a list of another."""
    with archive.years_ago(3):
        archive.own, archive.shared = archive.blob("own"), archive.blob("shared")
        archive.node = archive.blob(listing(archive.shared))
        archive.root = archive.blob(listing(archive.own, archive.node))
        archive.run("dashboard", "visits", archive.root)
    archive.files = [archive.own, archive.shared, archive.node, archive.root]
    return archive


def test_parts_go_with_their_last_list_and_can_come_back(past, monkeypatch):
    monkeypatch.setattr(expiries, "EXPIRED_AT_ONCE", 1)
    past.approve(past.propose())
    while not snapshot_status(past.own).has_expired:
        past.one_batch()
    assert snapshot_status(past.root).has_expired
    settle()
    assert not any(map(past.has, past.files))
    assert past.bank.listed("/retention/dry-runs")[0]["expiry"]["removed"] == {"runs": 1, "snapshots": 4}

    for text in (listing(past.own, past.node), listing(past.shared), "own", "shared"):
        assert not snapshot_status(past.root).is_stored
        past.blob(text)
    assert (snapshot_status(past.root).is_stored, verdict()) == (True, ALL_IS_WELL)


def test_a_part_takes_the_longest_term_of_its_lists(past):
    with past.years_ago(2):
        past.run("report", "entries", past.blob(listing(past.node)))
        past.file()
    past.expire()
    assert list(map(past.has, past.files)) == [False, True, True, False]


def test_a_part_stays_once_a_client_has_been_told_that_it_is_there(past):
    past.approve(past.propose())
    past.one_batch()
    new = past.blob(listing(past.node))
    settle()
    assert list(map(past.has, past.files)) == [False, True, True, False]
    assert past.people.engineer.get(f"/snapshots/{new}") == {"snapshot": new}


def test_a_hold_keeps_the_parts_of_what_it_covers_and_no_others(past):
    with past.years_ago(2):
        past.run("clicks", "pages", past.blob(listing(past.node)))
    past.hold("namespace", namespace="jobs", job="make_clicks")
    past.expire()
    assert list(map(past.has, past.files)) == [False, True, True, False]
