"""The filings that rest on the graph's datasets: their lines, and what they have proven of each job and source."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import cache
from typing import NamedTuple

import msgspec
from django.db.models import Exists, F, OuterRef, Q

from lineage_app.accounts.models import User
from lineage_app.graph.keys import subject_key
from lineage_app.graph.models import Run
from reviews.filings.models import FiledLine, Filing, FilingRun, LaterProof, LineProof, Watch
from reviews.filings.queries import is_replaced, visible_filings
from reviews.filings.steps import HopStep, SourceStep
from reviews.pages.lineage.network import Network, Node
from tieout_engine.names import Name
from tieout_engine.traces import Trace
from tieout_engine.verdicts import CellProof, Status, weakest

MAX_FILINGS = 8
_TESTED = frozenset(Status)


class Result(NamedTuple):
    """What one line's proof found for one step of its trace."""

    step: HopStep | SourceStep
    line: FiledLine

    @property
    def period(self) -> date:
        return self.line.filing.period


class Mark(NamedTuple):
    """What the graph says of a node. `badge` gives its shape and colour."""

    badge: str
    words: str
    result: Result
    remark: str


@dataclass
class ShownLine:
    line: FiledLine
    # The weaker of its signed status and of any that was found since.
    status: Status
    dataset_key: str
    # The jobs and datasets on its trace, from its sources to its own dataset.
    traced: list[Node] = field(default_factory=list)


class FilingTraces:
    """One filing's lines and the results on their traces."""

    def __init__(self, filing: Filing) -> None:
        self.filing = filing
        self.lines: dict[int, ShownLine] = {}
        lines = filing.lines.filter(Q(filed__isnull=False) | Q(proof__status__in=[Status.BROKEN, Status.RECORDED]))
        key_of = cache(subject_key)
        for line in lines.annotate(signed=F("proof__status"), later=F("later_proof__status")):
            status = weakest(Status(each) for each in (line.signed, line.later) if each in _TESTED)
            self.lines[line.pk] = ShownLine(line, status, key_of(line.definition.dataset or Name("", "")))
        # The original and the export of each reconciliation, by id, with the names of the columns that it paired.
        self.copies: dict[tuple[int, int], list[tuple[str, str]]] = {}
        self.results = [*self._results(LaterProof), *self._results(LineProof)]

    def _results(self, model: type[LaterProof | LineProof]) -> Iterator[Result]:
        """Yields the results in one kind of proof. Of the lines that agree on every step of a trace, it reads one."""
        proofs = model.objects.filter(line__among=self.lines).order_by("pk")
        unproven = dict(proofs.exclude(status=Status.PROVEN).values_list("pk", "cell_json"))
        groups: dict[tuple[object, ...], list[int]] = defaultdict(list)
        for pk, *shared in proofs.values_list("pk", "trace_document", "hops_document", "status"):
            groups[*shared, _step_statuses(unproven.get(pk, ""))].append(pk)
        first = proofs.prefetch_related("trace_document", "hops_document").in_bulk([ids[0] for ids in groups.values()])
        for ids in groups.values():
            proof, line = first[ids[0]], self.lines[ids[0]].line
            traced, steps = list(_nodes_on(proof.trace)), proof.steps
            for pk in ids:
                self.lines[pk].traced = traced or self.lines[pk].traced
            for step in steps.reconciliations:
                ends = steps.by_key[step.input_keys[0]].table.dataset_pk, step.table.dataset_pk
                self.copies[ends] = [(each.source, each.target) for each in step.hop.carried if each.source]
            yield from (Result(step, line) for step in steps.by_key.values())


