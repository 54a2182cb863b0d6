"""Reads what the studies need from a line's proof."""

from decimal import Decimal

from reviews.filings.models import FiledLine
from tieout_engine import money
from tieout_engine.tables.cells import Cell
from tieout_engine.traces import Trace
from tieout_engine.verdicts import CellProof, Check, Status


def root_of(trace: Trace) -> str:
    """Returns the key of the table that holds a line's cell. It comes after all that it was made from."""
    return next(reversed(trace.tables))


def cell_of(line: FiledLine, trace: Trace) -> Cell:
    return Cell(root_of(trace), line.definition.column, line.definition.where, total=line.definition.total)


def replayed_hops(cell: CellProof) -> dict[str, set[str]]:
    """Returns the hops that are known to have done what their record says, whether or not their rows were followed.

    Each has the columns that its replay could not compare, and that may therefore hold anything.
    """
    return {
        key: set(hop.doubts)
        for key, hop in cell.hops.items()
        if (hop.tested or hop.verdict).status == Status.PROVEN
        or (Check.OUTPUT in hop.checks and all(hop.checks.values()) and not hop.doubts)
    }


def from_no_row(cell: CellProof) -> Decimal:
    """Returns the part of a computed value that comes from rounding and constants, and from no source row."""
    return money.total([cell.constants, cell.drift, *(hop.rounding for hop in cell.hops.values())])
