"""Picks out, by set, the batches of a stream in which a check of each run could find nothing."""

from collections.abc import Collection

from django.db.models import Exists, OuterRef, Q

from lineage_app.core.work.models import Work
from lineage_app.findings.models import Finding, FindingCheck, State
from lineage_app.graph import aliases, streams
from lineage_app.graph.models import Dataset, Run, RunInput, RunOutput, SentRunId
from lineage_app.ingest.gaps.tasks.run_checks import FIND_RUN_GAPS
from lineage_app.proofs.replays.actions import REVIEW_RUN
from lineage_app.snapshots.models import Snapshot


def routine_batches(run_ids: Collection[int]) -> set[int]:
    """Returns those of the runs that have no gap, no snapshot missing or late, and no such finding to close."""
    if not (ids := set(streams.plain_batches(run_ids).values_list("pk", flat=True))):
        return ids
    # First, since a check that is under way may yet open a finding on what it read earlier.
    waiting = Work.objects.filter(kind__in=[FIND_RUN_GAPS, REVIEW_RUN], key__among=map(str, ids))
    ids.difference_update(map(int, waiting.values_list("key", flat=True)))
    unclosed = Finding.objects.filter(raised_by__in=[FindingCheck.GAPS, FindingCheck.REPLAY], checked_id__among=ids)
    ids.difference_update(unclosed.exclude(state=State.CLOSED).values_list("checked_id", flat=True))

    inputs, outputs = RunInput.objects.filter(run__among=ids), RunOutput.objects.filter(run__among=ids)
    read = Dataset.objects.filter(aliases.has_a_writer(), pk__in=inputs.values("dataset")).values_list("pk", flat=True)
    needs_a_writer = Q(dataset__among=set(read) - streams.only_growing(read))
    is_missing = ~Q(Exists(Snapshot.objects.stored().filter(name=OuterRef("version"))))
    may_have_children = Q(Exists(Run.objects.filter(parent_key=OuterRef("key"))))
    may_have_children |= Q(Exists(SentRunId.objects.filter(run=OuterRef("pk"))))
    runs = Run.objects.filter(Q(lacks_start=True) | Q(has_two_outcomes=True) | may_have_children, pk__among=ids)
    return ids.difference(
        runs.values_list("pk", flat=True),
        inputs.filter(is_missing | needs_a_writer | Q(is_named_late=True)).values_list("run", flat=True),
        outputs.filter(is_missing).values_list("run", flat=True),
    )
