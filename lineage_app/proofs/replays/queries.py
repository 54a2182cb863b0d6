from collections.abc import Collection
from typing import NamedTuple

from django.db.models import Max, QuerySet

from lineage_app.accounts.limits import visible
from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.graph.models import Run
from lineage_app.proofs.replays.models import Replay, Request
from lineage_app.proofs.rows.differences import Differences, column_names, open_differences
from lineage_app.proofs.rows.personal_in_graph import personal_columns
from tieout_engine.backends import values
from tieout_engine.text import MASK


class DifferingRows(NamedTuple):
    names: list[str]
    rows: Differences


def visible_replays(reader: User, *, run_id: str = "") -> QuerySet[Replay]:
    """Returns the replays that the reader may see, newest first, of one run or of all."""
    replays = visible(Replay, reader).select_related("run__job").order_by("-id")
    return replays.filter(run__in=Run.objects.named([run_id])) if run_id else replays


def latest_replays(reader: User, run_ids: Collection[int]) -> QuerySet[Replay]:
    """One for each output."""
    latest = Replay.objects.filter(run__in=run_ids).values("run", "dataset").annotate(last=Max("pk")).values("last")
    return visible_replays(reader).filter(pk__in=latest)


def last_request(filing_id: int) -> Request | None:
    return Request.objects.filter(filing_id=filing_id).select_related("made_by").order_by("pk").last()


def overturned(run_ids: Collection[int]) -> dict[int, int]:
    """For each run, the last replay that failed where the one before it had held."""
    return dict(Replay.objects.filter(run__in=run_ids, overturns=True).order_by("pk").values_list("run", "pk"))


def differing_rows(replay: Replay, *, reader: User) -> DifferingRows | None:
    reader.require(Ability.READ_ROWS)
    if (digest := replay.proof.verdict.differences) is None:
        return None
    names = column_names(digest)
    # The output's dataset is gone if it was named after a bare snapshot. The run's outputs now stand for it.
    datasets = {replay.dataset_id, *replay.run.outputs.values_list("dataset", flat=True)}
    masked = {name for dataset in datasets for name in personal_columns(dataset, names[1:])}
    shown = [values.literal(MASK) if name in masked else values.name(name) for name in names]
    return DifferingRows(names, open_differences(digest, shown, {"replay": replay.pk}, reader=reader))
