"""Finds the personal columns in a trace. A `pii` tag follows the values downstream, and masks where it is unsure."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

from django.db.models import Q
from msgspec import structs
from sqlglot import exp

from lineage_app.graph.models import Dataset
from lineage_app.graph.tags import metadata_of, metadata_of_each
from tieout_engine import memory
from tieout_engine.backends.base import LimitReached
from tieout_engine.sql.lineage import Origin, column_lineage
from tieout_engine.sql.parser import Relation, dialect_of, folded, parse
from tieout_engine.tags import HeldTag, TagKey
from tieout_engine.traces import Carried, Hop, Table, Trace

EVERY_COLUMN = ""


def with_current_pii(trace: Trace) -> Trace:
    """Returns the trace with today's `pii` tags added to those of the day on which it was made."""
    later = _personal_today({table.dataset_pk for table in trace.tables.values()})
    tables = {key: with_pii(table, later[table.dataset_pk]) for key, table in trace.tables.items()}
    return Trace({key: with_pii(table, _from_originals(table)) for key, table in tables.items()})


def with_inherited_pii(
    trace: Trace, columns_of: Callable[[str], Sequence[str] | None], replayed: Mapping[str, Collection[str]]
) -> Trace:
    """Tags each column that personal data may have flowed into.

    `columns_of` gives those of a table's snapshot itself, since a declared schema can be wrong. Only the hops in
    `replayed` are known to have done what they say, and not in the columns that it gives for each.
    """
    tables: dict[str, Table] = {}
    for key, table in trace.tables.items():
        # Something wrote such a table, and the trace cannot say from what.
        inherited = [EVERY_COLUMN] if table.ending and not table.ending.is_source else []
        reads = [read.table for read in table.hop.reads] if table.hop else []
        if table.hop and any(tables[read].tag(TagKey.PII) for read in reads):
            inputs = [(tables[read], columns_of(read) or ()) for read in reads]
            own = columns_of(key)
            if own and key in replayed and all(columns for _, columns in inputs):
                clear = _clear_in_sql(table, inputs, own) if table.hop.sql else _clear_in_code(table.hop, inputs, own)
                inherited = [name for name in own if folded(name) not in clear or name in replayed[key]]
            else:
                inherited = [EVERY_COLUMN]
        tables[key] = with_pii(table, inherited)
    return Trace(tables)


def _personal_today(datasets: Collection[int]) -> dict[int, set[str]]:
    known = metadata_of_each(datasets)
    return {pk: {tag.field for tag in known[pk].tags if tag.key == TagKey.PII} for pk in datasets}


def _from_originals(table: Table) -> set[str]:
    """Returns the columns that are personal in any original that the export has ever been given."""
    if table.hop or (tag := table.tag(TagKey.EXPORT_OF)) is None:
        return set()
    originals = {tag.value, *metadata_of(table.dataset_pk).originals}
    return {column for original in originals for column in _from_original(table, original)}


def _from_original(table: Table, original: str) -> set[str]:
    """Returns the original's personal columns, or every column if the untagged export names them otherwise."""
    namespace, _, name = original.rpartition("/")
    named = Dataset.objects.filter(Q(name=original) | Q(namespace=namespace, name=name))
    originals = list(named.values_list("pk", flat=True))
    personal = {folded(name) for names in _personal_today(originals).values() for name in names}
    is_placed = table.tag(TagKey.PII) or personal <= {folded(field.name) for field in table.fields}
    return personal if is_placed else {EVERY_COLUMN}


def with_pii(table: Table, columns: Iterable[str]) -> Table:
    added = [HeldTag(TagKey.PII.value, name, "true", "") for name in sorted(columns) if not table.is_personal(name)]
    return structs.replace(table, tags=[*table.tags, *added]) if added else table


def origins_in_sql(
    table: Table, inputs: Sequence[tuple[Table, Sequence[str]]], own: Sequence[str]
) -> dict[str, set[Origin]]:
    """Returns the origins of each column by its folded name, or nothing unless all of them are known."""
    assert table.hop
    relations = [Relation(source.name, columns, other_names=source.other_names) for source, columns in inputs]
    dialect = dialect_of(table.hop.dialect, (source for source, _ in inputs), [table])
    try:
        with memory.limited():
            lineage = column_lineage(table.hop.sql, dialect, relations, [Relation(table.name, own)])
            if lineage.unknown or _takes_columns_unnamed(table.hop.sql, dialect):
                return {}
    except LimitReached:
        return {}
    return {folded(name): origins for name, origins in lineage.columns[0].items()}


def _clear_in_sql(table: Table, inputs: Sequence[tuple[Table, Sequence[str]]], own: Sequence[str]) -> set[str]:
    """Returns the columns that are known to take no value from a personal one."""
    # An INSERT keeps the rows that were there, although it does not name them.
    earlier_states = [source for source, _ in inputs if source.dataset_key == table.dataset_key]
    return {
        name
        for name, origins in origins_in_sql(table, inputs, own).items()
        if not any(each.role is None and inputs[each.input][0].is_personal(each.column) for each in origins)
        and not any(state.is_personal(name) for state in earlier_states)
    }


def _takes_columns_unnamed(sql: str, dialect: str) -> bool:
    """Returns whether the SQL uses a whole row as one value, which column lineage does not always see."""
    [statement] = parse(sql, dialect)
    rows = {folded(node.alias_or_name) for node in statement.find_all(exp.Table, exp.Subquery)}
    for node in statement.walk():
        if isinstance(node, exp.Column) and not node.table and folded(node.name) in rows:
            return True
        if isinstance(node, exp.Star):
            holder = node.parent.parent if isinstance(node.parent, exp.Column) else node.parent
            if not isinstance(holder, exp.Select | exp.Count):
                return True
    return False


def _clear_in_workbook(hop: Hop, inputs: Sequence[tuple[Table, Sequence[str]]]) -> set[str]:
    """Returns the outputs whose formulas take values from pasted columns, and from no personal or unknown one."""

    def is_clear(edge: Carried) -> bool:
        return edge.input >= 0 and folded(edge.source) in clear[edge.input]

    clear = [{folded(name) for name in columns if not source.is_personal(name)} for source, columns in inputs]
    targets = {folded(edge.target) for edge in hop.carried}
    return targets - {folded(edge.target) for edge in hop.carried if not is_clear(edge)}


def _clear_in_code(hop: Hop, inputs: Sequence[tuple[Table, Sequence[str]]], own: Sequence[str]) -> set[str]:
    """Returns the columns that the match by key found to be copies of clear ones. Code can put anything elsewhere."""
    if hop.workbook:
        return _clear_in_workbook(hop, inputs)
    if hop.link and inputs[1:]:
        return set.intersection(*(_clear_in_code(hop, [each], own) for each in inputs))
    if len(inputs) != 1:
        return set()
    [(source, columns)] = inputs
    clear = {folded(name) for name in columns if not source.is_personal(name)}
    if not hop.carried:
        # Crossed by item records, a column of the same name need not be a copy.
        return set() if hop.items else clear & set(map(folded, own))
    origins = defaultdict(set)
    for edge in hop.carried:
        is_copy = edge.input == 0 and edge.is_copy
        origins[folded(edge.target)].add(folded(edge.source) if is_copy else None)
    return {name for name, sources in origins.items() if len(sources) == 1 and sources <= clear}
