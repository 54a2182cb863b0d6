"""Prometheus metrics. They are read from the database, so any one web server speaks for the whole installation."""

from collections.abc import Iterator
from datetime import datetime

from django.utils import timezone
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from lineage_app.core.work.models import Work
from lineage_app.core.work.queries import stopped
from lineage_app.findings.models import Finding, State
from lineage_app.ingest import queries as intake
from lineage_app.ingest.gaps.queries import KINDS as GAP_KINDS
from lineage_app.journal.models import Unsealed
from lineage_app.journal.sealing.models import Checkpoint
from lineage_app.journal.sealing.tree import sealed_size


class DatabaseCollector(Collector):
    def collect(self) -> Iterator[Metric]:
        unbuilt = intake.pending().filter(event_type="")  # one that is built again has not waited since it came
        oldest = unbuilt.order_by("pk").values_list("entry__received_at", flat=True).first()
        yield _gauge("ingest_lag_seconds", "How long the oldest event has waited for the graph.", _age(oldest))
        depth = GaugeMetricFamily("tieout_queue_depth", "What the workers have yet to do.", labels=["queue"])
        depth.add_metric(["ingest"], intake.pending().count())
        depth.add_metric(["seal"], Unsealed.objects.count())
        depth.add_metric(["replay"], Work.objects.filter(stopped_at=None).count())
        yield depth
        yield _gauge("failing_work", "Work whose last try failed.", Work.objects.exclude(failures=0).count())
        yield _gauge("stopped_work", "Of that, what has used up its tries.", stopped().count())
        yield _gauge("quarantined_events", "Events that could not be read.", intake.quarantined().count())
        findings = Finding.objects.filter(state=State.OPEN)
        yield _gauge("open_findings", "Findings that are neither waived nor closed.", findings.count())
        yield _gauge("open_gaps", "Those that are missing evidence.", findings.filter(kind__in=GAP_KINDS).count())
        last, size = Checkpoint.objects.order_by("size").last(), sealed_size()
        yield CounterMetricFamily("tieout_journal_entries", "Entries that are sealed.", size)
        yield _gauge("unsigned_entries", "Sealed entries past the last checkpoint.", size - (last.size if last else 0))
        if last:
            yield _gauge("checkpoint_age_seconds", "Since the last checkpoint was signed.", _age(last.made_at))


def _gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"tieout_{name}", meaning, value)


def _age(moment: datetime | None) -> float:
    return max(0.0, (timezone.now() - moment).total_seconds()) if moment else 0
