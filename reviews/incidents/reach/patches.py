"""Works out what a fault changes in one snapshot: the rows to drop, to correct and to add."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from msgspec import UNSET, structs

from reviews.incidents.reach import named_rows
from reviews.incidents.reach.sources import BadSource
from tieout_engine.backends import values
from tieout_engine.backends.values import all_same, parquet
from tieout_engine.tables.contents import DERIVED, Content, open_content
from tieout_engine.tags import TagKey
from tieout_engine.text import counted, quoted
from tieout_engine.traces import Ending, Table
from tieout_engine.verdicts import Unproven
from tieout_engine.workspace import Workspace


@dataclass
class Patch:
    table: Table
    content: Content
    # For each bad row: `_row`, `is_gone`, and the value of each of `columns` as it is, c0…, and should be, n0….
    file: Path
    columns: Sequence[int]
    # Rows that the correction adds and that this snapshot lacks, and whether they are known to belong in it.
    added: Path | None = None
    is_addition_certain: bool = True
    # How many rows have a bad row's key, and other values.
    other_states: int = 0

    def __post_init__(self) -> None:
        self.drops = False
        # The columns that it changes, and those of them in which an old value is 0 or either value is missing.
        self.changed: set[int] = set()
        self.unscalable: set[int] = set()

    def summarised(self, space: Workspace) -> "Patch":
        tests = ["bool_or(is_gone)"]
        for n in self.columns:
            is_changed = f"NOT is_gone AND c{n} IS DISTINCT FROM n{n}"
            scales = f"c{n} <> 0 AND n{n} IS NOT NULL" if values.is_number(self.content.types[n]) else "FALSE"
            tests += [f"bool_or({is_changed})", f"bool_or({is_changed} AND ({scales}) IS NOT TRUE)"]
        drops, *found = space.row(f"SELECT {', '.join(tests)} FROM {parquet(self.file)}")
        self.drops = bool(drops)
        self.changed, self.unscalable = (
            {n for n, holds in zip(self.columns, found[start::2], strict=True) if holds} for start in (0, 1)
        )
        return self

    def hashes(self, space: Workspace) -> set[int]:
        """Returns a hash of each bad row's place in the snapshot, and of what becomes of it."""
        parts = [values.literal(self.table.snapshot), "_row", "is_gone", *(f"n{n}" for n in self.columns)]
        return {each for (each,) in space.rows(f"SELECT hash({', '.join(parts)}) FROM {parquet(self.file)}")}

    def applied(self, space: Workspace, *, corrects: bool = True, adds: bool = True) -> Table:
        """Returns the table as a source whose snapshot is as it should have been."""
        content = self.content
        space.open_afresh([content.path])
        rows = _patched(content, f"(FROM {parquet(self.file)} WHERE {corrects})", self.columns)
        if self.added and adds:
            rows += f" UNION ALL BY NAME FROM {parquet(self.added)}"
        named = ", ".join(f"c{n} AS {values.name(name)}" for n, name in enumerate(content.names))
        snapshot = DERIVED + space.keep(space.file(f"SELECT {named} FROM ({rows}) ORDER BY _row NULLS LAST"))
        ending = self.table.ending or Ending.UNCONFIRMED
        return structs.replace(
            self.table, snapshot=snapshot, hop=None, ending=ending, reconciliation_pk=None, batches=UNSET
        )


def patch_for(source: BadSource, table: Table, used: Collection[int] | None, space: Workspace) -> Patch:
    """Returns the fault as it bears on the `used` columns of a snapshot. Raises Unproven if that is not known.

    Rows are compared only in those columns, so that a time of loading does not tell two copies of a row apart. None
    means that any column may be used.
    """
    content, is_sure = open_content(table, space), used is not None
    used = range(len(content.names)) if used is None else used
    if source.fault.wrong:
        return _Comparison(source, table, content, used, space).patch(is_sure=is_sure)
    space.open_afresh([content.path])
    named_rows.require_same_padding(source, content, space)
    patch = Patch(table, content, *_of_named_rows(source, content, space)).summarised(space)
    if patch.changed.intersection(used) and named_rows.differs_by_period(source):
        raise Unproven(
            "A row has had more than one wrong value, as a balance would. "
            "Name the snapshot in which it is wrong, or put the wrong value in the filter."
        )
    return patch


def _of_named_rows(source: BadSource, content: Content, space: Workspace) -> tuple[Path, list[int]]:
    right = named_rows.right_values(source.fault, content)
    columns = "".join(f", c{n}, {value} AS n{n}" for n, value in right.items())
    query = f"SELECT _row, {not right} AS is_gone{columns} FROM ({named_rows.rows_named(source, content)})"
    return space.file(query), list(right)


def _patched(content: Content, patch: str, columns: Collection[int]) -> str:
    """Returns a query of the rows, as `content.relation` has them, once the patch is applied."""
    listed = (
        f"CASE WHEN p._row IS NULL THEN t.c{n} ELSE p.n{n} END AS c{n}" if n in columns else f"t.c{n}"
        for n in range(len(content.names))
    )
    joined = f"{content.relation} t LEFT JOIN {patch} p ON t._row = p._row"
    return f"SELECT t._row, {', '.join(listed)} FROM {joined} WHERE p.is_gone IS NOT TRUE"


