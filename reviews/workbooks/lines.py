"""Shows the cells behind a line at a workbook's hop: their formulas to every reader, and their values to some."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from django.urls import reverse

from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.core.batches import grouped
from lineage_app.core.errors import WrongState
from reviews.examination import studies
from reviews.examination.outcomes import WorkbookCells
from reviews.filings.models import FiledLine
from reviews.filings.steps import HopStep, SourceStep, Step
from reviews.workbooks.grids import Grid, GridCell
from tieout_engine.traces import Declared
from tieout_engine.verdicts import Status
from tieout_engine.workbooks.addresses import read_range, split_sheet
from tieout_engine.workbooks.shapes import CellFault

# Rows times columns, over all the grids. Scattered cells need far more places than they fill.
MAX_PLACES = 4000


@dataclass
class CellsShown:
    grids: list[Grid]
    # Each with the declaration that makes it none, if it is a typed amount that has one.
    faults: list[tuple[CellFault, Declared | None]]
    left_out: int
    has_values: bool
    has_text: bool
    is_masked: bool


def cells_context(reader: User, line: FiledLine, step: Step | None) -> dict[str, Any]:
    """Returns the context of workbooks/cells.html, or nothing unless the step is a workbook that can be opened."""
    if not (isinstance(step, HopStep) and step.hop.workbook and step.table.is_stored):
        return {}
    if line.proof.status == Status.PENDING or line.filing.progress.expired_at:
        return {}
    try:
        return {"has_cells": True, "cells": _shown(reader, line, step, studies.cells_behind(line, step.key))}
    except studies.InProgress:
        return {"has_cells": True}
    except WrongState as refusal:
        return {"has_cells": True, "no_cells": refusal.message}


def _shown(reader: User, line: FiledLine, step: HopStep, found: WorkbookCells) -> CellsShown:
    # Any cell can hold another entity's or period's figure, and any text a name from the data.
    has_values = reader.can(Ability.READ_ROWS) and not reader.is_limited
    has_text = has_values and (reader.can(Ability.UNMASK) or not found.has_personal_data)
    faults = [(each, step.hop.declaration_of(each.constant) if each.constant else None) for each in found.faults]
    cells = {}
    for each in found.cells:
        cell = cells[each.address] = GridCell(each.sheet, each.row, each.column, each.address, formula=each.formula)
        cell.names, cell.is_masked = each.names, has_values and each.address in found.masked
        cell.value = each.value if has_values else ""
        if cell.value and not (has_text or cell.is_number):
            cell.value, cell.is_masked = "", True
        if each.is_range:
            cell.span, cell.header = split_sheet(each.address)[1], each.header
            cell.rows_at = _rows_at(line, found.inputs.get(each.sheet, "")) if reader.can(Ability.READ_ROWS) else ""
    for address, kind in dict.fromkeys((fault.cell, fault.kind) for fault, declared in faults if not declared):
        if at_fault := cells.get(address) or _cell_at(address):
            cells.setdefault(address, at_fault).faults.append(kind.label)
    kept = list(_within_bounds(sorted(cells.values(), key=lambda cell: not (cell.names or cell.faults))))
    by_sheet = grouped(kept, lambda cell: cell.sheet)
    places = {(cell.sheet, cell.row) for cell in kept}
    for each in found.captions if has_text else ():
        if (each.sheet, each.row) in places and each.address not in cells:
            by_sheet[each.sheet].append(GridCell(each.sheet, each.row, each.column, each.address, each.value))
    grids = [Grid(sheet, some) for sheet, some in by_sheet.items()]
    left_out, is_masked = found.left_out + len(cells) - len(kept), any(cell.is_masked for cell in kept)
    return CellsShown(grids, faults, left_out, has_values, has_text, is_masked)


def _cell_at(address: str) -> GridCell | None:
    """Returns an empty cell to mark a fault in, such as one row of a range of data."""
    sheet, place = split_sheet(address)
    if not (sheet and (found := read_range(place, 0))):
        return None
    return GridCell(sheet, found[0].top, found[0].left, address, span=place)


def _within_bounds(cells: list[GridCell]) -> Iterator[GridCell]:
    """Yields as many of the first cells as fit in `MAX_PLACES`."""
    rows, columns = defaultdict[str, set[int]](set), defaultdict[str, set[int]](set)
    for cell in cells:
        rows[cell.sheet].add(cell.row)
        columns[cell.sheet].add(cell.column)
        if sum(len(rows[sheet]) * len(columns[sheet]) for sheet in rows) > MAX_PLACES:
            return
        yield cell


def _rows_at(line: FiledLine, key: str) -> str:
    """Returns the address of an input's rows in the line, if it has any."""
    step = line.proof.steps.by_key.get(key)
    if not (step and step.carries_amount):
        return ""
    if isinstance(step, SourceStep):
        return f"{line.get_absolute_url()}?source={key}#rows"
    return reverse("row-list", args=[line.filing_id, line.code, f"hop-{key}"])
