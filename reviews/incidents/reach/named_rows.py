"""Checks how a person has named bad rows, and finds them in a snapshot by their keys and their filter."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from threading import Lock

from cachetools import LRUCache, cached

from lineage_app.proofs.rows.engine import on_failure, workspace
from lineage_app.proofs.rows.pii_in_graph import personal_columns
from lineage_app.snapshots.queries import snapshot_status
from reviews.incidents.faults import MAX_KEYS, BadRows
from reviews.incidents.reach import conditions
from reviews.incidents.reach.sources import BadSource
from tieout_engine.backends import values
from tieout_engine.digests import digest_of
from tieout_engine.errors import BadInput
from tieout_engine.formats.notations import amounts
from tieout_engine.sql.parser import folded
from tieout_engine.tables.contents import Content, open_content
from tieout_engine.text import counted, quoted
from tieout_engine.verdicts import Unproven
from tieout_engine.workspace import Workspace


def check(fault: BadRows) -> None:
    """Raises BadInput, naming the field, unless the fault names rows that can be looked for."""
    source = BadSource(fault)
    _check_fields(source)
    _check_masks(source)
    with workspace() as space:
        content = next(_readable(source, space), None)
        known = {folded(field.name) for field in source.table.fields}.union(
            map(folded, content.names if content else ())
        )
        for field, names in source.named_columns.items():
            for name in sorted(name for name in names if known and folded(name) not in known):
                raise BadInput(f"{quoted(fault.dataset.name)} has no column {quoted(name)}.", field=field)
        if content:
            _check_types(fault, content, space)
        if content and fault.corrected:
            _check_corrected(source, space)


def _check_fields(source: BadSource) -> None:
    fault, name = source.fault, quoted(source.dataset.name)
    if fault.corrected and (fault.keys or fault.where or fault.values):
        raise BadInput("Give either a corrected snapshot, or keys and a filter with their values.", field="corrected")
    if not (fault.keys or fault.where or fault.corrected):
        raise BadInput("Name the rows by their keys, by a filter or by a corrected snapshot.", field="keys")
    if fault.corrected and not fault.wrong:
        raise BadInput("Name the snapshot that the corrected one replaces.", field="wrong")
    if fault.corrected and fault.corrected == fault.wrong:
        raise BadInput("The corrected snapshot is the same file as the wrong one.", field="wrong")
    for field, snapshot in (("wrong", fault.wrong), ("corrected", fault.corrected)):
        if snapshot and not snapshot_status(snapshot).is_stored:
            raise BadInput(f"The snapshot {quoted(snapshot)} is not stored. Upload it first.", field=field)
    if fault.wrong and not source.has_snapshot(fault.wrong):
        raise BadInput(f"No event has named this as a snapshot of {name}.", field="wrong")
    if len(fault.keys) > MAX_KEYS:
        raise BadInput(f"There are more than {MAX_KEYS:,} keys. Use a filter or a corrected snapshot.", field="keys")
    if fault.keys and not source.key:
        raise BadInput(f"{name} has no key. Tag the column that identifies a row `row_key`.", field="keys")
    for number, key in enumerate(fault.keys, start=1):
        if len(key) != len(source.key):
            problem = f"Key {number:,} has {counted(len(key), 'value')}, and the key of {name} is: "
            raise BadInput(problem + ", ".join(source.key), field="keys")
    if len(set(map(folded, fault.values))) < len(fault.values):
        raise BadInput("A column is given twice.", field="values")


def _check_masks(source: BadSource) -> None:
    """Refuses a filter or a value on a masked column. Whether a guess matched would give its values away."""
    for field in ("where", "values"):
        names = source.named_columns[field]
        for name in sorted(personal_columns(source.dataset.pk, names) if names else ()):
            problem = f"The column {quoted(name)} holds personal data. Use other columns, or a corrected snapshot."
            raise BadInput(problem, field=field)


def _check_corrected(source: BadSource, space: Workspace) -> None:
    """Refuses a file that is not the dataset's. Its incident would measure nothing, and yet block every draft."""
    try:
        positions(source.key, open_content(source.corrected, space, verify=False, rows=range(0)))
    except Unproven as unproven:
        raise BadInput(f"{unproven} {unproven.verdict.detail}".strip(), field="corrected") from unproven


