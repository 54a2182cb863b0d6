"""Checks that every run behind a line is for the filing's period and entity, or for one that its reader declares.

A run may also be for a subsidiary of its reader's entity, at any depth. The reader's hop then has the parents between
the two among its premises.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import date
from typing import Literal, NamedTuple

from tieout_engine.choices import Choices
from tieout_engine.sql.fingerprint import ENTITY, PERIOD
from tieout_engine.tables.cells import Cell
from tieout_engine.tags import TagKey
from tieout_engine.text import quoted
from tieout_engine.traces import Declared, Hop, Table, Trace


class Relation(Choices):
    """Says how an input's period relates to that of the run which reads it. Quarters and years are the calendar's."""

    PRIOR_QUARTER_END = "prior_quarter_end", "the prior quarter-end"
    PRIOR_MONTH_END = "prior_month_end", "the prior month-end"
    LAST_YEAR_END = "last_year_end", "the last year-end"
    YEAR_EARLIER = "year_earlier", "a year earlier"
    PRIOR_DAY = "prior_day", "the prior day"
    EARLIER_IN_QUARTER = "earlier_in_quarter", "an earlier day of the same quarter"

    def days(self, period: date) -> frozenset[date]:
        """Returns the days that have this relation to a period: for 2026-09-30, the prior quarter-end is 2026-06-30."""
        today, month = period.toordinal(), period.replace(day=1)
        quarter = month.replace(month=period.month - (period.month - 1) % 3).toordinal()
        match self:
            case Relation.PRIOR_QUARTER_END:
                found = [quarter - 1]
            case Relation.PRIOR_MONTH_END:
                found = [month.toordinal() - 1]
            case Relation.LAST_YEAR_END:
                found = [month.replace(month=1).toordinal() - 1]
            case Relation.YEAR_EARLIER:
                found = _a_year_before(period)
            case Relation.PRIOR_DAY:
                found = [today - 1]
            case Relation.EARLIER_IN_QUARTER:
                found = list(range(quarter, today))
        return frozenset(date.fromordinal(day) for day in found if day > 0)


def _a_year_before(period: date) -> list[int]:
    """Returns the ordinals of the same day a year earlier. The end of February matches it in a leap year too."""
    if period.year == date.min.year:
        return []
    if period.month == 2 and period.day >= 28:
        end = date(period.year - 1, 3, 1).toordinal() - 1
        is_end = period.toordinal() + 1 == date(period.year, 3, 1).toordinal()
        return [date(period.year - 1, 2, 28).toordinal(), *([end] if is_end else [])]
    return [period.replace(year=period.year - 1).toordinal()]


class Mismatch(NamedTuple):
    # The table whose run is for another period or entity, and the one whose run read it, unless it is the line's own.
    table: str
    reader: str | None
    kind: Literal["period", "entity"]
    reason: str
    # What the reader's version could declare to make the read honest: a relation or an entity. Empty if nothing would.
    declarable: str = ""


class _Expected(NamedTuple):
    """Holds the periods and entities that a run may be for, on one path from the line."""

    days: frozenset[date]
    entities: frozenset[str]
    # Behind an incremental table's earlier state, until a run says which period that state is of.
    or_earlier: bool = False
    # A run on the path has named the entity, which is therefore more than what the filing or a declaration hopes for.
    is_named: bool = False

    def allows(self, day: date | None) -> bool:
        return day is not None and (day in self.days or (self.or_earlier and any(day < each for each in self.days)))

    @property
    def period_in_words(self) -> str:
        if not self.days:
            return "a day that does not exist"
        if self.or_earlier:
            return f"{max(self.days)} or earlier"
        return (
            " or ".join(map(str, sorted(self.days))) if len(self.days) < 4 else f"{min(self.days)} to {max(self.days)}"
        )


class _Arrival(NamedTuple):
    """Holds a table that a run wrote, as one path from the line reaches it."""

    table: str
    reader: str | None
    # What the reader is for itself, and what it expects of this input.
    own: _Expected
    expected: _Expected


def period_of(parameters: Mapping[str, str]) -> date | None:
    """Returns the day that a run names, which may come with a time. None if it names none, or something else."""
    stated = parameters.get(PERIOD, "")
    with suppress(ValueError):
        return date.fromisoformat(stated[:10] if stated[10:11] in ("T", " ") else stated)
    return None


def find_mismatches(trace: Trace, cell: Cell) -> list[Mismatch]:
    """Returns the reads of another period or entity that nothing accounts for, from the line toward its sources."""
    return list(dict.fromkeys(found for each in _arrivals(trace, cell) for found in _compare(trace, each)))


def chains_of_parents(
    trace: Trace, cell: Cell, parents: Mapping[str, Declared]
) -> Iterator[tuple[Hop, Table, list[Declared]]]:
    """Yields each hop that reads a subsidiary's table, with that table and the `parents` between the two entities."""
    for arrival in _arrivals(trace, cell):
        hop = trace.tables[arrival.reader].hop if arrival.reader else None
        if hop and (chain := _chain_of_parents(trace, arrival, parents)):
            yield hop, trace.tables[arrival.table], chain