class GraphFilings:
    """The latest filing in force of each report and entity, among those that rest on a dataset in the graph."""

    def __init__(self, reader: User, network: Network) -> None:
        self._reader, self._network = reader, network
        self._read: dict[int, FilingTraces] = {}
        self.filings: list[FilingTraces] = []
        self.left_out = 0

    def find(self, nodes: Iterable[Node]) -> bool:
        """Reads the filings that rest on these nodes, and returns whether their traces added links to the network.

        They link each reconciled export to its original, which no job does.
        """
        copies: dict[tuple[int, int], list[tuple[str, str]]] = {}
        keys = {key for node in nodes for key in self._network.details[node].keys}
        latest = _latest(self._reader, keys, self._network.as_of)
        self.left_out = len(latest[MAX_FILINGS:])
        for filing in Filing.objects.filter(pk__among=set(latest[:MAX_FILINGS]) - self._read.keys()):
            read = self._read[filing.pk] = FilingTraces(filing)
            self._network.load_datasets(result.step.table.dataset_pk for result in read.results)
            copies |= read.copies
        for (original, export), columns in copies.items():
            ends = self._network.datasets[original], self._network.datasets[export]
            self._network.link(*ends)
            self._network.copies[ends] = columns
        self.filings = [self._read[pk] for pk in latest[:MAX_FILINGS]]
        return bool(copies)

    def marks(self, nodes: Iterable[Node]) -> dict[Node, Mark]:
        """Returns the weakest result of each node that has any. A job is proven only as the filings ran it."""
        results: dict[Node | None, list[Result]] = defaultdict(list)
        for result in (result for each in self.filings for result in each.results):
            job = result.step.table.run and result.step.table.run.job_pk
            results[Node(True, job) if job else self._network.datasets.get(result.step.table.dataset_pk)].append(result)
        marked = [node for node in nodes if node in results]
        jobs = [node for node in marked if node.is_job]
        runs = {self._network.flows[job].run_id or 0 for job in jobs}
        runs.update(_run_of(result) for job in jobs for result in results[job])
        versions = dict(Run.objects.filter(pk__among=runs).values_list("pk", "version"))
        return {node: self._mark(node, results[node], versions) for node in marked}

    def _mark(self, node: Node, results: list[Result], versions: dict[int, int]) -> Mark:
        worst = min(results, key=lambda result: list(Status).index(result.step.status))
        if worst.step.badge == "declared":
            return Mark("declared", "Declared source", worst, "")
        if node.is_job and worst.step.status == Status.PROVEN:
            flow, datasets = self._network.flows[node], self._network.datasets
            same = [each for each in results if versions.get(_run_of(each)) == versions.get(flow.run_id or 0, 0)]
            if not same:
                remark = "Its latest run had other logic, which that filing has not tested."
                return Mark("notable", f"Changed since {worst.period}", worst, remark)
            worst = same[0]
            if {datasets[pk] for pk in flow.outputs} - {datasets.get(each.step.table.dataset_pk) for each in same}:
                remark = "It also writes a dataset that is on no trace here."
                return Mark("plain", f"Partly proven for {worst.period}", worst, remark)
        return Mark(worst.step.badge, f"{worst.step.badge.capitalize()} for {worst.period}", worst, worst.step.reason)


def _step_statuses(cell_json: str) -> tuple[tuple[str, Status], ...]:
    if not cell_json:
        return ()
    cell = msgspec.json.decode(cell_json, type=CellProof)
    return tuple((key, each.verdict.status) for key, each in (cell.hops | cell.sources).items())


def _nodes_on(trace: Trace) -> Iterator[Node]:
    for table in trace.tables.values():
        if table.run:
            yield Node(True, table.run.job_pk)
        yield Node(False, table.dataset_pk)


def _run_of(result: Result) -> int:
    return result.step.table.run.run_pk if result.step.table.run else 0


def _latest(reader: User, dataset_keys: set[str], as_of: datetime | None) -> list[int]:
    watching = Watch.objects.filter(subject__among=dataset_keys).values("filing")
    filings = visible_filings(reader).filter(~is_replaced(), pk__in=watching)
    if as_of:
        later_runs = FilingRun.objects.filter(filing=OuterRef("pk"), run__ended_at__gt=as_of)
        filings = filings.filter(~Exists(later_runs), period__lte=as_of.date())
    latest: dict[tuple[int, str], int] = {}
    # Within a period, the filing that was signed comes before its unsigned amendment.
    for pk, report, entity in filings.order_by("-period", "pk").values_list("pk", "report", "entity"):
        latest.setdefault((report, entity), pk)
    return list(latest.values())
