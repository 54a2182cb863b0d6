"""Compares two snapshots by key and by content hash."""

from contextlib import suppress

from msgspec import structs

from lineage_app.proofs.reconciliations.column_pairs import Pairing, pair_columns
from lineage_app.proofs.reconciliations.content_hash import family_of, hash_content
from lineage_app.proofs.reconciliations.models import Comparison, Reconciliation
from lineage_app.proofs.reconciliations.sides import table_of
from lineage_app.proofs.rows.engine import on_failure, workspace
from tieout_engine.backends import values
from tieout_engine.errors import BadInput
from tieout_engine.names import Field
from tieout_engine.tables.contents import Content, UnreadableCsv, open_content
from tieout_engine.traces import Table
from tieout_engine.verdicts import Unproven
from tieout_engine.workspace import Workspace

_FAILED = "The two snapshots could not be compared."


def check_request(asked: Reconciliation) -> None:
    """Raises BadInput for a column that is not there. What cannot be read is left for the comparison to report."""
    with suppress(Unproven), workspace() as space:
        tables = table_of(asked.left), table_of(asked.right)
        left, right = (open_content(each, space, verify=False, rows=range(0)) for each in tables)
        pair_columns(left, right, asked.key, asked.columns, asked.ignore)


def compare(asked: Reconciliation) -> Comparison:
    tables = table_of(asked.left), table_of(asked.right)
    try:
        with workspace() as space:
            left, right = _open_side("left", tables[0], space), _open_side("right", tables[1], space)
            pairing = pair_columns(left, right, asked.key, asked.columns, asked.ignore)
            with on_failure(_FAILED):
                found = _compare_keys(left, right, pairing, space)
                if found.is_match:
                    left = _typed_like(tables[0], left, right, pairing.compared, space)
                    right = _typed_like(tables[1], right, left, [(b, a) for a, b in pairing.compared], space)
                _compare_hashes(left, right, pairing, found, space)
            return found
    except Unproven as unproven:
        return Comparison(problem=unproven.verdict.reason, detail=unproven.verdict.detail)
    except BadInput as problem:
        return Comparison(problem=f"{_FAILED} {problem.message}")


def _open_side(side: str, table: Table, space: Workspace) -> Content:
    """Opens one side, or raises Unproven with a reason that is enough for an uploader who may not see rows."""
    try:
        return open_content(table, space)
    except UnreadableCsv as unreadable:
        reason, detail = f"The {side} snapshot cannot be read. {unreadable.cause}", unreadable.verdict.detail
        if "header" in unreadable.cause and not table.fields:
            reason += " Without a schema, the first row is taken for the header, so remove any title above it."
        raise Unproven(reason, detail="" if detail == unreadable.cause else detail) from unreadable
    except Unproven as unproven:
        reason = f"The {side} side cannot be compared. {unproven.verdict.reason}"
        raise Unproven(reason, detail=unproven.verdict.detail) from unproven


def _compare_keys(left: Content, right: Content, pairing: Pairing, space: Workspace) -> Comparison:
    space.open_afresh([left.path, right.path])
    key = [f"v{pairing.compared.index(pair)}" for pair in pairing.key]
    ours = _by_key(left, right, pairing.compared, key, space)
    theirs = _by_key(right, left, [(b, a) for a, b in pairing.compared], key, space)
    columns = range(len(pairing.compared))
    parts = ", ".join(f"COALESCE(a.{part}, b.{part}, '')" for part in key)
    empty = " OR ".join(f"COALESCE(a.{part}, b.{part}) IS NULL" for part in key)
    same = values.all_same([f"a.v{n}" for n in columns], [f"b.v{n}" for n in columns])
    differing = space.table(
        f"SELECT CASE WHEN a.copies > 1 OR b.copies > 1 OR {empty} THEN 'duplicated' "
        "WHEN b.copies IS NULL THEN 'only_left' WHEN a.copies IS NULL THEN 'only_right' "
        f"WHEN NOT ({same}) THEN 'changed' END AS difference, concat_ws('|', {parts}) AS key, "
        "COALESCE(a.copies, 0) AS left_copies, COALESCE(b.copies, 0) AS right_copies, "
        f"{', '.join(f'a.v{n} IS DISTINCT FROM b.v{n} AS d{n}, a.t{n} AS a{n}, b.t{n} AS b{n}' for n in columns)} "
        f"FROM {ours} a FULL JOIN {theirs} b ON {values.all_same(*([f'{s}.{part}' for part in key] for s in 'ab'))} "
        "WHERE difference IS NOT NULL"
    )
    counts = {kind: int(n) for kind, n in space.rows(f"SELECT difference, count(*) FROM {differing} GROUP BY 1")}
    return Comparison(
        left_rows=space.count(f"FROM {left.relation}"),
        right_rows=space.count(f"FROM {right.relation}"),
        only_left=counts.get("only_left", 0),
        only_right=counts.get("only_right", 0),
        changed=counts.get("changed", 0),
        duplicated=counts.get("duplicated", 0),
        compared=[(left.names[a], right.names[b]) for a, b in pairing.compared],
        key=[(left.names[a], right.names[b]) for a, b in pairing.key],
        columns_only_left=pairing.only_left,
        columns_only_right=pairing.only_right,
        differences=_save(differing, [left.names[a] for a, _ in pairing.compared], space) if counts else None,
    )


