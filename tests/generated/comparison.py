"""Decides whether the rows that were listed for a proven line are the ones that the oracle found."""

from decimal import Decimal
from fractions import Fraction

from tests.generated.oracle import Amount, SourceRow, Typed, readings
from tests.generated.pipelines import Pipeline, PipelineKind

# Each row's contribution, by its table and key. None where the line is listed without amounts.
Listed = dict[tuple[str, str], Decimal | None]

WRONG_ROWS, TYPED, TIED, DOCTORED = "wrong rows", "a typed amount", "a tie chose the rows", "a doctored hop"


def is_close(found: Decimal | float, exact: Fraction) -> bool:
    """Allows for floating point, and for far less than a cent."""
    return abs(Fraction(found) - exact) <= Fraction(1, 10**6)


def why_false(pipeline: Pipeline, line: int, listed: Listed) -> str:
    """Returns why it is false to prove a line with these rows, or "" if it is true.

    A true proof holds however a tie falls. A typed amount or a tie that never reaches the line does not count.
    """
    if pipeline.kind is PipelineKind.DOCTORED:
        return DOCTORED
    report = pipeline.jobs[-1].name
    amounts = {next((row.amount for row in each[report] if row.id == line), None) for each in pipeline.outcomes}
    faults = {_fault(amount, listed) for amount in amounts}
    return TIED if len(amounts) > 1 and any(faults) else faults.pop()


def _fault(amount: Amount | None, listed: Listed) -> str:
    if amount is None or amount.value is None:
        return WRONG_ROWS
    fault = TYPED
    for weights in readings(amount):
        if any(weight for part, weight in weights.items() if isinstance(part, Typed)):
            continue
        if _has_rows({part: weight for part, weight in weights.items() if isinstance(part, SourceRow)}, listed):
            return ""
        fault = WRONG_ROWS
    return fault


def _has_rows(weights: dict[SourceRow, Fraction], listed: Listed) -> bool:
    """A row with a weight has to be listed, even if its amount is 0. One that came along with no weight may be."""
    needed = {(row.table, row.key) for row, weight in weights.items() if weight}
    expected = {(row.table, row.key): weight * (row.amount or 0) for row, weight in weights.items()}
    if not needed <= listed.keys() <= expected.keys():
        return False
    is_sum = any(found is not None for found in listed.values())
    return not is_sum or all(is_close(found or 0, expected[key]) for key, found in listed.items())
