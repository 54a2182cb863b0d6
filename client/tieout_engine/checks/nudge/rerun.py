"""Runs a hop's SQL on nudged inputs, and measures how far each cell has moved from its recorded value."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import NamedTuple

from tieout_engine.backends import values
from tieout_engine.checks.nudge.claims import Claim, InputColumn, NudgeInput
from tieout_engine.checks.nudge.rewrites import SCALE, Rewritten, unnudge_macro
from tieout_engine.digests import digest_of
from tieout_engine.workspace import Workspace

# SQL that names this many tables gets its inputs nudged once, since each mention of a view takes memory of its own.
_MANY_TABLES = 200


class Moves(NamedTuple):
    # By cell. One is left out if a row of it is no longer in the result.
    distances: dict[int, float]
    row_count: int


class Prediction(NamedTuple):
    distance: float = 0
    # The sum of the squares of its weights, and the number of its rows.
    squares: float = 0
    rows: int = 0

    @property
    def usual_weight(self) -> float:
        return math.sqrt(self.squares / max(self.rows, 1))


Predictions = dict[int, Prediction]  # by cell


@dataclass(frozen=True)
class Rerun:
    """Reruns the SQL for claims that share their amounts. A claim that is no sum has only its other rows nudged."""

    subject: NudgeInput
    claims: Sequence[Claim]
    rewritten: Rewritten
    wide: str
    # No amount moves by more than 10 ** -size, and comparisons see `decimals` of it.
    size: int
    decimals: int
    space: Workspace

    def moves(self, direction: int, *, by_value: bool = False) -> Moves:
        """Returns how far each cell moves for a `direction` of 1, -1 or 0. `by_value` moves equal amounts alike."""
        subject, space = self.subject, self.space
        space.rows(unnudge_macro(self.decimals))
        inputs = [self._nudged(number, direction, by_value) for number in range(len(subject.inputs))]
        kept_inputs = [space.table(f"FROM {each}") for each in inputs] if self.rewritten.tables > _MANY_TABLES else []
        output_columns = [
            (name, self.wide if self._is_widened(name, kind) or n in subject.output_weights else kind)
            for n, (name, kind) in enumerate(zip(subject.output.names, subject.output.types, strict=True))
        ]
        table, kept = space.new_name(), ", ".join(f"#{at + 1} AS c{n}" for n, at in subject.filled_by.items())
        replace(subject.script, sql=self.rewritten.sql).run(
            space.backend, kept_inputs or inputs, output_columns, into=table, columns=kept
        )
        by_position, by_labels = self._pairings(table)
        distances = self._distances(by_position)
        if len(distances) < len(self.claims):
            distances = self._distances(space.table(by_labels))
        moves = Moves(distances, space.count(f"FROM {table}"))
        for each in (table, *kept_inputs):
            space.rows(f"DROP TABLE {each}")
        return moves

    def predicted(self, *, by_value: bool = False) -> Predictions:
        found = {claim.cell: Prediction() for claim in self.claims}
        for column in sorted(self.claims[0].amounts & self.subject.input_weights.keys()):
            rows = f"({self._of_claims(self.subject.input_weights[column])})"
            if by_value:
                rows += f" JOIN {self.subject.inputs[column[0]].relation} USING (_row)"
            steps = self._steps(column, "_row", f"c{column[1]}", by_value)
            for cell, total, squares, count in self.space.rows(
                f"SELECT cell, sum(w * steps), sum(w * w), count(*) "
                f"FROM (SELECT cell, CAST(weight AS DOUBLE) AS w, {steps} AS steps FROM {rows}) GROUP BY cell"
            ):
                distance = (total or 0) * 10.0 ** -(self.size + 6) if self.claims[0].is_sum else 0
                old = found[cell]
                found[cell] = Prediction(old.distance + distance, old.squares + squares, old.rows + count)
        return found

    def _of_claims(self, weights: str) -> str:
        return f"FROM ({weights}) WHERE {values.is_among('cell', [claim.cell for claim in self.claims])}"

    def _steps(self, column: InputColumn, row: str, value: str, by_value: bool) -> str:
        """Returns SQL for a row's nudge in millionths: never small, of either sign, and seeded by the snapshots."""
        salt = int(digest_of(self.subject.seed, None if by_value else column)[:15], 16)
        number = f"TRY_CAST({value} AS DOUBLE)"
        drawn = f"hash(xor({f'hash(abs({number}))' if by_value else f'CAST({row} AS UBIGINT)'}, {salt}::UBIGINT))"
        size = f"(200000 + CAST({drawn} % 799999 AS INTEGER))"
        # Opposite amounts move in opposite ways, so that they still cancel.
        return f"{size} * sign({number})" if by_value else f"{size} * (1 - 2 * CAST({drawn} >> 63 AS INTEGER))"

    def _nudged(self, number: int, direction: int, by_value: bool) -> str:
        content, claim = self.subject.inputs[number], self.claims[0]
        is_written = any(
            number == index and name in self.subject.script.changed for name, index in self.subject.script.read
        )
        columns = []
        for n, (name, kind) in enumerate(zip(content.names, content.types, strict=True)):
            value = content.value(n)
            if (number, n) in claim.amounts:
                steps = self._steps((number, n), "file_row_number", value, by_value)
                if not claim.is_sum and (weights := self.subject.input_weights.get((number, n))):
                    steps = f"if({self._is_listed(number, n, weights, by_value)}, 0, {steps})"
                step = format(direction * Decimal(10) ** -(self.size + 6), "f")
                value = self._moved(value, kind, f"CAST({steps} AS DECIMAL(7, 0)) * {step}")
            elif is_written and self._is_widened(name, kind):
                value = f"CAST({value} AS {self.wide})"
            columns.append(f"{value} AS {values.name(name)}")
        return content.select(columns)

    def _is_listed(self, number: int, column: int, weights: str, by_value: bool) -> str:
        content, listed = self.subject.inputs[number], f"({self._of_claims(weights)})"
        if by_value:
            amounts = f"SELECT c{column} FROM {listed} JOIN {content.relation} USING (_row)"
            return f"{values.name(content.names[column])} IN ({amounts})"
        return f"file_row_number IN (SELECT _row FROM {listed})"

    def _moved(self, value: str, kind: str, nudge: str) -> str:
        if kind == "VARCHAR":
            return f"coalesce(CAST(TRY_CAST({value} AS {self.wide}) + {nudge} AS VARCHAR), {value})"
        if kind == "FLOAT":  # by way of text, as its contribution is read
            return f"CAST(CAST({value} AS VARCHAR) AS DOUBLE) + {nudge}"
        if kind == "DOUBLE" or self.wide == "DOUBLE":
            return f"CAST({value} AS DOUBLE) + {nudge}"
        scale = max(SCALE, values.exact_scale(kind) or 0)
        return f"CAST({value} AS DECIMAL({min(38, values.whole_digits(kind) + scale + 1)}, {scale})) + {nudge}"

    def _is_widened(self, name: str, kind: str) -> bool:
        """Returns whether a column that the SQL writes needs a wider type, since its own would round the nudge away."""
        return kind.startswith("DECIMAL") or (values.is_number(kind) and name.lower() in self.rewritten.names)

    def _pairings(self, table: str) -> tuple[str, str]:
        """Returns two ways to pair the result with the recorded output, as queries of `_row` and each distance."""
        output, types = self.subject.output, self.space.types(table)
        labels, moving = [], []
        for n in self.subject.filled_by:
            ours, theirs = types[f"c{n}"], output.types[n]
            if n in self.subject.output_weights or values.is_float(ours) or (values.exact_scale(ours) or 0) >= SCALE:
                moving.append(n)
            elif ours != "VARCHAR" or output.names[n].lower() not in self.rewritten.names:
                labels.append((values.comparable(f"a.c{n}", ours, theirs), values.comparable(f"b.c{n}", theirs, ours)))
        same = values.all_same(*([each[side] for each in labels] for side in (0, 1)))
        distances = {n: _distance(n, types[f"c{n}"], output.types[n]) for n in self.subject.output_weights}
        # A row in its old place differs by its nudge and its rounding, and by no more.
        near = (f"CASE WHEN {same} AND abs({each}) < 0.0051 THEN {each} END AS d{n}" for n, each in distances.items())
        by_position = f"(SELECT b._row, {', '.join(near)} FROM {table} a POSITIONAL JOIN {output.relation} b)"

        def numbered(relation: str, side: int) -> str:
            alias, partition = "ab"[side], ", ".join(each[side] for each in labels) or "NULL"
            order = ", ".join(f"round(TRY_CAST(c{n} AS DOUBLE) + 0.0000137, {self.decimals})" for n in moving)
            order += ", _row" if side else ""
            number = f"row_number() OVER (PARTITION BY {partition} ORDER BY {order}) AS occurrence"
            return f"(SELECT *, {number} FROM {relation} {alias}) {alias}"

        listed = ", ".join(f"{each} AS d{n}" for n, each in distances.items())
        both = f"{numbered(table, 0)} JOIN {numbered(output.relation, 1)} ON {same} AND a.occurrence = b.occurrence"
        return by_position, f"SELECT b._row, {listed} FROM {both}"

    def _distances(self, paired: str) -> dict[int, float]:
        # Where the cell is no sum, any weights will do that keep one row's move from cancelling another's.
        weight = "CAST(weight AS DOUBLE)" if self.claims[0].is_sum else "1 + hash(_row) % 1000 / 1000"
        moved = " UNION ALL ".join(
            f"SELECT cell, ({weight}) * d{n} AS moved FROM ({self._of_claims(weights)}) LEFT JOIN {paired} USING (_row)"
            for n, weights in self.subject.output_weights.items()
        )
        rows_found = self.space.rows(
            f"SELECT cell, fsum(moved) FROM ({moved}) GROUP BY cell HAVING count(moved) = count(*)"
        )
        return {int(cell): float(distance) for cell, distance in rows_found}


def _distance(column: int, ours: str, theirs: str) -> str:
    """Returns SQL for how far a value moved. Decimals are subtracted exactly, since a double would lose the nudge."""
    a, b = f"a.c{column}", f"b.c{column}"
    if values.is_number(ours) and values.is_number(theirs):
        is_exact = not (values.is_float(ours) or values.is_float(theirs))
        return f"CAST({a} - {b} AS DOUBLE)" if is_exact else f"(CAST({a} AS DOUBLE) - CAST({b} AS DOUBLE))"
    as_numbers = " - ".join(f"TRY_CAST(CAST({each} AS VARCHAR) AS DECIMAL(38, {SCALE}))" for each in (a, b))
    return f"coalesce(CAST({as_numbers} AS DOUBLE), CASE WHEN CAST({a} AS VARCHAR) = CAST({b} AS VARCHAR) THEN 0 END)"
