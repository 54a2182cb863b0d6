"""What `tieout verify` says of retention's own rows, after an expiry that really ran."""

from datetime import UTC, datetime

import pytest

from lineage_app.graph.models import ExpiredRun, Run
from reviews.evidence.retention.models import DryRun, Expiry, Hold, Listed, Release, Term
from reviews.filings.models import Progress
from tests.evidence.integrity.superuser import ALL_IS_WELL, copy, drop_triggers, erase, misnamed, verdict
from tests.evidence.integrity.test_pages import DELETED, FORGED
from tests.support.bank import settle

LATER = datetime(2090, 1, 1, tzinfo=UTC)


@pytest.mark.slow
def test_each_alteration_of_a_term_a_hold_or_an_expiry_is_named(old):
    with old.years_ago(0.1):
        recent = Run.objects.get(run_id=old.run("chart"))
    old.policy(years=6)
    old.release(old.hold("periods", entity="bank", last_period=old.period))
    standing = Hold.objects.filter(pk=old.hold("namespace", namespace="jobs", job="make_chart"))
    old.approve(done := old.propose())
    old.one_batch()
    assert verdict() == ALL_IS_WELL
    settle()
    with old.years_ago(2):
        old.run("dashboard")
    waiting = Expiry.objects.filter(pk=old.propose())
    unused = old.dry_run()["id"]
    assert verdict() == ALL_IS_WELL

    drop_triggers()
    cases = [
        (lambda: Term.objects.update(years=5), "in “years”"),
        (lambda: copy(Term.objects.get(), years=5), FORGED),
        (lambda: erase(standing), DELETED),
        (lambda: standing.update(job="other"), "in “job”"),
        (lambda: Release.objects.update(hold=standing.get()), "in “hold”"),
        (lambda: Release.objects.update(made_at=LATER), "has another time"),
        (lambda: copy(Release.objects.get(), hold_id=standing.get().pk), FORGED),
        (lambda: DryRun.objects.update(made_at=LATER), "in “made at”"),
        (lambda: DryRun.objects.update(term=None), "in “term”"),
        (lambda: DryRun.objects.update(due_filings=[]), "in “due filings”"),
        (lambda: waiting.update(dry_run=unused), "in “dry run”"),
        (lambda: erase(waiting), "The expiry that proposal"),
        (lambda: Listed.objects.update(number=recent.pk), "is not the one that was proposed"),
        (lambda: waiting.update(finished_at=LATER), "is marked as finished"),
        (lambda: Expiry.objects.filter(pk=done).update(removed={}), "in “removed”"),
        (lambda: ExpiredRun.objects.create(run=recent, proposal_id=done), f"{recent.run_id}” is marked as expired"),
        (lambda: erase(ExpiredRun.objects.all()), "does not show the expiry"),
        (lambda: Progress.objects.update(expired_at=LATER), "does not show the expiry"),
    ]
    assert misnamed(cases) == []
