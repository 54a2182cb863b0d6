"""Finds the filings that a fault reached, and measures it in each."""

from reviews.changes.validation.outcomes import Impact
from reviews.filings.models import Filing
from reviews.incidents.faults import BadRows, Fault
from reviews.incidents.reach import logic, named_rows, rows


def check(fault: Fault) -> None:
    """Raises BadInput, naming the field, if the fault cannot be looked for."""
    return named_rows.check(fault) if isinstance(fault, BadRows) else logic.check(fault)


def filings_reached(fault: Fault) -> list[Filing]:
    """Returns the standing filings, of any entity and period, that may rest on the fault."""
    return rows.filings_reached(fault) if isinstance(fault, BadRows) else logic.filings_reached(fault)


def measure(fault: Fault, filing: Filing, *, with_rows: bool = True) -> Impact:
    """Returns the lines that the fault reached, as filed and as they should be. With none, it is not affected."""
    return (
        rows.measure(fault, filing, with_rows=with_rows) if isinstance(fault, BadRows) else logic.measure(fault, filing)
    )


def unmatched_keys(fault: Fault) -> list[list[str]]:
    """Returns the fault's keys that match no row."""
    return named_rows.unmatched_keys(fault) if isinstance(fault, BadRows) else []
