"""Defines what testing a trace finds. It is plain data, so that a filing can keep it."""

from collections.abc import Iterable
from decimal import Decimal

from msgspec import Struct

from tieout_engine.answers import file_of
from tieout_engine.backends.recorded_sql import Setting
from tieout_engine.choices import Choices
from tieout_engine.money import ZERO
from tieout_engine.sql.halves import Halves
from tieout_engine.workbooks.shapes import CellFault


class Status(Choices):
    """Lists the statuses of a line or a hop, weakest first."""

    BROKEN = "broken"
    PENDING = "pending"
    RECORDED = "recorded"
    PROVEN = "proven"


_RANKS = {status: rank for rank, status in enumerate(Status)}


def weakest(statuses: Iterable[Status]) -> Status:
    return min(statuses, key=_RANKS.__getitem__)


class Check(Choices):
    OUTPUT = "output", "Run again on its snapshots, the SQL gives the recorded output"
    KEYS = "keys", "Both snapshots have the same keys, once each, and equal values in every carried column"
    BATCHES = "batches", "Each run stored only rows that it read, unchanged, and every row that was read is stored once"
    LINK = "link", "Each row that was read equals its row in the one batch that wrote it, and none was passed over"
    ITEMS = "items", "Item records account for every row, and what the line uses is copied or added up exactly"
    PASTED = "pasted", "The rows in the workbook's data sheets are those of its inputs"
    SAVED = "saved", "Calculated again, the workbook's formulas give the values that it saved"
    TIES = "ties", "No tie in a ranking, a window or a limit chose the rows that the line uses"
    MEMBERS = "members", "The rows found going back are the ones that went in"
    SUM = "sum", "The rows and the rounding add up to the amount"
    NUDGE = "nudge", "With every amount moved a little, the result moves as the rows say that it will"


_OF_A_RULE = {
    Check.OUTPUT: "The code's output agrees with its stated rule, on the same snapshots",
    Check.NUDGE: "With every amount moved a little, the rule's result moves as the rows say that it will",
}


class Fault(Choices):
    """Says what is wrong with a hop, where something is known to be."""

    LOGIC = "logic", "The recorded logic does not turn the inputs into the output"
    INPUT = "input", "An input's stored snapshot is not the one recorded"
    OUTPUT = "output", "The output's stored snapshot is not the one recorded"
    NONDETERMINISM = "nondeterminism", "The logic can give another answer each time"
    LIMIT = "limit", "The replay was stopped at a limit"
    COUNTED_TWICE = "counted_twice", "A subsidiary's rows reach its parent's line more than once"


class Verdict(Struct, omit_defaults=True):
    status: Status
    reason: str = ""
    # May quote the data, so it is shown only to those who can see rows.
    detail: str = ""
    fault: Fault | None = None
    # A derived file with some of the rows that differ: `found_in`, then the output's columns as text.
    differences: str | None = None


class Unproven(Exception):
    """Ends the testing of a hop or a table, and carries the verdict."""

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


class Constant(Struct, omit_defaults=True):
    """Holds an amount in a hop's SQL that reaches a cell, and comes from no row."""

    # The piece of SQL, by which a version declares it.
    sql: str
    # What it adds to the cell. None where it goes into something that is not a sum, such as a ratio or a rate.
    amount: Decimal | None
    # How many rows or groups it applied to.
    rows: int
    # What else would prove the line, apart from declaring it.
    advice: str = ""


class Columns(Struct, omit_defaults=True):
    """Holds the origins, each an input and a column of it, that the test of a hop without SQL found for its output."""

    # The origins of which each is a copy or a sum, and those of which it is the sum.
    tested: dict[int, list[tuple[int, int]]]
    sums: dict[int, list[tuple[int, int]]] = {}
    # Why the rows that item records name may be the wrong ones, although the amounts agree.
    doubt: str = ""


