"""Digests a table's rows, whatever their order, the columns' order or the file's format. It needs no library."""

import hashlib
from collections.abc import Iterable, Sequence
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Literal

__all__ = ["Family", "content_hash"]

FORMAT = "tieout-content-1"
Family = Literal["number", "text", "date", "timestamp", "boolean"]
Value = Decimal | int | float | str | date | datetime | bool | None

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def content_hash(columns: Sequence[tuple[str, Family]], rows: Iterable[Sequence[Value]]) -> str:
    order = sorted(range(len(columns)), key=lambda number: columns[number])
    digests = (hashlib.sha256(b"".join(_field(_as_text(row[n])) for n in order)).hexdigest() for row in rows)
    return table_digest(columns, sorted(digests))


def table_digest(columns: Sequence[tuple[str, Family]], sorted_row_digests: Iterable[str]) -> str:
    """Returns a table's digest from its rows'. Repeats are kept: a sum or an XOR would let two copies cancel out."""
    heading = b"".join(_field(name) + _field(family) for name, family in sorted(columns))
    digest = hashlib.sha256(FORMAT.encode() + b"\n" + heading + b"\n")
    for row in sorted_row_digests:
        digest.update(row.encode() + b"\n")
    return digest.hexdigest()


def _field(text: str | None) -> bytes:
    if text is None:
        return b"~"
    encoded = text.encode()
    return b"%d:%s" % (len(encoded), encoded)


def _as_text(value: Value) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, datetime):
        moment = value if value.tzinfo else value.replace(tzinfo=UTC)
        return str((moment - _EPOCH) // timedelta(microseconds=1))
    if isinstance(value, date):
        return str((value - _EPOCH.date()).days)
    # A float is the shortest decimal that reads back as it.
    number = Decimal(repr(value) if isinstance(value, float) else value)
    if not number.is_finite():
        return str(float(number))
    whole, _, fraction = format(number if number else Decimal(0), "f").partition(".")
    return f"{whole}.{fraction}".rstrip("0").removesuffix(".")
