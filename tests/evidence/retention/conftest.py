from contextlib import contextmanager
from datetime import datetime, timedelta

import pytest
from django.utils import timezone

from lineage_app.core.work.leases import try_lease
from lineage_app.core.work.models import Work
from lineage_app.graph.models import Run
from lineage_app.journal.models import Payload
from lineage_app.snapshots import store
from reviews.evidence.retention.tasks.expiries import EXPIRE, expire_batch
from tests.evidence.integrity.superuser import ALL_IS_WELL, verdict
from tests.support import PASSWORD
from tests.support.bank import settle
from tests.support.desk import TOTAL
from tests.support.events import dataset


class Archive:
    """A bank with a past, and the people who expire it."""

    def __init__(self, desk, monkeypatch):
        self.desk, self.bank, self.people, self.monkeypatch = desk, desk.bank, desk.people, monkeypatch
        # Made today, so that their tokens are good today.
        self.staff = [self.people.engineer, self.people.preparer, self.people.risk_officer, self.people.auditor]
        self.staff += [self.people.admin, desk.second_officer]

    @contextmanager
    def years_ago(self, years):
        """The server's clock and the pipelines' are both set back, and the period is the day before."""
        back = timedelta(days=round(years * 365.25))

        class AnyDatetime(type):
            def __instancecheck__(cls, value):
                return isinstance(value, datetime)

        class Then(metaclass=AnyDatetime):
            @staticmethod
            def now(tz):
                return datetime.now(tz) - back

        with self.monkeypatch.context() as patched:
            patched.setattr(timezone, "datetime", Then)
            self.bank.clock = timezone.now() - timedelta(hours=2)
            self.period = self.bank.parameters["reporting_date"] = str(self.bank.clock.date() - timedelta(days=1))
            yield
            settle()

    def blob(self, text):
        """A snapshot that nothing has to read."""
        name, _ = store.add([text.encode()])
        self.people.engineer.api("PUT", f"/snapshots/{name}", text.encode())
        return name

    def run(self, writes, reads="", snapshot=None, **options):
        """Its output has no snapshot, so there is nothing to replay."""
        self.bank.send(
            *self.bank.events(dataset(writes), dataset(reads or f"{writes}_in", snapshot=snapshot), **options)
        )
        return self.bank.last_run

    def run_within(self, parent, writes):
        events = self.bank.events(dataset(writes))
        for event in events:
            event["run"]["facets"]["parent"] = {"run": {"runId": parent}, "job": {"namespace": "jobs", "name": "x"}}
        self.bank.send(*events)
        return self.bank.last_run

    def file(self, **changes):
        return self.bank.file("1136.75", **{"period": self.period} | changes)

    def proven_line(self, **source):
        self.source = self.bank.source(**source)
        self.output = self.bank.sql("report", TOTAL, self.source)
        return self.file()

    def dry_run(self):
        made = self.people.preparer.api("POST", "/retention/dry-runs").json()
        settle()
        return self.people.auditor.get(f"/retention/dry-runs/{made['id']}")

    def found(self, what="due"):
        return {part["part"]: part[what] for part in self.dry_run()["parts"] if part[what]}

    def propose(self, dry_run=None, *, by=None, expect=201):
        path = f"/retention/dry-runs/{(dry_run or self.dry_run())['id']}/expiry"
        reply = (by or self.people.preparer).api("POST", path, {"reason": "It is time."}, expect=expect).json()
        return reply.get("id", reply.get("detail"))

    def approve(self, proposal):
        """Without letting the work start."""
        body = {"decision": "approve", "comment": "Agreed.", "password": PASSWORD}
        self.people.risk_officer.api("POST", f"/proposals/{proposal}/decisions", body, expect=201)

    def one_batch(self):
        with try_lease("a test") as lease:
            expire_batch(Work.objects.get(kind=EXPIRE), lease)

    def expire(self):
        self.desk.decide(proposal := self.propose())
        assert verdict() == ALL_IS_WELL
        return proposal

    def policy(self, years=7, analytics_days=400, expect=200):
        body = {"years": years, "analytics_days": analytics_days}
        return self.people.admin.api("PUT", "/retention/policy", body, expect=expect).json()

    def hold(self, covers, expect=201, **more):
        body = {"covers": covers, "reason": "A subpoena."} | more
        reply = self.people.risk_officer.api("POST", "/retention/holds", body, expect=expect).json()
        return reply.get("id", reply.get("detail"))

    def release(self, hold, expect=201):
        self.people.risk_officer.api("POST", f"/retention/holds/{hold}/release", {"reason": "Settled."}, expect=expect)

    def has_events(self, run_id):
        events = Run.objects.get(run_id=run_id).intakes
        kept = Payload.objects.filter(pk__in=events.values("pk")).count()
        assert kept in (0, events.count())
        return bool(kept)

    def has(self, snapshot):
        return store.path_of(snapshot).exists()


@pytest.fixture
def archive(desk, monkeypatch, settings):
    settings.TIEOUT_REPLAY_EVERY = timedelta(days=36_500)  # or every run from the past would be replayed at once
    return Archive(desk, monkeypatch)


@pytest.fixture
def old(archive):
    """A filing from eight years ago, on one run and one snapshot."""
    with archive.years_ago(8):
        archive.snapshot = archive.blob("old entries")
        archive.run_id = archive.run("report", "entries", archive.snapshot)
        archive.line = archive.file()
    return archive
