"""Finds a line's cell in its snapshot."""

from contextlib import suppress
from datetime import date
from decimal import Decimal, InvalidOperation
from typing import NamedTuple

from msgspec import Struct

from tieout_engine.backends import values
from tieout_engine.tables.contents import Content
from tieout_engine.text import quoted
from tieout_engine.verdicts import Status, Unproven
from tieout_engine.workspace import Workspace, on_failure


class Cell(Struct):
    """Names one value in a table of a trace, by its column and the values that select its row."""

    table: str
    column: str
    where: dict[str, str | None]
    # The filing's. Without them, no hop's period or entity is checked.
    period: date | None = None
    entity: str = ""


class FoundCell(NamedTuple):
    row: int
    column: int
    selectors: list[int]
    value: Decimal | None


def read_cell(cell: Cell, content: Content, space: Workspace) -> FoundCell:
    """Returns a cell's place and value. Raises Unproven unless its selector finds exactly one row."""
    column, *selectors = (_position(name, content) for name in (cell.column, *cell.where))
    wanted = zip(selectors, cell.where.values(), strict=True)
    selected = values.row_filter([(f"c{number}", content.types[number], value) for number, value in wanted])
    with on_failure("The line's cell could not be read."):
        space.open_to_read([content.path])
        rows = space.rows(f"SELECT _row, CAST(c{column} AS VARCHAR) FROM {content.relation} WHERE {selected} LIMIT 2")
    if len(rows) != 1:
        found = "more than one row" if rows else "no row"
        raise Unproven(f"The line's selector finds {found} in the run's output.", status=Status.BROKEN)
    [(row, text)] = rows
    return FoundCell(row, column, selectors, None if text is None else _number(text))


def _position(name: str, content: Content) -> int:
    if (position := content.position(name)) is None:
        raise Unproven(
            f"The line names the column {quoted(name)}, and the run's output lacks it.", status=Status.BROKEN
        )
    return position


def _number(text: str) -> Decimal:
    with suppress(InvalidOperation):
        number = Decimal(text)
        if number.is_finite() and abs(number.adjusted()) < 40 and len(text) < 80:
            return number
    detail = f"It has the form {quoted(values.pattern_of(text))}."
    raise Unproven("The line's cell does not hold a number.", detail=detail, status=Status.BROKEN)