class _Comparison:
    """Finds how the wrong snapshot differs from the right one, and then looks for its old rows in a filing's.

    Its queries number the columns as the filing's snapshot does, and have them in its types.
    """

    def __init__(
        self, source: BadSource, table: Table, content: Content, used: Collection[int], space: Workspace
    ) -> None:
        self.source, self.table, self.content, self.space = source, table, content, space
        self.is_the_wrong_one = table.snapshot == source.fault.wrong
        self.wrong = open_content(source.table, space)
        self.right = open_content(source.corrected, space) if source.fault.corrected else self.wrong
        self.key = named_rows.positions(source.key, content)
        shared = {n for n in used if self.wrong.position(content.names[n]) is not None}
        # The used columns that the wrong snapshot lacks.
        self.unshared = sorted(set(used) - shared)
        self.columns = sorted({*shared, *self.key}) or [0]

    def patch(self, *, is_sure: bool) -> Patch:
        space, content, name = self.space, self.content, quoted(self.table.name)
        space.open_afresh([content.path, self.wrong.path, self.right.path])
        right = self.right.relation
        if not self.source.fault.corrected:
            named, columns = _of_named_rows(self.source, self.wrong, space)
            right = f"({_patched(self.wrong, parquet(named), columns)})"
        self._refuse_renamed_columns(right)
        errata = space.table(self._errata(right))
        found = space.table(self._found(errata))
        listed = ", ".join(f"c{n}, n{n}" for n in self.columns)
        # Of several equal rows, the correction may drop or change only some.
        ranked = "row_number() OVER (PARTITION BY id ORDER BY is_same DESC, _row) = nth"
        file = space.file(f"SELECT _row, is_gone, has_key, {listed} FROM {found} WHERE is_bad QUALIFY {ranked}")
        patch = Patch(self.table, content, file, self.columns, is_addition_certain=self.is_the_wrong_one)

        is_other = f"NOT is_bad AND NOT is_right AND _row NOT IN (SELECT _row FROM {parquet(file)})"
        is_near = f"is_near AND id NOT IN (SELECT id FROM {found} WHERE is_bad)"
        counts = f"SELECT count(DISTINCT _row), count(DISTINCT _row) FILTER ({is_near}) FROM {found} WHERE {is_other}"
        patch.other_states, near = space.row(counts)
        # An amendment speaks only of its own period. A person who names an error may mean that it lasted.
        if near and not (is_sure and self.source.fault.ignores_new_rows):
            raise Unproven(
                f"{counted(near, 'row')} of {name} may be bad, with a bad row's key and only some of its values. "
                "To correct a row in every period, name it by its key and name no snapshot."
            )
        counts = f"SELECT count(*) > count(DISTINCT _row), bool_or(NOT has_key) FROM {parquet(file)}"
        is_ambiguous, lacks_key = space.row(counts)
        is_rewritten = self.source.fault.ignores_new_rows and space.count(f"FROM {errata} WHERE is_new AND NOT has_key")
        if is_ambiguous or (lacks_key and (is_rewritten or not self.is_the_wrong_one)):
            raise Unproven(f"{name} has rows like the bad ones, and no key that tells which is which.")
        if not self.source.fault.ignores_new_rows:
            patch.added = self._missing(errata)
        return patch.summarised(space)

    def _refuse_renamed_columns(self, right: str) -> None:
        """Raises Unproven if a bad value is in the filing's snapshot under another column's name."""
        content, wrong = self.content, self.wrong

        def listed(side: Content, relation: str, column: int) -> str:
            columns = [*named_rows.positions(self.source.key, side), column]
            return f"SELECT {named_rows.as_text(columns, side)} FROM {relation}"

        lost = (n for n, name in enumerate(wrong.names) if content.position(name) is None)
        for old, new in product(lost, self.unshared):
            names = wrong.names[old], content.names[new]
            for theirs in (n for n in map(self.right.position, names) if n is not None):
                bad = f"{listed(wrong, wrong.relation, old)} EXCEPT {listed(self.right, right, theirs)}"
                if self.space.count(f"({bad}) INTERSECT {listed(content, content.relation, new)}"):
                    raise Unproven(
                        f"{quoted(names[0])} may have been renamed {quoted(names[1])}, which has bad values."
                    )

    def _errata(self, right: str) -> str:
        """Returns a query of the rows that differ: c0… as they were, and n0… as they should be."""
        names, wrong = ", ".join(f"c{n}" for n in self.columns), self.wrong
        both = f"{self._side(wrong, wrong.relation, 1)} UNION ALL {self._side(self.right, right, 0)}"
        counts = "CAST(sum(is_old) AS BIGINT) AS had, count(*) - had AS has"
        differing = self.space.table(f"SELECT {names}, {counts} FROM ({both}) GROUP BY {names} HAVING had <> has")
        key = ", ".join(f"c{n}" for n in self.key) or "TRUE"
        has_key = " AND ".join(f"c{n} IS NOT NULL" for n in self.key) or "FALSE"
        old, new = (
            f"(SELECT *, {has_key} AS has_key, row_number() OVER (PARTITION BY {key} ORDER BY {names}, nth) AS place "
            f"FROM (SELECT {names}, unnest(range({fewer} + 1, {more} + 1)) AS nth FROM {differing}))"
            for fewer, more in (("has", "had"), ("had", "has"))
        )
        paired = " AND ".join(["a.place = b.place", "a.has_key", *(f"a.c{n} = b.c{n}" for n in self.key)])
        return (
            "SELECT row_number() OVER () AS id, a.nth, a.nth IS NULL AS is_new, b.nth IS NULL AS is_gone, "
            f"coalesce(a.has_key, b.has_key) AS has_key, {', '.join(f'a.c{n}, b.c{n} AS n{n}' for n in self.columns)} "
            f"FROM {old} a FULL JOIN {new} b ON {paired}"
        )

    def _side(self, side: Content, relation: str, is_old: int) -> str:
        theirs = named_rows.positions([self.content.names[n] for n in self.columns], side)
        columns = (
            f"{named_rows.converted(f's.c{their}', side.types[their], self.content.types[n])} AS c{n}"
            for n, their in zip(self.columns, theirs, strict=True)
        )
        return f"SELECT {', '.join(columns)}, {is_old} AS is_old FROM {relation} s"

    def _found(self, errata: str) -> str:
        """Returns a query of the filing's rows that have the key of a changed or dropped one, and how they compare.

        A changed row is bad if what changed is still as it was, or has been put right only in part. A status or a zero
        can be right in one period and wrong in the next, so the rest has to match, unless an amount shows the error.
        """
        compared = [n for n in self.columns if n not in self.key]
        was, will, kept = (
            {n: all_same([f"{one}{n}"], [f"{other}{n}"]) for n in self.columns}
            for one, other in (("t.c", "e.c"), ("t.c", "e.n"), ("e.c", "e.n"))
        )
        stale = {n: f"(NOT ({kept[n]}) AND {was[n]})" for n in compared}
        amounts = [n for n in self.content.positions(self.table.tagged(TagKey.AMOUNT)) if n in compared]
        is_stale = _any(stale.values())
        is_known = _all(f"{kept[n]} OR {was[n]} OR {will[n]}" for n in compared)
        is_otherwise_same = _all(f"NOT ({kept[n]}) OR {was[n]}" for n in compared)
        has_wrong_amount = _any(f"{stale[n]} AND coalesce(TRY_CAST(t.c{n} AS DOUBLE), 0) <> 0" for n in amounts)
        patched = (f"t.c{n}, if({kept[n] if n in compared else 'TRUE'}, t.c{n}, e.n{n}) AS n{n}" for n in self.columns)
        identity = self.key or self.columns
        joined = all_same(
            *([named_rows.unpadded(f"{side}.c{n}", self.content.types[n]) for n in identity] for side in "te")
        )
        is_exact = _all(was[n] for n in identity)
        is_changed = f"{is_stale} AND {is_known} AND ({is_otherwise_same} OR {has_wrong_amount})"
        return f"""
            SELECT t._row, id, nth, is_gone, has_key, {", ".join(patched)}, {_all(was[n] for n in compared)} AS is_same,
                   if(is_gone, is_same, {is_changed}) AS is_bad,
                   if(is_gone, {_all(was[n] for n in amounts)}, {is_stale}) AS is_near,
                   NOT is_gone AND {_all(f"{kept[n]} OR {will[n]}" for n in compared)} AS is_right
            FROM {self.content.relation} t JOIN (FROM {errata} WHERE NOT is_new) e ON {joined}
            QUALIFY {is_exact} OR NOT bool_or({is_exact}) OVER (PARTITION BY id)"""

    def _missing(self, errata: str) -> Path | None:
        """Returns a file of the added rows that the filing's snapshot lacks, if there are any."""
        rows = f"SELECT {', '.join(f'n{n} AS c{n}' for n in self.columns)} FROM {errata} WHERE is_new"
        if not self.is_the_wrong_one:
            held = all_same(*([f"{side}.c{n}" for n in self.key or self.columns] for side in "te"))
            rows = f"FROM ({rows}) e ANTI JOIN {self.content.relation} t ON {held}"
        if not self.space.count(rows) or self.table.snapshot == self.source.fault.corrected:
            return None
        if self.unshared:
            raise Unproven("The correction adds rows, and lacks a column that the filing uses.")
        return self.space.file(f"FROM ({rows}) ORDER BY ALL")


def _all(tests: Iterable[str]) -> str:
    return f"({' AND '.join(f'({each})' for each in tests) or 'TRUE'})"


def _any(tests: Iterable[str]) -> str:
    return f"({' OR '.join(f'({each})' for each in tests) or 'FALSE'})"
