from datetime import timedelta

from django.utils import timezone

from reviews.evidence.integrity.checks import CHECKS
from reviews.evidence.integrity.models import Verification
from tests.evidence.integrity.superuser import verdict
from tests.support.live import Live


def test_a_mistyped_home_does_not_pass_and_stays_empty_for_a_restore(tmp_path):
    done = Live(tmp_path).run("verify")
    assert (done.returncode, done.stdout) == (1, "")
    assert "There is no journal in" in done.stderr
    assert {each.name for each in (tmp_path / "home").iterdir()} <= {"secret-key", "broker"}


def test_an_old_pass_is_not_shown_as_a_current_one(people):
    for hours, is_overdue in ((72, True), (30, False)):
        then = timezone.now() - timedelta(hours=hours)
        Verification.objects.create(result="passed", checks=[], occasion="schedule", started_at=then, ended_at=then)
        page = people.auditor.page("/integrity")
        assert ("the daily one is not running" in page, "verdict-proven" in page) == (is_overdue, not is_overdue)


def test_the_page_shows_a_verification_that_could_not_be_finished(people, monkeypatch):
    monkeypatch.setitem(CHECKS, "The store", lambda: 1 / 0)
    assert "could not be checked" in verdict()
    assert "could not be finished" in people.auditor.page("/integrity")
