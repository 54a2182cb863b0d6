"""Arranges a schedule's lines in grids of rows and columns, as the form prints them."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from tieout_engine.report_lines import Line

# With a code beside each value, a sheet of these is still narrow enough to be read back.
MAX_COLUMNS = 90


@dataclass
class GridRow:
    number: str
    # By the form's column.
    cells: dict[str, Line] = field(default_factory=dict)
    titles: dict[str, str] = field(default_factory=dict)

    @property
    def caption(self) -> str:
        line = next(iter(self.cells.values()))
        return f"{line.title} ({line.unit})" if line.unit not in ("", "%") else line.title


@dataclass
class Grid:
    """Rows that follow one another under the same columns' titles."""

    columns: dict[str, str]
    rows: list[GridRow]

    @property
    def ordered_columns(self) -> list[str]:
        return sorted(self.columns, key=lambda column: (column.isdigit(), len(column), column))

    def takes(self, row: GridRow) -> bool:
        is_alike = all(self.columns.get(column, title) == title for column, title in row.titles.items())
        is_titled_alike = any(self.columns.values()) == any(row.titles.values())
        return is_alike and is_titled_alike and len(self.columns | row.titles) <= MAX_COLUMNS


def grids_of(schedule: str, lines: Iterable[Line]) -> list[Grid]:
    rows: list[GridRow] = []
    numbered: dict[str, GridRow] = {}
    for line in lines:
        for place in (place for place in line.places if place.schedule == schedule):
            row = numbered.get(place.number) if place.number and place.form_column else None
            if row is None or place.form_column in row.cells or len(row.cells) == MAX_COLUMNS:
                rows.append(row := GridRow(place.number))
                numbered[place.number] = row
            row.cells[place.form_column], row.titles[place.form_column] = line, place.column_title
    grids: list[Grid] = []
    for row in rows:
        if grids and grids[-1].takes(row):
            grids[-1].columns |= row.titles
            grids[-1].rows.append(row)
        else:
            grids.append(Grid(dict(row.titles), [row]))
    return grids
