"""Works out which data each result tested. Nothing is stored, so the order in which events came cannot matter.

A result is of a table if its own run read or wrote that table, or if it names the table's snapshot. One that names
none is of what the dataset held at the time: the last write to start before it, or, for a source, the nearest read.
Runs of another period, entity or version are passed over, but a parent may test the subsidiaries' data on its trace.
Whatever is of one snapshot is of every table with it.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from itertools import chain
from operator import attrgetter
from typing import Any, NamedTuple, TypeVar

from django.db.models import Exists, ExpressionWrapper, F, Max, Min, OuterRef, Q, QuerySet, Subquery, TextField

from lineage_app.core.batches import grouped
from lineage_app.formats.events import SNAPSHOT_NAME
from lineage_app.graph import aliases
from lineage_app.graph.keys import version_key
from lineage_app.graph.models import Dataset, Run, RunInput, RunOutput, RunState
from lineage_app.graph.quality.models import QualityResult, period_in
from lineage_app.graph.quality.queries import EARLIEST, LATEST, severity, within
from tieout_engine.formats.assertions import Outcome
from tieout_engine.sql.fingerprint import ENTITY
from tieout_engine.traces import Hop, Trace

K = TypeVar("K")
_OF_RUN = ("key", "first_event_at", "ended_at", "state", "parameters")
_FIELDS = ("dataset", "run", "version", *(f"run__{name}" for name in _OF_RUN))


class Data(NamedTuple):
    """A dataset at one moment, with the run that wrote it, if one did, and those that read it."""

    dataset: int
    snapshot: str
    writer: int | None
    readers: frozenset[int] = frozenset()


class Evidence(NamedTuple):
    """A result, as it bears on some data."""

    result: QualityResult
    # Only its time ties it to the data.
    is_inferred: bool = False
    # It is of a source, and the same test was run nearer to the read. The source may have changed in between.
    is_superseded: bool = False

    @property
    def blocks(self) -> bool:
        return self.result.outcome in (Outcome.FAILED, Outcome.ERRORED) and not self.is_superseded

    @property
    def remark(self) -> str:
        if self.is_superseded:
            return "It named no snapshot, and was also run nearer to the read. The data may have changed in between."
        return "It named no snapshot, so it is matched by its time." if self.is_inferred else ""


@dataclass(frozen=True)
class _Port:
    """A run's read or write of a dataset."""

    is_write: bool
    dataset: int
    run: int
    version: str
    run_key: str
    started_at: datetime
    ended_at: datetime | None
    state: str
    parameters: dict[str, str] = field(compare=False)
    # The entities that the trace has above its own.
    parents: Container[str] = field(default=(), compare=False)

    @property
    def snapshot(self) -> str:
        return self.version if SNAPSHOT_NAME.fullmatch(self.version) else ""

    def could_be_tested_by(self, result: QualityResult) -> bool:
        pairs = [(result.period, period_in(self.parameters))]
        if result.entity not in self.parents:
            pairs.append((result.entity, self.parameters.get(ENTITY, "")))
        if bool(result.snapshot) == bool(self.snapshot):
            pairs.append((result.version, self.version))
        if self.is_write and self.state != RunState.COMPLETE and (self.ended_at or LATEST) < result.tested_at:
            return False  # it left the dataset as it was
        is_own_output = self.is_write and self.run == result.run_id
        return not is_own_output and all(one == other for one, other in pairs if one and other)


def tests_in(trace: Trace) -> dict[str, list[Evidence]]:
    """Returns the tests of each of a trace's tables, by its key."""
    readers = defaultdict(set)
    hops = [table.run for table in trace.tables.values() if table.run]
    for hop in hops:
        for read in hop.reads:
            readers[read.table].add(hop.run_pk)
    writers = {key: table.run.run_pk for key, table in trace.tables.items() if table.run}
    found = tests_of(
        {
            key: Data(table.dataset_pk, table.snapshot, writers.get(key), frozenset(readers[key]))
            for key, table in trace.tables.items()
            if not table.batches
        },
        _parents_by_run(hops),
    )
    found |= {key: _summary(some) for key, some in _tests_of_batches(trace)}
    return {key: found.get(key, []) for key in trace.tables}


