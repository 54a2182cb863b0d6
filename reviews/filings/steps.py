"""A line's trace joined with its proof, table by table, as the pages and the API show it."""

from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from functools import cached_property
from itertools import chain
from typing import NamedTuple, Self

from lineage_app.core.batches import grouped
from lineage_app.core.web.secrets import masker
from lineage_app.graph.fingerprints import current_fingerprint
from lineage_app.graph.models import Job
from lineage_app.graph.quality.tested_data import Evidence, tests_in, worst_first
from lineage_app.graph.scope.models import ScopedRun
from tieout_engine.checks.periods import Relation
from tieout_engine.daily.builds import daily_builds
from tieout_engine.money import ZERO
from tieout_engine.names import Name
from tieout_engine.sql.descriptions import in_words
from tieout_engine.tags import TagKey
from tieout_engine.text import counted
from tieout_engine.traces import Declared, Ending, Hop, Table, Trace
from tieout_engine.verdicts import CellProof, Constant, HopProof, SourceProof, Status, Verdict

_ENDINGS = {
    Ending.SYSTEM_OF_RECORD: "System of record",
    Ending.EXPORT: "Export",
    Ending.UNCONFIRMED: "Unconfirmed source",
    Ending.EMPTY: "Empty before its first build",
    Ending.GAP: "Gap",
    Ending.LOOP: "Loop",
    Ending.TOO_LONG: "Cut short",
}


@dataclass
class Step:
    key: str
    table: Table
    verdict: Verdict

    @property
    def status(self) -> Status:
        return self.verdict.status

    @property
    def reason(self) -> str:
        return self.verdict.reason

    @property
    def badge(self) -> str:
        return self.status

    @property
    def input_keys(self) -> list[str]:
        return [read.table for read in self.table.hop.reads] if self.table.hop else []


@dataclass
class HopStep(Step):
    hop: Hop
    proof: HopProof
    approval: ScopedRun | None = None
    retired_at: datetime | None = None

    @property
    def title(self) -> str:
        return self.hop.job

    @property
    def kind(self) -> str:
        if self.table.reconciliation:
            return "Export"
        if self.table.link:
            return "By key"
        if self.hop.runs:
            return counted(len(self.hop.runs), "run")
        if self.hop.is_manual:
            return "By hand"
        if self.hop.workbook:
            return "Workbook"
        if self.hop.rule:
            return "Code with a rule"
        return "SQL" if self.hop.sql else "Code"

    @property
    def stated_rule(self) -> Hop | None:
        return self.hop if self.hop.rule else None

    @property
    def could_state_a_rule(self) -> bool:
        """Whether it is code that is not proven, and that a rule might prove."""
        is_code = self.table.run and not (self.hop.sql or self.hop.is_manual or self.hop.workbook)
        return bool(is_code) and self.status in (Status.RECORDED, Status.BROKEN)

    @property
    def doubts(self) -> dict[str, str]:
        """Returns the reason by column, apart from the doubt that the hop's own reason gives."""
        own = (self.proof.tested or self.verdict).reason
        return {column: reason for column, reason in self.proof.doubted_columns.items() if not own.endswith(reason)}

    @property
    def constants(self) -> list[tuple[Constant, Declared | None]]:
        return [(each, self.hop.declaration_of(each.sql)) for each in self.proof.constants]

    @property
    def in_words(self) -> tuple[str, ...]:
        return in_words(masker().text(self.hop.sql), self.hop.dialect) if self.hop.sql else ()

    @property
    def approver(self) -> str:
        if not self.table.run:
            return ""  # it has no version
        return self.approval.approved_by if self.approval else "Nobody"

    @property
    def run_count(self) -> int:
        return len(self.hop.every_run) if self.table.run else 0

    @property
    def job_state(self) -> str:
        return "retired" if self.retired_at else ""

    @property
    def job(self) -> Name:
        return Name(self.hop.job_namespace, self.hop.job)

    @property
    def carries_amount(self) -> bool:
        return self.proof.carries_amount


@dataclass
class SourceStep(Step):
    rows: int = 0
    amount: Decimal = ZERO

    @property
    def carries_amount(self) -> bool:
        return self.rows > 0

    @property
    def badge(self) -> str:
        """Returns "declared" in place of "proven", since a proof starts from a system of record and cannot test it."""
        return "declared" if self.status == Status.PROVEN and self.table.ending != Ending.EMPTY else self.status

    @property
    def title(self) -> str:
        return self.table.name

    @property
    def kind(self) -> str:
        assert self.table.ending
        return _ENDINGS[self.table.ending]

    @property
    def completeness(self) -> str:
        return self.table.completeness or ("It has no rows" if self.table.ending == Ending.EMPTY else "Not tested")

    @property
    def declared_by(self) -> str:
        tag = self.table.tag(TagKey.EXPORT_OF) or self.table.tag(TagKey.SYSTEM_OF_RECORD)
        return tag.declared_by if tag else ""