def _by_key(content: Content, other: Content, pairs: list[tuple[int, int]], key: list[str], space: Workspace) -> str:
    """Returns a table with one row a key, and each column as it is compared (v) and as it is shown (t)."""
    columns = []
    for number, (ours, theirs) in enumerate(pairs):
        value = values.comparable(f"c{ours}", content.types[ours], other.types[theirs])
        columns.append(f"CAST({value} AS VARCHAR) AS v{number}" if f"v{number}" in key else f"{value} AS v{number}")
        columns.append(f"{values.as_text(f'c{ours}', content.types[ours])} AS t{number}")
    window = f"OVER (PARTITION BY {', '.join(key)})"
    return space.table(
        f"SELECT *, count(*) {window} AS copies FROM (SELECT {', '.join(columns)} FROM {content.relation}) "
        f"QUALIFY row_number() {window} = 1"
    )


def _save(differing: str, names: list[str], space: Workspace) -> str:
    """Stores the differences, and returns their digest. A changed key has a row for each changed column."""
    parts = [
        "SELECT difference, key, CAST(NULL AS VARCHAR) AS field, "
        "left_copies || if(left_copies = 1, ' row', ' rows') AS left_value, "
        "right_copies || if(right_copies = 1, ' row', ' rows') AS right_value "
        f"FROM {differing} WHERE difference <> 'changed'",
        *(
            f"SELECT difference, key, {values.literal(name)}, a{n}, b{n} FROM {differing} "
            f"WHERE difference = 'changed' AND d{n}"
            for n, name in enumerate(names)
        ),
    ]
    return space.keep(space.file(f"FROM ({' UNION ALL '.join(parts)}) ORDER BY key, field"))


def _typed_like(
    table: Table, content: Content, other: Content, pairs: list[tuple[int, int]], space: Workspace
) -> Content:
    """Returns a CSV without a schema in the other side's types, so that the hashes of matching text can agree."""
    if content.is_untyped and not other.is_untyped:
        fields = [Field(content.names[ours], other.types[theirs]) for ours, theirs in pairs]
        with suppress(Unproven):
            typed = open_content(structs.replace(table, fields=fields), space, verify=False)
            return typed if typed.names == content.names else content
    return content


def _compare_hashes(left: Content, right: Content, pairing: Pairing, found: Comparison, space: Workspace) -> None:
    """Adds both sides' content hashes to `found`. Both are hashed under the left's names."""
    found.left_hash = hash_content(left, {left.names[a]: a for a, _ in pairing.compared}, space)
    found.right_hash = hash_content(right, {left.names[a]: b for a, b in pairing.compared}, space)
    types = [(left.types[a], right.types[b]) for a, b in pairing.compared]
    # The same value hashes differently in another family, or at another precision of floating point.
    must_agree = all(a == b or (family_of(a) == family_of(b) and "FLOAT" not in (a, b)) for a, b in types)
    if found.is_match and must_agree and found.left_hash != found.right_hash:
        found.problem = "The rows agree by key, and yet their content hashes differ, so they are not called a match."
