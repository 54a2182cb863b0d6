"""Keeps the list of each dataset's readers, so that finding them does not take a pass over its history."""

from collections.abc import Sequence

from lineage_app.core.database.bulk import save_rows
from lineage_app.graph.builder.folded_runs import RunFacts
from lineage_app.graph.builder.keyed_rows import NamedIds
from lineage_app.graph.models import Reader


def save_readers(runs: Sequence[RunFacts], declarations: Sequence[RunFacts], ids: NamedIds) -> None:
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