def _tests_of_batches(trace: Trace) -> Iterator[tuple[str, list[Evidence]]]:
    """Yields the results that bear on any of the batches that a table stands for.

    One that names no snapshot counts if it came while those were being written, or read from a source.
    """
    folded = {key: table for key, table in trace.tables.items() if table.batches}
    if not folded:
        return
    names = aliases.ids_of_each(table.dataset_pk for table in folded.values())
    tested = Exists(QualityResult.objects.filter(dataset=OuterRef("pk")))
    with_tests = set(Dataset.objects.filter(tested, pk__among=chain(*names.values())).values_list("pk", flat=True))
    for key, table in folded.items():
        if with_tests.isdisjoint(ids := names[table.dataset_pk]):
            continue
        readers = (each.run for each in trace.tables.values() if each.run and key in (r.table for r in each.run.reads))
        hops = [table.run] if table.run else list(readers)
        pks = [pk for hop in hops for pk in hop.run_pks]
        runs, ports = Run.objects.filter(pk__among=pks), _rows(bool(table.run)).filter(run__among=pks, dataset__in=ids)
        named = Q(version_key__in=ports.exclude(version="").values("version_key"))
        named |= Q(writer_key__in=runs.values("key")) if table.run else Q()
        results = QualityResult.objects.filter(dataset__in=ids).select_related("dataset", "run")
        known = list(results.filter(Q(run__among=pks) | named & Q(is_confined=False)))
        meanwhile = set[QualityResult]()
        if hops and not table.link:
            span = runs.aggregate(first=Min("first_event_at"), last=Max("last_event_at"))
            unnamed = results.filter(version="", is_confined=False, is_of_writer_alone=False)
            entities = {hop.parameters.get(ENTITY, "") for hop in hops}
            unnamed = unnamed if "" in entities else unnamed.filter(entity__in=["", *entities])
            meanwhile = set(unnamed.filter(tested_at__range=(span["first"], span["last"]))).difference(known)
        yield key, [*map(Evidence, known), *(Evidence(each, is_inferred=True) for each in meanwhile)]


def _parents_by_run(hops: list[Hop]) -> dict[int, set[str]]:
    """Returns the entities above each run's own, as far as the hops' reads rest on them."""
    parent_of = {entity: each.value for hop in hops for entity, each in hop.parents.items()}
    found = {hop.run_pk: set[str]() for hop in hops}
    for hop in hops:
        entity = hop.parameters.get(ENTITY, "")
        while (entity := parent_of.get(entity, "")) and entity not in found[hop.run_pk]:
            found[hop.run_pk].add(entity)
    return found


def tests_around(run: Run) -> list[Evidence]:
    """Returns the results that a run reported, and those of any other's tests of what it wrote."""
    written = tests_of({each.pk: Data(each.dataset_id, each.snapshot, run.pk) for each in run.outputs.all()}, {})
    own = map(Evidence, run.quality_results.select_related("dataset", "run"))
    return worst_first(chain(*written.values(), own))


def tests_of(wanted: Mapping[K, Data], parents: Mapping[int, set[str]]) -> dict[K, list[Evidence]]:
    """Returns the tests of each piece of data, worst first: the latest result for each outcome that a test has had.

    `parents` has, by run, the other entities whose tests can be of its data.
    """
    names = aliases.ids_of_each({each.dataset for each in wanted.values()})
    every_name = Dataset.objects.filter(pk__among={pk for ids in names.values() for pk in ids})
    tested = set(every_name.filter(Exists(QualityResult.objects.filter(dataset=OuterRef("pk")))).values_list("pk"))
    # By each name of a dataset that has tests: its first name.
    first = {pk: ids[0] for ids in names.values() if any((pk,) in tested for pk in ids) for pk in ids}
    data = [each for each in wanted.values() if each.dataset in first]
    index = _Index(first, data, parents) if data else None
    return {key: _summary(index.about(each)) if index and each.dataset in first else [] for key, each in wanted.items()}


