"""Joins filings to the replays of their runs."""

from lineage_app.proofs.replays.evidence import Stamps, evidence_digest
from lineage_app.proofs.replays.queries import UNSTABLE, has_mismatched
from tieout_engine.traces import Trace
from tieout_engine.verdicts import CellProof, Fault, Status, Verdict


def runs_in(trace: Trace) -> set[int]:
    return {table.run.run_pk for table in trace.tables.values() if table.run}


def doubt_unstable_runs(trace: Trace, cells: list[CellProof], stamp_of: Stamps) -> None:
    """A hop that held just now is not proven if a replay of the same evidence once did not."""
    held = {
        key for cell in cells for key, hop in cell.hops.items() if (hop.tested or hop.verdict).status == Status.PROVEN
    }
    for key in held:
        hop = trace.tables[key].run
        if hop and has_mismatched(hop.run_pk, evidence_digest(trace, key, stamp_of)):
            for proof in (cell.hops[key] for cell in cells if key in cell.hops):
                proof.verdict, proof.tested = Verdict(Status.BROKEN, UNSTABLE, fault=Fault.NONDETERMINISM), None
