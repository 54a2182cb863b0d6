"""Defines what is said of a workbook outside the process that reads it, as plain data."""

from msgspec import Struct

from tieout_engine.choices import Choices
from tieout_engine.digests import digest_of

# A run's parameter `sheet:Q3 data` names the input that the sheet "Q3 data" holds, where the sheet's name does not.
SHEET_PARAMETER = "sheet:"


class CellFaultKind(Choices):
    TYPED_AMOUNT = "typed_amount", "A typed amount"
    SHORT_RANGE = "short_range", "A range that does not fit the data"
    NUMBER_AS_TEXT = "number_as_text", "A number stored as text"
    ROW_EDITED = "row_edited", "A pasted row that was edited or added"
    ROW_LEFT_OUT = "row_left_out", "A row that was left out"
    STALE_VALUE = "stale_value", "A stale saved value"
    ODD_FORMULA = "odd_formula", "A formula that differs from its neighbours"
    MACRO = "macro", "A macro"
    EXTERNAL_LINK = "external_link", "A link to another file"
    PIVOT_TABLE = "pivot_table", "A pivot table"
    VOLATILE = "volatile", "A volatile function"
    NOT_FOLLOWED = "not_followed", "Something that Tieout cannot follow"


class CellFault(Struct, frozen=True, omit_defaults=True):
    """Holds something that is wrong with a cell on which an output depends. It quotes no value from the data."""

    kind: CellFaultKind
    # As in `form!B1`. It is the first, where the same is wrong with many cells of a column.
    cell: str
    # A sentence that names the cell.
    reason: str
    # The output's columns that depend on it.
    columns: tuple[str, ...] = ()
    # For a typed amount: the name by which a version declares it, after which it is no fault.
    constant: str = ""


# By the output's column: a number, or text, which may be an error's.
Outputs = dict[str, float | str | None]


class SheetPreview(Struct):
    name: str
    rows: int
    columns: int
    # Where its data would start, counted from 1, and the headers in that row. 0 if it has no row of text.
    header_row: int
    headers: list[str]
    # The saved values of its first rows and columns, from A1, as text.
    cells: list[list[str]]
    # Those of them that have a formula, as in {"B1": "=SUM(loans!C:C)"}.
    formulas: dict[str, str]


class NamedCell(Struct):
    name: str
    cell: str
    value: str


class Preview(Struct):
    sheets: list[SheetPreview]
    # The defined names of one cell, which are the output's columns.
    names: list[NamedCell]


class ColumnFlow(Struct, frozen=True, array_like=True):
    """Says that an output depends on a pasted column. It is direct if the column's values can reach the output."""

    input: str
    header: str
    output: str
    is_direct: bool


class Logic(Struct):
    """Holds all of a workbook that is not pasted data, in a form that the length of its data does not change."""

    # By place, in the workbook's order: {"form!B1": '=SUMIFS(loans[amount],loans[class],"corp")', "form!E1": "2"}.
    entries: dict[str, str]
    # The sheets that hold inputs, each with its input's name.
    data_sheets: dict[str, str]
    # They follow from the entries, so the digest leaves them out.
    flows: list[ColumnFlow] = []

    @property
    def digest(self) -> str:
        return digest_of(self.entries, sorted(self.data_sheets))

    @property
    def text(self) -> str:
        """Returns a line for each entry, to show or to compare."""
        return "\n".join(f"{place}: {content}" for place, content in self.entries.items())


class ShownCell(Struct):
    """Holds a cell that an output depends on, or a range of a data sheet."""

    sheet: str
    # Counted from 1. A range has those of its first cell.
    row: int
    column: int
    # As in `form!B1` or `loans!C2:C61`, which is how a fault names it.
    address: str
    # With its "=", or empty for a typed value. A column that is filled down has that of its first row.
    formula: str
    # As it was saved. It is empty for a range, but a formula can still repeat a value from the data.
    value: str
    # For a range of a data sheet: the header of its column.
    header: str = ""
    is_range: bool = False
    # The output's columns that it is.
    names: list[str] = []


class CellsBehind(Struct):
    # Nearest to the outputs first.
    cells: list[ShownCell]
    left_out: int = 0
