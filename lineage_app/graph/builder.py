"""Writes a batch of events into the graph, in a number of statements that does not grow with the batch."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any, TypeVar

from lineage_app.common.digests import digest_of
from lineage_app.database.bulk import Row, insert_rows, save_rows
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
_AS_FOLDED = sorted(
    {each.name for each in Run._meta.concrete_fields} & RunFacts.__annotations__.keys() - {"job", "script"}
)
_EDGE_COLUMNS = ["column_map_id", "source_id", "target_id", "origin", "is_direct", "subtype", "expression"]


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
        self.known_runs = _existing_ids(Run, (run_key(run.run_id) for run in self.runs)).values()
        before = upkeep.Footprint.of_runs(self.known_runs)
        after = self._save_runs()
        before.add(self._save_declarations())
        retired = Writer.objects.filter(job__in=[self.job_ids[e.job] for e in self.events if e.job and e.retires])
        before.writers.update(retired.values_list("job", "dataset"))
        upkeep.tidy(before, after)
        changed = renamed | aliases.with_other_names({*map(name_key, self.datasets), *before.dataset_keys})
        evidence_arrived.send(Run, subjects=changed | {name_key(each.job) for each in self.declarations})
        if unsettled := unsettled | aliases.with_other_names(key for key, *_ in before.successes - after.successes):
            datasets_unsettled.send(Dataset, dataset_keys=unsettled)

    def _save_names(self) -> set[str]:
        """Returns the keys of the datasets that have gained or lost a name."""
        statements.save_jobs(self.events, self.job_ids)
        changed = statements.save_aliases(self.events, self.dataset_ids)
        caseless = (pk for name, pk in self.dataset_ids.items() if ignores_case(name.namespace))
        changed.update(Dataset.objects.filter(pk__among=caseless, group="").values_list("pk", flat=True))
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
        wanted -= set(ColumnMap.objects.filter(key__among=wanted, has_edges=True).values_list("key", flat=True))
        for run in self.logics:
            keys_by_output = self.map_keys[run.run_id]
            if wanted.intersection(keys_by_output.values()):
                for name, derived in logic.derive_maps(run).items():
                    self.new_maps[keys_by_output[name]] = run, name, derived
                    self.datasets.update(edge.source for _, edge in derived.edges)
                wanted.difference_update(keys_by_output.values())

    def _save_facts(self) -> None:
        facts = StatedFact.objects.filter(dataset__among={self.dataset_ids[name] for name, _ in self.facts})
        held = facts.values_list("dataset_id", "topic", "stated_at", "description__key", "stated_by")
        stored = {(dataset_id, topic): tuple(fact) for dataset_id, topic, *fact in held}
        later = [
            {
                "dataset_id": dataset_id,
                "topic": topic,
                "description_id": self.description_ids[key],
                "stated_at": at,
                "stated_by": by,
            }
            for (name, topic), (at, key, by) in self.facts.items()
            if ((dataset_id := self.dataset_ids[name]), topic) not in stored
            or (at, key, by) > stored[dataset_id, topic]
        ]
        save_rows(StatedFact, later, replacing=["dataset_id", "topic"])
        # A schema that is already the dataset's has its columns, which is so for nearly every repeat run.
        current = {(dataset_id, fact[1]) for (dataset_id, _), fact in stored.items()}
        declared = self.nested | {
            (name, field.name)
            for (name, description), fields in self.schemas.items()
            if (self.dataset_ids[name], description) not in current
            for field in fields
        }
        columns = ({"key": column_key(*each), **self._column(*each, is_declared=True)} for each in sorted(declared))
        save_rows(Column, columns, replacing=["key"])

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
        versions.update(ColumnMap.objects.filter(pk__among=maps).values_list("version", flat=True))
        return upkeep.Footprint(versions, maps, {(each.job_id, each.dataset_id) for each in declared})

    def _version(self, run: RunFacts) -> tuple[str, dict[str, Any]]:
        return self.version_keys[run.run_id], {
            "job_id": self.job_ids[run.job],
            "fingerprint": self.fingerprints[run.run_id],
            "stated_lineage": logic.stated_lineage_digest(run),
            "parameters": fixed_parameters(run.parameters),
        }

    def _save_maps(self) -> None:
        maps = (
            {
                "key": key,
                "version_id": self.version_ids[self.version_keys[run.run_id]],
                "dataset_id": self.dataset_ids[name],
                "unknown": derived.unknown,
                "has_edges": True,
            }
            for key, (run, name, derived) in self.new_maps.items()
        )
        ColumnEdge.objects.filter(column_map__among=save_rows(ColumnMap, maps, replacing=["key"])).delete()
        self.map_ids = _existing_ids(ColumnMap, {key for keys in self.map_keys.values() for key in keys.values()})

        edges = [(key, name, *each) for key, (_, name, derived) in self.new_maps.items() for each in derived.edges]
        ends = {end for _, name, _, edge in edges for end in ((edge.source, edge.source_field), (name, edge.target))}
        keys = {(name, column): column_key(name, column or "") for name, column in ends}
        columns = {key: self._column(name, column or "", is_declared=False) for (name, column), key in keys.items()}
        ids_by_key = _ids(Column, columns)
        ids = {end: ids_by_key[key] for end, key in keys.items()}
        rows = (
            (self.map_ids[key], ids[source, field], ids[name, target], origin.value, *how)
            for key, name, origin, (source, field, target, *how) in edges
        )
        if edges:
            insert_rows(ColumnEdge, _EDGE_COLUMNS, rows)

    def _column(self, dataset: Name, name: str, *, is_declared: bool) -> Row:
        return {"dataset_id": self.dataset_ids[dataset], "name": name, "is_declared": is_declared}

    def _save_runs(self) -> "upkeep.Footprint":
        scripts = {run.script: digest_of(run.script) for run in self.runs if run.script}
        script_ids = _ids(Script, {key: script._asdict() for script, key in scripts.items()})
        rows: list[Row] = [
            {
                "key": run_key(run.run_id),
                "job_id": self.job_ids[run.job],
                "version_id": self.version_ids[self.version_keys[run.run_id]],
                "script_id": script_ids[scripts[run.script]] if run.script else None,
                "parent_key": run.parent_run_id and run_key(run.parent_run_id),
                **{name: getattr(run, name) for name in _AS_FOLDED},
            }
            for run in self.runs
        ]
        ids = save_rows(Run, rows, replacing=["key"])
        self.run_ids = {run.run_id: pk for run, pk in zip(self.runs, ids, strict=True)}
        others = [(sent, self.run_ids[run.run_id]) for run in self.runs for sent in run.sent_run_ids]
        SentRunId.objects.bulk_create(
            [SentRunId(key=run_key(sent), sent_as=sent, run_id=pk) for sent, pk in others], ignore_conflicts=True
        )
        RunInput.objects.filter(run__among=self.known_runs).delete()
        RunOutput.objects.filter(run__among=self.known_runs).delete()
        inputs = (
            {
                **self._port(run, name, mention, is_output=False),
                "is_named_late": self._is_late(run, name),
                "read_at": run.first_event_at,
            }
            for run in self.runs
            for name, mention in run.inputs.items()
        )
        outputs = [
            {
                **self._port(run, name, mention, is_output=True),
                "column_map_id": self.map_ids[self.map_keys[run.run_id][name]],
                "job_id": self.job_ids[run.job],
                "state": run.state,
                "written_at": run.ended_at or run.first_event_at,
            }
            for run in self.runs
            for name, mention in run.outputs.items()
        ]
        save_rows(RunInput, inputs)
        save_rows(RunOutput, outputs)
        keys = {self.dataset_ids[name]: name_key(name) for run in self.runs for name in run.outputs}
        return upkeep.Footprint(
            versions={row["version_id"] for row in rows},
            maps={output["column_map_id"] for output in outputs},
            writers={(output["job_id"], output["dataset_id"]) for output in outputs},
            writes={(output["job_id"], output["dataset_id"], output["column_map_id"]) for output in outputs},
            successes={
                (keys[output["dataset_id"]], output["run_id"], output["version_key"])
                for output in outputs
                if output["state"] == RunState.COMPLETE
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
    return dict(model._default_manager.filter(key__among=keys).values_list("key", "pk"))


def _ids(model: type[K], wanted: Mapping[str, Row]) -> dict[str, int]:
    """The id for each key, creating the rows that are missing from the values given."""
    ids = _existing_ids(model, wanted)
    missing = [key for key in wanted if key not in ids]
    return ids | dict(zip(missing, save_rows(model, ({"key": key, **wanted[key]} for key in missing)), strict=True))


def _named_ids(model: type[Dataset] | type[Job], names: set[Name]) -> dict[Name, int]:
    keys = {name: name_key(name) for name in sorted(names)}
    values = {key: name._asdict() for name, key in keys.items()}
    if model is Dataset:
        values = {key: values[key] | {"folded_key": folded_key(name), "group": ""} for name, key in keys.items()}
    ids = _ids(model, values)
    return {name: ids[key] for name, key in keys.items()}
