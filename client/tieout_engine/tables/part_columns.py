"""Matches the columns of a snapshot's parts by name, and finds types that hold every part's values exactly."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tieout_engine.backends import values
from tieout_engine.errors import BadInput
from tieout_engine.formats.part_lists import Part
from tieout_engine.names import Field
from tieout_engine.sql.parser import folded
from tieout_engine.tables.parquet_files import Schema
from tieout_engine.text import quoted

# Stands for the type of Spark's older instants, which DuckDB reads as times in UTC without a zone.
INT96 = "INT96"
_NULL, _INSTANT = '"NULL"', "TIMESTAMP WITH TIME ZONE"
_DIGITS = {"TINYINT": 3, "SMALLINT": 5, "INTEGER": 10, "BIGINT": 19}
_MAX_DIGITS = 38
# How the names of a lake's own columns start. They hold nothing of the bank's.
_LAKE_COLUMNS = (
    "_row_id",
    "_row-id-col-",
    "_row-commit-version-col-",
    "_last_updated_sequence_number",
    "_change_type",
)
# Besides exact numbers, the casts that lose nothing. A table format states whether its times have a zone.
_EXACT_CASTS = {
    *((kind, "DOUBLE") for kind in ("FLOAT", "TINYINT", "SMALLINT", "INTEGER")),
    *((kind, "TIMESTAMP") for kind in ("DATE", INT96, _INSTANT)),
    *((kind, _INSTANT) for kind in (INT96, "TIMESTAMP")),
    ("TIMESTAMP", "TIMESTAMP_NS"),
    (_INSTANT, "TIMESTAMPTZ_NS"),
    ("TIME WITH TIME ZONE", "TIME"),  # Parquet has no offset but zero
    ("JSON", "VARCHAR"),
    ("BLOB", "VARCHAR"),
    ("BLOB", "UUID"),
}


class Shape(NamedTuple):
    """Holds all that decides a part's columns, so that parts of one shape can be read together."""

    schema: Schema
    renamed: tuple[tuple[str, str], ...]
    constants: tuple[Field, ...]
    stated: tuple[tuple[Field, ...], ...]


class Column(NamedTuple):
    name: str
    type: str
    # Over a part's file, with `constant_column` for each of its constants.
    sql: str
    # A list states it, and the part lacks it.
    is_absent: bool = False

    @property
    def read_as(self) -> str:
        return {INT96: "TIMESTAMP", _NULL: "INTEGER"}.get(self.type, self.type)


def constant_column(number: int) -> str:
    return f"_tieout_constant_{number}"


def matched(examples: Mapping[Shape, Part]) -> dict[Shape, list[Column]]:
    """Returns each shape's columns, in one order and with the same types. Raises BadInput with the difference."""
    own = {shape: _columns_of(shape, part) for shape, part in examples.items()}
    (first, wanted), *others = own.items()
    for shape, columns in others:
        sides = {"lacks": [wanted[n] for n in wanted if n not in columns]}
        sides["has"] = [columns[n] for n in columns if n not in wanted]
        if said := [
            f"{how} {', '.join(quoted(each.name) for each in some[:5])}" for how, some in sides.items() if some
        ]:
            unlike = f"unlike {examples[first].called()}"
            raise BadInput(f"Its {examples[shape].called()} {' and '.join(said)}, {unlike}.")
    found: dict[Shape, list[Column]] = {shape: [] for shape in own}
    for key, (name, *_) in wanted.items():
        common = _common_type(name, {columns[key].type: examples[shape] for shape, columns in own.items()})
        for shape, columns in own.items():
            found[shape].append(_as(columns[key], Field(name, common), examples[shape]))
    return found


def leaves_unread(shape: Shape, columns: Sequence[Column]) -> bool:
    """Returns whether such a part has a column that the table lacks, other than the ones that lakes add themselves."""
    constants = {folded(each.name) for each in shape.constants}
    own = (
        name for name, _ in shape.schema.columns if not name.startswith(_LAKE_COLUMNS) and folded(name) not in constants
    )
    read = " ".join(each.sql for each in columns)
    return any(values.name(name) not in read for name in own)


