"""Takes the walk across daily builds by their records, and gives each day the proof that its own crossing would.

The runs that staged the days' feeds have records too, and are then crossed side by side.
Whatever a record cannot stand for ends the stretch of days, and is crossed in the ordinary way.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from decimal import Decimal
from functools import cache
from typing import NamedTuple

from tieout_engine import money
from tieout_engine.backends import values
from tieout_engine.daily import records
from tieout_engine.daily.builds import daily_builds, staged_feeds
from tieout_engine.daily.recording import record_build
from tieout_engine.daily.records import Record, Summary
from tieout_engine.daily.stretches import Day, Followed, follow_stretch
from tieout_engine.hops.testers import Known
from tieout_engine.sql.blocks import ROWS
from tieout_engine.tables.contents import DERIVED, has_rows
from tieout_engine.tables.parts import intact_checker
from tieout_engine.tables.stacks import SPAN, Stack, stacked
from tieout_engine.tags import TagKey
from tieout_engine.trace.answers import ReachedTable
from tieout_engine.trace.weights import SIDE, BackwardPass, Demand, Total, Totals, Trait, summed
from tieout_engine.traces import Trace
from tieout_engine.units import Measure, Unit
from tieout_engine.verdicts import HopProof, Status, Unproven
from tieout_engine.walk.hop_step import record_crossing, slack_for
from tieout_engine.walk.state import Walk
from tieout_engine.workspace import Workspace, on_failure

# By the key of a table and then by its column: each cell's weights times its values.
_Worth = dict[str, dict[int, Totals]]
# The inputs of some days, apart from their earlier states, with the weights that the days put on them.
_Reached = list[tuple[Stack, Demand]]


class _Crossed(NamedTuple):
    """A day whose weights have been passed on with its stretch's, and whose turn to be judged has not come."""

    day: Day
    number: int
    followed: Followed


