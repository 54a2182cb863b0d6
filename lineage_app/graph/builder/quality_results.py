"""Saves the results of the tests in a batch, in place of those that its runs and dataset events had."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from lineage_app.core.database.bulk import Row, save_rows
from lineage_app.graph.builder.folded_runs import ReceivedEvent, RunFacts
from lineage_app.graph.keys import run_key, version_key
from lineage_app.graph.quality.models import QualityResult, period_in
from lineage_app.snapshots.models import Capture
from lineage_app.snapshots.queries import PointerMention
from tieout_engine.formats.assertions import Assertion
from tieout_engine.formats.pointers import pointer_of
from tieout_engine.names import Name
from tieout_engine.sql.fingerprint import ENTITY


def save_quality_results(
    new_events: Sequence[ReceivedEvent],
    runs: Sequence[RunFacts],
    known_runs: Collection[int],
    *,
    dataset_ids: Mapping[Name, int],
    run_ids: Mapping[str, int],
    captures: Mapping[PointerMention, Capture],
) -> None:
    without_runs = [each for each in new_events if each.event.type == "DATASET" and each.event.assertions]
    if known_runs:
        QualityResult.objects.filter(run__among=known_runs).delete()
    if without_runs:
        QualityResult.objects.filter(event__among=[each.identity for each in without_runs]).delete()

    def row(stated: Assertion, received: ReceivedEvent, run: RunFacts | None) -> Row:
        event, parameters = received.event, run.parameters if run else {}
        mention = (run.outputs if stated.is_output else run.inputs).get(stated.dataset) if run else None
        version = stated.version or (mention and mention.version) or ""
        pointer = pointer_of(stated.dataset, version)
        if run and (capture := captures.get(PointerMention(run.run_id, stated.is_output, pointer))):
            version = capture.snapshot_id
        writer = run.run_id if run and stated.is_output else event.tested_run_id
        return {
            "dataset_id": dataset_ids[stated.dataset],
            "run_id": run_ids[run.run_id] if run else None,
            "event": received.identity,
            "name": stated.name,
            "column": stated.column,
            "outcome": stated.outcome.value,
            # A run's inputs are as it found them, however late it reports on them.
            "tested_at": run.first_event_at if run and not stated.is_output else event.time,
            "version": version,
            "version_key": version_key(version),
            "period": period_in(parameters),
            "entity": parameters.get(ENTITY, ""),
            "writer_key": run_key(writer) if writer else "",
            "is_of_writer_alone": bool(writer) and (stated.is_output or not stated.is_measured),
            "is_confined": bool(event.limited_to) and stated.dataset.namespace not in event.limited_to,
        }

    def rows() -> Iterator[Row]:
        yield from (row(each, received, None) for received in without_runs for each in received.event.assertions)
        yield from (row(each, received, run) for run in runs for each, received in run.assertions.items())

    save_rows(QualityResult, rows())
