"""Describes a lake table in a form that all three kinds share."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from lineage_app.core.addresses import Address
from tieout_engine.errors import BadInput, TooLarge
from tieout_engine.formats.part_lists import MAX_PARTS
from tieout_engine.text import quoted

if TYPE_CHECKING:
    from pyroaring import BitMap64

_DECIMAL = re.compile(r"decimal\(\s*(\d\d?)\s*,\s*(\d\d?)\s*\)")
# Iceberg's names, and those of Delta's that do not clash with them.
_TYPES = {
    "boolean": "BOOLEAN",
    "byte": "TINYINT",
    "short": "SMALLINT",
    "int": "INTEGER",
    "integer": "INTEGER",
    "long": "BIGINT",
    "float": "FLOAT",
    "double": "DOUBLE",
    "string": "VARCHAR",
    "binary": "BLOB",
    "uuid": "UUID",
    "date": "DATE",
    "time": "TIME",
    "timestamp": "TIMESTAMP",
    "timestamp_ntz": "TIMESTAMP",
    "timestamptz": "TIMESTAMP WITH TIME ZONE",
    "timestamp_ns": "TIMESTAMP_NS",
    "timestamptz_ns": "TIMESTAMPTZ_NS",
}


class Field(NamedTuple):
    """A column, or a field within one."""

    name: str
    # As the table's format names it, or else "struct", "list" or "map".
    kind: str
    # Set where files are matched by field id.
    id: int | None = None
    # What a file without field ids may call it.
    stored_as: tuple[str, ...] = ()
    # A struct's fields, a list's element, or a map's key and value.
    children: tuple["Field", ...] = ()
    # Its value in the files that were written before it was added.
    default: str | None = None

    @property
    def type(self) -> str:
        """Returns its type as a list of parts states it. Raises BadInput if Tieout does not know it."""
        if [each.type for each in self.children] or self.kind in ("void", "unknown"):
            return ""  # whatever the files have
        if decimal := _DECIMAL.fullmatch(self.kind):
            return f"DECIMAL({decimal[1]},{decimal[2]})"
        if known := _TYPES.get("binary" if self.kind.startswith("fixed[") else self.kind):
            return known
        raise BadInput(f"The column {quoted(self.name)} has the type {quoted(self.kind)}, which Tieout does not read.")


@dataclass
class DataFile:
    address: Address
    size: int
    # With the address and size, it tells these bytes from any others that have been there.
    stamp: str
    # Its partition's values, as text, by the column's name.
    constants: Mapping[str, str | None] = field(default_factory=dict)
    # Given the file's copy, returns the positions of its deleted rows.
    deleted_rows: Callable[[Path], "BitMap64"] | None = None


class LakeTable(NamedTuple):
    files: list[DataFile]
    # Of a folder, only those that its partitions give. Its files say what the others are.
    columns: Sequence[Field]
    # The version that this one was made from.
    parent: int | None = None
    # For a Delta version, whose number a table of the same name can use again.
    committed_at: datetime | None = None


def check_count(files: int) -> None:
    if files > MAX_PARTS:
        raise TooLarge(f"A table can have {MAX_PARTS:,} files at most.")


def read_json(content: bytes) -> dict[str, Any]:
    with suppress(ValueError):
        if isinstance(found := json.loads(content), dict):
            return found
    raise BadInput("It is cut short or damaged: it is not the JSON that the table's format has there.")


def constant_text(value: object, column: str) -> str | None:
    """Returns a partition's or a default's value as text that DuckDB casts back to it."""
    if isinstance(value, dict | list):
        raise BadInput(f"The column {quoted(column)} has a nested value as its default.")
    if isinstance(value, bytes):
        return "".join(f"\\x{byte:02X}" for byte in value)
    return None if value is None else f"{value:f}" if isinstance(value, Decimal) else str(value)
