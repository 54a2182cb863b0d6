"""Finds the dataset of a snapshot that a run log gives without one, from other runs."""

from collections.abc import Iterable
from typing import Any

from django.db.models import F, QuerySet

from lineage_app.graph.builder.folded_runs import BARE_NAMESPACE, ReceivedEvent
from lineage_app.graph.keys import version_key
from lineage_app.graph.models import RunInput, RunOutput
from lineage_app.ingest.models import Intake
from tieout_engine.formats.pointers import is_pointer
from tieout_engine.names import Name


def dataset_of(version: str) -> Name:
    """Returns the dataset known by a snapshot or pointer, preferring one it was written to, or names one for it."""
    known_by = {"pointer_key" if is_pointer(version) else "version_key": version_key(version)}
    for model in (RunOutput, RunInput):
        ports = model.objects.filter(is_bare=False, **known_by)
        if names := list(ports.values_list("dataset__namespace", "dataset__name").distinct()):
            return Name(*min(names))
    return Name(BARE_NAMESPACE, version)


def requeue_run_logs(new: Iterable[ReceivedEvent], captured: Iterable[str]) -> None:
    """Queues the run logs whose bare snapshots now have another dataset, so the order of arrival does not matter."""
    mentions = (mention for each in new for mention in each.event.mentions)
    versions = {each.version for each in mentions if each.name and each.version}.union(captured)
    pointers = set(filter(is_pointer, versions))
    for column, known in (("version_key", versions - pointers), ("pointer_key", pointers)):
        not_copies = RunOutput.objects.exclude(**{f"run__inputs__{column}": F(column)})
        sides: tuple[QuerySet[Any], ...] = (not_copies, RunInput.objects.all())
        for ports in sides if known else ():
            bare = ports.filter(is_bare=True, **{f"{column}__among": map(version_key, known)})
            rows = bare.values_list("run", "pointer", "version", "dataset__namespace", "dataset__name")
            runs = [
                run
                for run, pointer, version, *dataset in rows
                if (stated := pointer or version) in known and dataset_of(stated) != tuple(dataset)
            ]
            done = Intake.objects.filter(run__among=runs, state=Intake.State.DONE, entry__expired=None)
            done.update(state=Intake.State.PENDING)