class Days:
    """Crosses the daily builds of one walk. `tested` and `on_tested` are as for `prove`, and `tested` is added to."""

    def __init__(
        self, trace: Trace, space: Workspace, tested: dict[str, HopProof], on_tested: Callable[[str, HopProof], None]
    ) -> None:
        self._trace, self._space, self._tested, self._on_tested = trace, space, tested, on_tested
        self.builds = daily_builds(trace)
        self._states = {key: state for key, state in self.builds.items() if self._may_have_record(key)}
        self._staged = set(filter(self._may_have_record, staged_feeds(trace, self._states)))
        # By a table that has one reader, or is the last of a stretch: its columns that can affect the lines.
        self._used: dict[str, set[int]] = {}
        # A replay that is due, or that has failed since, takes away the right to use a record.
        recorded = (*self._states, *self._staged)
        passed = (key for key in recorded if key in tested and tested[key].verdict.status == Status.PROVEN)
        self._stored = records.load({key: trace.tables[key] for key in passed}, space)
        self._records: dict[str, Record | None] = {}
        self._crossed: dict[str, _Crossed] = {}
        # By input: whether a stretch would hide that two days add the same messages.
        self._is_read_again: dict[str, bool] = {}
        self._is_intact = intact_checker(space.store)

    def known(self, key: str, inputs: Sequence[Sequence[Measure]]) -> Known | None:
        """Returns a table's columns from its record, if that was made from today's evidence and these measures."""
        record = self._stored.get(key)
        if not (record and record.summary.evidence == records.evidence_of(self._trace, key, inputs)):
            return None
        if not (record.summary.agrees_with(self._tested[key]) and self._is_intact(self._trace.tables[key].snapshot)):
            return None
        self._records[key] = record
        return records.columns_of(key, record.summary)

    def cross(self, walk: Walk, key: str) -> bool:
        """Takes every line across the hop that wrote a table. Returns False if that is left to `cross_hop`."""
        if key not in self._crossed and key in self._states and (days := self._stretch(walk, key)):
            try:
                reached = self._follow(walk, days, walk.demand(key))
            except Unproven:
                for day in days:
                    del self._states[day.key]
            else:
                while reached:
                    with suppress(Unproven):
                        reached += self._follow_staging(walk, *reached.pop())
        if crossed := self._crossed.pop(key, None):
            _judge(walk, *crossed)
        return crossed is not None

    def _inputs(self, key: str) -> list[str]:
        return [read.table for read in hop.reads] if (hop := self._trace.tables[key].hop) else []

    def _may_have_record(self, key: str) -> bool:
        """A what-if's tables are seen once. Rows that are read from subsidiaries are tested reader by reader."""
        tables = [self._trace.tables[each] for each in (key, *self._inputs(key))]
        is_stored = all(each.is_stored and not each.snapshot.startswith(DERIVED) for each in tables)
        return is_stored and not (tables[0].hop and tables[0].hop.parents)

    def _stretch(self, walk: Walk, last: str) -> list[Day]:
        """Returns the days up to this one that can be crossed together, earliest first."""

        def is_inner(key: str) -> bool:
            return key in self._states and len(walk.readers[key]) == 1 and key not in walk.roots

        if not (is_inner(self._states[last]) or self._records.get(last)):
            return []
        columns, days, key = set(walk.worth[last]), list[Day](), last
        self._used[last] = set[int]().union(*(cohort.used[last] for cohort in walk.cohorts_through(last)))
        has_members_only = cache(lambda: _has_members_only(walk.demand(last), self._space))
        # Such a line may rest on a literal 0. A record does not say which of the rows that it carried could have moved.
        lines = (walk.lines[number] for number in walk.carried(last))
        has_zero = any(not (line.proof.computed or Trait.COULD_BE_NONZERO in line.traits) for line in lines)
        while day := self._day(walk, key, columns, has_members_only):
            if has_zero and any(each.could_change_carried for n in columns if (each := day.record.summary.columns[n])):
                break
            days.append(day)
            if not is_inner(key := day.state):
                break
        return days[::-1]

    def _follow_staging(self, walk: Walk, stack: Stack, demand: Demand) -> _Reached:
        """Crosses together the staging runs that wrote a stack's tables, as far as their records stand for them."""
        has_members_only, days = cache(lambda: _has_members_only(demand, self._space)), []
        for nth, key in enumerate(stack.keys if stack.keys[1:] else ()):
            is_staged = key in self._staged and key not in walk.roots
            if is_staged and (day := self._day(walk, key, set(demand), has_members_only)):
                days.append(day._replace(start=nth * SPAN))
        is_theirs = values.is_among(f"_row // {SPAN}", [day.start // SPAN for day in days])
        return self._follow(walk, days, {n: each.where(is_theirs) for n, each in demand.items()}) if days else []

    def _day(self, walk: Walk, key: str, columns: set[int], has_members_only: Callable[[], bool]) -> Day | None:
        """Returns a run with its record, if that stands for what the lines use of its table."""
        record, used = self._record(walk, key, columns or {ROWS}), self._used[key]
        if not (record and _fits(record.summary, columns, used)):
            return None
        with_constants = sum(bool(each.constants) for n in columns if (each := record.summary.columns[n]))
        # The rows that a constant applied to are known for one column, and for rows that have a weight.
        if with_constants > 1 or (with_constants and has_members_only()):
            return None
        inputs, behind = self._inputs(key), _behind(record.summary, used)
        self._is_read_again |= {each: _is_read_again(walk, each) for each in inputs if each not in self._is_read_again}
        if any(self._is_read_again[each] for each in inputs):
            return None
        self._used |= {each: behind.get(index, set()) for index, each in enumerate(inputs)}
        return Day(key, record, inputs, self._states.get(key, ""))

    def _record(self, walk: Walk, key: str, columns: set[int]) -> Record | None:
        """Returns a record in which these columns have been tried, or None if the day does not pass its test."""
        record = self._records.get(key)
        if key not in self._records or (record and not columns <= record.summary.columns.keys()):
            wanted = columns.union(record.summary.columns if record else ())
            record, fresh = record_build(walk, key, wanted, self._tested.get(key))
            self._records[key] = record
            walk.release(key)
            if fresh:
                self._tested[key] = fresh
                self._on_tested(key, fresh)
        return record

    def _follow(self, walk: Walk, days: list[Day], leaving: Demand) -> _Reached:
        """Passes the weights on to the days' inputs. Raises Unproven, having changed nothing, if it cannot."""
        first, last, space = days[0], days[-1].key, self._space
        reads = Counter(key for day in days for key in day.inputs if key != day.state)
        with on_failure("The days could not be followed together."):
            # The rows of these go no further, and nothing else puts weights on them.
            ends = {key for key, count in reads.items() if count == len(walk.readers[key]) and _is_source(walk, key)}
            latest_first = [key for key in reversed(walk.tables) if key in reads]  # as sources are reached
            groups = ([key for key in latest_first if (key in ends) == is_end] for is_end in (True, False))
            stacks = [
                s for keys in groups for s in stacked(((k, walk.tables[k], walk.content(k)) for k in keys), space)
            ]
            space.open_afresh()
            followed = follow_stretch(days, leaving, stacks, space)
            passed_on = list(zip(stacks, followed.stacks, strict=True))
            if followed.opening:
                passed_on.append((Stack([first.state], walk.content(first.state)), followed.opening))
            space.open_to_read(stack.content.path for stack, demand in passed_on if demand)
            worths = [_worth(stack, demand, space) for stack, demand in passed_on]
        tops = [last] if first.state else [day.key for day in days]
        slacks = _check_sums(summed(each for key in tops for each in walk.worth[key].values()), worths, days, followed)
        for line in walk.lines:
            line.slack += slacks.get(line.number, money.ZERO)
        for (stack, demand), worth in zip(passed_on, worths, strict=True):
            _pass_on(walk, stack, demand, worth, reader=first.key if demand is followed.opening else last)
            if stack.keys[0] in ends and len(stack.keys) > 1:
                whole = ReachedTable(stack.keys, walk.tables[stack.keys[0]], stack.content, demand)
                walk.stacked |= dict.fromkeys(stack.keys, whole)
        self._crossed |= {day.key: _Crossed(day, number, followed) for number, day in enumerate(days)}
        return passed_on[: len(stacks)]


def _has_members_only(demand: Demand, space: Workspace) -> bool:
    space.open_to_read([])
    return any(each.where("weight = 0").cells(space) for each in demand.values())


def _is_read_again(walk: Walk, key: str) -> bool:
    """Returns whether two builds of one table read these messages. A stretch would merge their weights."""
    written = [walk.tables[reader].dataset_key for reader, *_ in walk.readers[key]]
    if len(set(written)) == len(written) or not walk.tables[key].tag(TagKey.APPEND_ONLY):
        return False
    with suppress(Unproven):
        return any(each.unit is Unit.MONEY for each in walk.measures[key]) and has_rows(walk.content(key), walk.space)
    return True


def _is_source(walk: Walk, key: str) -> bool:
    ending = walk.tables[key].ending
    return bool(ending and ending.is_source) and not walk.tables[key].hop and key not in walk.roots


def _fits(summary: Summary, columns: Collection[int], used: set[int]) -> bool:
    """Returns whether a record stands for these columns, and the day has no doubt about those that the lines use."""
    found, names = summary.found, dict(enumerate(summary.names)) | {ROWS: ""}
    if found.if_settings_matter or found.inexact or not all(summary.columns[n] for n in columns or [ROWS]):
        return False
    return not any(
        names[n] in found.doubts or (n in columns and names[n] in found.doubts_of_rows) for n in {*used, *columns}
    )


def _behind(summary: Summary, used: Collection[int]) -> dict[int, set[int]]:
    """Returns each input's columns that can affect these of the day's."""
    return {
        index: base.union(*(summary.behind[n][index] for n in used)) for index, base in summary.behind[ROWS].items()
    }


def _worth(stack: Stack, demand: Demand, space: Workspace) -> _Worth:
    """Returns the weights times the values in the snapshots themselves, apart from anything that a record says."""
    worth: _Worth = {}
    for column, weights in demand.items():
        amounts = weights.times(stack.content.relation, column, stack.content.types)
        sums = "coalesce(sum(weight), 0), coalesce(sum(abs(weight)), 0), count(*)"
        query = f"SELECT _row // {SPAN}, cell, {sums} FROM ({amounts.query}) GROUP BY 1, 2"
        for nth, cell, amount, gross, count in space.rows(query):
            totals = worth.setdefault(stack.keys[nth], {}).setdefault(column, {})
            totals[cell] = Total(Decimal(amount), Decimal(gross), count)
    return worth


def _check_sums(leaving: Totals, worths: list[_Worth], days: list[Day], followed: Followed) -> dict[int, Decimal]:
    """Returns what floating point may have lost of each cell. Raises Unproven if any has lost more."""

    def parts() -> Iterator[Totals]:
        yield from (totals for worth in worths for columns in worth.values() for totals in columns.values())
        yield from (totals for each in followed.passes for totals in (each.rounding, *each.constants.values()))

    traced = (day.record.summary.columns[n] for day in days for n in followed.since)
    whole = BackwardPass(
        is_inexact=followed.is_inexact or any(w.is_inexact for each in followed.stacks for w in each.values()),
        is_single_precision=any(each and each.is_single_precision for each in traced),
    )
    explained, slacks = summed(parts()), {}
    for cell, involved in summed([leaving, explained]).items():
        slacks[cell] = slack_for(involved, whole)
        if abs(money.difference(leaving.get(cell, Total()).amount, explained.get(cell, Total()).amount)) > slacks[cell]:
            raise Unproven("The days' records do not add up.")
    return slacks


def _pass_on(walk: Walk, stack: Stack, demand: Demand, worth: _Worth, reader: str) -> None:
    for nth, key in enumerate(stack.keys):
        for column, totals in worth.get(key, {}).items():
            weights, start = demand[column], nth * SPAN
            rows = f"({weights.query}) WHERE _row BETWEEN {start} AND {start + SPAN - 1}"
            walk.add(
                key, column, weights.moved(f"SELECT cell, _row - {start} AS _row, weight FROM {rows}"), totals, reader
            )


def _judge(walk: Walk, day: Day, number: int, followed: Followed) -> None:
    """Puts a day in the lines' proofs, and tells the day before which lines have rows in its table."""
    summary, backward = day.record.summary, followed.passes[number]
    traced = {n: each for n in followed.since if (each := summary.columns[n])}
    for each in traced.values():
        backward.advice |= each.constants
        # In the order of the SQL.
        backward.constants |= {piece: backward.constants.pop(piece, {}) for piece in each.constants}
    behind = cache(lambda used: _behind(summary, used))
    for cohort in walk.cohorts_through(day.key):
        for index, columns in behind(frozenset(cohort.used[day.key])).items():
            cohort.used[day.inputs[index]] |= columns
    nudged = {cell % SIDE for n, cells in walk.worth[day.key].items() if traced[n].is_nudged for cell in cells}
    record_crossing(walk, day.key, summary.found, backward, nudged)
    for column, cells in followed.since.items() if number and day.state else ():
        if earlier := {cell: Total() for cell, since in cells.items() if since < number}:
            walk.worth[day.state][column] = earlier
