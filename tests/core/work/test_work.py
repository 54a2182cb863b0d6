import uuid
from datetime import timedelta

import pytest
from django.utils import timezone

from lineage_app.core.work.actions import request_work
from lineage_app.core.work.leases import LeaseLost, try_lease
from lineage_app.core.work.models import Lease, Work
from lineage_app.core.work.registry import Blocks, handles
from lineage_app.core.work.tasks import do_pending


def test_work_asked_for_twice_is_done_once(db):
    done = []
    handles("test", blocks=Blocks.NOTHING)(lambda work, lease: done.append(work.key))
    request_work("test", ["a", "b"])
    request_work("test", ["a"])
    do_pending()
    assert (sorted(done), Work.objects.count()) == (["a", "b"], 0)


def test_a_request_made_while_the_work_is_under_way_is_not_lost(db):
    done = []

    @handles("test", blocks=Blocks.NOTHING)
    def asks_again(work, lease):
        if not done:
            request_work("test", [work.key])
        done.append(work.key)

    request_work("test", ["a"])
    do_pending()
    assert done == ["a", "a"]


def test_work_that_fails_waits_and_holds_up_nothing(db):
    handles("test", blocks=Blocks.NOTHING)(lambda work, lease: 1 / int(work.key))
    request_work("test", [0, 1])
    do_pending()
    [failed] = Work.objects.all()
    assert (failed.key, failed.failures, failed.due_at > timezone.now()) == ("0", 1, True)


def test_work_whose_worker_died_waits_like_work_that_failed(db):
    done = []
    handles("test", blocks=Blocks.NOTHING)(lambda work, lease: done.append(work.key))
    request_work("test", ["deadly", "other"])
    Lease.objects.create(name="test:deadly", holder=uuid.uuid4(), expires_at=timezone.now())
    do_pending()
    assert (done, Work.objects.get().failures) == (["other"], 1)
    Work.objects.update(due_at=timezone.now())
    do_pending()
    assert done == ["other", "deadly"]


def test_a_sweeper_that_fails_holds_up_no_work(db, monkeypatch, caplog):
    monkeypatch.setattr("lineage_app.core.work.tasks.SWEEPERS", [lambda: 1 / 0])
    handles("test", blocks=Blocks.NOTHING)(lambda work, lease: None)
    request_work("test", ["a"])
    do_pending()
    assert (Work.objects.count(), "ZeroDivisionError" in caplog.text) == (0, True)


def test_a_lease_has_one_holder_until_it_runs_out(db):
    with try_lease("name") as first:
        with try_lease("name") as second:
            assert second is None
        Lease.objects.update(expires_at=timezone.now() - timedelta(seconds=1))
        with try_lease("name") as successor:
            successor.renew()
            with pytest.raises(LeaseLost):
                first.renew()
