"""Lists what is known of Excel's functions: which take ranges, and which are never calculated."""

from functools import cache

import formualizer

from tieout_engine.workbooks.book import Book
from tieout_engine.workbooks.shapes import CellFaultKind
from tieout_engine.workbooks.trees import PRECEDENCE, Call, Foreign, Node, nodes_in

# Those that the library applies to each cell of an array.
BY_ELEMENT = {*PRECEDENCE, "IF", "IFERROR"}
ROUNDINGS = {"ROUND", "ROUNDUP", "ROUNDDOWN", "TRUNC", "INT"}
CHOICES = {"IF", "IFS", "IFERROR", "IFNA", "CHOOSE", "SWITCH"}
LOOKUPS = {"VLOOKUP", "HLOOKUP", "XLOOKUP", "LOOKUP", "INDEX"}
COUNTS = {"COUNT", "COUNTA", "COUNTIF", "COUNTIFS", "COUNTBLANK", "ROWS"}
TESTS = {"NOT", "SIGN", "EXACT", "ISNUMBER", "ISTEXT", "ISBLANK", "ISERROR", "ISERR", "ISNA", "ISEVEN", "ISODD"}
LABELS = {
    *("YEAR", "MONTH", "DAY", "DATE", "EDATE", "EOMONTH", "DAYS", "DAYS360", "YEARFRAC", "DATEDIF", "WEEKDAY"),
    *("DATEVALUE", "LEFT", "RIGHT", "MID", "LEN", "TRIM", "UPPER", "LOWER", "SEARCH", "FIND", "SUBSTITUTE", "TEXT"),
}
_OF_ONE_VALUE = {*ROUNDINGS, *CHOICES, *TESTS, *LABELS, "ABS", "N", "VALUE", "MOD", "POWER", "SQRT", "EXP", "LN"}
_SINGLE_ARGUMENTS = {
    **dict.fromkeys(("VLOOKUP", "HLOOKUP", "MATCH", "XMATCH"), (0, 2, 3)),
    **dict.fromkeys(("SUMIFS", "AVERAGEIFS", "MAXIFS", "MINIFS"), range(2, 256, 2)),
    **dict.fromkeys(("COUNTIF", "COUNTIFS"), range(1, 256, 2)),
    "XLOOKUP": (0, 3),
    "LOOKUP": (0,),
    "INDEX": (1, 2),
}
# Where one of these gives another value than was saved, the workbook is at fault and not the library.
FAMILIAR = {*BY_ELEMENT, *_OF_ONE_VALUE, *_SINGLE_ARGUMENTS, "SUM", "SUMPRODUCT", "MIN", "MAX", "AVERAGE", "AND", "OR"}
FAMILIAR = FAMILIAR - {"TEXT", "DATEVALUE", "VALUE", "YEARFRAC"} | {"COUNT", "COUNTA"}
_NEVER_CALCULATED = {
    **dict.fromkeys(("NOW", "TODAY", "RAND", "RANDBETWEEN", "RANDARRAY"), CellFaultKind.VOLATILE),
    **dict.fromkeys(("OFFSET", "INDIRECT", "CELL", "INFO"), CellFaultKind.VOLATILE),
    **dict.fromkeys(("WEBSERVICE", "RTD", "STOCKHISTORY", "CUBEVALUE", "DDE"), CellFaultKind.EXTERNAL_LINK),
    **dict.fromkeys(("CALL", "REGISTER.ID", "EVALUATE", "PY"), CellFaultKind.MACRO),
    "GETPIVOTDATA": CellFaultKind.PIVOT_TABLE,
    # These read what is no part of the logic: the rows that are hidden, or where a cell is.
    **dict.fromkeys(("AGGREGATE", "SHEET", "SHEETS", "FORMULATEXT", "ISFORMULA"), CellFaultKind.NOT_FOLLOWED),
}


def takes_one_value(function: str, argument: int) -> bool:
    return function in _OF_ONE_VALUE or argument in _SINGLE_ARGUMENTS.get(function, ())


def foreign_in(book: Book, tree: Node) -> Foreign | None:
    """Returns the first piece of a formula that keeps it from being calculated."""
    for node in nodes_in(tree):
        if isinstance(node, Foreign):
            return node
        if isinstance(node, Call) and (kind := _NEVER_CALCULATED.get(node.name)):
            return Foreign(kind, node.name)
        if isinstance(node, Call) and node.name not in FAMILIAR and not _exists(node.name):
            return Foreign(CellFaultKind.MACRO if book.has_macros else CellFaultKind.NOT_FOLLOWED, node.name)
    return None


@cache
def _exists(function: str) -> bool:
    library = formualizer.Workbook()
    library.add_sheet("s")
    try:
        library.set_formula("s", 1, 1, f"={function}()")
        value = library.evaluate_cell("s", 1, 1)
    except formualizer.ExcelEvaluationError as error:  # it wants arguments
        return "NAME" not in str(error)
    return not (isinstance(value, dict) and value.get("kind") == "Name")
