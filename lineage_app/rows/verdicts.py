"""What testing a trace found. Plain data, so that a filing can keep it."""

from collections.abc import Iterable
from decimal import Decimal

from django.db import models
from msgspec import Struct

from lineage_app.common.money import ZERO


class Status(models.TextChoices):
    """Weakest first."""

    BROKEN = "broken"
    PENDING = "pending"
    RECORDED = "recorded"
    PROVEN = "proven"


def weakest(statuses: Iterable[Status]) -> Status:
    return min(statuses, key=list(Status).index)


class Check(models.TextChoices):
    OUTPUT = "output", "Run again on its snapshots, the SQL gives the recorded output"
    KEYS = "keys", "Both snapshots have the same keys, once each, and equal values in every carried column"
    ITEMS = "items", "Item records account for every row, and what the line uses is copied or added up exactly"
    TIES = "ties", "No tie in a ranking, a window or a limit chose the rows"
    MEMBERS = "members", "The rows found going back are the ones that went in"
    SUM = "sum", "The rows and the rounding add up to the amount"


class Fault(models.TextChoices):
    """What is wrong with a hop, where something is known to be."""

    LOGIC = "logic", "The recorded logic does not turn the inputs into the output"
    INPUT = "input", "An input's stored snapshot is not the one recorded"
    OUTPUT = "output", "The output's stored snapshot is not the one recorded"
    NONDETERMINISM = "nondeterminism", "The logic can give another answer each time"
    LIMIT = "limit", "The replay was stopped at a limit"


class Verdict(Struct):
    status: Status
    reason: str = ""
    # May quote the data, so it is shown only to those who can see rows.
    detail: str = ""
    fault: Fault | None = None
    # A derived file with some of the rows that differ: `found_in`, then the output's columns as text.
    differences: str | None = None


class Unproven(Exception):
    """Ends the testing of a hop or a table."""

    def __init__(
        self,
        reason: str,
        *,
        detail: str = "",
        status: Status = Status.RECORDED,
        fault: Fault | None = None,
        differences: str | None = None,
    ) -> None:
        super().__init__(reason)
        self.verdict = Verdict(status, reason, detail, fault, differences)


class HopProof(Struct):
    """One hop, as it bears on one cell."""

    verdict: Verdict
    # Those that were run, and whether each held.
    checks: dict[Check, bool] = {}
    carries_amount: bool = False
    rounding: Decimal = ZERO
    notes: list[str] = []

    @property
    def checks_in_words(self) -> list[tuple[str, bool]]:
        return [(str(check.label), self.checks[check]) for check in Check if check in self.checks]


class SourceProof(Struct):
    """Where a trace ends."""

    verdict: Verdict
    rows: int = 0
    amount: Decimal = ZERO


class Side(Struct):
    """The numerator or the denominator of a ratio, with its own rows."""

    name: str
    total: Decimal | None
    answer: str


class CellProof(Struct):
    # Of the cell itself, apart from its hops and sources.
    verdict: Verdict
    computed: Decimal | None = None
    is_blank: bool = False
    hops: dict[str, HopProof] = {}
    sources: dict[str, SourceProof] = {}
    # The file of source rows. There is none unless all of them were reached.
    answer: str | None = None
    # Amounts written into the SQL, which come from no row.
    constants: Decimal = ZERO
    # Why the cell is not a sum of rows, if it is not. Its rows are then listed without contributions.
    not_a_sum: str = ""
    sides: list[Side] = []
    # What floating point lost between the rows and the cell. It is always under half a cent.
    drift: Decimal = ZERO

    @property
    def verdicts(self) -> list[Verdict]:
        return [self.verdict, *(h.verdict for h in self.hops.values()), *(s.verdict for s in self.sources.values())]

    @property
    def row_count(self) -> int:
        return sum(source.rows for source in self.sources.values())