def _check_types(fault: BadRows, content: Content, space: Workspace) -> None:
    space.open_to_read([content.path])
    for name, value in fault.values.items():
        if value is not None and (number := content.position(name)) is not None:
            kind = content.types[number]
            if space.row(f"SELECT {exactly(_literal(value, kind), 'VARCHAR', kind)} IS NULL")[0]:
                raise BadInput(f"{quoted(name)} is {kind}, which cannot hold {quoted(value)} exactly.", field="values")
    if None not in map(content.position, conditions.columns_in(fault.where)):
        try:
            with on_failure("The filter cannot be run."):
                space.rows(f"FROM {content.relation} WHERE {conditions.on_relation(fault.where, content)} LIMIT 0")
        except Unproven as unproven:
            raise BadInput(f"{unproven} {unproven.verdict.detail}".strip(), field="where") from unproven


def unmatched_keys(fault: BadRows) -> list[list[str]]:
    """Returns the keys for which no snapshot that can be read has a row, or none that passes the filter."""
    source, left = BadSource(fault), set(range(len(fault.keys)))
    with workspace() as space:
        for content in _readable(source, space) if left else ():
            with suppress(Unproven), on_failure("The keys could not be looked for."):
                space.open_to_read([content.path])
                key = [f"c{number}" for number in positions(source.key, content)]
                rows = f"SELECT {', '.join(key)} FROM {content.relation} WHERE {_filter(source, content)}"
                found = f"{_keys(source, content, sorted(left))} SEMI JOIN ({rows}) USING ({', '.join(key)})"
                left -= {number for (number,) in space.rows(f"SELECT number FROM {found}")}
            if not left:
                break
    return [fault.keys[number] for number in sorted(left)]


def rows_named(source: BadSource, content: Content) -> str:
    """Returns a query of the rows in `content.relation` that have the keys and pass the filter."""
    rows, count = f"FROM {content.relation} WHERE {_filter(source, content)}", len(source.fault.keys)
    if not count:
        return rows
    key = ", ".join(f"c{number}" for number in positions(source.key, content))
    return f"FROM ({rows}) SEMI JOIN {_keys(source, content, range(count))} USING ({key})"


def require_same_padding(source: BadSource, content: Content, space: Workspace) -> None:
    """Raises Unproven if a key matches no row as it is written, and would match one but for its padding."""
    key = positions(source.key, content) if source.fault.keys else []
    if "VARCHAR" in (content.types[n] for n in key):
        given, exact = _keys(source, content, range(len(source.fault.keys))), ", ".join(f"c{n}" for n in key)
        loose = " AND ".join(" = ".join(unpadded(f"{side}.c{n}", content.types[n]) for side in "kt") for n in key)
        absent, unnamed = (
            f"(FROM {one} ANTI JOIN {other} USING ({exact}))"
            for one, other in ((given, content.relation), (content.relation, given))
        )
        if count := space.count(f"FROM {absent} k SEMI JOIN {unnamed} t ON {loose}"):
            raise Unproven(
                f"The snapshot writes {counted(count, 'key')} with other spaces or zeros around it. "
                "Give each key in both ways."
            )


def unpadded(value: str, kind: str) -> str:
    """Returns SQL for a key without the spaces and leading zeros that one extract has and the next may not."""
    return f"ltrim(trim({value}), '0')" if kind == "VARCHAR" else value


def right_values(fault: BadRows, content: Content) -> dict[int, str]:
    """Returns SQL for the value that each corrected column should have, by the column's position."""
    given = zip(positions(list(fault.values), content), fault.values.values(), strict=True)
    return {
        number: converted(
            "NULL" if value is None else _literal(value, content.types[number]), "VARCHAR", content.types[number]
        )
        for number, value in given
    }