def subsidiary_reads(trace: Trace) -> set[tuple[str, str]]:
    """Returns the keys of each reader and input where the read rests on the group, and not on a declaration."""
    return {
        (key, read.table)
        for key, table in trace.tables.items()
        if table.hop and (parents := table.hop.parents)
        for read in table.hop.reads
        if (source := trace.tables[read.table]).hop and source.hop.parameters.get(ENTITY) in parents
        if not _declared(table, source, "entity")
    }


def _arrivals(trace: Trace, cell: Cell) -> Iterator[_Arrival]:
    if cell.period is None or cell.table not in trace.tables:
        return
    # By table. Dicts serve as sets that keep their order.
    arrivals: dict[str, dict[_Arrival, None]] = defaultdict(dict)
    filed = _Expected(frozenset([cell.period]), frozenset([cell.entity]))
    arrivals[cell.table][_Arrival(cell.table, None, filed, filed)] = None
    for key, table in reversed(trace.tables.items()):
        if (hop := table.hop) is None:
            continue
        for arrival in arrivals.pop(key, {}):
            yield arrival
            own = _as_stated(hop, arrival.expected)
            for read in hop.reads:
                expected = _expected_of_input(table, trace.tables[read.table], own)
                arrivals[read.table][_Arrival(read.table, key, own, expected)] = None


def _chain_of_parents(trace: Trace, arrival: _Arrival, parents: Mapping[str, Declared]) -> list[Declared]:
    """Returns the parents from a run's entity up to the one that is expected, or none if they do not lead there."""
    source = trace.tables[arrival.table]
    assert source.hop
    if arrival.reader is None or _declared(trace.tables[arrival.reader], source, "entity"):
        return []
    entity, chain = source.hop.parameters.get(ENTITY, ""), list[Declared]()
    while entity not in arrival.expected.entities:
        if (link := parents.get(entity)) is None or link in chain:
            return []
        chain.append(link)
        entity = link.value
    return chain


def _objection_to_chain(chain: list[Declared], hop: Hop, expected: _Expected) -> str:
    """Returns why a subsidiary's run does not serve, although it is a subsidiary at the end of the filing's period."""
    subsidiary, parent, day = quoted(chain[0].subject), quoted(chain[-1].value), period_of(hop.parameters)
    if not expected.is_named:
        # Or a job that runs for each entity in turn could pass off a subsidiary's figure as its parent's.
        return f"{subsidiary} is a subsidiary, but only a run that names {parent} as its {ENTITY} may read its runs."
    for other in (quoted(each.value) for each in chain if each.value == hop.read_in_place_of):
        # As when a subsidiary's run overwrites a shared table just before the parent's reads it.
        return f"{subsidiary} is a subsidiary, but {other} writes this dataset too, so its own may have been meant."
    if expected.or_earlier and day not in expected.days:
        return f"{subsidiary} is a subsidiary, but this is its state of the table from an earlier period."
    day = day or min(expected.days, default=date.min)
    if not all(each.as_of and each.as_of <= day for each in chain):
        return f"{subsidiary} was not yet under {parent}, as it is now, on {day}."
    return ""


