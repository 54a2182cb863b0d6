"""Tests a hop without SQL, such as a Kafka consumer, by matching its rows on their key."""

from collections.abc import Collection, Sequence

from tieout_engine.backends import values
from tieout_engine.sql.blocks import ROWS
from tieout_engine.tables.contents import Content
from tieout_engine.tags import TagKey
from tieout_engine.text import counted, quoted
from tieout_engine.trace.weights import BackwardPass, Demand, Weights
from tieout_engine.traces import Table
from tieout_engine.units import Measure, Unit
from tieout_engine.verdicts import Check, Columns, Fault, HopProof, Status, Unproven, Verdict
from tieout_engine.workspace import Workspace, on_failure

# How OpenLineage's namespaces for topics start.
_TOPICS = ("kafka", "pubsub")


class KeyedHop:
    def __init__(self, source: Table, before: Content, target: Table, after: Content) -> None:
        assert target.hop
        self.hop, self.before, self.after = target.hop, before, after
        self.reconciliation_pk = target.reconciliation_pk
        self.found = HopProof(Verdict(Status.PROVEN))
        # For an output column: the input's column that it may be a copy of, and whether the run said that it is.
        self.carried: dict[int, int] = {}
        self.promised: set[int] = set()
        self._pair_columns()
        self.key = self._key(source, target)
        self.claims_every_row = _claims_every_row(source, target)

    def measures(self, inputs: Sequence[Sequence[Measure]]) -> list[Measure]:
        columns = range(len(self.after.names))
        return [inputs[0][self.carried[n]] if n in self.carried else Measure(Unit.UNTAGGED) for n in columns]

    def columns_behind(self, columns: set[int]) -> dict[int, set[int]]:
        """Returns the input's columns that these depend on. Call it after `test`, which finds out which are copies."""
        if made := sorted(columns - self.carried.keys()):
            raise Unproven(self._not_carried(made[0]))
        return {0: {self.carried[column] for column in (*columns, *self.key)}}

    def test(self, space: Workspace) -> None:
        with on_failure("The two snapshots could not be compared."):
            space.open_afresh([self.before.path, self.after.path])
            self.found.checks[Check.KEYS] = False
            self._check_keys_are_unique(space)
            self._match(space, self.differences)
            dropped = self._dropped_rows(space)
            paired = f"(FROM {self.matches} WHERE _row IS NOT NULL)"
            for column, count in self.altered(paired, self.found, space).items():
                note_change(self.found, self.after.names[column], count, is_promised=True)
            if dropped:
                del self.found.checks[Check.KEYS]  # it never claimed to pass
                raise Unproven(
                    f"The code leaves out {counted(dropped, 'row')} of the input, and does not say which it means to. "
                    "State its filter as a rule, and that is tested."
                )
            self.found.checks[Check.KEYS] = True
            self.found.columns = Columns({column: [(0, source)] for column, source in self.carried.items()})

    def resume(self, found: HopProof, space: Workspace) -> None:
        """Restores what `test` once found on the same evidence, in place of testing again."""
        assert found.columns
        self.found, self.carried = found, {column: source for column, [(_, source)] in found.columns.tested.items()}
        space.open_afresh([self.before.path, self.after.path])
        self._match(space)

    def follow_back(self, demand: Demand, space: Workspace, used: Collection[int] | None = None) -> BackwardPass:
        backward = BackwardPass(is_inexact=any(values.is_float(self.after.types[n]) for n in demand if n != ROWS))
        on_input: dict[int, list[Weights]] = {}
        for column, weights in demand.items():
            if column != ROWS and column not in self.carried:
                backward.stop(weights.cells(space), self._not_carried(column))
                continue
            rows = f"FROM ({weights.query}) LEFT JOIN {self.matches} USING (_row)"
            unmatched = Weights(f"SELECT cell {rows} WHERE input_row IS NULL")
            backward.fail(Check.MEMBERS, unmatched.cells(space))
            query = f"SELECT cell, input_row AS _row, weight {rows}"
            on_input.setdefault(self.carried.get(column, ROWS), []).append(weights.moved(query))
        backward.inputs[0] = {column: Weights.added_up(several).in_file(space) for column, several in on_input.items()}
        return backward

    @property
    def same_key(self) -> str:
        """Returns the condition that the input's row `a` has the key of the output's row `b`."""
        return " AND ".join(" = ".join(self.sides(column)) for column in self.key)

    @property
    def same_row(self) -> str:
        """Returns the condition that `b` has the key of `a`, and its value in each column that should be a copy."""
        copies = (n for n in self.promised - self.after.lacking if self.carried[n] not in self.before.lacking)
        return " AND ".join([self.same_key, *(" IS NOT DISTINCT FROM ".join(self.sides(n)) for n in copies)])

    @property
    def input_key(self) -> list[int]:
        return [self.carried[column] for column in self.key]

    @property
    def differences(self) -> str:
        """Returns a select list that says in which of the carried columns the rows `a` and `b` differ."""
        return ", ".join(f"{' IS DISTINCT FROM '.join(self.sides(n))} AS differs{n}" for n in self.carried)

    def key_in(self, side: int) -> list[str]:
        """Returns the key of the input's row `a` (side 0) or of the output's row `b`, as comparable values."""
        return [self.sides(column)[side] for column in self.key]

    def altered(self, joined: str, found: HopProof, space: Workspace) -> dict[int, int]:
        """Returns in how many rows each column differs that should be a copy. Any other that does is carried no more.

        `joined` has the pairs of rows, with their `differences`.
        """
        counts = space.row(f"SELECT {', '.join(f'count_if(differs{n})' for n in self.carried)} FROM {joined}")
        differing = {column: int(count) for column, count in zip(self.carried, counts, strict=True) if count}
        for column in sorted(differing.keys() - self.promised):
            note_change(found, self.after.names[column], differing.pop(column), is_promised=False)
            del self.carried[column]
        return differing

    def _match(self, space: Workspace, *compared: str) -> None:
        self.matches = space.table(
            f"SELECT {', '.join(['b._row', 'a._row AS input_row', *compared])} FROM {self.before.relation} a "
            f"FULL JOIN {self.after.relation} b ON {self.same_key}"
        )

    def _not_carried(self, column: int) -> str:
        name = quoted(self.after.names[column])
        if self.hop.link:
            return f"The line depends on {name}, which is not in every batch that was written and read."
        if self.reconciliation_pk:
            return f"Reconciliation {self.reconciliation_pk} leaves out {name}, and the line depends on it."
        return (
            f"The job makes {name} in code, and the line depends on it. "
            "Only a column carried over unchanged can be tested."
        )

    def _pair_columns(self) -> None:
        for column, name in enumerate(self.after.names):
            stated = [edge for edge in self.hop.carried if self.after.position(edge.target) == column]
            sources = {self.before.position(edge.source) if edge.input == 0 else None for edge in stated}
            sources = sources or {self.before.position(name)}
            if len(sources) == 1 and (source := sources.pop()) is not None:
                self.carried[column] = source
                if (stated or not self.hop.carried) and all(edge.is_copy for edge in stated):
                    self.promised.add(column)

    def _key(self, source: Table, target: Table) -> list[int]:
        """Returns the key's columns in the output: its own key, or else the copies of the input's."""
        declared = target.tagged(TagKey.ROW_KEY)
        key = self.after.positions(declared)
        if not declared:
            declared = source.tagged(TagKey.ROW_KEY)
            copies = {source: column for column, source in reversed(self.carried.items())}
            key = [copies[each] for each in self.before.positions(declared) if each in copies]
        if not declared:
            raise Unproven(
                "The job has no SQL and its rows have no key. State its rule, or tag the column that identifies a row "
                "`row_key`."
            )
        if len(key) != len(declared) or not self.carried.keys() >= set(key):
            raise Unproven("The job has no SQL, and its column lineage does not carry the key from input to output.")
        theirs = source.tagged(TagKey.ROW_KEY)
        if theirs and {self.carried[n] for n in key} != set(self.before.positions(theirs)):
            raise Unproven("The job has no SQL, and its input and output have different keys.")
        return key

    def sides(self, column: int) -> tuple[str, str]:
        """Returns comparable SQL for a carried column, in the input's row `a` and in the output's row `b`."""
        source = self.carried[column]
        before, after = self.before.types[source], self.after.types[column]
        return values.comparable(f"a.c{source}", before, after), values.comparable(f"b.c{column}", after, before)

    def _check_keys_are_unique(self, space: Workspace) -> None:
        for side, (alias, content, word) in enumerate((("a", self.before, "input"), ("b", self.after, "output"))):
            key = self.key_in(side)
            faulty = " OR ".join(["count(*) > 1", *(f"{part} IS NULL" for part in key)])
            if count := space.count(
                f"SELECT 1 FROM {content.relation} {alias} GROUP BY {', '.join(key)} HAVING {faulty}"
            ):
                reason = f"The {word} has {counted(count, 'key')} repeated or empty, so rows cannot be matched."
                raise Unproven(reason, status=Status.BROKEN, fault=Fault.LOGIC)

    def _dropped_rows(self, space: Workspace) -> int:
        """Returns how many rows the code leaves out. Raises Unproven if it adds any, or claims to leave out none."""
        lost, added = space.row(f"SELECT count(*) - count(_row), count(*) - count(input_row) FROM {self.matches}")
        if lost or added:
            reason = f"Matched by key, the output lacks {counted(lost, 'row')} of the input, and has {added:,} more."
            if self.hop.output_count > 1 and not added:
                raise Unproven(f"{reason} The run has other outputs, which may hold the rest.")
            if added or self.claims_every_row:
                raise Unproven(reason, status=Status.BROKEN, fault=Fault.LOGIC)
        return int(lost)


def _claims_every_row(source: Table, target: Table) -> bool:
    """Returns whether a hop says that it copies every row of its input.

    An export does, and so do complete item records, for each row that they do not explain. So does a step of a stream,
    or a run whose column lineage has copies, unless that has a filter too.
    """
    assert target.hop
    is_streamed = any(each.tag(TagKey.APPEND_ONLY) or each.namespace.startswith(_TOPICS) for each in (source, target))
    is_a_copy = is_streamed or any(edge.is_copy for edge in target.hop.carried)
    has_whole_records = target.hop.items and target.hop.items.is_said_to_be_whole
    return bool(target.reconciliation_pk or has_whole_records) or (is_a_copy and not target.hop.filters)


def note_change(found: HopProof, column: str, rows: int, *, is_promised: bool) -> None:
    """Notes that a job changes a column. Raises Unproven if its run said that the column is a copy."""
    if is_promised:
        reason = f"The job should carry {quoted(column)} over unchanged, and it differs in {counted(rows, 'row')}."
        raise Unproven(reason, status=Status.BROKEN, fault=Fault.LOGIC)
    found.notes.append(f"The job changes {quoted(column)} in {counted(rows, 'row')}.")