class _Index:
    """The results that may bear on some data, by what they are known or taken to have tested."""

    def __init__(self, first: dict[int, int], data: list[Data], parents: Mapping[int, set[str]]) -> None:
        self._first = first
        results, ports = _load(first, data)
        self._own: dict[object, list[QualityResult]] = defaultdict(list)
        self._named = grouped((each for each in results if not each.is_confined), self._snapshot_of)
        self._inferred: dict[_Port, list[Evidence]] = defaultdict(list)
        ordered = [replace(port, parents=parents.get(port.run, ())) for port in ports]
        ordered.sort(key=attrgetter("started_at", "run_key"))
        # A nearer read that names no version, such as a chart's, does not show that the source has changed.
        versioned = grouped(
            (port for port in ordered if port.version and not port.is_write), lambda port: first[port.dataset]
        )
        sides = grouped(ordered, lambda port: (first[port.dataset], port.is_write))
        writes = {(first[port.dataset], port.run_key): port for port in ordered if port.is_write}
        for result in results:
            dataset = first[result.dataset_id]
            write = writes.get((dataset, result.writer_key))
            is_of_own_output = write and write.run == result.run_id
            self._own[dataset, bool(is_of_own_output), result.run_id].append(result)
            if not result.is_confined and (write or not result.is_of_writer_alone):
                for port in (
                    [write]
                    if write
                    else _nearest(result, sides[dataset, True], sides[dataset, False], versioned[dataset])
                ):
                    self._inferred[port].append(Evidence(result, is_inferred=not write))
        self._ports: dict[object, list[_Port]] = defaultdict(list)
        for port in ordered:
            if not port.is_write:
                self._inferred[port] = _nearest_counts(self._inferred[port], port)
            for alike in filter(None, (port.run, port.snapshot)):
                self._ports[first[port.dataset], port.is_write, alike].append(port)

    def _snapshot_of(self, result: QualityResult) -> tuple[int, str]:
        return self._first[result.dataset_id], result.snapshot

    def about(self, data: Data) -> Iterable[Evidence]:
        dataset, is_written = self._first[data.dataset], data.writer is not None
        alike = [data.snapshot, *([data.writer] if is_written else data.readers)]
        ports = [port for each in alike for port in self._ports[dataset, is_written, each]]
        inferred = [each for port in ports for each in self._inferred[port]]
        inferred = [each for each in inferred if not (each.result.snapshot and data.snapshot)]
        known = [each for run in data.readers for each in self._own[dataset, False, run]]
        known += self._own[dataset, True, data.writer] + (self._named[dataset, data.snapshot] if data.snapshot else [])
        return {each.result.pk: each for each in (*inferred, *map(Evidence, known))}.values()


def _nearest(result: QualityResult, writes: list[_Port], *reads: list[_Port]) -> set[_Port]:
    """Returns the last write before a result, and from each list of reads the one that is nearest to it."""

    def either_side(ports: list[_Port]) -> list[_Port | None]:
        at = bisect_right(ports, result.tested_at, key=attrgetter("started_at"))
        fitting = ((ports[i] for i in order) for order in (range(at - 1, -1, -1), range(at, len(ports))))
        return [next((port for port in side if port.could_be_tested_by(result)), None) for side in fitting]

    def nearest(ports: list[_Port]) -> _Port | None:
        return min(
            filter(None, either_side(ports)), key=lambda port: abs(port.started_at - result.tested_at), default=None
        )

    return set(filter(None, [either_side(writes)[0], *map(nearest, reads)]))


def _nearest_counts(found: list[Evidence], read: _Port) -> list[Evidence]:
    """Lets the verdict that is nearest to a read speak for its test. Nothing says when a source changed.

    A pass after the read does not speak for a failure before it, since that is how a source is mended too late.
    """

    def distance(each: Evidence) -> timedelta:
        return abs(each.result.tested_at - read.started_at)

    def nearest_among(some: Iterable[Evidence]) -> dict[tuple[str, str], timedelta]:
        verdicts = grouped(filter(_is_verdict, some), attrgetter("result.test"))
        return {test: min(map(distance, alike)) for test, alike in verdicts.items()}

    def is_superseded(each: Evidence) -> bool:
        had_failed = each.result.outcome == Outcome.FAILED and each.result.tested_at <= read.started_at
        return distance(each) > (before if had_failed else nearest).get(each.result.test, distance(each))

    nearest = nearest_among(found)
    before = nearest_among(each for each in found if each.result.tested_at <= read.started_at)
    return [each._replace(is_superseded=is_superseded(each)) for each in found]


def _is_verdict(evidence: Evidence) -> bool:
    return evidence.result.outcome not in (Outcome.ERRORED, Outcome.SKIPPED)


