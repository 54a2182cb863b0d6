"""Tests a hop by running its SQL again, and takes weights back across it."""

from collections.abc import Mapping, Sequence

from lineage_app.common.text import counted, quoted
from lineage_app.graph.traces import Table
from lineage_app.rows import values
from lineage_app.rows.backward import follow_back
from lineage_app.rows.contents import Content
from lineage_app.rows.forward import Evaluation, Ties, column_list
from lineage_app.rows.replay import Replay
from lineage_app.rows.verdicts import Check, Fault, Status, Unproven
from lineage_app.rows.weights import Demand, Passage, Weights
from lineage_app.rows.workspace import Workspace, on_failure

_UNTRACEABLE = "Tieout could not take the SQL apart to follow its rows."


class SqlHop:
    def __init__(self, table: Table, names: Sequence[str], inputs: Sequence[Content], output: Content) -> None:
        """Raises Declined for SQL that is beyond tracing."""
        assert table.hop
        if table.hop.output_count != 1:
            raise Unproven("The run has one query and several outputs, so there is no telling which it fills.")
        self.inputs, self.output = inputs, output
        self.replay = Replay(table.hop, names, inputs, table.name)
        self.plan = self.replay.plan
        self.checks: dict[Check, bool] = {}
        self.notes = list(self.replay.translation.notes)
        # For each of the output's columns, the query's column that fills it.
        self.filled_by = _lined_up(output, self.plan.result.columns)

    def carry_amounts(self, tagged: Mapping[int, set[int]]) -> set[int]:
        self.amounts = self.plan.amount_columns(tagged)
        return {column for column, source in enumerate(self.filled_by) if source in self.amounts[self.plan.result]}

    def columns_behind(self, columns: set[int]) -> dict[int, set[int]]:
        return self.plan.columns_behind({self.filled_by[column] for column in columns})

    def test(self, space: Workspace) -> None:
        with on_failure("The SQL could not be run again on its snapshots." + self._hint()):
            replayed = self._replay(space)
        with on_failure(_UNTRACEABLE):
            self.forward = Evaluation(self.plan, self.inputs, space)
            self._check_ties(space)
            self._check_output(space, replayed)
            self.matches = self._match_rows(space)

    def follow_back(self, demand: Demand, space: Workspace) -> Passage:
        on_result = {
            self.filled_by[column]: Weights(
                f"SELECT cell, result_row AS _row, weight FROM ({weights.query}) JOIN {self.matches} USING (_row)",
                weights.scale,
            )
            for column, weights in demand.items()
        }
        return follow_back(self.forward, on_result, self.amounts)

    def _replay(self, space: Workspace) -> str:
        table = self.replay.run(space, [self.output.path])
        names = list(space.types(table))
        if len(names) != len(self.filled_by):
            raise Unproven(_UNTRACEABLE)
        return f"(SELECT {', '.join(f'{values.name(name)} AS c{n}' for n, name in enumerate(names))} FROM {table})"

    def _check_ties(self, space: Workspace) -> None:
        columns = f"{column_list(self.plan.result)}, _origin"
        for ties in (Ties.DESCENDING, Ties.ALIKE) if self.plan.can_tie else ():
            other = Evaluation(self.plan, self.inputs, space, ties, reusing=self.forward)
            if any(_differences(space, *(f"SELECT {columns} FROM {each.result}" for each in (self.forward, other)))):
                self.checks[Check.TIES] = False
                raise Unproven(
                    "A tie in a ranking or a limit chose the rows. Add a unique column to its ORDER BY.",
                    fault=Fault.NONDETERMINISM,
                )
        self.checks[Check.TIES] = True

    def _check_output(self, space: Workspace, replayed: str) -> None:
        types = space.types(replayed)
        every_column = range(len(self.filled_by))
        missing, extra = _differences(space, *self._side_by_side(replayed, types, every_column))
        self.checks[Check.OUTPUT] = not (missing or extra)
        if self.checks[Check.OUTPUT]:
            return
        mismatch = (
            f"Run again, the SQL does not give the recorded output: {counted(missing, 'row')} of the replay "
            f"and {counted(extra, 'row')} of the recorded output have no match."
        )
        if any(content.is_untyped for content in self.inputs):
            raise Unproven(mismatch + self._hint())
        exact = [n for n in every_column if not _may_lose_digits(types[f"c{self.filled_by[n]}"], self.output.types[n])]
        if len(exact) < len(every_column) and not any(_differences(space, *self._side_by_side(replayed, types, exact))):
            raise Unproven(
                f"{mismatch} They differ only in columns that are floating point or stored with fewer decimals."
            )
        if doubt := self.replay.translation.doubt:
            raise Unproven(f"{mismatch} {doubt}")
        raise Unproven(mismatch, status=Status.BROKEN, fault=Fault.LOGIC)

    def _side_by_side(
        self, result: str, types: Mapping[str, str], columns: Sequence[int], *, also: str = "0 AS anything"
    ) -> tuple[str, str]:
        """Queries on a result and on the recorded output, whose columns v0, v1… can be compared."""
        ours, theirs = [also], [also]
        for number, column in enumerate(columns):
            name, kind = f"c{self.filled_by[column]}", self.output.types[column]
            ours.append(f"{values.comparable(name, types[name], kind)} AS v{number}")
            theirs.append(f"{values.comparable(f'c{column}', kind, types[name])} AS v{number}")
        return f"SELECT {', '.join(ours)} FROM {result}", f"SELECT {', '.join(theirs)} FROM {self.output.relation}"

    def _match_rows(self, space: Workspace) -> str:
        """Pairs each recorded row with an evaluated one that is equal in every column."""
        columns = range(len(self.filled_by))
        sides = self._side_by_side(self.forward.result, space.types(self.forward.result), columns, also="_row")
        names = [f"v{number}" for number in columns]
        occurrence = f"row_number() OVER (PARTITION BY {', '.join(names)} ORDER BY _row) AS occurrence"
        ours, theirs = (f"(SELECT *, {occurrence} FROM ({side}))" for side in sides)
        same = values.all_same(*([f"{side}.{name}" for name in (*names, "occurrence")] for side in "ab"))
        matches = space.table(f"SELECT b._row, a._row AS result_row FROM {ours} a FULL JOIN {theirs} b ON {same}")
        if space.count(f"FROM {matches} WHERE _row IS NULL OR result_row IS NULL"):
            raise Unproven(f"{_UNTRACEABLE} Evaluated step by step, it gives other rows than it does whole.")
        return matches

    def _hint(self) -> str:
        if any(content.is_untyped for content in self.inputs):
            return " A CSV input has no declared types and was read as text; send its schema."
        return ""


