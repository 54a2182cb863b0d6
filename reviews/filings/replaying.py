"""Joins filings to the replays of their runs."""

from collections.abc import Iterable

from msgspec import structs

from lineage_app.replays.evidence import Stamps, evidence_digest
from lineage_app.replays.reviewing import UNSTABLE, has_mismatched
from tieout_engine.money import ZERO
from tieout_engine.traces import Trace
from tieout_engine.verdicts import CellProof, Check, Fault, HopProof, Status, Verdict

_OF_ONE_CELL = (Check.MEMBERS, Check.SUM, Check.NUDGE)


def runs_in(trace: Trace) -> set[int]:
    return {table.hop.run_pk for table in trace.tables.values() if table.hop and not table.reconciliation_pk}


def proven_runs(trace: Trace, cells: Iterable[CellProof]) -> dict[str, HopProof]:
    """The hops that held for some cell, and so as a whole, without what was checked for that cell alone."""
    return {
        key: _of_whole_hop(proof)
        for cell in cells
        for key, proof in cell.hops.items()
        if (proof.tested or proof.verdict).status == Status.PROVEN and not trace.tables[key].reconciliation_pk
    }


def _of_whole_hop(proof: HopProof) -> HopProof:
    return structs.replace(
        proof,
        verdict=Verdict(Status.PROVEN),
        tested=None,
        checks={check: held for check, held in proof.checks.items() if check not in _OF_ONE_CELL},
        assumptions=[each for each in proof.assumptions if each not in proof.cell_assumptions],
        cell_assumptions=[],
        carries_amount=False,
        rounding=ZERO,
        constants=[],
    )


def doubt_unstable_runs(trace: Trace, cells: list[CellProof], stamp_of: Stamps) -> None:
    """A hop that held just now is not proven if a replay of the same evidence once did not."""
    for key in proven_runs(trace, cells):
        hop = trace.tables[key].hop
        if hop and has_mismatched(hop.run_pk, evidence_digest(trace, key, stamp_of)):
            for proof in (cell.hops[key] for cell in cells if key in cell.hops):
                proof.verdict, proof.tested = Verdict(Status.BROKEN, UNSTABLE, fault=Fault.NONDETERMINISM), None
