"""What the studies need to know of a line's proof."""

from pathlib import Path

from lineage_app.common.digests import file_sha256
from lineage_app.graph.traces import Trace
from lineage_app.rows.cells import Cell
from lineage_app.rows.verdicts import CellProof, Check, Status
from lineage_app.snapshots import store
from reviews.filings.models import FiledLine


def root_of(trace: Trace) -> str:
    """The table that holds a line's cell. It comes after all that it was made from."""
    return next(reversed(trace.tables))


def cell_of(line: FiledLine, trace: Trace) -> Cell:
    return Cell(root_of(trace), line.definition.column, line.definition.where)


def replayed_hops(cell: CellProof) -> set[str]:
    """Those that are known to have done what their record says, whether or not their rows could be followed."""
    return {
        key
        for key, hop in cell.hops.items()
        if hop.verdict.status == Status.PROVEN or (Check.OUTPUT in hop.checks and all(hop.checks.values()))
    }


def keep(draft: Path) -> str:
    digest = file_sha256(draft)
    store.publish(draft, store.derived_path(digest))
    return digest