def _columns_of(shape: Shape, part: Part) -> dict[str, Column]:
    """Returns the columns that a part gives the table, by their folded names."""
    schema = shape.schema
    columns = {
        folded(name): Column(name, INT96 if n in schema.legacy_instants else kind, values.name(name))
        for n, (name, kind) in enumerate(schema.columns)
    }
    _refuse_hiding(columns, part)
    if shape.renamed:
        present = ((folded(old), new) for old, new in shape.renamed if folded(old) in columns)
        columns = {folded(new): columns[old]._replace(name=new) for old, new in present}
    for n, (name, kind) in enumerate(shape.constants):
        columns[folded(name)] = Column(name, kind, _from_text(constant_column(n), kind))
    for stated in shape.stated:
        absent = Column("", _NULL, "NULL", is_absent=True)
        columns = {folded(each.name): _as(columns.get(folded(each.name), absent), each, part) for each in stated}
    _refuse_hiding(columns, part)  # a list gives names too
    return columns


def _refuse_hiding(columns: Mapping[str, Column], part: Part) -> None:
    if hiding := [each.name for key, each in columns.items() if key == "file_row_number" or key.startswith("_tieout_")]:
        raise BadInput(f"Its {part.called()} has a column named {quoted(hiding[0])}, which hides one of Tieout's own.")


def _from_text(text: str, kind: str) -> str:
    if values.is_instant(kind):  # or a time without a zone would be read in that of the session
        text = rf"regexp_replace({text}, '^([\d-]+[ T][\d:.]+)$', '\1+00')"
    return f"CAST({text} AS {kind})"


def _common_type(name: str, parts: Mapping[str, Part]) -> str:
    """Returns the type for a column, given a part with each of the types that it has."""
    kinds = [kind for kind in parts if kind != _NULL] or [_NULL]
    if len(kinds) == 1:
        return kinds[0]
    if set(kinds) == {INT96, _INSTANT}:
        return _INSTANT
    if set(kinds) <= _DIGITS.keys():
        return max(kinds, key=_DIGITS.__getitem__)
    if (exact := _widest_decimal(kinds)) is not None:
        return exact
    is_exact = [values.exact_scale(kind) is not None for kind in kinds]
    one, other = kinds[0], kinds[is_exact.index(False) if is_exact[0] and not all(is_exact) else 1]
    raise BadInput(f"{quoted(name)} is {one} in its {parts[one].called()}, and {other} in {parts[other].called()}.")


def _widest_decimal(kinds: Sequence[str]) -> str | None:
    scales = [scale for kind in kinds if (scale := values.exact_scale(kind)) is not None]
    if len(scales) < len(kinds):
        return None
    digits = max(_DIGITS.get(kind) or values.whole_digits(kind) for kind in kinds) + max(scales)
    return f"DECIMAL({min(digits, _MAX_DIGITS)},{max(scales)})"  # a value that does not fit fails its cast


def _as(column: Column, wanted: Field, part: Part) -> Column:
    """Returns the column under another name and type. Raises BadInput if a value could be changed unnoticed."""
    old, new, sql = column.type, wanted.type or column.type, column.sql
    if old == new:
        return column._replace(name=wanted.name)
    before, after = values.exact_scale(old), values.exact_scale(new)
    if not (
        old == _NULL or (old, new) in _EXACT_CASTS or (before is not None and after is not None and before <= after)
    ):
        raise BadInput(f"{quoted(wanted.name)} is {old} in its {part.called()}, which cannot be read as {new}.")
    if old != _NULL and (old == _INSTANT) != (new == _INSTANT) and new != "TIMESTAMPTZ_NS":
        sql = f"timezone('UTC', {sql})"
    elif (old, new) == ("BLOB", "VARCHAR"):  # text, from a writer that does not mark it
        sql = f"decode({sql})"
    cast = column._replace(name=wanted.name, type=new)
    return cast._replace(sql=f"CAST({sql} AS {cast.read_as})")
