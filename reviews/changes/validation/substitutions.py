"""Puts a version that is not in a trace in the place of one that is."""

from collections.abc import Callable, Iterator, Mapping
from itertools import chain, product

from django.db.models import Q
from msgspec import UNSET, UnsetType, structs

from lineage_app.graph import aliases
from lineage_app.graph.fingerprints import current_fingerprint
from lineage_app.graph.keys import name_key, subject_key
from lineage_app.graph.models import Dataset, Run, RunInput, RunOutput, RunState, Writer
from lineage_app.graph.traces import trace_of_run
from lineage_app.proofs.reconciliations import sides
from lineage_app.proofs.reconciliations.models import Announcement
from lineage_app.snapshots.models import Snapshot
from lineage_app.snapshots.workbooks import stored_workbook
from reviews.changes.logic import Logic
from reviews.filings.models import Filing
from tieout_engine.digests import digest_of
from tieout_engine.names import Name
from tieout_engine.sql.fingerprint import ENTITY, PERIOD
from tieout_engine.tags import TagKey
from tieout_engine.text import quoted
from tieout_engine.traces import NO_RECORD, Ending, Hop, Read, Rule, Table, Trace, Workbook
from tieout_engine.verdicts import Unproven

IS_CODE = "The job is code, not SQL, so Tieout cannot run it."
IS_OF_RULE = (
    "That is the effect of the stated rule, and of the code only if it follows the rule. Tieout cannot run the code. "
    "It tests each run against the rule, and proves no line on one that disagrees."
)


def substitute_logic(table: Table, logic: Logic, trace: Trace, filing: Filing) -> Table | None:
    """Returns the table as this version would make it, or None if it already does. New inputs join the trace."""
    assert table.hop
    hop, logic = table.hop, logic.for_period(table.hop.parameters.get(PERIOD))
    if logic.fingerprint == current_fingerprint(hop):
        return None
    if not logic.can_run:
        raise Unproven(IS_CODE)
    if table.batches:
        raise Unproven(f"{quoted(hop.job)} ran as code, in batches, so this version cannot be run in its place.")
    if table.dataset_key not in written_by(logic):
        raise Unproven(f"This version does not write {quoted(table.name)}, which the line rests on.")
    read = {trace.tables[each.table].dataset_key: each for each in hop.reads}
    if table.dataset_key in set(map(name_key, logic.inputs)) - read.keys() and _is_built_on(table, logic):
        return None  # a version that adds to the table takes over from the second build
    entity = {ENTITY: hop.parameters[ENTITY]} if ENTITY in hop.parameters else {}
    wanted = {PERIOD: hop.parameters.get(PERIOD, str(filing.period)), ENTITY: entity.get(ENTITY, filing.entity)}
    reads = [read.get(name_key(name)) or _add(trace, _table_for(name, wanted)) for name in logic.inputs]
    return structs.replace(table, hop=_hop(logic, reads, logic.parameters | entity), reconciliation_pk=None)


def _is_built_on(table: Table, logic: Logic) -> bool:
    """Returns whether a table's job, or the version's, has since read it, as a daily build reads the one before."""
    assert table.hop
    is_builder = Q(run__job=table.hop.job_pk) | Q(run__job__key=name_key(logic.job))
    return RunInput.objects.filter(is_builder, dataset=table.dataset_pk, version=table.snapshot).exists()


def written_by(logic: Logic) -> set[str]:
    """Returns the keys of a version's outputs, under any of their names."""
    return aliases.with_other_names(map(subject_key, logic.outputs)) | set(map(name_key, logic.outputs))


def datasets_of(logic: Logic) -> set[str]:
    """Returns the keys of the datasets that the version would write, and of those that its job has written."""
    written = Writer.objects.filter(job__key=name_key(logic.job)).values_list("dataset__key", flat=True)
    return written_by(logic) | aliases.with_other_names(written)


def replaced_by(logic: Logic, filing: Filing) -> Callable[[Table], bool]:
    """Returns a test for the tables whose run the version would take the place of: its job's, or its outputs'.

    Where the filing rests on both its job and another that write one dataset, such as an opening load and a daily
    merge, the other's runs stay.
    """
    own = RunOutput.objects.filter(run__job__key=name_key(logic.job), run__among=filing.run_ids())
    outputs = written_by(logic) - aliases.with_other_names(own.values_list("dataset__key", flat=True).distinct())

    def is_replaced(table: Table) -> bool:
        run = table.run
        return run is not None and (Name(run.job_namespace, run.job) == logic.job or table.dataset_key in outputs)

    return is_replaced


