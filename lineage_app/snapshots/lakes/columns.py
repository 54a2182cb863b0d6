"""Finds a table's columns in one of its files, which may have been written before some were added or renamed."""

from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa
from pyarrow import parquet

from lineage_app.snapshots.lakes.tables import DataFile, Field
from tieout_engine.errors import BadInput
from tieout_engine.formats.part_lists import Constant, Part
from tieout_engine.text import quoted


def with_columns(part: Part, columns: Sequence[Field], file: DataFile, copy: Path) -> Part:
    """Returns the part with the renamings and constants by which its file gives the table's columns."""
    stored = parquet.read_schema(copy)
    names = stored_names(columns, stored)
    defaults = {each.name: each.default for each in columns if each.default is not None and each.name not in names}
    values = {**defaults, **file.constants}
    constants = tuple(Constant(each.name, each.type, values[each.name]) for each in columns if each.name in values)
    # A column that was dropped and added again has its old name in the file, and another id.
    held = {name.lower() for name in stored.names}
    if names == {each.name: each.name for each in columns if each.name.lower() in held}:
        return part._replace(constants=constants)
    if not names:
        raise BadInput("It has none of the table's columns.")
    return part._replace(constants=constants, renamed=tuple((old, new) for new, old in names.items()))


def stored_names(columns: Sequence[Field], stored: Sequence[pa.Field]) -> dict[str, str]:
    """Returns the file's name for each of the columns that it has. Raises BadInput if one cannot be read by that."""
    if len({each.name.lower() for each in stored}) < len(stored):
        raise BadInput("It has columns whose names differ in case alone.")
    found = _matches(columns, stored)
    for column, field in found:
        if not _is_laid_out_alike(column, field.type):
            raise BadInput(f"The fields within the column {quoted(column.name)} are mapped, renamed or dropped.")
    return {column.name: field.name for column, field in found}


def _matches(columns: Sequence[Field], stored: Sequence[pa.Field]) -> list[tuple[Field, pa.Field]]:
    by_id = {int(number): each for each in stored if (number := (each.metadata or {}).get(b"PARQUET:field_id"))}
    if by_id and all(each.id is not None for each in columns):
        return [(each, by_id[each.id]) for each in columns if each.id in by_id]
    if not any(each.stored_as for each in columns):
        raise BadInput("It has no field ids, and the table has no name mapping.")
    # Spark ignores case, so a later write may spell a name in another way.
    by_name = {each.name.lower(): each for each in stored}
    named = ((each, [name for name in map(str.lower, each.stored_as) if name in by_name]) for each in columns)
    return [(each, by_name[names[0]]) for each, names in named if names]


def _is_laid_out_alike(column: Field, stored: pa.DataType) -> bool:
    """Returns whether the nested fields can be matched by name, which is how a part is read."""
    if column.kind == "struct" and pa.types.is_struct(stored):
        found = _matches(column.children, list(stored))
        added = set(column.children).difference(each for each, _ in found)
        is_alike = all(each.name == field.name and _is_laid_out_alike(each, field.type) for each, field in found)
        return is_alike and len(found) == stored.num_fields and all(each.default is None for each in added)
    if column.kind == "map" and pa.types.is_map(stored):
        return all(map(_is_laid_out_alike, column.children, (stored.key_type, stored.item_type)))
    if column.kind == "list" and hasattr(stored, "value_field"):
        return _is_laid_out_alike(column.children[0], stored.value_type)
    return not column.children and not pa.types.is_nested(stored)