@cached(LRUCache(64), key=lambda source: digest_of(source.fault, source.trace_digests()), lock=Lock())
def differs_by_period(source: BadSource) -> bool:
    """Returns whether a row that is given a right value has had several wrong ones, as a balance would."""
    fault = source.fault
    filtered = set(map(folded, source.named_columns["where"]))
    if not (fault.values and source.key) or set(map(folded, fault.values)) <= filtered:
        return False
    with workspace() as space:
        files = []
        for content in _readable(source, space):
            with suppress(Unproven), on_failure("The rows could not be read."):  # its own filings will say so
                right = right_values(fault, content)
                key, old = (as_text(each, content) for each in (positions(source.key, content), list(right)))
                is_right = values.all_same([f"c{number}" for number in right], list(right.values()))
                space.open_to_read([content.path])
                query = f"SELECT {key} AS key, {old} AS old FROM ({rows_named(source, content)}) WHERE NOT ({is_right})"
                files.append(f"FROM {values.parquet(space.file(query))}")
        space.open_to_read([])
        several = f"SELECT 1 FROM ({' UNION ALL '.join(files)}) GROUP BY key HAVING min(old) <> max(old) LIMIT 1"
        return len(files) > 1 and bool(space.rows(several))


def positions(names: Sequence[str], content: Content) -> list[int]:
    """Returns the positions of the columns, in the order given. Raises Unproven if the snapshot lacks one."""
    found = {name: number for name in names if (number := content.position(name)) is not None}
    for name in (name for name in names if name not in found):
        raise Unproven(f"The snapshot has no column {quoted(name)}, so the rows cannot be looked for in it.")
    return [found[name] for name in names]


def exactly(value: str, kind: str, wanted: str) -> str:
    """Returns SQL for a value as another type, which is NULL if that type cannot hold the very same value."""
    if kind == wanted:
        return value
    cast = f"TRY_CAST({value} AS {wanted})"
    is_same = f"{values.comparable(cast, wanted, kind)} = {values.comparable(value, kind, wanted)}"
    return f"CASE WHEN {is_same} THEN {cast} END"


def converted(value: str, kind: str, wanted: str) -> str:
    """Does as `exactly`, but fails the query in place of losing a value."""
    value = f"CAST({value} AS {kind})"
    kept = f"CASE WHEN {value} IS NOT NULL THEN coalesce({exactly(value, kind, wanted)}, error('inexact')) END"
    return value if kind == wanted else kept


def _literal(value: str, kind: str) -> str:
    """Returns a typed value as SQL text. A number can be written as $1,000.00, but 1,000 alone has two meanings."""
    found = amounts.readings(value) if values.is_number(kind) else {}
    is_clear = "point" in found and (len(set(found.values())) == 1 or value.startswith("$"))
    return values.literal(f"{found['point']:f}" if is_clear else value)


def _filter(source: BadSource, content: Content) -> str:
    positions(sorted(source.named_columns["where"]), content)
    return conditions.on_relation(source.fault.where, content)


def _keys(source: BadSource, content: Content, numbers: Sequence[int]) -> str:
    """Returns a relation of some of the keys, each with its `number`, in the snapshot's own columns and types."""
    key = positions(source.key, content)
    columns = {"number": "INTEGER"} | {f"c{n}": "VARCHAR" for n in key}
    given = values.relation_of(columns, [(number, *source.fault.keys[number]) for number in numbers])
    typed = (f"{exactly(f'k.c{n}', 'VARCHAR', content.types[n])} AS c{n}" for n in key)
    return f"(SELECT number, {', '.join(typed)} FROM {given} k)"


def as_text(numbers: Sequence[int], content: Content) -> str:
    texts = (values.comparable(f"c{number}", content.types[number], "VARCHAR") for number in numbers)
    return f"CAST([{', '.join(texts)}] AS VARCHAR)"


def _readable(source: BadSource, space: Workspace) -> Iterator[Content]:
    """Yields the snapshots in which the rows are looked for: the wrong one, or else all that filings have read."""
    for table in [source.table] if source.fault.wrong else source.snapshots():
        with suppress(Unproven, OSError):
            yield open_content(table, space)