def _lined_up(output: Content, columns: list[str]) -> list[int]:
    """By name, or else by position, as an INSERT would, so long as no shared name says otherwise."""
    positions = [output.position(name) for name in columns]
    if len(columns) == len(output.names):
        if set(positions) == set(range(len(columns))):
            return [positions.index(column) for column in range(len(columns))]
        if all(position in (None, n) or columns.count(columns[n]) > 1 for n, position in enumerate(positions)):
            return list(range(len(columns)))
    odd = [name for n, name in enumerate(output.names) if n not in positions]
    odd += [name for name, position in zip(columns, positions, strict=True) if position is None]
    listed = f": {', '.join(map(quoted, odd[:5]))}" if odd else ""
    raise Unproven(f"The SQL and the recorded output do not have the same columns{listed}.")


def _may_lose_digits(computed: str, stored: str) -> bool:
    if values.is_float(computed) or values.is_float(stored):
        return True
    scales = values.exact_scale(computed), values.exact_scale(stored)
    return scales[0] is not None and scales[1] is not None and scales[1] < scales[0]


def _differences(space: Workspace, left: str, right: str) -> tuple[int, int]:
    """How many rows of each side the other lacks, counting repeats."""
    both = f"SELECT *, 1 AS _side FROM ({left}) UNION ALL SELECT *, -1 FROM ({right})"
    surplus = f"SELECT sum(_side) AS n, * EXCLUDE (_side) FROM ({both}) GROUP BY ALL"
    only_left, only_right = space.row(f"SELECT sum(greatest(n, 0)), sum(greatest(-n, 0)) FROM ({surplus})")
    return int(only_left or 0), int(only_right or 0)
