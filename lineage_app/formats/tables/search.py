"""Finds the sheets, or the one separator, under which a file has what is being looked for."""

from collections.abc import Callable

from lineage_app.formats.tables.files import Unsettled, some_of
from lineage_app.formats.tables.sheets import Sheet, splits_of
from tieout_engine.text import quoted


def best_split(text: str, fit: Callable[[Sheet], int]) -> Sheet:
    return max(splits_of(text), key=fit, default=Sheet([]))


def chosen_sheets(sheets: list[Sheet], fitting: list[Sheet], named: str) -> list[Sheet]:
    """Returns the named sheet, or else the fitting ones that are visible.

    Where none fits, the caller gets one to say what is missing from.
    """
    if named and sheets:
        for sheet in sheets:
            if sheet.name.strip().casefold() == named.strip().casefold():
                return [sheet]
        names = some_of(sheet.name for sheet in sheets)
        raise Unsettled({"sheet": f"The workbook has no sheet {quoted(named)}. It has {names}."})
    visible = [sheet for sheet in fitting if not sheet.is_hidden]
    if fitting and not visible:
        raise Unsettled({"sheet": f"The sheet {quoted(fitting[0].name)} is hidden. Name the sheet to read."})
    return visible or sheets[:1] or [Sheet([])]
