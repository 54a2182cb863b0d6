"""Reads items for those who may see them. An item's id is guarded as a row's key is, and its body as a row."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import NamedTuple

from django.db.models import QuerySet

from lineage_app.accounts.limits import visible
from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.core.errors import Gone, WrongState
from lineage_app.graph.keys import run_key
from lineage_app.graph.models import Run
from lineage_app.graph.traces import trace_of_run
from lineage_app.journal import actions as journal
from lineage_app.proofs.items.models import Pipeline
from lineage_app.proofs.rows.differences import Differences
from lineage_app.proofs.rows.engine import on_failure, workspace
from lineage_app.proofs.rows.pii_in_graph import personal_columns
from lineage_app.proofs.rows.trusted_queries import run_query
from lineage_app.snapshots.queries import derived_file
from tieout_engine.backends import values
from tieout_engine.item_outcomes import Outcome
from tieout_engine.tables import item_records
from tieout_engine.tags import TagKey
from tieout_engine.text import MASK
from tieout_engine.verdicts import Unproven

ITEM_COLUMNS = ("id", "origin", "node", "outcome", "error")
MAX_STEPS, MAX_PARENTS_SHOWN = 500, 20
_KEEPING_IDS = ("source", "filter", "map", "queue", "sink")


class Step(NamedTuple):
    id: str
    node: str
    outcome: str
    is_terminal: bool
    at: datetime | None
    retries: int
    error: str
    is_doubtful: bool
    parents: list[str]
    parent_count: int
    has_body: bool
    # Only where it was unmasked.
    body: str


def visible_pipelines(reader: User, *, run_id: str = "") -> QuerySet[Pipeline]:
    pipelines = visible(Pipeline, reader).order_by("-id")
    return pipelines.filter(run_key=run_key(run_id)) if run_id else pipelines


def run_of(pipeline: Pipeline) -> Run | None:
    return Run.objects.filter(key=pipeline.run_key).select_related("job", "version", "script").first()


def has_personal_ids(pipeline: Pipeline) -> bool:
    """Returns whether its ids may be personal data, as they may until its report says which run's they are.

    An id is a key. Where there is no key, or a node names the items that it makes, it can be any column's value.
    """
    if (report := pipeline.report) is None:
        return True
    run, names_items = run_of(pipeline), any(node.kind not in _KEEPING_IDS for node in report.nodes)
    for table in trace_of_run(run).tables.values() if run else ():
        columns = table.tagged(TagKey.ROW_KEY)
        if names_items or not columns:
            if table.tag(TagKey.PII):
                return True
            columns |= {field.name for field in table.fields}
        if any(map(table.is_personal, columns)) or personal_columns(table.dataset_pk, columns):
            return True
    return False


def items_of(pipeline: Pipeline, *, unresolved: bool = False, reader: User) -> Differences | list[tuple[str, ...]]:
    """Returns each item with where it was last seen, in the order of ITEM_COLUMNS."""
    _require_items(pipeline, reader)
    if not (digest := pipeline.unresolved_file if unresolved else pipeline.items_file):
        return []
    shown = [values.literal(MASK) if has_personal_ids(pipeline) else "id", *ITEM_COLUMNS[1:]]
    return Differences(derived_file(digest, "items"), shown, reader, {"pipeline": pipeline.pk})


def journey(pipeline: Pipeline, item_id: str, *, unmask: bool = False, reader: User) -> list[Step]:
    """Returns the item's records, and then those of the items that were made from it.

    Bodies are untagged, so any of one may be personal data. They, and personal ids, are shown only by `unmask`.
    """
    _require_items(pipeline, reader)
    if unmask:
        reader.require(Ability.READ_ROWS)
        reader.require(Ability.UNMASK)
        journal.record("item_unmasked", {"pipeline": pipeline.pk}, actor=reader)
    elif has_personal_ids(pipeline):
        raise WrongState("The ids of these items may be personal data, so one can be looked up only by unmasking it.")
    if not (files := pipeline.file_names):
        return []
    try:
        with workspace() as space, on_failure("The item records could not be read."):
            records = item_records.relation(item_records.as_parquet_files(files, space), pipeline.pipeline_id)
    except Unproven as unproven:
        raise WrongState(str(unproven)) from unproven
    return list(_steps(records, item_id, unmask))


def _require_items(pipeline: Pipeline, reader: User) -> None:
    reader.require(Ability.FOLLOW_ITEMS)
    if pipeline.expired_at:
        raise Gone(f"This pipeline's item records expired on {pipeline.expired_at:%Y-%m-%d}. Their counts are kept.")


def _steps(records: str, item_id: str, unmask: bool) -> Iterator[Step]:
    columns = (
        'origin, id, node, outcome, is_terminal, "at", retries, error, is_truncated OR is_guessed, '
        f"parents[:{MAX_PARENTS_SHOWN}], len(parents), body"
    )
    first = f'SELECT {columns} FROM {records} WHERE id = ? ORDER BY is_terminal, "at", _row LIMIT {MAX_STEPS}'
    children = (
        f"SELECT DISTINCT origin, id FROM {records} WHERE list_contains(parents, $2) "
        f"AND list_contains(list_zip(parent_origins, parents), row($1, $2)) ORDER BY ALL LIMIT {MAX_PARENTS_SHOWN}"
    )
    rows = list(run_query(first, [item_id]))
    seen = list(dict.fromkeys(row[:2] for row in rows))
    for item in seen:  # it grows
        for child in run_query(children, list(item)) if _went_on(item, rows) else ():
            if child not in seen and len(seen) < MAX_PARENTS_SHOWN:
                seen.append(child)
                rows += (row for row in run_query(first, [child[1]]) if row[:2] == child)
    for _, own_id, node, outcome, is_terminal, at, *middle, body in rows[:MAX_STEPS]:
        time = datetime.fromisoformat(at) if at else None
        yield Step(own_id, node, Outcome(outcome).label, is_terminal, time, *middle, bool(body), body if unmask else "")  # type: ignore[call-arg]


def _went_on(item: tuple[str, ...], rows: list[tuple[object, ...]]) -> bool:
    return any(
        row[:2] == item and row[3] in (Outcome.EMITTED, Outcome.JOINED, Outcome.AGGREGATED) and row[4] for row in rows
    )


def runs_of_pipelines(keys: Iterable[str]) -> set[int]:
    """Returns the ids of the runs that these pipelines report. Each is given as the key of its background work."""
    reported = Pipeline.objects.filter(pk__among=list(map(int, keys))).values("run_key")
    return set(Run.objects.filter(key__in=reported).values_list("pk", flat=True))
