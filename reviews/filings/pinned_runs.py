"""Finds the run that wrote a line's dataset for a filing."""

from collections.abc import Iterable

from lineage_app.graph.aliases import find_dataset
from lineage_app.graph.models import Run, RunOutput
from lineage_app.graph.traces import EntityNaming, successful_writes
from reviews.filings.models import Filing
from tieout_engine.checks.periods import period_of
from tieout_engine.names import Name
from tieout_engine.sql.fingerprint import ENTITY, PERIOD
from tieout_engine.text import quoted
from tieout_engine.verdicts import Status, Verdict


def find_write(filing: Filing, dataset_name: Name, pinned_run_id: str) -> RunOutput | Verdict:
    """Returns the write that a line rests on, or why there is none. Once a line has a run, no other takes its place."""
    name, run_ids = quoted(dataset_name.name), [pinned_run_id] if pinned_run_id else filing.named_runs
    dataset = find_dataset(dataset_name)
    if dataset is None:
        return _gap(f"No event has named the dataset {name} in {quoted(dataset_name.namespace)}.")
    writes = successful_writes(dataset)
    if run_ids:
        if write := writes.filter(run__in=Run.objects.named(run_ids)).first():
            return write
        return _gap(f"No run that the filing rests on is known to have written {name} successfully.")
    # Late evidence may complete a trace, and never displaces a run that was known when the filing was made.
    for candidates in (writes.filter(run__received_at__lte=filing.created_at), writes):
        if write := _for_period(filing, candidates.iterator(chunk_size=100)):
            return write
    return _gap(f"No successful run wrote {name} with {PERIOD} {filing.period} and {ENTITY} {quoted(filing.entity)}.")


def _for_period(filing: Filing, writes: Iterable[RunOutput]) -> RunOutput | None:
    """Returns the latest for the filing's entity, or else the latest of a job that has never named an entity."""
    without_entity, entities = None, EntityNaming(filing.created_at)
    for write in (write for write in writes if period_of(write.run.parameters) == filing.period):
        if (entity := write.run.parameters.get(ENTITY)) == filing.entity:
            return write
        if entity is None and without_entity is None and not entities.is_left_out_by(write.run):
            without_entity = write
    return without_entity


def _gap(reason: str) -> Verdict:
    return Verdict(Status.BROKEN, reason)