def _as_stated(hop: Hop, expected: _Expected) -> _Expected:
    """Returns the expectation with the run's own period and entity, so that one wrong read is reported once."""
    if day := period_of(hop.parameters):
        expected = expected._replace(days=frozenset([day]), or_earlier=False)
    if ENTITY in hop.parameters:
        expected = expected._replace(entities=frozenset([hop.parameters[ENTITY]]), is_named=True)
    return expected


def _expected_of_input(output: Table, source: Table, own: _Expected) -> _Expected:
    """Returns what is expected of an input. A declaration binds: one declared as the prior quarter's must be that."""
    if relations := _declared(output, source, "period"):
        known = [each for each in Relation if each in relations]
        own = own._replace(days=frozenset().union(*(each.days(day) for each in known for day in own.days)))
    elif output.is_same_dataset(source) and (not output.link or source.tag(TagKey.APPEND_ONLY)):
        own = own._replace(or_earlier=True)
    entities = _declared(output, source, "entity")
    return own._replace(entities=entities, is_named=False) if entities else own


def _declared(output: Table, source: Table, kind: str) -> frozenset[str]:
    assert output.hop
    return frozenset(
        each.value for each in output.hop.declared if (each.kind, each.subject) == (kind, source.dataset_key)
    )


def _compare(trace: Trace, arrival: _Arrival) -> Iterator[Mismatch]:
    key, reader, own, expected = arrival
    table = trace.tables[key]
    assert table.hop
    stated, day = table.hop.parameters, period_of(table.hop.parameters)

    def mismatch(
        kind: Literal["period", "entity"], was: str, wanted: str, value: str = "", label: str = ""
    ) -> Mismatch:
        if reader is None:
            return Mismatch(key, None, kind, f"The run {was}, and the filing is for {quoted(wanted)}.")
        return Mismatch(key, reader, kind, _reason(trace.tables[reader], table, kind, was, wanted, label), value)

    if PERIOD in stated and not expected.allows(day):
        fitting = (each for each in Relation if any(day in each.days(period) for period in own.days))
        declarable = next(((each.value, each.label) for each in fitting), ())
        yield mismatch("period", f"was for {PERIOD} {quoted(stated[PERIOD])}", expected.period_in_words, *declarable)
    entity, entities = stated.get(ENTITY), " or ".join(sorted(expected.entities))
    if entity is None and table.hop.job_names_entities:
        yield mismatch("entity", f"named no {ENTITY}, although other runs of its job do", entities)
    elif entity is not None and entity not in expected.entities:
        other = mismatch("entity", f"was for {ENTITY} {quoted(entity)}", entities, entity, quoted(entity))
        readers_hop = trace.tables[reader].hop if reader else None
        if not (chain := _chain_of_parents(trace, arrival, readers_hop.parents if readers_hop else {})):
            yield other
        elif objection := _objection_to_chain(chain, table.hop, expected):
            yield other._replace(reason=f"{other.reason} {objection}")


def _reason(output: Table, source: Table, kind: str, was: str, wanted: str, declarable: str) -> str:
    assert output.hop
    assert source.hop
    reader, writer = quoted(output.hop.job), quoted(source.hop.job)
    why = ", as its version declares" if _declared(output, source, kind) else ""
    reason = (
        f"{reader} read {quoted(source.name)} from a run of {writer} that {was}. "
        f"It needs one for {quoted(wanted)}{why}. Correct the runs, and create the filing again."
    )
    return f"{reason} If the read is meant, declare that this input is for {declarable}." if declarable else reason
