"""Finds the cells of a workbook that a line depends on. A value that may be personal is dropped before it is kept."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec import structs

from lineage_app.core.replay_limits import limits
from lineage_app.snapshots import store
from lineage_app.snapshots.workbooks import WorkbookUse, kept_logic, read_logic
from reviews.examination.evidence import root_of
from reviews.examination.hop_rows import tagged
from reviews.examination.outcomes import Outcome, Progress, WorkbookCells
from reviews.filings.models import FiledLine
from tieout_engine.errors import Refused
from tieout_engine.names import Name
from tieout_engine.sql.parser import folded
from tieout_engine.tags import TagKey
from tieout_engine.traces import Table
from tieout_engine.verdicts import Unproven
from tieout_engine.workbooks import questions
from tieout_engine.workbooks.addresses import letters, on_sheet
from tieout_engine.workbooks.shapes import CellFault, CellFaultKind, CellsBehind, Logic, ShownCell

MAX_FAULTS = 100
# How far to the left of a cell its row's caption is looked for.
CAPTION_COLUMNS = 6
# With one of these, a cell can take a value from anywhere.
_UNTRACEABLE = {CellFaultKind.NOT_FOLLOWED, CellFaultKind.VOLATILE, CellFaultKind.MACRO, CellFaultKind.PIVOT_TABLE}


def cells_at(line: FiledLine, key: str, progress: Progress) -> Outcome:
    table = line.proof.trace.tables[key]
    assert table.hop
    assert table.hop.workbook
    trace = tagged(line, reads := [read.table for read in table.hop.reads])
    names = [Name(trace.tables[each].namespace, trace.tables[each].name) for each in reads]
    use = WorkbookUse.of(table.hop.workbook.snapshot, names, table.hop.parameters, table.fields)
    if not store.is_intact(use.snapshot):
        raise Unproven("The workbook is missing from the store, or damaged. Upload it again.")
    try:
        if (logic := kept_logic(read_logic(use))) is None:
            raise Unproven("The workbook's formulas could not be read.")
        columns = _columns_used(line, key, logic)
        progress(1, 2)
        behind = questions.cells_behind(store.path_of(use.snapshot), columns, use.inputs, use.parameters, limits())
    except Refused as refusal:
        raise Unproven(refusal.message) from None
    keys = {trace.tables[each].name: each for each in reads}
    inputs = {sheet: keys[name] for sheet, name in logic.data_sheets.items()}
    used, proof = set(map(folded, columns)), line.proof.cell.hops.get(key)
    faults = [each for each in (proof.faults if proof else ()) if used.intersection(map(folded, each.columns))]
    for cell in behind.cells:  # another line's output is only a step on the way to this one's
        cell.names = [name for name in cell.names if folded(name) in used]
    masked = _personal(behind, faults, {sheet: trace.tables[each] for sheet, each in inputs.items()})
    if key == root_of(trace) and line.proof.cell.computed is not None:  # the line's page has that number anyway
        masked -= {each.address for each in behind.cells if each.names}
    cells = [structs.replace(each, value="") if each.address in masked else each for each in behind.cells]
    found = WorkbookCells(cells, list(_captions(cells, logic)), behind.left_out, masked, inputs, faults[:MAX_FAULTS])
    found.has_personal_data = any(trace.tables[each].tag(TagKey.PII) for each in reads)
    return Outcome(cells=found)


def _columns_used(line: FiledLine, key: str, logic: Logic) -> list[str]:
    """Returns the line's own output, or those that the SQL of the workbook's readers names, or else all of them."""
    trace = line.proof.trace
    if key == root_of(trace):
        return [line.definition.column]
    defined = (place.removeprefix("name ") for place in logic.entries if place.startswith("name "))
    every = list(dict.fromkeys([*(each.name for each in trace.tables[key].fields), *defined]))
    readers = [each.hop for each in trace.tables.values() if each.hop and key in (r.table for r in each.hop.reads)]
    named = [name for name in every if any(not hop.sql or folded(name) in folded(hop.sql) for hop in readers)]
    return named or every


def _personal(behind: CellsBehind, faults: Sequence[CellFault], inputs: Mapping[str, Table]) -> set[str]:
    """Returns the cells whose values may be personal. Once a formula can reach such data, that is every formula's."""
    holding = {sheet: table for sheet, table in inputs.items() if table.tag(TagKey.PII)}

    def is_personal(cell: ShownCell) -> bool:
        if cell.sheet not in holding or cell.formula:
            return False
        is_known = folded(cell.header) in (folded(each.name) for each in holding[cell.sheet].fields)
        return not is_known or holding[cell.sheet].is_personal(cell.header)

    is_unsure = behind.left_out or any(each.kind in _UNTRACEABLE for each in faults)
    if not (holding and (is_unsure or any(map(is_personal, behind.cells)))):
        return set()
    return {each.address for each in behind.cells if each.value and (each.formula or each.sheet in holding)}


def _captions(cells: Sequence[ShownCell], logic: Logic) -> Iterator[ShownCell]:
    """Yields the nearest typed text to the left of each row's first cell, outside the data sheets."""
    firsts: dict[tuple[str, int], int] = {}
    for cell in (each for each in cells if each.sheet not in logic.data_sheets):
        firsts[cell.sheet, cell.row] = min(cell.column, firsts.get((cell.sheet, cell.row), cell.column))
    for (sheet, row), first in firsts.items():
        for column in range(first - 1, max(first - 1 - CAPTION_COLUMNS, 0), -1):
            address = on_sheet(sheet, f"{letters(column)}{row}")
            if (typed := logic.entries.get(address, "")).startswith('"'):
                yield ShownCell(sheet, row, column, address, "", typed[1:-1].replace('""', '"'))
                break
