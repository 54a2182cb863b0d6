"""Compares a result with a recorded output, and pairs their rows."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from tieout_engine.backends import values
from tieout_engine.tables.contents import Content
from tieout_engine.workspace import Workspace

MAX_DIFFERENCES_KEPT = 1000
FLOAT_TOLERANCE = "within 1 part in 100 billion, and never by more than 0.001"
CLOSE = "least(0.001, greatest(1e-9, 1e-11 * abs({})))"
_NEAR = "greatest(0.0100001, 1e-9 * abs({}))"


def count_differences(space: Workspace, left: str, right: str) -> tuple[int, int]:
    """Returns how many rows of each query the other lacks, counting repeats."""
    both = f"SELECT *, 1 AS _side FROM ({left}) UNION ALL SELECT *, -1 FROM ({right})"
    surplus = f"SELECT sum(_side) AS n, * EXCLUDE (_side) FROM ({both}) GROUP BY ALL"
    only_left, only_right = space.row(f"SELECT sum(greatest(n, 0)), sum(greatest(-n, 0)) FROM ({surplus})")
    return int(only_left or 0), int(only_right or 0)


@dataclass
class Pairing:
    # A table of (_row, result_row), with NULL for a row that has no match. None where each row matches its own number.
    table: str | None
    only_in_result: int = 0
    only_recorded: int = 0

    @property
    def is_complete(self) -> bool:
        return not (self.only_in_result or self.only_recorded)


class Comparison:
    """Compares a result, with columns c0, c1… and `_row`, to an output. `columns` maps the output's to the result's."""

    # SQL for `found_in`, on a row that only the result has and on one that only the output has.
    labels = "'replay'", "'recorded output'"
    assumption = f"Columns in floating point were matched {FLOAT_TOLERANCE}."

    def __init__(self, space: Workspace, result: str, output: Content, columns: Mapping[int, int]) -> None:
        self.space, self.result, self.output, self.columns = space, result, output, columns
        types = space.types(result)
        self.types = {n: (types[f"c{source}"], output.types[n]) for n, source in columns.items()}
        self.numbers = [n for n, kinds in self.types.items() if all(map(values.is_number, kinds))]
        # Only what was computed in floating point can come out a little differently.
        self.floats = [n for n in self.numbers if values.is_float(self.types[n][0])]

    @property
    def narrowed(self) -> list[int]:
        """Returns the columns that are stored with fewer decimals than they were computed with."""
        scales = ([values.exact_scale(kind) for kind in self.types[n]] for n in self.numbers)
        return [n for n, (a, b) in zip(self.numbers, scales, strict=True) if a is not None and b is not None and b < a]

    def pair(self, order: str = "") -> Pairing:
        """Matches the result's rows to the output's. With `order`, a result column, equal rows pair repeatably."""
        if not order and self._is_in_the_same_order():
            return Pairing(None)
        return self._pair(self.floats, order=order or "_row")

    def differing(self, pairing: Pairing, *, is_exact: bool = False) -> dict[int, int]:
        """Returns in how many paired rows each column differs. With `is_exact`, floating point has no tolerance."""
        ours, theirs = self._sides(self.floats, is_exact=is_exact)
        rows = f"{ours} a POSITIONAL JOIN {theirs} b"
        if pairing.table:
            rows = f"{pairing.table} p JOIN {ours} a ON a._row = p.result_row JOIN {theirs} b ON b._row = p._row"
        same = {n: self._same([n], () if is_exact else self.floats) for n in self.columns}
        counts = self.space.row(
            f"SELECT {', '.join(f'count_if({each} IS NOT TRUE)' for each in same.values())} FROM {rows}"
        )
        return {n: int(count) for n, count in zip(same, counts, strict=True) if count}

    def mismatched_columns(self) -> list[int]:
        """Returns the columns that hold other values, each taken alone. Floating point is left out."""
        exact = [n for n in self.columns if n not in self.floats]
        sums = ", ".join(["count(*)", *(f"sum(hash(v{n}))" for n in exact)])
        ours, theirs = (self.space.row(f"SELECT {sums} FROM {side}") for side in self._sides(self.floats))
        return [n for n, a, b in zip(exact, ours[1:], theirs[1:], strict=True) if a != b and ours[0] == theirs[0]]

    def is_a_near_miss(self) -> bool:
        """Returns whether the two sides agree, apart from numbers that are out by a cent at most."""
        return self._pair(self.numbers, _NEAR).is_complete

    def is_equal_apart_from(self, columns: Sequence[int]) -> bool:
        return self._pair(columns, "'infinity'::DOUBLE").is_complete

    def save_differences(self, pairing: Pairing) -> str:
        """Stores a sample of each side's unmatched rows as a file, and returns its digest."""
        sides = []
        for label, relation, own, other, columns in (
            (self.labels[0], self.result, "result_row", "_row", self.columns.values()),
            (self.labels[1], self.output.relation, "_row", "result_row", self.columns),
        ):
            shown = (
                f"CAST(c{n} AS VARCHAR) AS {values.name(self.output.names[named])}"
                for n, named in zip(columns, self.columns, strict=True)
            )
            unmatched = f"_row IN (SELECT {own} FROM {pairing.table} WHERE {other} IS NULL)"
            sides.append(
                f"(SELECT {label} AS found_in, {', '.join(shown)} FROM {relation} WHERE {unmatched} "
                f"ORDER BY ALL LIMIT {MAX_DIFFERENCES_KEPT // 2})"
            )
        draft = self.space.file(" UNION ALL ".join(sides))
        return self.space.keep(draft)

    def _tolerance(self, column: int) -> str:
        """Returns SQL for how far a column in floating point may be out, with a place for its value."""
        return CLOSE

    def _loosely(self, value: str, kind: str, *, is_exact: bool) -> str:
        """Returns SQL for a number as it is compared within a tolerance."""
        return f"CAST({value} AS DOUBLE)"

    def _sides(self, loose: Sequence[int], order: str = "", *, is_exact: bool = False) -> list[str]:
        """Returns both sides, with columns v0, v1… that can be compared, `_row`, and `_order` if it is asked for."""
        sides = []
        for side, relation in enumerate((self.result, self.output.relation)):
            columns = [f"{'_row' if side else order} AS _order"] if order else []
            for n, kinds in self.types.items():
                name = f"c{n if side else self.columns[n]}"
                if n in loose:
                    value = self._loosely(name, kinds[side], is_exact=is_exact)
                else:
                    value = values.comparable(name, kinds[side], kinds[1 - side])
                columns.append(f"{value} AS v{n}")
            sides.append(f"(SELECT {', '.join([*columns, '_row'])} FROM {relation})")
        return sides

    def _same(self, columns: Iterable[int], loose: Sequence[int], tolerance: str = "") -> str:
        def same(n: int) -> str:
            most = (tolerance or self._tolerance(n)).format(f"a.v{n}")
            is_close = f" OR (isfinite(a.v{n}) AND abs(a.v{n} - b.v{n}) <= {most})"
            return f"(a.v{n} IS NOT DISTINCT FROM b.v{n}{is_close if n in loose else ''})"

        return " AND ".join(map(same, columns)) or "TRUE"

    def _is_in_the_same_order(self) -> bool:
        """Returns whether the rows match by position. Large outputs that only filter usually do, and it is cheap."""
        ours, theirs = self._sides(self.floats)
        # A positional join has one thread, so each half of the columns gets a join of its own.
        halves = (self._same(list(self.columns)[start::2], self.floats) for start in (0, 1))
        rows = f"{ours} a POSITIONAL JOIN {theirs} b"
        counts = (f"SELECT count(*) FROM {rows} WHERE (a._row = b._row AND {same}) IS NOT TRUE" for same in halves)
        return not any(count for [count] in self.space.rows(" UNION ALL ".join(counts)))

    def _pair(self, loose: Sequence[int], tolerance: str = "", order: str = "_row") -> Pairing:
        """Pairs the rows on all their values, numbering repeats. The `loose` columns match within the tolerance."""
        exact = [f"v{n}" for n in self.columns if n not in loose]
        keys = ", ".join([*(f"v{n}" for n in loose), "_order"])
        occurrence = f"row_number() OVER (PARTITION BY {', '.join(exact) or 'NULL'} ORDER BY {keys}) AS occurrence"
        ours, theirs = (f"(SELECT *, {occurrence} FROM {side})" for side in self._sides(loose, order))
        on = values.all_same(*([f"{side}.{name}" for name in (*exact, "occurrence")] for side in "ab"))
        on += f" AND {self._same(loose, loose, tolerance)}" if loose else ""
        table = self.space.table(f"SELECT b._row, a._row AS result_row FROM {ours} a FULL JOIN {theirs} b ON {on}")
        return Pairing(
            table, *self.space.row(f"SELECT count(*) - count(_row), count(*) - count(result_row) FROM {table}")
        )