class HopProof(Struct, omit_defaults=True):
    """Holds what testing one hop found, as a whole or as it bears on one cell. Cells share equal ones."""

    verdict: Verdict
    # Those that were run, and whether each held.
    checks: dict[Check, bool] = {}
    carries_amount: bool = False
    rounding: Decimal = ZERO
    notes: list[str] = []
    # What the proof takes for granted, each as a sentence.
    assumptions: list[str] = []
    constants: list[Constant] = []
    # By output column: why a line that depends on that column is not proven.
    doubts: dict[str, Verdict] = {}
    # The same for a line whose amount comes through the column. A count of the output's rows is under "".
    doubts_of_rows: dict[str, Verdict] = {}
    # The columns in floating point that matched only within the tolerance.
    inexact: list[str] = []
    # The time zones and clocks under which it writes other rows, and the verdict for a line that those would change.
    other_settings: list[Setting] = []
    if_settings_matter: Verdict | None = None
    # The one that gave the recorded output, where that is not the first that was tried.
    ran_under: Setting | None = None
    # Where those doubts depend on the units of the hop's inputs, which earlier hops give: a digest of the units.
    units_digest: str = ""
    # Only for the hop as a whole, so that a later walk can take up its test.
    columns: Columns | None = None
    # The verdict from its snapshots alone, where a rule in `judgement` has put another in its place.
    tested: Verdict | None = None
    # As for a source, but only where it adds to its own table, and only of the keys that have an empty part.
    repeated_keys: int = 0
    repeated_in_rows: list[int] = []
    # On a link: the unread rows of the batches after the last one that was read.
    on_their_way: int = 0
    # On a link that has rows of expired batches: the verdict for a line that would be another without those.
    if_older_rows_matter: Verdict | None = None
    # What was replayed is a rule that is stated for some code; and how that code rounds, if not as SQL does.
    is_of_rule: bool = False
    halves: Halves | None = None
    # Of a workbook: what is wrong with the cells behind any of its outputs. Each says which outputs those are.
    faults: list[CellFault] = []

    @property
    def overall(self) -> Verdict:
        """Returns the verdict on all of its output. A workbook that is broken in one cell still proves the others."""
        broken = (each for each in self.doubts.values() if self.faults and each.status == Status.BROKEN)
        return next(broken, self.verdict) if self.verdict.status == Status.PROVEN else self.verdict

    @property
    def doubted_columns(self) -> dict[str, str]:
        """Returns every column with a doubt of either kind, and the reason."""
        return {name or "(row count)": each.reason for name, each in (self.doubts_of_rows | self.doubts).items()}

    @property
    def checks_in_words(self) -> list[tuple[str, bool]]:
        labels = _OF_A_RULE if self.is_of_rule else {}
        return [(labels.get(check, check.label), self.checks[check]) for check in Check if check in self.checks]


class SourceProof(Struct, omit_defaults=True):
    """Holds the verdict on a table where a trace ends, and what it contributes to the cell."""

    verdict: Verdict
    rows: int = 0
    amount: Decimal = ZERO
    assumptions: list[str] = []
    # How many values of its declared key are in more than one row, and the first two rows with one, counted from 1.
    repeated_keys: int = 0
    repeated_in_rows: list[int] = []


class Side(Struct, omit_defaults=True):
    """Holds the numerator or the denominator of a ratio, with the answer that names its own rows."""

    name: str
    total: Decimal | None
    answer: str


class Reach(Struct, omit_defaults=True):
    rows: int
    amount: Decimal


class CellProof(Struct, omit_defaults=True):
    """Holds all that was found of one cell: its value, its hops, its sources and its rows."""

    # Of the cell itself, apart from its hops and sources.
    verdict: Verdict
    computed: Decimal | None = None
    # Its value is NULL, or its selector finds no row.
    is_blank: bool = False
    # It has no value, and yet holds figures: in several rows, or in text such as "1,900".
    has_figures: bool = False
    # Its snapshot or its column cannot be read, so nobody knows what it holds.
    is_unread: bool = False
    hops: dict[str, HopProof] = {}
    sources: dict[str, SourceProof] = {}
    # Names its source rows, for `answers` to read. There is none unless all of them were reached.
    answer: str | None = None
    # Amounts written into the SQL, which come from no row.
    constants: Decimal = ZERO
    # Why the cell is not a sum of rows, if it is not. Its rows are then listed without contributions.
    not_a_sum: str = ""
    sides: list[Side] = []
    # What floating point lost between the rows and the cell. It is always under half a cent.
    drift: Decimal = ZERO
    # Where there is no answer: the same for the rows as far back as they could be followed. `reached` has their
    # counts and totals by table, and some of those tables are not sources.
    partial_answer: str | None = None
    reached: dict[str, Reach] = {}

    @property
    def verdicts(self) -> list[Verdict]:
        return [self.verdict, *(h.verdict for h in self.hops.values()), *(s.verdict for s in self.sources.values())]

    @property
    def assumptions(self) -> list[str]:
        parts: list[HopProof | SourceProof] = [*self.hops.values(), *self.sources.values()]
        return list(dict.fromkeys(each for part in parts for each in part.assumptions))

    @property
    def answers(self) -> list[str]:
        return list(filter(None, [self.answer, self.partial_answer, *(side.answer for side in self.sides)]))

    @property
    def files(self) -> set[str]:
        """Returns the digests of the derived files that the proof names."""
        differences = ((hop.tested or hop.verdict).differences for hop in self.hops.values())
        return {*map(file_of, self.answers), *filter(None, differences)}

    @property
    def row_count(self) -> int:
        return sum(source.rows for source in self.sources.values())
