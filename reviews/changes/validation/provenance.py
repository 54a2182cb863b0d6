"""What a version rests on: its inputs, down to sources and columns, and the tags that steer a trace."""

from collections.abc import Iterable, Iterator, Mapping

from lineage_app.formats.platforms import folded_name
from lineage_app.graph.aliases import has_a_writer, symlinked_names
from lineage_app.graph.keys import name_key
from lineage_app.graph.models import Dataset, Run
from lineage_app.graph.scope.upstream import with_upstream
from lineage_app.graph.traces import Mention, describe_tables, trace_of_run
from lineage_app.snapshots.workbooks import WorkbookUse, flows_of
from reviews.changes.logic import Logic
from reviews.changes.validation.outcomes import Flow, Provenance
from tieout_engine.names import Name
from tieout_engine.sql.parser import Relation, dialect_of, folded
from tieout_engine.sql.script_lineage import script_lineage
from tieout_engine.tags import TagKey
from tieout_engine.traces import Table

APPROVED_TAGS = (TagKey.SYSTEM_OF_RECORD, TagKey.ROW_KEY, TagKey.APPEND_ONLY, TagKey.AMOUNT)


def label(dataset: Name | Table | Dataset) -> str:
    return f"{dataset.name} ({dataset.namespace})"


def provenance_of(logic: Logic, run: Run | None) -> Provenance:
    """Returns what a version rests on. `run` is the job's run that says most about its datasets."""
    tables = _tables(logic, run)
    upstream = Dataset.objects.filter(key__among=with_upstream(map(name_key, logic.inputs)))
    found = Provenance(
        inputs=list(map(label, logic.inputs)),
        sources=sorted(map(label, upstream.filter(~has_a_writer()))),
        tags={label(name): approved_tags(table) for name, table in tables.items()},
        symlinks={label(name): sorted(others) for name, table in tables.items() if (others := symlinks_of(table))},
    )
    if logic.sql:
        found.flows, found.unknown = _read_from_sql(logic, tables)
    elif logic.workbook:
        found.flows = sorted(set(_workbook_flows(logic, logic.workbook.snapshot, tables)))
    elif run:
        found.flows = sorted(set(_stated_flows(run)))
    return found


def approved_tags(table: Table) -> list[str]:
    """Returns the labels of those of a table's tags that an approval covers."""
    return sorted({tag_label(tag.key, tag.field) for tag in table.tags if tag.key in APPROVED_TAGS})


def tag_label(key: str, field: str) -> str:
    return f"{key} on {folded(field)}" if field else str(key)


def symlinks_of(table: Table) -> dict[str, Dataset]:
    """Returns the datasets symlinked to a table, by a label that all of a name's spellings share."""
    return {label(folded_name(each.full_name) or each): each for each in symlinked_names(table.dataset_pk)}


def name_changes(name: str, approved: Iterable[str], current: Iterable[str]) -> list[str]:
    return [f"{name} is now also named {other}." for other in sorted(set(current) - set(approved))]


def _tables(logic: Logic, run: Run | None) -> dict[Name, Table]:
    of_run = {Name(table.namespace, table.name): table for table in trace_of_run(run).tables.values()} if run else {}
    names = {*logic.inputs, *logic.outputs}
    others = Dataset.objects.filter(key__in=[name_key(name) for name in names - of_run.keys()])
    described = describe_tables(list(map(Mention, others)))
    tables = of_run | {Name(table.namespace, table.name): table for table in described}
    return {name: tables[name] for name in sorted(names & tables.keys())}


def _read_from_sql(logic: Logic, tables: Mapping[Name, Table]) -> tuple[list[Flow], list[str]]:
    inputs = [
        Relation(name.name, [field.name for field in tables[name].fields] or None if name in tables else None)
        for name in logic.inputs
    ]
    outputs = [Relation(name.name) for name in logic.outputs]
    dialect = dialect_of(logic.dialect, logic.inputs, logic.outputs)
    lineage = script_lineage(logic.sql, dialect, inputs, outputs, period=logic.period)
    flows = {
        Flow(label(logic.inputs[each.input]), folded(each.column), each.role or "value", "" if each.role else target)
        for columns in lineage.columns.values()
        for target, origins in columns.items()
        for each in origins
    }
    return sorted(flows), lineage.unknown


def _workbook_flows(logic: Logic, snapshot: str, tables: Mapping[Name, Table]) -> Iterator[Flow]:
    inputs = {name.name: name for name in logic.inputs}
    fields = tables[logic.outputs[0]].fields if logic.outputs[0] in tables else []
    for flow in flows_of(WorkbookUse.of(snapshot, logic.inputs, logic.parameters, fields)):
        how, target = ("value", flow.output) if flow.is_direct else ("conditional", "")
        yield Flow(label(inputs[flow.input]), folded(flow.header), how, target)


def _stated_flows(run: Run) -> Iterator[Flow]:
    for edge in run.column_edges:
        how, target = ("value", edge.target.name) if edge.is_direct else (edge.subtype or "indirect", "")
        yield Flow(label(edge.source.dataset), folded(edge.source.name), how, target)


def tag_changes(name: str, approved: Iterable[str], current: Iterable[str]) -> Iterator[str]:
    yield from (f"{name} has gained the tag {tag}." for tag in sorted(set(current) - set(approved)))
    yield from (f"{name} has lost the tag {tag}." for tag in sorted(set(approved) - set(current)))
