"""Finds the one sheet, or the one separator, under which a file has what is being looked for."""

from collections.abc import Callable

from lineage_app.formats.tables.files import Unsettled, as_text, is_zip, some_of
from lineage_app.formats.tables.sheets import Sheet, splits_of
from lineage_app.formats.tables.workbooks import read_workbook
from tieout_engine.text import quoted


def find_sheet(content: bytes, named: str, fit: Callable[[Sheet], int]) -> Sheet:
    """`fit` is 0 for a sheet that has none of it. Where none has, the caller gets one to say what is missing from."""
    if not is_zip(content):
        return max(splits_of(as_text(content)), key=fit, default=Sheet([]))
    sheets = read_workbook(content)
    if not sheets:
        return Sheet([])
    if named:
        for sheet in sheets:
            if sheet.name.strip().casefold() == named.strip().casefold():
                return sheet
        names = some_of(sheet.name for sheet in sheets)
        raise Unsettled({"sheet": f"The workbook has no sheet {quoted(named)}. It has {names}."})
    fitting = [sheet for sheet in sheets if fit(sheet)]
    if len(fitting) > 1 or any(sheet.is_hidden for sheet in fitting):
        names = some_of(sheet.name for sheet in fitting)
        doubt = f"The sheets {names} could each be the one" if len(fitting) > 1 else f"The sheet {names} is hidden"
        raise Unsettled({"sheet": f"{doubt}. Name the sheet to read."})
    return (fitting or sheets)[0]
