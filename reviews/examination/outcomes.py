"""The questions that a study can be asked, and their outcomes, as plain data that can be stored."""

from collections.abc import Callable
from decimal import Decimal
from enum import StrEnum

from django.db import models
from msgspec import Struct, field

from lineage_app.proofs.rows.queries import Subtotal
from tieout_engine.traces import Table, Trace
from tieout_engine.verdicts import HopProof, Verdict
from tieout_engine.workbooks.shapes import CellFault, ShownCell

# Told how many steps are done, and how many there are.
Progress = Callable[[int, int], None]


class Topic(StrEnum):
    HOP = "hop"
    LEFT_OUT = "left-out"
    MOVEMENT = "movement"
    SPLITS = "splits"
    FORWARD = "forward"
    COLUMNS = "columns"
    BREAKDOWN = "breakdown"
    CELLS = "cells"
    RULE = "rule"


class Transaction(Struct, frozen=True):
    """A source row: by its id, or with a snapshot by its number there. Without a name, any dataset's will do."""

    key: str
    namespace: str = ""
    name: str = ""
    snapshot: str = ""


# In place of a dataset's id: the line is broken down by the entity whose runs gave each part.
BY_ENTITY = 0


class Grouping(Struct, frozen=True):
    """What a line is broken down by: a column of the dataset with this id, or `BY_ENTITY`."""

    dataset: int
    column: str
    # 1 or 2 for a ratio's numerator or denominator, in place of the line itself.
    side: int = 0
    is_unmasked: bool = False


class Question(Struct):
    topic: Topic
    # Each line's id, with its proof's `rows_version`.
    lines: list[tuple[int, str]]
    table: str = ""
    transaction: Transaction | None = None
    reader: int | None = None
    sources: list[Table] = []
    by: Grouping | None = None
    # One run, with the rule to try on it.
    trace: Trace | None = None


class Suggestion(Struct):
    """A source's possible keys, the likeliest first, and its columns that may hold money."""

    keys: list[list[str]] = []
    amounts: list[str] = []


class ShownColumn(Struct):
    """One of a table's own columns, in a list of its rows."""

    name: str
    # Decimals are shown as amounts. Whole numbers are often ids, which take no separators.
    is_decimal: bool
    is_float: bool = False


class RowFile(Struct, omit_defaults=True):
    answer: str
    # By source: its rows in the file, and what their `fields` are.
    subtotals: dict[str, Subtotal] = field(name="tallies")
    columns: dict[str, list[ShownColumn]] = {}


class Cause(models.TextChoices):
    DATA = "data"
    REFERENCE = "reference", "Mapping tables"
    LOGIC = "logic"
    UNSPLIT = "unsplit", "Data or logic"
    FILING = "filing", "Rounding and adjustments"
    UNEXPLAINED = "unexplained"


class Bar(Struct):
    name: str
    cause: Cause
    title: str
    amount: Decimal
    rows: int | None = None


class Split(Struct, omit_defaults=True):
    """The change in a line's computed value, by cause. There are no amounts if one of the values is not known."""

    amounts: dict[Cause, Decimal] = {}
    # Why data and logic cannot be told apart.
    not_split: str = ""


class ReachedRow(Struct):
    """One source row in one line."""

    line: int
    source: str
    namespace: str
    name: str
    number: int
    occurred_at: str | None
    contribution: Decimal | None
    # Its id there, which an export may spell otherwise than its original.
    key: str = ""


class PeriodTotal(Struct):
    """What a breakdown's parts add up to in one period. `amount` is None where the line is not a sum of rows."""

    rows: int = 0
    amount: Decimal | None = Decimal(0)
    computed: Decimal | None = None
    # What else makes up the computed value, by its title.
    rest: dict[str, Decimal] = {}
    # The datasets whose rows the parts hold, where the one with the column is only joined to those.
    joined_to: list[str] = []


class WorkbookCells(Struct):
    """The cells of a workbook that a line depends on, nearest to its outputs first."""

    cells: list[ShownCell]
    # Text that no formula reads, and that says what a row is.
    captions: list[ShownCell]
    left_out: int
    # The addresses of those whose values were dropped.
    masked: set[str]
    # By data sheet, the key of the table that it holds.
    inputs: dict[str, str]
    faults: list[CellFault]
    # Whether an input has personal data, which may then be typed or pasted on any sheet.
    has_personal_data: bool = True


class Outcome(Struct):
    # Why there is no answer.
    refusal: Verdict | None = None
    files: dict[str, RowFile] = {}
    # The tables that the files name, tagged with the personal data that they inherit.
    trace: Trace = field(default_factory=Trace)
    bars: list[Bar] = []
    # Why a movement cannot be split into data and logic.
    not_split: str = ""
    # For many lines at once, by code.
    splits: dict[str, Split] = {}
    reached: list[ReachedRow] = []
    # Lines that a transaction may have reached, and whose rows cannot be listed.
    unknown: list[int] = []
    # By the dataset's id.
    suggestions: dict[int, Suggestion] = {}
    # A breakdown's: this period's and then the prior one's, or else why that has none.
    totals: list[PeriodTotal] = []
    no_prior: str = ""
    # The prior period's rows could not be read this time.
    has_prior_failed: bool = False
    # The breakdown's column has inherited personal data.
    is_masked: bool = False
    # What a rule gives for each of a run's outputs, by its key.
    hops: dict[str, HopProof] = {}

    @property
    def differences(self) -> list[str]:
        """The derived files of the rows on which a rule disagrees."""
        return [each.verdict.differences for each in self.hops.values() if each.verdict.differences]

    cells: WorkbookCells | None = None