def _summary(found: Iterable[Evidence]) -> list[Evidence]:
    """Keeps one result for each test and outcome. A verdict replaces an error or a skip, but never another verdict."""
    found = sorted(found, key=lambda each: (not each.is_superseded, each.result.tested_at, each.result.event))
    decided = {each.result.test for each in found if _is_verdict(each) and not each.is_superseded}
    kept = (each for each in found if _is_verdict(each) or each.result.test not in decided)
    return worst_first({(each.result.test, each.result.outcome): each for each in kept}.values())


def worst_first(found: Iterable[Evidence]) -> list[Evidence]:
    """Returns each result once, the worst first."""
    once = {each.result.pk: each for each in found}.values()
    return sorted(once, key=lambda each: (severity(each.result), each.result.dataset.name, each.result.test))


def _load(first: dict[int, int], data: list[Data]) -> tuple[set[QualityResult], set[_Port]]:
    """Returns the results that could be of this data, and the reads and writes that they could be of instead."""
    names = grouped(first, first.__getitem__)
    versions = {version_key(each.snapshot) for each in data} - {""}
    runs = {run for each in data for run in (each.writer, *each.readers)} - {None}
    ports, spans = set[_Port](), defaultdict[int, list[datetime]](list)
    for is_write in (True, False):
        side = [each for each in data if (each.writer is not None) == is_write]
        rows = _rows(is_write).filter(dataset__among={pk for each in side for pk in names[first[each.dataset]]})
        for some in (rows.filter(run__among=runs), rows.filter(version_key__among=versions)) if side else ():
            for *fields, before, after in some.values_list(*_FIELDS, *_neighbours(is_write)):
                ports.add(port := _Port(is_write, *fields))
                spans[first[port.dataset]] += [before or EARLIEST, after or LATEST]

    every = QualityResult.objects.filter(dataset__among=first).select_related("dataset", "run")
    wanted = [
        Q(run__among=runs),
        Q(version_key__among=versions.union(version_key(port.version) for port in ports) - {""}),
        Q(writer_key__among={port.run_key for port in ports if port.is_write}),
        Q(period__among={period_in(port.parameters) for port in ports} - {""}),
        *within(spans, names, "tested_at"),
    ]
    results = {each for condition in wanted for each in every.filter(condition)}

    for result in results:
        if first[result.dataset_id] in spans:
            spans[first[result.dataset_id]].append(result.tested_at)
    writers = Run.objects.filter(key__among={each.writer_key for each in results} - {""})
    others = [(True, Q(run__in=writers, dataset__among=first))]
    written = {first[each.dataset] for each in data if each.writer is not None}  # a stream has very many writes
    others += [(True, each) for each in within({pk: spans[pk] for pk in written & spans.keys()}, names, "written_at")]
    others += [(False, each) for each in within(spans, names, "read_at")]
    for is_write, condition in others:
        ports.update(_Port(is_write, *fields) for fields in _rows(is_write).filter(condition).values_list(*_FIELDS))
    return results, ports


def _rows(is_write: bool) -> QuerySet[Any]:
    """Returns the writes, or the reads by runs that made something of them. A run that only tests makes nothing."""
    if is_write:
        return RunOutput.objects.all()
    return RunInput.objects.filter(Exists(RunOutput.objects.filter(run=OuterRef("run"))))


def _neighbours(is_write: bool) -> tuple[Any, Subquery]:
    """Returns expressions for the times between which a result could be of a write, or of a read."""
    same = _rows(is_write).filter(dataset=OuterRef("dataset"))
    if is_write:
        later = same.filter(state=RunState.COMPLETE, written_at__gt=OuterRef("written_at")).order_by("written_at")
        return F("run__first_event_at"), Subquery(later.values("written_at")[:1])
    # A read that names a version gets the results up to the next that does.
    same = same.alias(own=ExpressionWrapper(OuterRef("version"), TextField())).filter(Q(own="") | ~Q(version=""))
    earlier = same.filter(read_at__lt=OuterRef("read_at")).order_by("-read_at")
    later = same.filter(read_at__gt=OuterRef("read_at")).order_by("read_at")
    return Subquery(earlier.values("read_at")[:1]), Subquery(later.values("read_at")[:1])
