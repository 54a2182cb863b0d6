"""Continues a trace through an export to the snapshot of its original, where the two have been reconciled."""

from collections.abc import Iterable, Mapping
from itertools import chain

from msgspec import structs

from lineage_app.graph import aliases
from lineage_app.graph.models import Dataset
from lineage_app.graph.name_lookup import originals_named
from lineage_app.graph.tags import merge_tags, metadata_of
from lineage_app.proofs.reconciliations import queries, sides
from lineage_app.proofs.reconciliations.models import Reconciliation, State
from tieout_engine.digests import digest_of
from tieout_engine.sql.parser import folded
from tieout_engine.tags import HeldTag, TagKey
from tieout_engine.text import counted, quoted
from tieout_engine.traces import Carried, Ending, ReconciliationHop, Table, Trace

_NOT_COMPARED = -1


class _NotReconciled(Exception):
    """Says why the trace has to end at the export."""


def with_reconciliations(trace: Trace) -> Trace:
    """Returns the trace with a hop from each reconciled export's original, which proving the line tests afresh."""
    if any(table.ending is Ending.EXPORT for table in trace.tables.values()):
        sides.index_dataset_events()
    tables: dict[str, Table] = {}
    sources = {table.snapshot for table in trace.tables.values() if table.ending and table.snapshot}
    compared = set(chain.from_iterable(queries.reconciliations_of(*sources).values_list("left", "right")))
    for key, table in trace.tables.items():
        if table.ending is Ending.EXPORT:
            try:
                source, table = _attach(table)
                assert table.reconciliation
                tables[table.reconciliation.original] = source
            except _NotReconciled as reason:
                table = structs.replace(table, completeness=str(reason))
        elif table.ending and table.snapshot in compared:
            table = _with_latest(table)
        tables[key] = table
    return Trace(tables)


def awaited_subjects(trace: Trace) -> set[str]:
    """Returns the subjects to watch for news of the exports' originals, which may not be in the graph yet."""
    return {_subject(tag.value) for table in trace.tables.values() if (tag := table.tag(TagKey.EXPORT_OF))}


def subjects_for(dataset_keys: Iterable[str]) -> set[str]:
    """Returns the subjects under which `awaited_subjects` would list these datasets."""
    names = Dataset.objects.filter(key__among=dataset_keys).values_list("namespace", "name")
    return {_subject(written) for namespace, name in names for written in (name, f"{namespace}/{name}")}


def _subject(name: str) -> str:
    return digest_of("original", name)


def _with_latest(source: Table) -> Table:
    ended = queries.reconciliations_of(source.snapshot).exclude(outcome=None)
    latest = next((each for each in ended if not each.has_failed), None)
    if latest is None:
        return source
    other = sides.datasets_with(latest.other_than(source.snapshot)).first()
    named = quoted(other.name) if other else "a snapshot that no event names"
    verb = "Matches" if latest.state == State.MATCHED else "Does not match"
    return structs.replace(source, completeness=f"{verb} {named}{_ignoring(latest)}", reconciliation_pk=latest.pk)


def _ignoring(reconciliation: Reconciliation) -> str:
    return f", ignoring {counted(len(reconciliation.ignore), 'column')}" if reconciliation.ignore else ""


def _attach(export: Table) -> tuple[Table, Table]:
    """Returns the original, and the export with the hop from it."""
    original = _original_of(export)
    reconciliation = _latest_with(original, export)
    found = reconciliation.comparison
    way = 1 if reconciliation.left == export.snapshot else -1
    to_original, key = ({pair[::way][0]: pair[::way][1] for pair in pairs} for pairs in (found.compared, found.key))
    source = sides.table_of(reconciliation.other_than(export.snapshot), original)
    source.ending, source.reconciliation_pk = Ending.SYSTEM_OF_RECORD, reconciliation.pk
    source.tags = _keyed(merge_tags(source.tags, _carried_back(export, to_original)), key.values())
    verb = "Matches" if found.is_match else "Does not match"
    source.completeness = f"{verb} its export {quoted(export.name)}{_ignoring(reconciliation)}"

    carried = [Carried(0, theirs, ours, "identity") for ours, theirs in to_original.items()]
    # Said outright, or columns of the same name would be taken for copies.
    compared = set(map(folded, to_original))
    carried += [Carried(_NOT_COMPARED, "", name, "") for name in reconciliation.ignore if folded(name) not in compared]
    step = ReconciliationHop(
        pk=reconciliation.pk,
        original=digest_of(original.key, reconciliation.pk)[:16],
        fingerprint=digest_of(carried, key),
        started_at=reconciliation.started_at,
        ended_at=reconciliation.outcome.ended_at,
        carried=carried,
        conflicts=[] if found.is_match else [f"The export {quoted(export.name)} is not its original. {found.summary}"],
    )
    return source, structs.replace(export, tags=_keyed(export.tags, key)).reconciled_by(step)


def _original_of(export: Table) -> Dataset:
    tag = export.tag(TagKey.EXPORT_OF)
    assert tag
    name = quoted(tag.value)
    named = originals_named(tag.value, export)
    if len(named) > 1:
        raise _NotReconciled(
            f"Several datasets are named {name}. Write `export_of` as namespace/name to say which it is."
        )
    if not named or not sides.has_any_snapshot(named[0]):
        raise _NotReconciled(f"Nobody can prove that it is complete, because no snapshot of {name} is known.")
    tags = {tag.key for tag in metadata_of(named[0].pk).tags}
    if TagKey.SYSTEM_OF_RECORD not in tags or TagKey.EXPORT_OF in tags or aliases.is_written(named[0]):
        raise _NotReconciled(
            f"{name} has to be a declared system of record, which no job writes and is no export itself."
        )
    return named[0]


def _latest_with(original: Dataset, export: Table) -> Reconciliation:
    """Returns the latest reconciliation with a snapshot that an event, and not just a person, gave the original."""
    remark = ""
    for each in queries.reconciliations_of(export.snapshot).exclude(outcome=None):
        if sides.datasets_with(each.other_than(export.snapshot)).filter(pk=original.pk).exists():
            if each.comparison.is_match or each.comparison.differing_keys:
                return each
            remark = remark or f"{each} settles nothing. {each.comparison.summary}"
    name = quoted(original.name)
    raise _NotReconciled(
        remark or f"Nobody can prove that it is complete without a snapshot of {name} that it matches."
    )


def _carried_back(export: Table, to_original: Mapping[str, str]) -> list[HeldTag]:
    """Returns the export's amount, time and `pii` tags, under the original's column names."""
    tags = [
        structs.replace(tag, field=theirs)
        for ours, theirs in to_original.items()
        for tag in export.tags
        if tag.key in (TagKey.AMOUNT, TagKey.OCCURRED_AT, TagKey.PII) and folded(tag.field) == folded(ours)
    ]
    return tags + [tag for tag in export.tags if tag.key == TagKey.PII and not tag.field]


def _keyed(tags: list[HeldTag], key: Iterable[str]) -> list[HeldTag]:
    return merge_tags([HeldTag(TagKey.ROW_KEY.value, column, "true", "") for column in key], tags)
