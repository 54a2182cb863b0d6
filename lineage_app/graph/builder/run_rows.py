"""Saves a batch's runs, each with its inputs and outputs in place of those that it had."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from lineage_app.core.database.bulk import Row, save_rows
from lineage_app.formats.events import DatasetMention
from lineage_app.graph.builder.descriptions import Descriptions
from lineage_app.graph.builder.folded_runs import RunFacts
from lineage_app.graph.builder.keyed_rows import NamedIds, ids_for
from lineage_app.graph.builder.maintenance import Footprint
from lineage_app.graph.builder.versions import Versions
from lineage_app.graph.keys import name_key, run_key, version_key
from lineage_app.graph.models import Reader, Run, RunInput, RunOutput, RunState, Script, SentRunId
from lineage_app.snapshots.models import Capture
from lineage_app.snapshots.queries import PointerMention
from tieout_engine.digests import digest_of
from tieout_engine.formats.pointers import is_table_version
from tieout_engine.names import Name

_AS_FOLDED = sorted(
    {each.name for each in Run._meta.concrete_fields} & RunFacts.__annotations__.keys() - {"job", "script"}
)


@dataclass
class RunRows:
    """The rows of a batch's runs. Everything that they refer to has to be saved first."""

    runs: Sequence[RunFacts]
    ids: NamedIds
    descriptions: Descriptions
    versions: Versions
    captures: Mapping[PointerMention, Capture]

    def save(self, known_runs: Collection[int]) -> tuple[dict[str, int], Footprint]:
        """Returns each run's id in the database, and what the runs now point at."""
        run_ids = self._save_runs()
        RunInput.objects.filter(run__among=known_runs).delete()
        RunOutput.objects.filter(run__among=known_runs).delete()
        save_rows(RunInput, (self._input(run, run_ids[run.run_id], name) for run in self.runs for name in run.inputs))
        outputs = [self._output(run, run_ids[run.run_id], name) for run in self.runs for name in run.outputs]
        save_rows(RunOutput, outputs)
        return run_ids, self._footprint(outputs)

    def _save_runs(self) -> dict[str, int]:
        scripts = {run.script: digest_of(run.script) for run in self.runs if run.script}
        script_ids = ids_for(Script, {key: script._asdict() for script, key in scripts.items()})
        rows = (
            {
                "key": run_key(run.run_id),
                "job_id": self.ids.jobs[run.job],
                "version_id": self.versions.id_of(run),
                "script_id": script_ids[scripts[run.script]] if run.script else None,
                "parent_key": run.parent_run_id and run_key(run.parent_run_id),
                **{name: getattr(run, name) for name in _AS_FOLDED},
            }
            for run in self.runs
        )
        run_ids = {run.run_id: pk for run, pk in zip(self.runs, save_rows(Run, rows, replacing=["key"]), strict=True)}
        others = [(sent, run_ids[run.run_id]) for run in self.runs for sent in run.sent_run_ids]
        SentRunId.objects.bulk_create(
            [SentRunId(key=run_key(sent), sent_as=sent, run_id=pk) for sent, pk in others], ignore_conflicts=True
        )
        return run_ids

    def _input(self, run: RunFacts, run_pk: int, name: Name) -> Row:
        mention = run.inputs[name]
        capture = self.captures.get(PointerMention(run.run_id, False, mention.pointer))
        # A table's version holds the same rows whenever it is fetched.
        is_fetched_late = capture and not is_table_version(capture.pointer) and run.was_over_by(capture.made_at)
        return self._port(run_pk, name, mention, capture) | {
            "is_named_late": name in run.named_late or bool(is_fetched_late),
            "read_at": run.first_event_at,
        }

    def _output(self, run: RunFacts, run_pk: int, name: Name) -> Row:
        mention = run.outputs[name]
        capture = self.captures.get(PointerMention(run.run_id, True, mention.pointer))
        return self._port(run_pk, name, mention, capture) | {
            "column_map_id": self.versions.map_id_of(run, name),
            "job_id": self.ids.jobs[run.job],
            "state": run.state,
            "written_at": run.ended_at or run.first_event_at,
        }

    def _port(self, run_pk: int, name: Name, mention: DatasetMention, capture: Capture | None) -> Row:
        version, pointer = capture.snapshot_id if capture else mention.version or "", mention.pointer
        return {
            "run_id": run_pk,
            "dataset_id": self.ids.datasets[name],
            "version": version,
            "version_key": version_key(version),
            "pointer": pointer,
            "pointer_key": version_key(pointer),
            "description_id": self.descriptions.id_of(mention),
            "is_bare": mention.name is None,
        }

    def _footprint(self, outputs: list[Row]) -> Footprint:
        keys = {self.ids.datasets[name]: name_key(name) for run in self.runs for name in run.outputs}
        return Footprint(
            versions=set(map(self.versions.id_of, self.runs)),
            maps={output["column_map_id"] for output in outputs},
            writers={(output["job_id"], output["dataset_id"]) for output in outputs},
            writes={(output["job_id"], output["dataset_id"], output["column_map_id"]) for output in outputs},
            successes={
                (keys[output["dataset_id"]], output["run_id"], output["version_key"])
                for output in outputs
                if output["state"] == RunState.COMPLETE
            },
        )


def save_readers(runs: Sequence[RunFacts], declarations: Sequence[RunFacts], ids: NamedIds) -> None:
    """Adds to each dataset's list of readers, so that finding them takes no pass over its history."""

    def pairs(facts: RunFacts) -> list[tuple[int, int]]:
        return [(ids.jobs[facts.job], ids.datasets[name]) for name in facts.inputs]

    stored = Reader.objects.filter(job__among={ids.jobs[each.job] for each in (*runs, *declarations)})
    held = {(job, dataset): at for job, dataset, at in stored.values_list("job", "dataset", "declared_at")}
    wanted = dict.fromkeys(pair for run in runs for pair in pairs(run)) | held
    for declaration in declarations:
        at = declaration.last_event_at
        wanted |= {pair: max(wanted.get(pair) or at, at) for pair in pairs(declaration)}
    rows = (
        {"job_id": job, "dataset_id": dataset, "declared_at": wanted[job, dataset]}
        for (job, dataset), _ in sorted(wanted.items() - held.items())
    )
    save_rows(Reader, rows, replacing=["job_id", "dataset_id"])