@dataclass
class Reached:
    """A table as far back as some of a line's rows could be followed."""

    step: HopStep | SourceStep
    rows: int
    amount: Decimal | None

    @property
    def is_source(self) -> bool:
        return bool(self.step.table.ending and self.step.table.ending.is_source)

    @property
    def list_name(self) -> str:
        return f"hop-{self.step.key}" if self.step.table.hop else "reached"


class DeclaredRead(NamedTuple):
    source: Table
    is_for: str
    declared: Declared


class Steps:
    """The hops and sources of a trace, in order from the sources to the line."""

    def __init__(self, trace: Trace, cell: CellProof) -> None:
        self._trace = trace
        self.by_key = {key: _step(key, table, cell) for key, table in trace.tables.items()}
        self.hops = [step for step in self.by_key.values() if isinstance(step, HopStep)]
        self.sources = [step for step in self.by_key.values() if isinstance(step, SourceStep)]
        self.reached = [
            Reached(self.by_key[key], each.rows, None if cell.not_a_sum else each.amount)
            for key, each in cell.reached.items()
        ]

    @cached_property
    def daily_builds(self) -> dict[str, str]:
        """The steps that are daily builds, each with the key of the state that it read."""
        return daily_builds(self._trace)

    def declared_reads(self, step: Step) -> list[DeclaredRead]:
        inputs = {table.dataset_key: table for table in (self.by_key[key].table for key in step.input_keys)}
        reads = []
        for each in step.table.hop.declared if step.table.hop else ():
            if each.kind in ("period", "entity") and each.subject in inputs:
                is_for = Relation(each.value).label if each.kind == "period" else each.value
                reads.append(DeclaredRead(inputs[each.subject], is_for, each))
        return reads

    @property
    def parents(self) -> list[Declared]:
        """Returns the parents that the reads of subsidiaries' runs rest on."""
        found = {each for step in self.hops for each in step.hop.parents.values()}
        return sorted(found, key=lambda each: (each.value, each.subject))

    def with_approvals(self) -> Self:
        """Adds what can change after a run, as it stands today: its approval, and its job's retirement."""
        approved = ScopedRun.objects.exclude(proposal_id=None).in_bulk({step.hop.run_pk for step in self.hops})
        retired = Job.objects.exclude(retired_at=None).in_bulk({step.hop.job_pk for step in self.hops})
        for step in self.hops:
            if job := retired.get(step.hop.job_pk):
                step.retired_at = job.retired_at
            if (run := approved.get(step.hop.run_pk)) and run.fingerprint == current_fingerprint(step.hop):
                step.approval = run if _are_all_approved(step.hop) else None
        return self

    @cached_property
    def tests(self) -> dict[str, list[Evidence]]:
        """The results of the tests of each table, by its key, as they are known today."""
        return tests_in(self._trace)

    @property
    def all_tests(self) -> list[Evidence]:
        return worst_first(chain(*self.tests.values()))

    @property
    def has_unconfirmed_source(self) -> bool:
        return any(step.table.ending == Ending.UNCONFIRMED for step in self.sources)

    @property
    def proven_hops(self) -> int:
        return sum(step.status == Status.PROVEN for step in self.hops)

    @property
    def reconciliations(self) -> list[HopStep]:
        return [step for step in self.hops if step.table.reconciliation]

    @property
    def links(self) -> list[HopStep]:
        """Returns the links of what was read to the batches that were written."""
        return [step for step in self.hops if step.table.link and step.table.link.order]

    @property
    def on_their_way(self) -> list[HopStep]:
        return [step for step in self.links if step.proof.on_their_way]

    @property
    def runs(self) -> list[HopStep]:
        """Returns each run's weakest hop. A run has several where the line rests on several of its outputs."""
        by_run = grouped((step for step in self.hops if step.table.run), lambda step: step.hop.run_id)
        return [min(steps, key=lambda step: list(Status).index(step.status)) for steps in by_run.values()]


def _are_all_approved(hop: Hop) -> bool:
    """Returns whether a folded hop's runs are approved, given that its last is. An approval can begin in mid-stream.

    Every run on a trace is in scope, and it is far quicker to look for the few that lack an approval.
    """
    if not hop.runs:
        return True
    pks = hop.run_pks
    lacking = ScopedRun.objects.filter(proposal_id=None, run__id__range=(min(pks), max(pks)))
    return not (others := set(lacking.values_list("run", flat=True))) or others.isdisjoint(pks)


def _step(key: str, table: Table, cell: CellProof) -> HopStep | SourceStep:
    pending = Verdict(Status.PENDING)
    if table.hop:
        proof = cell.hops.get(key) or HopProof(pending)
        return HopStep(key, table, proof.verdict, table.hop, proof)
    source = cell.sources.get(key) or SourceProof(pending)
    return SourceStep(key, table, source.verdict, source.rows, source.amount)
