"""Finds the run that wrote a line's dataset for a filing."""

from collections.abc import Collection, Iterable
from copy import copy

from lineage_app.core.batches import grouped
from lineage_app.graph.aliases import find_datasets
from lineage_app.graph.keys import run_key
from lineage_app.graph.models import Dataset, Run, RunOutput, SentRunId, run_parameter
from lineage_app.graph.writers import EntityNaming, successful_writes
from reviews.filings.models import Filing
from tieout_engine.checks.periods import period_of
from tieout_engine.names import Name
from tieout_engine.sql.fingerprint import ENTITY, PERIOD
from tieout_engine.text import quoted
from tieout_engine.verdicts import Status, Verdict

# A line's dataset, and the id of the run that the line rests on, if it has one yet.
Pin = tuple[Name, str]


def find_writes(filing: Filing, pins: Collection[Pin]) -> dict[Pin, RunOutput | Verdict]:
    """Returns the write that each line rests on, or why there is none. Once a line has a run, no other replaces it."""
    datasets = find_datasets({name for name, _ in pins})
    run_ids = {(name, run_id): [run_id] if run_id else filing.named_runs for name, run_id in pins}
    every_id = {run_id for each in run_ids.values() for run_id in each}
    named = successful_writes(*datasets.values()).filter(run__in=Run.objects.named(every_id))
    sent = set(SentRunId.objects.filter(key__among=set(map(run_key, every_id))).values_list("key", "run"))
    for_period = _for_period(filing, [each for name, each in datasets.items() if run_ids.get((name, "")) == []])
    entities = EntityNaming(filing.pinned_at)
    entities.load(write.run for write in for_period)
    by_name, by_period = (grouped(each, lambda write: _identity(write.dataset)) for each in (named, for_period))

    def find(name: Name, keys: set[str]) -> RunOutput | Verdict:
        shown, entity = quoted(name.name), quoted(filing.entity)
        if name not in datasets:
            return _gap(f"No event has named the dataset {shown} in {quoted(name.namespace)}.")
        if keys:
            for each in by_name[_identity(datasets[name])]:
                if each.run.key in keys or any((key, each.run_id) in sent for key in keys):
                    return each
            return _gap(f"No run that the filing rests on is known to have written {shown} successfully.")
        writes = by_period[_identity(datasets[name])]
        # Late evidence may complete a trace, and never displaces a run that was known when the filing was pinned.
        known = [each for each in writes if each.run.received_at <= filing.pinned_at]
        if write := _for_entity(filing, known, entities) or _for_entity(filing, writes, entities):
            return write
        return _gap(f"No successful run wrote {shown} with {PERIOD} {filing.period} and {ENTITY} {entity}.")

    return {pin: find(pin[0], set(map(run_key, ids))) for pin, ids in run_ids.items()}


def find_usual_writes(filing: Filing, pins: Collection[Pin]) -> dict[Pin, RunOutput | Verdict]:
    """Returns the writes that the lines would rest on if the filing named no runs."""
    unnamed = copy(filing)
    unnamed.named_runs = []
    return find_writes(unnamed, pins) if pins else {}


def _identity(dataset: Dataset) -> str:
    """Returns what all of a dataset's names have in common."""
    return dataset.group or dataset.key


def _for_period(filing: Filing, datasets: Iterable[Dataset]) -> list[RunOutput]:
    """Returns the datasets' writes for the filing's period, however their runs spell it, latest first."""
    writes = successful_writes(*datasets).annotate(period=run_parameter(PERIOD, "run__"))
    stated = writes.order_by().values_list("period", flat=True).distinct()
    return list(writes.filter(period__in=[day for day in stated if period_of({PERIOD: day or ""}) == filing.period]))


def _for_entity(filing: Filing, writes: list[RunOutput], entities: EntityNaming) -> RunOutput | None:
    """Returns the latest for the filing's entity, or else the latest of a job that has never named an entity."""
    own = [each for each in writes if each.run.parameters.get(ENTITY) == filing.entity]
    unnamed = [each for each in writes if ENTITY not in each.run.parameters and not entities.is_left_out_by(each.run)]
    return next(iter(own or unnamed), None)


def _gap(reason: str) -> Verdict:
    return Verdict(Status.BROKEN, reason)
