"""Lists the rows that a hop read and left out of its output, each with the condition that excluded it."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache

from sqlglot import exp

from tieout_engine.backends import values
from tieout_engine.hops.items import ItemHop
from tieout_engine.hops.sql import SqlHop
from tieout_engine.hops.testers import Tester, open_hop
from tieout_engine.hops.workbooks import WorkbookHop
from tieout_engine.sql import flows
from tieout_engine.sql.blocks import ROWS, Block, Group, Scan, Select, Union, Windowed
from tieout_engine.sql.expressions import RANKINGS, as_sql, branches_of, conjuncts, function_of, shown
from tieout_engine.sql.operators import ROW
from tieout_engine.sql.terms.splitter import is_indicator
from tieout_engine.tables.contents import Content, open_content
from tieout_engine.tags import TagKey
from tieout_engine.text import shortened
from tieout_engine.trace.answers import key_of, time_of
from tieout_engine.trace.marks import MarkedEvaluation, mark
from tieout_engine.traces import Table, Trace
from tieout_engine.units import Unit, of_source
from tieout_engine.workspace import Workspace, on_failure

_NO_AMOUNT = "Its amount is empty, or comes from an empty value"
_NO_ROWS = "SELECT '' AS source, 0 AS _row, '' AS key, '' AS occurred_at, 0.0 AS contribution, '' AS condition LIMIT 0"


def left_out(trace: Trace, key: str, space: Workspace) -> str:
    """Stores a hop's excluded rows, each with its `condition`, and returns the file's digest. Raises Unproven."""
    recorded = trace.tables[key].hop
    assert recorded
    with on_failure("The rows left out could not be worked out."):
        content_of = cache(lambda each: open_content(trace.tables[each], space))
        hop = open_hop(trace, key, content_of, space)
        hop.test(space)
        parts = []
        for index, fates in _exclusions_in(hop, space):
            source, content = recorded.reads[index].table, content_of(recorded.reads[index].table)
            parts.append(_listed(source, trace.tables[source], content, fates))
        draft = space.file(f"FROM ({' UNION ALL '.join(parts) or _NO_ROWS}) ORDER BY source, _row")
        return space.keep(draft)


def _exclusions_in(hop: Tester, space: Workspace) -> Iterator[tuple[int, str]]:
    """Yields each input that can lose rows, with a relation of (_row, condition). A hop matched by key loses none."""
    if isinstance(hop, ItemHop) and not hop.keyed:
        yield from ((index, hop.routes.left_out(index)) for index in range(len(hop.inputs)))
    if isinstance(hop, WorkbookHop):
        yield from hop.left_out()
    if isinstance(hop, SqlHop):
        hop.measures([[of_source("", is_number=values.is_number(kind)) for kind in each.types] for each in hop.inputs])
        tested = (hop.filled_by[n] for n, name in enumerate(hop.output.names) if name not in hop.found.doubts)
        needed = flows.needed_for(hop.plan, tested)
        yield from _Exclusions(MarkedEvaluation(hop.plan, hop.inputs, needed, hop.units, space)).of_inputs()
        for index in set(range(len(hop.inputs))) - {each.input for each in hop.plan.blocks if isinstance(each, Scan)}:
            rows = hop.inputs[index].relation
            yield index, f"(SELECT _row, 'The SQL does not read this table' AS condition FROM {rows})"


def _listed(source: str, table: Table, content: Content, fates: str) -> str:
    amounts = [n for n in content.positions(table.tagged(TagKey.AMOUNT)) if values.is_number(content.types[n])]
    is_shown = len(amounts) == 1 and not table.is_personal(content.names[amounts[0]])
    amount = f"TRY_CAST(CAST(c{amounts[0]} AS VARCHAR) AS DECIMAL(38, 10))" if is_shown else "NULL::DECIMAL(38, 10)"
    return (
        f"SELECT {values.literal(source)} AS source, _row, {key_of(table, content)} AS key, "
        f"{time_of(table, content)} AS occurred_at, {amount} AS contribution, condition "
        f"FROM {fates} JOIN {content.relation} USING (_row) WHERE condition <> ''"
    )


class _Exclusions:
    """Works out (_row, stage, condition) for each block: what stopped a row, or '' if it reaches the result.

    A row that takes several paths has the fate of the one that gets furthest.
    """

    def __init__(self, forward: MarkedEvaluation) -> None:
        self.forward, self.relations = forward, forward.relations
        self.paths: dict[Block, list[str]] = defaultdict(list)
        self.stage = 0  # counts back from the result

    def of_inputs(self) -> Iterator[tuple[int, str]]:
        plan = self.forward.plan
        self.paths[plan.result].append(f"SELECT _row, 0 AS stage, '' AS condition FROM {self.relations[plan.result]}")
        for block in (block for block in reversed(plan.blocks) if self.paths[block]):
            fates = self.forward.space.table(
                "SELECT _row, min(stage) AS stage, arg_min(condition, stage) AS condition "
                f"FROM ({' UNION ALL '.join(self.paths[block])}) t(_row, stage, condition) GROUP BY _row"
            )
            if isinstance(block, Scan):
                yield block.input, fates
            else:
                self._pass_back(block, f"{fates} JOIN {self.relations[block]} b USING (_row)")

    def _pass_back(self, block: Block, rows: str) -> None:
        match block:
            case Select():
                for number, source in enumerate(block.sources):
                    self.paths[source.block].append(f"SELECT _from{number}, stage, condition FROM {rows}")
                self._add_drops(block)
            case Group():
                same = values.all_same([f"b.c{n}" for n in block.keys], [f"m.c{n}" for n in block.keys])
                members = f"{rows} JOIN {self.relations[block.members]} m ON {same}"
                self.paths[block.members].append(f"SELECT m._row, {self._fate_in(block)} FROM {members}")
            case Windowed():
                # A row that is filtered out afterwards may still be in another row's running sum.
                shares_values = any(each and not isinstance(function_of(each), RANKINGS) for each in block.windows)
                fate = "0, ''" if shares_values else "stage, condition"
                self.paths[block.members].append(f"SELECT _from0, {fate} FROM {rows}")
            case Union():
                for number, branch in enumerate(block.branches):
                    self.paths[branch].append(f"SELECT _from0, stage, condition FROM {rows} WHERE _branch = {number}")

    def _fate_in(self, group: Group) -> str:
        """Returns SQL for a member's fate: its group's, unless a FILTER or a CASE keeps it out of every aggregate."""
        units, has_no_value, is_passed_over = self.forward.units.of[group], [], []
        choices: list[str] = []
        for n in sorted(self.forward.needed[group]):
            if (function := group.aggregates[n]) is None or units[n].unit is Unit.LABEL:
                continue
            if isinstance(function, exp.CountIf):
                has_no_value.append(f"CAST(m.c{n} AS BOOLEAN) IS NOT TRUE")
                choices += map(shown, flows.expressions_of(group.members, n))
                continue
            is_zero = f"m.{mark(n)} IS NULL AND TRY_CAST(m.c{n} AS DOUBLE) = 0"
            has_no_value.append(f"(m.c{n} IS NULL{'' if isinstance(function, exp.Count) else f' OR {is_zero}'})")
            is_passed_over.append(f"m.{mark(n)} IS NULL")
            choices += _choices(group.members, n)
        if not has_no_value:
            return "stage, condition"
        self.stage += 1
        is_unused, label = " AND ".join(has_no_value), shortened(" OR ".join(dict.fromkeys(choices)), 500)
        why = f"if({' AND '.join(is_passed_over) or 'TRUE'}, {values.literal(label or _NO_AMOUNT)}, '{_NO_AMOUNT}')"
        return f"if({is_unused}, {self.stage}, stage), if({is_unused}, {why}, condition)"

    def _add_drops(self, select: Select) -> None:
        """Adds each join and filter as a fate for the rows before it. It counts for those that get no further."""
        for joined, conditions, label in reversed(list(_steps(select))):
            self.stage += 1
            where = " AND ".join(f"({as_sql(each)})" for each in conditions) or "TRUE"
            fate = f"{self.stage}, {values.literal(shortened(label, 500))}"
            rows = f"{self.forward.joined(select.sources[:joined])} WHERE {where}"
            for source in select.sources[:joined]:
                query = (
                    f"{self.forward.lookups(select)}SELECT DISTINCT {values.name(source.alias)}.{ROW}, {fate} {rows}"
                )
                self.paths[source.block].append(f"({query})")
            for waiting in select.sources[joined : joined + 1] if not _has_product(select) else select.sources[joined:]:
                self.paths[waiting.block].append(f"SELECT _row, {fate} FROM {self.relations[waiting.block]}")


def _choices(block: Block, column: int) -> list[str]:
    """Returns the nearest conditions that choose between a row's value and none, on the way to a column."""
    choice = next((each.find(exp.Case, exp.If) for each in flows.expressions_of(block, column)), None)
    if choice is None and (flags := list(filter(is_indicator, flows.expressions_of(block, column)))):
        return [shown(test) for each in flags if (test := each.find(exp.Predicate))]
    if choice is None:
        earlier = (each for each in flows.read_by(block, column) if each[1] != ROWS and not isinstance(block, Group))
        return [found for part, number in dict.fromkeys(earlier) for found in _choices(part, number)]
    *results, otherwise = branches_of(choice)
    is_filter = len(results) == 1 and as_sql(otherwise) in ("NULL", "0", "0.0", "0.00")
    is_searched = isinstance(choice, exp.If) or not choice.this
    return [shown((choice.find(exp.If) or choice).this if is_filter and is_searched else choice)]


def _has_product(select: Select) -> bool:
    return any(source.join and not source.join.side and not source.join.args.get("on") for source in select.sources)


def _steps(select: Select) -> Iterator[tuple[int, list[exp.Expr], str]]:
    """Yields each step that can drop a row: the sources joined before it, the conditions so far, and its text."""
    filters, held = conjuncts(select.where), []
    if _has_product(select):
        # Its joins are in the WHERE, and without them all there would be a product too large to list.
        held = [each for each in filters if len({column.table for column in each.find_all(exp.Column)}) > 1]
        joins = [source.join.args["on"] for source in select.sources if source.join and source.join.args.get("on")]
        yield 0, [], f"No match on {' AND '.join(map(shown, joins + held)) or 'an empty table'}"
    else:
        for number, source in enumerate(select.sources):
            if source.join:
                yield number, [], f"No match on {shown(source.join.args.get('on') or exp.true())}"
    for condition in (each for each in filters if each not in held):
        yield len(select.sources), list(held), shown(condition)
        held.append(condition)
    if select.qualify is not None:
        yield len(select.sources), held, shown(select.qualify)
