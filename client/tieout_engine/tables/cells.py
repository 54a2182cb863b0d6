"""Finds lines' cells in their snapshots. Cells that differ only in their selectors' values share one query."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal, InvalidOperation
from functools import partial

from msgspec import Struct

from tieout_engine.backends import values
from tieout_engine.sql.parser import folded
from tieout_engine.tables.contents import Content
from tieout_engine.text import quoted
from tieout_engine.trace.weights import Total, Totals, Weights
from tieout_engine.verdicts import CellProof, Status, Unproven, Verdict
from tieout_engine.workspace import Workspace, on_failure, together

BLANK = Verdict(Status.RECORDED, "The line's cell is blank, and a blank is not a zero.")
NO_ROW = Verdict(Status.BROKEN, "The line's selector finds no row in the run's output.")
_SEVERAL_ROWS = Verdict(Status.BROKEN, "The line's selector finds more than one row in the run's output.")


class Cell(Struct):
    """Names one value in a table of a trace, by its column and the values that select its row."""

    table: str
    column: str
    where: dict[str, str | None]
    # The filing's. Without them, no hop's period or entity is checked.
    period: date | None = None
    entity: str = ""
    # The value is the column's sum over all the rows that `where` selects. Text and floating point are read to ten
    # decimals, as every contribution is, and added exactly.
    total: bool = False


@dataclass
class FoundCells:
    """Holds what was read of some cells of one column. Each goes by its number among the cells asked for."""

    table: str
    values: Totals
    # Why each of the others has no value.
    refused: dict[int, Verdict]
    # The positions of the column and then of the selectors. Empty where the cells could not be looked for.
    columns: Sequence[int] = ()
    # 1 on each row of each cell that has a value.
    weights: Weights | None = None
    # The cells in whose rows the column has a digit other than 0.
    with_figures: set[int] = field(default_factory=set)

    def refusal(self, number: int) -> CellProof:
        """Returns the proof of a cell that has no value."""
        verdict, has_figures = self.refused[number], number in self.with_figures
        return CellProof(
            verdict, is_blank=verdict in (BLANK, NO_ROW), has_figures=has_figures, is_unread=not self.columns
        )


def find_cells(cells: Sequence[Cell], content_of: Callable[[str], Content], space: Workspace) -> Iterator[FoundCells]:
    """Yields the cells' values and rows. Unless a cell is a total, its selector has to find exactly one row."""
    shapes: dict[object, list[int]] = defaultdict(list)
    for number, cell in enumerate(cells):
        shapes[cell.table, cell.column, tuple(cell.where), cell.total].append(number)
    # A table of one row, such as a workbook's outputs, has a column for each line.
    whole: dict[str, list[list[int]]] = defaultdict(list)
    for numbers in (each for each in shapes.values() if not (cells[each[0]].where or cells[each[0]].total)):
        whole[cells[numbers[0]].table].append(numbers)
    at_once = list[FoundCells]()
    for table, several in ((table, several) for table, several in whole.items() if several[1:]):
        with suppress(Unproven), on_failure("The table's only row could not be read."):
            at_once += _in_only_row(cells, several, content_of(table), space)
    yield from at_once
    done = {number for each in at_once for number in each.values}
    for numbers in (each for each in shapes.values() if each[0] not in done):
        first = cells[numbers[0]]
        try:
            content = content_of(first.table)
            columns = [_position(name, content) for name in (first.column, *first.where)]
        except Unproven as unproven:
            yield FoundCells(first.table, {}, dict.fromkeys(numbers, unproven.verdict))
            continue
        read = partial(_read, cells, content, columns, space)
        found, failed = together(read, numbers, "The line's cell could not be read.")
        yield from found
        if failed:
            yield FoundCells(first.table, {}, failed)


