"""Works out from item records which input rows went into each output row, and what became of the others.

The records are the pipeline's word. They count only if they account for every row of every snapshot, once.
"""

from collections.abc import Container, Iterable, Sequence
from typing import NamedTuple

from tieout_engine.backends import values
from tieout_engine.checks.keys import key_columns
from tieout_engine.item_outcomes import Outcome
from tieout_engine.tables import item_records
from tieout_engine.tables.contents import Content
from tieout_engine.text import counted, quoted
from tieout_engine.traces import ItemRecords, Table
from tieout_engine.verdicts import Fault, Status, Unproven
from tieout_engine.workspace import Workspace

_LOST = (Outcome.ERROR, Outcome.DROPPED_BY_BACKPRESSURE)
_SETTLED = (Outcome.CONSUMED_WITHOUT_EMISSION, Outcome.FILTERED_OUT, Outcome.DEAD_LETTERED)


class HopSide(NamedTuple):
    table: Table
    content: Content

    @property
    def keyed(self) -> str:
        """Returns a relation of each row's number, and its key in the form of a correlation id."""
        if not (columns := key_columns(self.table, self.content)):
            raise Unproven(f"Tag the column of {quoted(self.table.name)} that identifies a row `row_key`.")
        key = " || '|' || ".join(f"CAST(c{column} AS VARCHAR)" for column in columns)
        return f"(SELECT _row, {key} AS key FROM {self.content.relation})"


