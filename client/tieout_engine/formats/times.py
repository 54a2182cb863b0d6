"""Parses times in ISO 8601. `notations.times` reads those that people type."""

import re
from datetime import UTC, datetime, time

from tieout_engine.errors import BadInput
from tieout_engine.text import quoted

_ZONE_NAME = re.compile(r"(?<=[0-9Z])\[[\w/+-]+\]\Z")


def read_time(value: object, *, field: str) -> tuple[datetime, bool]:
    """Returns an ISO 8601 time in UTC, and whether UTC had to be assumed. Raises BadInput."""
    try:
        moment = datetime.fromisoformat(_ZONE_NAME.sub("", str(value).strip()).upper())
        return (moment.astimezone(UTC), False) if moment.tzinfo else (moment.replace(tzinfo=UTC), True)
    except (ValueError, OverflowError):
        raise BadInput(f"{quoted(value)} is not a time like 2026-10-02T04:00:00Z.", field=field) from None


def read_as_of(text: str) -> datetime | None:
    """Parses an `as_of` parameter. An empty one gives None, for now, and a date gives the end of that day in UTC."""
    if not text:
        return None
    # An unescaped + in an address arrives as a space.
    moment, _ = read_time(re.sub(r"(?<=:\d\d) (?=\d\d:\d\d\Z)", "+", text), field="as_of")
    return datetime.combine(moment.date(), time.max, UTC) if len(text) <= len("2026-09-30") else moment
