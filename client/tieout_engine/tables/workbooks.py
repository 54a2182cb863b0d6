"""Converts between workbooks and tables: a workbook's outputs to one row, and a snapshot to rows as Excel has them."""

from collections.abc import Iterable, Mapping
from decimal import Decimal
from pathlib import Path

from tieout_engine.backends import values
from tieout_engine.digests import digest_of
from tieout_engine.errors import BadInput, Refused
from tieout_engine.names import Field
from tieout_engine.traces import Table
from tieout_engine.workbooks.questions import ask
from tieout_engine.workbooks.shapes import Outputs
from tieout_engine.workspace import Workspace

# Part of the converted file's name. Raise it when a workbook would come out differently.
CONVERSION = 1
_MAX_DECIMALS = 18


def saved_outputs(table: Table, space: Workspace) -> Path:
    """Returns a Parquet copy of the values that a workbook saved in its outputs. Raises BadInput."""
    fields = addresses_in(table.fields)
    converted = space.store.copy_path(table.snapshot, digest_of("workbook", CONVERSION, fields))
    if not converted.exists():
        try:
            outputs = ask("saved", Outputs, space.store.path_of(table.snapshot), space.limits, fields=fields)
        except Refused as refusal:
            raise BadInput(refusal.message) from refusal
        space.store.publish(as_row(outputs, space), converted)
    return converted


def addresses_in(fields: Iterable[Field]) -> list[str]:
    """Returns the fields of a table's schema that name a cell by its address."""
    return [name for name, _ in fields if "!" in name]


def as_row(outputs: Mapping[str, float | str | None], space: Workspace) -> Path:
    if not outputs:
        raise BadInput("The workbook has no outputs. Give each cell that is reported a defined name.")
    space.open_afresh()
    return space.file("SELECT " + ", ".join(f"{_typed(each)} AS {values.name(name)}" for name, each in outputs.items()))


def _typed(value: float | str | None) -> str:
    if not isinstance(value, float):
        return "CAST(NULL AS VARCHAR)" if value is None else values.literal(value)
    if abs(value) >= 1e20:
        return f"CAST({value!r} AS DOUBLE)"
    number = Decimal(f"{value + 0:.15g}")  # Excel keeps 15 digits, and any more are the noise of binary arithmetic
    decimals = min(max(-int(number.as_tuple().exponent), 2), _MAX_DECIMALS)
    return f"CAST('{number:.{decimals}f}' AS DECIMAL(38, {decimals}))"