def _in_only_row(
    cells: Sequence[Cell], by_column: list[list[int]], content: Content, space: Workspace
) -> Iterator[FoundCells]:
    """Yields the cells that hold numbers, if their table has just one row. All of its columns take one query."""
    positions = {folded(name): n for n, name in reversed(list(enumerate(content.names)))}
    wanted = [(some, n) for some in by_column if (n := positions.get(folded(cells[some[0]].column))) is not None]
    space.open_to_read([content.path])
    texts = "".join(f", CAST(c{column} AS VARCHAR)" for _, column in wanted)
    rows = space.rows(f"SELECT _row{texts} FROM {content.relation} LIMIT 2")
    for (numbers, column), text in zip(wanted, rows[0][1:], strict=True) if len(rows) == 1 else ():
        if isinstance(value := _one_value(1, text), Total):
            weights = Weights(f"SELECT unnest({numbers}) AS cell, {rows[0][0]}::BIGINT AS _row, 1 AS weight")
            yield FoundCells(cells[numbers[0]].table, dict.fromkeys(numbers, value), {}, [column], weights)


def _read(
    cells: Sequence[Cell], content: Content, columns: list[int], space: Workspace, numbers: Sequence[int]
) -> FoundCells:
    first, (column, *selectors) = cells[numbers[0]], columns
    value = f"c{column}"
    text = f"CAST({value} AS VARCHAR)"

    def rows_of(wanted: Mapping[int, Cell]) -> str:
        named = {f"v{n}": "VARCHAR" for n in range(len(selectors))}
        listed = values.relation_of({"cell": "INTEGER"} | named, [(n, *c.where.values()) for n, c in wanted.items()])
        selected = values.row_filter([(f"c{n}", content.types[n], v) for n, v in zip(selectors, named, strict=True)])
        return f"{content.relation} JOIN {listed} ON {selected}"

    if first.total:
        scale = values.exact_scale(content.types[column])
        amount = f"TRY_CAST({text} AS DECIMAL(38, {values.READING_SCALE if scale is None else scale}))"
        unreadable = f"min({text}) FILTER ({amount} IS NULL)"
        summary = f"count({value}), sum({amount}), sum(abs({amount})), {unreadable}"
    else:
        summary = f"count(*), min({text})"
    space.open_to_read([content.path])
    has_figures = f"bool_or(regexp_matches({text}, '[1-9]'))"
    query = f"SELECT cell, {has_figures}, {summary} FROM {rows_of({n: cells[n] for n in numbers})} GROUP BY cell"
    read = space.rows(query)
    summaries = {number: rest for number, _, *rest in read}
    found = FoundCells(first.table, {}, {}, columns, with_figures={number for number, has, *_ in read if has})
    for number in numbers:
        outcome = (_total if first.total else _one_value)(*summaries.get(number, ()))
        if isinstance(outcome, Verdict):
            found.refused[number] = outcome
        else:
            found.values[number] = outcome
    if found.values:
        rows = f"{rows_of({n: cells[n] for n in found.values})} WHERE {value} IS NOT NULL"
        found.weights = Weights(f"SELECT cell, _row, 1 AS weight FROM {rows}").in_file(space)
    return found


def _position(name: str, content: Content) -> int:
    if (position := content.position(name)) is None:
        raise Unproven(
            f"The line names the column {quoted(name)}, and the run's output lacks it.", status=Status.BROKEN
        )
    return position


def _one_value(rows: int = 0, text: str | None = None) -> Total | Verdict:
    if rows != 1:
        return _SEVERAL_ROWS if rows else NO_ROW
    if text is None:
        return BLANK
    with suppress(InvalidOperation):
        number = Decimal(text)
        if number.is_finite() and abs(number.adjusted()) < 40 and len(text) < 80:
            return Total(number, abs(number), 1)
    return _not_a_number("The line's cell", text)


def _total(rows: int = 0, amount: str = "", gross: str = "", unreadable: str | None = None) -> Total | Verdict:
    if unreadable is not None:
        return _not_a_number("A row that the line adds up", unreadable)
    return Total(Decimal(amount), Decimal(gross), rows) if rows else BLANK


def _not_a_number(subject: str, text: str) -> Verdict:
    detail = f"It has the form {quoted(values.pattern_of(text))}."
    return Verdict(Status.BROKEN, f"{subject} does not hold a number.", detail)
