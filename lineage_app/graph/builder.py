"""Writes a batch of events into the graph, in a number of statements that does not grow with the batch."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any, TypeVar

from lineage_app.common.batches import batches
from lineage_app.common.digests import digest_of
from lineage_app.formats.events import DatasetMention, Field, Name, Tag
from lineage_app.formats.platforms import ignores_case
from lineage_app.graph import aliases, logic, statements, tags, upkeep
from lineage_app.graph.folding import Received, RunFacts, declared_by
from lineage_app.graph.keys import column_key, folded_key, name_key, run_key, version_key
from lineage_app.graph.models import (
    Column,
    ColumnEdge,
    ColumnMap,
    Dataset,
    Description,
    Job,
    Keyed,
    Run,
    RunInput,
    RunOutput,
    RunState,
    Script,
    SentRunId,
    StatedFact,
    TransformVersion,
    Writer,
)
from lineage_app.graph.signals import datasets_unsettled
from lineage_app.journal.signals import evidence_arrived
from lineage_app.snapshots.addresses import is_pointer
from lineage_app.snapshots.pointers import Mention, captures_of
from lineage_app.sql.fingerprint import fixed_parameters

K = TypeVar("K", bound=Keyed)
_RUN_FIELDS = [field.name for field in Run._meta.concrete_fields if field.name not in ("id", "key")]


class GraphBatch:
    """Constructing it does the parsing, outside any transaction. `save` does the writing, inside one.

    Only the holder of the graph's lease may use it.
    """

    def __init__(self, new_events: Sequence[Received], runs: Sequence[RunFacts]) -> None:
        self.runs = runs
        self.jobs = {each.event.job for each in new_events if each.event.job}
        self.events = [each.event for each in new_events]
        self.declarations = [declared_by(each) for each in new_events if each.event.type == "JOB"]
        self.logics = [*runs, *self.declarations]
        self.datasets: set[Name] = set()
        self.descriptions: dict[str, dict[str, Any]] = {}
        self.facts: dict[tuple[Name, str], tuple[datetime, str, str]] = {}
        self.schemas: dict[tuple[Name, str], tuple[Field, ...]] = {}
        self.nested: set[tuple[Name, str]] = set()
        for received in new_events:
            self._note_mentions(received)

        self.fingerprints = {run.run_id: logic.fingerprint_of(run) for run in self.logics}
        self.version_keys = {run.run_id: digest_of(run.job, self.fingerprints[run.run_id]) for run in self.logics}
        self.map_keys = {run.run_id: logic.column_map_keys(run, self.version_keys[run.run_id]) for run in self.logics}
        self.new_maps: dict[str, tuple[RunFacts, Name, logic.DerivedMap]] = {}
        self._derive_new_maps()

    def save(self) -> None:
        self.datasets.update(name for run in self.runs for name in (*run.inputs, *run.outputs))
        self.jobs.update(run.job for run in self.runs)
        self.dataset_ids, self.job_ids = _named_ids(Dataset, self.datasets), _named_ids(Job, self.jobs)
        renamed = self._save_names()
        written = {name_key(name) for each in self.logics for name in each.outputs}
        unsettled = upkeep.those_used(renamed | aliases.with_other_names(upkeep.those_unwritten(written)))
        ports = [mention for run in self.runs for mention in (*run.inputs.values(), *run.outputs.values())]
        self.port_descriptions = {id(each): self._describe(each.fields or (), each.tags or ()) for each in ports}
        self.description_ids = _ids(Description, self.descriptions)
        self._save_facts()
        self.version_ids = _ids(TransformVersion, dict(map(self._version, self.logics)))
        self._save_maps()
        self.captures = captures_of(mention for run in self.runs for mention in run.pointers())
        before = upkeep.Footprint.of_runs(run_key(run.run_id) for run in self.runs)
        after = self._save_runs()
        before.add(self._save_declarations())
        retired = Writer.objects.filter(job__in=[self.job_ids[e.job] for e in self.events if e.job and e.retires])
        after.writers.update(retired.values_list("job", "dataset"))
        upkeep.tidy(before, after)
        changed = renamed | aliases.with_other_names({*map(name_key, self.datasets), *before.dataset_keys})
        evidence_arrived.send(Run, subjects=changed | {name_key(each.job) for each in self.declarations})
        if unsettled := unsettled | aliases.with_other_names(key for key, *_ in before.successes - after.successes):
            datasets_unsettled.send(Dataset, dataset_keys=unsettled)

    def _save_names(self) -> set[str]:
        """Returns the keys of the datasets that have gained or lost a name."""
        statements.save_jobs(self.events, self.job_ids)
        changed = statements.save_aliases(self.events, self.dataset_ids)
        for ids in batches(pk for name, pk in self.dataset_ids.items() if ignores_case(name.namespace)):
            changed.update(Dataset.objects.filter(pk__in=ids, group="").values_list("pk", flat=True))
        were_grouped = aliases.with_other_names(
            name_key(name) for name, pk in self.dataset_ids.items() if pk in changed
        )
        aliases.regroup(changed)
        return were_grouped

    def _note_mentions(self, received: Received) -> None:
        for mention in (*received.event.inputs, *received.event.outputs):
            if mention.name is None:
                continue
            self.datasets.update([mention.name], mention.other_names, (edge.source for edge in mention.edges or ()))
            self.nested.update((mention.name, column) for column in mention.nested)
            for topic, fields, stated in tags.topics(mention):
                description = self._describe(fields, stated)
                assert description is not None
                key = mention.name, digest_of(topic)
                fact = received.event.time, description, received.sent_by
                self.facts[key] = max(fact, self.facts.get(key, fact))
                if fields:
                    self.schemas[mention.name, description] = fields

    def _describe(self, fields: Sequence[Field], stated: Sequence[Tag]) -> str | None:
        if not fields and not stated:
            return None
        key = digest_of(fields, stated)
        self.descriptions.setdefault(key, {"schema": fields, "stated_tags": stated})
        return key

    def _derive_new_maps(self) -> None:
        wanted = {key for keys in self.map_keys.values() for key in keys.values()}
        for keys in batches(list(wanted)):
            wanted.difference_update(
                ColumnMap.objects.filter(key__in=keys, has_edges=True).values_list("key", flat=True)
            )
        for run in self.logics:
            keys_by_output = self.map_keys[run.run_id]
            if wanted.intersection(keys_by_output.values()):
                for name, derived in logic.derive_maps(run).items():
                    self.new_maps[keys_by_output[name]] = run, name, derived
                    self.datasets.update(edge.source for _, edge in derived.edges)
                wanted.difference_update(keys_by_output.values())

    def _save_facts(self) -> None:
        stored = {
            (dataset_id, topic): tuple(fact)
            for ids in batches({self.dataset_ids[name] for name, _ in self.facts})
            for dataset_id, topic, *fact in StatedFact.objects.filter(dataset_id__in=ids).values_list(
                "dataset_id", "topic", "stated_at", "description__key", "stated_by"
            )
        }
        later = [
            StatedFact(
                dataset_id=dataset_id, topic=topic, description_id=self.description_ids[key], stated_at=at, stated_by=by
            )
            for (name, topic), (at, key, by) in self.facts.items()
            if ((dataset_id := self.dataset_ids[name]), topic) not in stored
            or (at, key, by) > stored[dataset_id, topic]
        ]
        StatedFact.objects.bulk_create(
            later,
            update_conflicts=True,
            unique_fields=["dataset", "topic"],
            update_fields=["description", "stated_at", "stated_by"],
        )
        # A schema that is already the dataset's has its columns, which is so for nearly every repeat run.
        current = {(dataset_id, fact[1]) for (dataset_id, _), fact in stored.items()}
        declared = self.nested | {
            (name, field.name)
            for (name, description), fields in self.schemas.items()
            if (self.dataset_ids[name], description) not in current
            for field in fields
        }
        columns = [
            Column(key=column_key(name, column), dataset_id=self.dataset_ids[name], name=column, is_declared=True)
            for name, column in sorted(declared)
        ]
        Column.objects.bulk_create(columns, update_conflicts=True, unique_fields=["key"], update_fields=["is_declared"])

    def _save_declarations(self) -> upkeep.Footprint:
        """Returns what they point at and what they replace, so that what is not the latest is dropped."""
        declared = [
            statements.Declared(
                self.job_ids[each.job], self.dataset_ids[name], each.last_event_at, key, self.map_ids[key]
            )
            for each in self.declarations
            for name, key in self.map_keys[each.run_id].items()
        ]
        maps = statements.save_declared_writers(declared) | {each.map_id for each in declared}
        versions = {self.version_ids[self.version_keys[each.run_id]] for each in self.declarations}
        for ids in batches(maps):
            versions.update(ColumnMap.objects.filter(pk__in=ids).values_list("version", flat=True))
        return upkeep.Footprint(versions, maps, {(each.job_id, each.dataset_id) for each in declared})

    def _version(self, run: RunFacts) -> tuple[str, dict[str, Any]]:
        return self.version_keys[run.run_id], {
            "job_id": self.job_ids[run.job],
            "fingerprint": self.fingerprints[run.run_id],
            "stated_lineage": logic.stated_lineage_digest(run),
            "parameters": fixed_parameters(run.parameters),
        }

    def _save_maps(self) -> None:
        maps = [
            ColumnMap(
                key=key,
                version_id=self.version_ids[self.version_keys[run.run_id]],
                dataset_id=self.dataset_ids[name],
                unknown=derived.unknown,
                has_edges=True,
            )
            for key, (run, name, derived) in self.new_maps.items()
        ]
        ColumnMap.objects.bulk_create(
            maps, update_conflicts=True, unique_fields=["key"], update_fields=["unknown", "has_edges"]
        )
        self.map_ids = _existing_ids(ColumnMap, {key for keys in self.map_keys.values() for key in keys.values()})
        for ids in batches(self.map_ids[key] for key in self.new_maps):
            ColumnEdge.objects.filter(column_map_id__in=ids).delete()

        edges = [(key, name, *each) for key, (_, name, derived) in self.new_maps.items() for each in derived.edges]
        ends = {end for _, name, _, edge in edges for end in ((edge.source, edge.source_field), (name, edge.target))}
        keys = {(name, column): column_key(name, column or "") for name, column in ends}
        ids_by_key = _ids(Column, {key: {"dataset_id": self.dataset_ids[n], "name": c} for (n, c), key in keys.items()})
        rows = (
            ColumnEdge(
                column_map_id=self.map_ids[key],
                source_id=ids_by_key[keys[edge.source, edge.source_field]],
                target_id=ids_by_key[keys[name, edge.target]],
                is_direct=edge.is_direct,
                origin=origin,
                subtype=edge.subtype,
                expression=edge.expression,
            )
            for key, name, origin, edge in edges
        )
        for some in batches(rows):
            ColumnEdge.objects.bulk_create(some)

    def _save_runs(self) -> "upkeep.Footprint":
        scripts = {run.script: digest_of(run.script) for run in self.runs if run.script}
        script_ids = _ids(Script, {key: script._asdict() for script, key in scripts.items()})
        rows = [
            Run(
                key=run_key(run.run_id),
                run_id=run.run_id,
                job_id=self.job_ids[run.job],
                version_id=self.version_ids[self.version_keys[run.run_id]],
                script_id=script_ids[scripts[run.script]] if run.script else None,
                declared_version=run.declared_version,
                parameters=run.parameters,
                tags=run.tags,
                state=run.state,
                started_at=run.started_at,
                ended_at=run.ended_at,
                first_event_at=run.first_event_at,
                received_at=run.received_at,
                assumptions=run.assumptions,
                conflicts=run.conflicts,
                last_event_at=run.last_event_at,
                parent_run_id=run.parent_run_id,
                parent_key=run.parent_run_id and run_key(run.parent_run_id),
                is_streaming=run.is_streaming,
                is_manual=run.is_manual,
                lacks_start=run.lacks_start,
                has_two_outcomes=run.has_two_outcomes,
                error=run.error,
            )
            for run in self.runs
        ]
        Run.objects.bulk_create(rows, update_conflicts=True, unique_fields=["key"], update_fields=_RUN_FIELDS)
        self.run_ids = {row.run_id: row.pk for row in rows}
        others = [(sent, self.run_ids[run.run_id]) for run in self.runs for sent in run.sent_run_ids]
        SentRunId.objects.bulk_create(
            [SentRunId(key=run_key(sent), sent_as=sent, run_id=pk) for sent, pk in others], ignore_conflicts=True
        )
        for ids in batches(self.run_ids.values()):
            RunInput.objects.filter(run_id__in=ids).delete()
            RunOutput.objects.filter(run_id__in=ids).delete()
        inputs = [
            RunInput(**self._port(run, name, mention, is_output=False), is_named_late=self._is_late(run, name))
            for run in self.runs
            for name, mention in run.inputs.items()
        ]
        outputs = [
            RunOutput(
                **self._port(run, name, mention, is_output=True),
                column_map_id=self.map_ids[self.map_keys[run.run_id][name]],
                job_id=self.job_ids[run.job],
                state=run.state,
                written_at=run.ended_at or run.first_event_at,
            )
            for run in self.runs
            for name, mention in run.outputs.items()
        ]
        RunInput.objects.bulk_create(inputs, batch_size=5000)
        RunOutput.objects.bulk_create(outputs, batch_size=5000)
        keys = {self.dataset_ids[name]: name_key(name) for run in self.runs for name in run.outputs}
        return upkeep.Footprint(
            versions={row.version_id for row in rows},
            maps={output.column_map_id for output in outputs},
            writers={(output.job_id, output.dataset_id) for output in outputs},
            successes={
                (keys[output.dataset_id], output.run_id, output.version_key)
                for output in outputs
                if output.state == RunState.COMPLETE
            },
        )

    def _is_late(self, run: RunFacts, name: Name) -> bool:
        capture = self.captures.get(Mention(run.run_id, False, run.inputs[name].version or ""))
        return name in run.named_late or (capture is not None and run.was_over_by(capture.made_at))

    def _port(self, run: RunFacts, name: Name, mention: DatasetMention, *, is_output: bool) -> dict[str, Any]:
        description, stated = self.port_descriptions[id(mention)], mention.version or ""
        capture = self.captures.get(Mention(run.run_id, is_output, stated))
        version, pointer = capture.snapshot_id if capture else stated, stated if is_pointer(stated) else ""
        return {
            "run_id": self.run_ids[run.run_id],
            "dataset_id": self.dataset_ids[name],
            "version": version,
            "version_key": version_key(version),
            "pointer": pointer,
            "pointer_key": version_key(pointer),
            "description_id": self.description_ids[description] if description else None,
            "is_bare": mention.name is None,
        }


def _existing_ids(model: type[K], keys: Iterable[str]) -> dict[str, int]:
    rows = model._default_manager
    return {key: pk for some in batches(keys) for key, pk in rows.filter(key__in=some).values_list("key", "pk")}


def _ids(model: type[K], wanted: Mapping[str, Mapping[str, Any]]) -> dict[str, int]:
    """The id for each key, creating the rows that are missing from the values given."""
    ids = _existing_ids(model, wanted)
    missing = [model(key=key, **values) for key, values in wanted.items() if key not in ids]
    return ids | {row.key: row.pk for row in model._default_manager.bulk_create(missing, batch_size=5000)}


def _named_ids(model: type[Dataset] | type[Job], names: set[Name]) -> dict[Name, int]:
    keys = {name: name_key(name) for name in sorted(names)}
    values = {key: name._asdict() for name, key in keys.items()}
    if model is Dataset:
        values = {key: values[key] | {"folded_key": folded_key(name)} for name, key in keys.items()}
    ids = _ids(model, values)
    return {name: ids[key] for name, key in keys.items()}