def standalone_trace(logic: Logic, run: Run | None) -> Trace:
    """Returns a trace of this version alone. Its inputs are the run's, or else each one's latest snapshot."""
    recorded = trace_of_run(run).tables.values() if run else ()
    stored = {(table.hop is not None, table.dataset_key): table for table in recorded if table.is_stored}
    logic, trace = logic.for_period(run.parameters.get(PERIOD) if run else None), Trace()
    # Failing this period's snapshot, any period's will do to see whether a version runs.
    choices = [{PERIOD: logic.period}, {}] if logic.period else [{}]
    reads = [_add(trace, stored.get((False, name_key(name))) or _table_for(name, *choices)) for name in logic.inputs]
    for name in logic.outputs:
        output = stored.get((True, name_key(name))) or Table(0, name_key(name), *name, "", False, [], [])
        trace.tables[output.dataset_key] = structs.replace(output, hop=_hop(logic, reads, logic.parameters))
    return trace


def _table_for(name: Name, *choices: Mapping[str, str]) -> Table:
    """Returns the best snapshot as a source, for the first of these choices of parameters that has one."""
    if dataset := aliases.find_dataset(name):
        for snapshot in chain.from_iterable(_snapshots_for(dataset, wanted) for wanted in choices):
            table = sides.table_of(snapshot, dataset)
            table.ending = Ending.SYSTEM_OF_RECORD if table.tag(TagKey.SYSTEM_OF_RECORD) else Ending.UNCONFIRMED
            return table
    which = f" for {' and '.join(map(quoted, choices[-1].values()))}" if choices[-1] else ""
    raise Unproven(f"No snapshot of {quoted(name.name)} is stored{which}, so there is nothing to run it on.")


def _snapshots_for(dataset: Dataset, wanted: Mapping[str, str]) -> Iterator[str]:
    """Yields stored snapshots, the best first. None comes from a run that has another value for a wanted parameter."""
    stored = Snapshot.objects.stored().values("name")
    sides_of_runs = [
        model.objects.filter(dataset__in=aliases.ids_of(dataset), version__in=stored, run__state=RunState.COMPLETE)
        for model in (RunOutput, RunInput)
    ]
    named_or_not = (
        (Q(**{f"run__parameters__{name}": value}), ~Q(run__parameters__has_key=name)) for name, value in wanted.items()
    )
    for conditions in product(*named_or_not):
        for ports in sides_of_runs:
            yield from ports.filter(*conditions).order_by("-run__first_event_at").values_list("version", flat=True)[:1]
    sides.index_dataset_events()
    announced = Announcement.objects.filter(dataset_key=dataset.key, snapshot__in=stored)
    for ports in sides_of_runs:  # these have turned out to be another period's or entity's
        announced = announced.exclude(snapshot__in=ports.values("version"))
    yield from announced.order_by("-pk").values_list("snapshot", flat=True)[:1]


def _add(trace: Trace, table: Table) -> Read:
    key = digest_of(table.dataset_key, table.snapshot, table.ending)[:16]
    trace.tables.setdefault(key, table)
    return Read(key)


def _hop(logic: Logic, reads: list[Read], parameters: dict[str, str]) -> Hop:
    return Hop(
        run_pk=NO_RECORD,
        run_id="",
        job_pk=NO_RECORD,
        job_namespace=logic.job.namespace,
        job=logic.job.name,
        declared_version=logic.label,
        fingerprint=logic.fingerprint,
        parameters=parameters,
        sql=logic.sql,
        dialect=logic.dialect,
        started_at=None,
        ended_at=None,
        output_count=len(logic.outputs),
        reads=reads,
        rule=Rule() if logic.states_rule else UNSET,
        workbook=_stored_workbook(logic),
    )


def _stored_workbook(logic: Logic) -> Workbook | UnsetType:
    if logic.workbook is None:
        return UNSET
    if stored := stored_workbook(logic.workbook_digest, logic.workbook):
        return stored
    raise Unproven("Every workbook of this version has expired. Upload one again, if there is a copy.")