class Routes:
    """Maps output rows to input rows. `table` has (_row, input, input_row), once for each route between the two."""

    def __init__(
        self, records: ItemRecords, inputs: list[HopSide], output: HopSide, space: Workspace, *, is_tested: bool = False
    ) -> None:
        """Raises Unproven unless the records account for every row. With `is_tested`, they are known to."""
        self.records, self.space, self.is_tested = records, space, is_tested
        self.notes: list[str] = []
        sources, sinks = self._match_nodes(inputs, output)
        paths = item_records.as_parquet_files(records.files, space)
        files = [*paths, *(side.content.path for side in (*inputs, output))]
        space.open_afresh(files)
        columns = "origin, id, node, source, outcome, is_terminal, is_truncated, is_guessed, parents, parent_origins"
        self.all = space.table(f"SELECT {columns}, output_key FROM {item_records.relation(paths, records.pipeline_id)}")
        # An item's later records may repeat its contributors.
        made = f"SELECT DISTINCT origin, id, parent_origins, parents FROM {self.all} WHERE len(parents) > 0"
        self.births = space.table(
            "SELECT * FROM (SELECT origin, id, unnest(parent_origins) AS parent_origin, unnest(parents) AS parent "
            f"FROM ({made})) WHERE (origin, id) <> (parent_origin, parent)"
        )
        if not is_tested:
            self._check_every_item_ends()
            self._check_every_input_is_read(inputs, sources)
        leaves = [self._rows_read(number, inputs[number], nodes) for number, nodes in sources.items()]
        self.leaves = space.table(" UNION ALL ".join(leaves))
        self.table = self._follow(self._rows_written(output, sinks))
        if not is_tested:
            self._note_fates(sinks)

    def left_out(self, index: int) -> str:
        """Returns a relation of (_row, condition): an input's rows that are in no output row, and where they ended."""
        unused = f"SELECT input_row, origin, id FROM {self.leaves} ANTI JOIN {self.table} USING (input, input_row)"
        became = (
            f"WITH RECURSIVE became AS ({unused} WHERE input = {index} UNION SELECT input_row, b.origin, b.id "
            f"FROM became JOIN {self.births} b ON (parent_origin, parent) = (became.origin, became.id)) FROM became"
        )
        labels = " ".join(f"WHEN {each.value} THEN {values.literal(each.label)}" for each in _SETTLED)
        return (
            f"(SELECT input_row AS _row, min(CASE outcome {labels} END || ' at “' || node || '”') AS condition "
            f"FROM ({became}) JOIN {self.all} USING (origin, id) WHERE is_terminal GROUP BY input_row)"
        )

    def _match_nodes(self, inputs: Sequence[HopSide], output: HopSide) -> tuple[dict[int, list[str]], list[str]]:
        """Matches sources to inputs, and sinks to the output: by `dataset`, by their own name, or as the only one."""
        sources: dict[int, list[str]] = {}
        for node, name in self.records.sources.items():
            found = [number for number, side in enumerate(inputs) if side.table.is_named(name or node)]
            found = found or ([0] if not name and len(inputs) == len(self.records.sources) == 1 else [])
            if len(found) != 1:
                raise Unproven(
                    f"The pipeline's source {quoted(node)} is not one of the run's inputs. Give its `dataset`."
                )
            sources.setdefault(found[0], []).append(node)
        assert output.table.hop
        sinks = [node for node, name in self.records.sinks.items() if output.table.is_named(name or node)]
        if not sinks and output.table.hop.output_count == 1 and list(self.records.sinks.values()) == [""]:
            sinks = list(self.records.sinks)
        if not (sources and sinks):
            raise Unproven(
                f"No sink of the pipeline is known to write {quoted(output.table.name)}. Give its `dataset`."
            )
        return sources, sinks

    def _check_every_item_ends(self) -> None:
        def refuse(query: str, what: str) -> None:
            if count := self.space.count(f"SELECT DISTINCT * FROM ({query})"):
                raise Unproven(f"In the item records, {what.format(counted(count, 'item'))}.")

        items = f"SELECT origin, id FROM {self.all}"
        refuse(f"{items} WHERE is_truncated OR is_guessed", "the route of {} is guessed or cut short")
        refuse(f"{items} GROUP BY ALL HAVING NOT bool_or(is_terminal)", "there is no end for {}")
        refuse(f"{items} WHERE is_terminal AND outcome IN {_listed(_LOST)}", "{} failed or got dropped on the way")
        refuse(
            f"{items} WHERE len(parents) > 0 GROUP BY origin, id, node "
            "HAVING count(DISTINCT (parent_origins, parents)) > 1",
            "the id of {} is another's too. Give its node a `key` that is unique, or none",
        )
        parents = f"SELECT parent_origin, parent FROM {self.births}"
        settled = (
            f"WITH RECURSIVE settled AS ({items} WHERE is_terminal AND outcome IN {_listed(_SETTLED)} "
            f"UNION {parents} SEMI JOIN settled USING (origin, id)) FROM settled"
        )
        refuse(f"{items} EXCEPT ({settled})", "nothing is known to have come of {} that went into another")
        refuse(f"{parents} EXCEPT {items}", "nothing else is said of {} named as a contributor")

    def _check_every_input_is_read(self, inputs: Sequence[HopSide], sources: Container[int]) -> None:
        for number, side in enumerate(inputs):
            if number not in sources and self.space.count(f"FROM {side.content.relation} LIMIT 1"):
                raise Unproven(
                    f"No source of the pipeline reads {quoted(side.table.name)}, so nothing accounts for its rows."
                )

    def _rows_read(self, number: int, side: HopSide, nodes: list[str]) -> str:
        own = f"origin IN {_listed(nodes)} OR (origin = '' AND source IN {_listed(nodes)})"
        items = self.space.table(
            f"SELECT origin, id FROM {self.all} WHERE {own} EXCEPT SELECT origin, id FROM {self.all} "
            "WHERE origin = '' AND len(parents) > 0 AND NOT list_contains(parents, id)"
        )
        self._check_same_keys(side, f"SELECT DISTINCT id AS key FROM {items}", "read")
        return f"SELECT origin, id, {number} AS input, _row AS input_row FROM {items} JOIN {side.keyed} ON key = id"

    def _rows_written(self, side: HopSide, nodes: list[str]) -> str:
        arrived = f"is_terminal AND outcome = {Outcome.CONSUMED_WITHOUT_EMISSION.value} AND node IN {_listed(nodes)}"
        key = "CASE output_key WHEN '' THEN id ELSE output_key END AS key"
        items = self.space.table(f"SELECT origin, id, {key} FROM {self.all} WHERE {arrived}")
        self._check_same_keys(side, f"SELECT key FROM {items}", "wrote")
        return f"SELECT _row, origin, id FROM {items} JOIN {side.keyed} USING (key)"

    def _check_same_keys(self, side: HopSide, keys: str, verb: str) -> None:
        if self.is_tested:
            return
        name, rows = quoted(side.table.name), f"SELECT key FROM {side.keyed}"
        if count := self.space.count(f"{rows} GROUP BY key HAVING count(*) > 1 OR key IS NULL"):
            raise Unproven(f"{name} has {counted(count, 'key')} repeated or empty, so items cannot be matched to it.")
        unrecorded, absent = (self.space.count(f"{a} EXCEPT ALL {b}") for a, b in ((rows, keys), (keys, rows)))
        if absent and unrecorded == self.space.count(rows):
            raise Unproven(f"No item's id is a key of {name}. Give the pipeline the `key` of what it {verb}.")
        if unrecorded or absent:
            reason = (
                f"The item records leave out {counted(unrecorded, 'row')} of {name}, "
                f"and say that the pipeline {verb} {absent:,} that it does not have."
            )
            if unrecorded == absent:
                reason += f" If those are the same rows by other ids, give the pipeline the `key` of what it {verb}."
            if self.records.is_said_to_be_whole:
                raise Unproven(reason, status=Status.BROKEN, fault=Fault.LOGIC)
            raise Unproven(f"{reason} They may be a sample.")

    def _follow(self, written: str) -> str:
        """Follows items back from the sinks, a generation at a time, and returns the table of routes."""
        space, found, same = self.space, [], "USING (origin, id)"
        if space.count(f"SELECT 1 FROM {self.leaves} GROUP BY origin, id HAVING count(*) > 1"):
            raise Unproven("Two inputs have the same key, and the item records do not say which an item is from.")
        reached = space.table(written)
        for _ in range(self.records.node_count):
            found.append(f"SELECT _row, input, input_row FROM {reached} JOIN {self.leaves} USING (origin, id)")
            unborn = f"FROM {reached} ANTI JOIN {self.leaves} {same} ANTI JOIN {self.births} {same}"
            if space.count(unborn):
                raise Unproven("The item records do not say what each new item was made from.")
            reached = space.table(
                f"SELECT _row, parent_origin AS origin, parent AS id FROM {reached} JOIN {self.births} {same}"
            )
            if not space.count(f"FROM {reached}"):
                return space.table(" UNION ALL ".join(found))
        raise Unproven("The item records have items that were made from each other.")

    def _note_fates(self, sinks: list[str]) -> None:
        """Notes how many items and rows were left out or used twice. One item may stand for many rows."""
        if count := self.space.count(f"FROM {self.leaves} ANTI JOIN {self.table} USING (input, input_row)"):
            self.notes.append(f"Input rows that are in no row of this output: {count:,}.")
        written = f"outcome = {Outcome.CONSUMED_WITHOUT_EMISSION.value} AND node IN {_listed(sinks)}"
        ended = f"is_terminal AND outcome IN {_listed(_SETTLED)} AND NOT ({written})"
        for node, outcome, count in self.space.rows(
            f"SELECT node, outcome, count(*) FROM {self.all} WHERE {ended} GROUP BY ALL ORDER BY ALL LIMIT 20"
        ):
            self.notes.append(f"{Outcome(outcome).label} at {quoted(node)}: {counted(count, 'item')}.")
        if count := self.space.count(f"SELECT 1 FROM {self.table} GROUP BY input, input_row HAVING count(*) > 1"):
            self.notes.append(f"Input rows that are used more than once: {count:,}.")


def _listed(members: Iterable[str | Outcome]) -> str:
    return f"({', '.join(str(int(each)) if isinstance(each, int) else values.literal(each) for each in members)})"
