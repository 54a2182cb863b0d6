from datetime import timedelta

from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from lineage_app.ingest.actions import queue_everything_again
from lineage_app.ingest.models import Tally
from lineage_app.ingest.tasks.row_counts import SETTLING_TIME, advance_row_counts
from lineage_app.journal.sealing.actions import sign_checkpoint
from tests.support.bank import settle
from tests.support.events import dataset


def scraped(people):
    families = text_string_to_metric_families(people.auditor.api("GET", "/metrics").text)
    samples = (sample for family in families for sample in family.samples)
    return {" ".join([each.name.removeprefix("tieout_"), *each.labels.values()]): each.value for each in samples}


def test_the_metrics_follow_what_waits_and_what_is_missing(bank, people, monkeypatch):
    bank.send(bank.events(dataset("report"), dataset("nowhere"))[1], {"eventType": "nonsense"})
    bank.file("1.00")
    assert "checkpoint_age_seconds" not in scraped(people)
    settle()
    size = sign_checkpoint().size
    people.engineer.api("POST", "/lineage/batch", bank.events(dataset("other")), expect=204)
    later = timezone.now() + timedelta(minutes=10)
    monkeypatch.setattr(timezone, "now", lambda: later)
    found = scraped(people)
    assert [round(found.pop(age) / 600) for age in ("ingest_lag_seconds", "checkpoint_age_seconds")] == [1, 1]
    gaps, findings = len(bank.listed("/gaps")), len(bank.all_findings())
    assert 0 < gaps < findings
    assert found == {
        "queue_depth ingest": 2,
        "queue_depth seal": 2,
        "queue_depth replay": 0,
        "failing_work": 0,
        "stopped_work": 0,
        "quarantined_events": 1,
        "open_gaps": gaps,
        "open_findings": findings,
        "journal_entries_total": size,
        "unsigned_entries": 0,
    }


def test_a_rebuild_is_no_lag(bank, people):
    bank.send(*bank.events(dataset("table")))
    queue_everything_again()
    assert [scraped(people)[name] for name in ("queue_depth ingest", "ingest_lag_seconds")] == [2, 0]


def test_the_status_stays_exact_as_old_rows_are_tallied(bank, people):
    for number in range(1, 5):
        bank.send(*bank.events(dataset("table")))
        Tally.objects.update(noted_at=timezone.now() - 2 * SETTLING_TIME)
        advance_row_counts()
        status = people.auditor.get("/status")
        assert (status["events"], status["runs"]) == (2 * number, number)
    assert sorted(Tally.objects.values_list("count", flat=True)) == [3, 6]
