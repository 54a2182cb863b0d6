"""Writes a batch of events into the graph, in a number of statements that does not grow with the batch."""

from collections.abc import Sequence
from typing import NamedTuple

from lineage_app.formats.platforms import ignores_case
from lineage_app.graph import aliases
from lineage_app.graph.builder import maintenance, statements
from lineage_app.graph.builder.descriptions import Descriptions
from lineage_app.graph.builder.folded_runs import ReceivedEvent, RunFacts, fold_job_event
from lineage_app.graph.builder.keyed_rows import NamedIds, existing_ids
from lineage_app.graph.builder.quality_results import save_quality_results
from lineage_app.graph.builder.run_rows import RunRows, save_readers
from lineage_app.graph.builder.versions import Versions
from lineage_app.graph.builder.workbooks import add_readings
from lineage_app.graph.keys import name_key, run_key
from lineage_app.graph.models import ColumnMap, Dataset, Run, Writer
from lineage_app.snapshots.models import Capture
from lineage_app.snapshots.queries import PointerMention, captures_of
from tieout_engine.names import Name


class Saved(NamedTuple):
    job_ids: dict[Name, int]
    run_ids: dict[str, int]
    # Of the runs' pointers, those that have been fetched.
    captures: dict[PointerMention, Capture]
    # The keys of the datasets that the batch is about, and of the runs and jobs that no dataset leads to.
    changed: set[str]
    # The keys of the datasets whose earlier runs now stand differently: their names have changed, they have their
    # first writer, a successful write of them has been taken back, or their writer has another rule.
    unsettled: set[str]


class GraphBatch:
    """A batch of events. Constructing it parses them, outside any transaction, and `save` writes, inside one.

    Only the holder of the graph's lease may use it.
    """

    def __init__(self, new_events: Sequence[ReceivedEvent], runs: Sequence[RunFacts]) -> None:
        self.runs, self.new_events = runs, new_events
        self.events = [each.event for each in new_events]
        self.declarations = [fold_job_event(each) for each in new_events if each.event.type == "JOB"]
        self.descriptions = Descriptions(new_events, runs)
        add_readings(runs)
        self.versions = Versions([*runs, *self.declarations])
        self.jobs = {event.job for event in self.events if event.job} | {run.job for run in runs}
        self.datasets = self.versions.sources | {name for run in runs for name in (*run.inputs, *run.outputs)}
        self.datasets.update(each.dataset for run in runs for each in run.assertions)
        for mention in (mention for event in self.events for mention in event.mentions):
            if mention.name:
                self.datasets.update([mention.name], mention.aliases, (edge.source for edge in mention.edges or ()))

    def save(self) -> Saved:
        ids = NamedIds.of(self.datasets, self.jobs)
        renamed = self._save_names(ids)
        written = {name_key(name) for each in (*self.runs, *self.declarations) for name in each.outputs}
        unsettled = maintenance.used_by_runs(renamed | aliases.with_other_names(maintenance.without_writers(written)))

        self.descriptions.save(ids)
        self.versions.save(ids)
        captures = captures_of(mention for run in self.runs for mention in run.pointers())
        known_runs = existing_ids(Run, (run_key(run.run_id) for run in self.runs)).values()
        before = maintenance.Footprint.of_runs(known_runs) if known_runs else maintenance.Footprint()
        run_ids, after = RunRows(self.runs, ids, self.descriptions, self.versions, captures).save(known_runs)
        save_quality_results(
            self.new_events, self.runs, known_runs, dataset_ids=ids.datasets, run_ids=run_ids, captures=captures
        )
        before.add(self._save_declarations(ids))
        save_readers(self.runs, self.declarations, ids)
        if retired := [ids.jobs[e.job] for e in self.events if e.job and e.retires]:
            before.writers.update(Writer.objects.filter(job__among=retired).values_list("job", "dataset"))
        maintenance.update_writers_and_prune(before, after)

        changed = renamed | aliases.with_other_names({*map(name_key, self.datasets), *before.dataset_keys})
        changed |= {run_key(run.run_id) for run in self.runs if not run.outputs}  # no write leads to these
        changed |= {name_key(each.job) for each in self.declarations}
        unsettled |= aliases.with_other_names(key for key, *_ in before.successes - after.successes)
        if with_other_rules := statements.save_rules(self.events, ids.jobs):
            unsettled |= (names := aliases.with_other_names(with_other_rules))
            changed |= names
        return Saved(ids.jobs, run_ids, captures, changed, unsettled)

    def _save_names(self, ids: NamedIds) -> set[str]:
        """Saves jobs and aliases, and returns the keys of the datasets that have gained or lost a name."""
        statements.save_jobs(self.events, ids.jobs)
        changed = statements.save_aliases(self.events, ids.datasets)
        changed |= statements.save_splits(self.events, ids.datasets)
        caseless = (pk for name, pk in ids.datasets.items() if ignores_case(name.namespace))
        changed.update(Dataset.objects.filter(pk__among=caseless, group="").values_list("pk", flat=True))
        were_grouped = aliases.with_other_names(name_key(name) for name, pk in ids.datasets.items() if pk in changed)
        aliases.regroup(changed)
        return were_grouped

    def _save_declarations(self, ids: NamedIds) -> maintenance.Footprint:
        """Saves what job events declare. Returns the rows that they use or replace, so that old ones are dropped."""
        declared = [
            statements.Declared(
                ids.jobs[each.job], ids.datasets[name], each.last_event_at, key, self.versions.map_id_of(each, name)
            )
            for each in self.declarations
            for name, key in self.versions.map_keys[each.run_id].items()
        ]
        maps = statements.save_declared_writers(declared) | {each.map_id for each in declared}
        versions = set(map(self.versions.id_of, self.declarations))
        versions.update(ColumnMap.objects.filter(pk__among=maps).values_list("version", flat=True))
        return maintenance.Footprint(versions, maps, {(each.job_id, each.dataset_id) for each in declared})
