"""Checks the values that are given for a filing's lines, each by its line's kind."""

from collections.abc import Iterable, Mapping
from decimal import Decimal

from lineage_app.formats import amounts
from lineage_app.formats.filed_files.statements import checked_text
from reviews.filings.models import FiledLine
from tieout_engine.errors import BadInput
from tieout_engine.report_lines import Line, LineKind
from tieout_engine.text import quoted, storable

# A number in full, and not in thousands; text; or None for a blank.
Value = Decimal | str | None


def checked_values(values: Mapping[str, Value], lines: Iterable[Line]) -> dict[str, Value]:
    """Returns the values with a number for each line that holds one. Raises BadInput, whose field names the line."""
    by_code = {line.code: line for line in lines}
    if unknown := [code for code in values if code not in by_code]:
        raise BadInput(f"The report has no line {', '.join(map(quoted, unknown[:5]))}.", field="values")
    checked: dict[str, Value] = {}
    for code, value in values.items():
        try:
            checked[code] = None if value is None else _checked(value, by_code[code].kind)
        except BadInput as problem:
            raise BadInput(problem.message, field=f"values.{code}") from problem
    return checked


def values_to_copy(earlier: Iterable[FiledLine], lines: Iterable[Line]) -> dict[str, Value]:
    """Returns the values of those of another filing's lines that the report still has, and with the same kind."""
    kinds = {line.code: line.kind for line in lines}
    return {line.code: line.value for line in earlier if kinds.get(line.code) == line.definition.kind}


def _checked(value: Decimal | str, kind: LineKind) -> Value:
    if kind == LineKind.TEXT:
        return checked_text(storable(str(value)).strip())
    number = amounts.read_plain(value) if isinstance(value, str) else value
    if kind == LineKind.COUNT and number != number.to_integral_value():
        raise BadInput(f"{quoted(value)} is not a whole number, and the line is a count.")
    return number
