"""Parses a cell that holds a day, a time of day or both, and nothing else."""

import re

from tieout_engine.formats.notations.days import day_readings

_CLOCK = re.compile(
    r"(?P<hour>\d\d?)(?P<rest>:\d\d(?::\d\d(?:\.\d+)?)?)(?: ?(?P<half>[ap])\.?m\b\.?)?(?P<zone>(?![\d.:]).*)",
    re.IGNORECASE | re.ASCII,
)
_BEFORE_CLOCK = re.compile(r"(?:,? |T)(?=\d\d?:\d\d)", re.ASCII)


def to_24_hours(text: str) -> str | None:
    """Returns a time of day on the 24-hour clock, or None. Whatever follows it, such as its zone, is kept."""
    if not (found := _CLOCK.fullmatch(" ".join(text.split()))):
        return None
    hour = int(found["hour"])
    if found["half"]:
        if not 1 <= hour <= 12:
            return None
        hour = hour % 12 + (12 if found["half"] in "pP" else 0)
    return f"{hour:02}{found['rest']}{':00' * (found['rest'].count(':') == 1)}{found['zone']}"


def moment_readings(text: str) -> dict[str, str]:
    """Returns a date or a time in ISO form, under each order of day and month that it fits."""
    day, *time = _BEFORE_CLOCK.split(" ".join(text.split()), maxsplit=1)
    if time and not (clock := to_24_hours(time[0])):
        return {}
    return {order: f"{each} {clock}" if time else str(each) for order, each in day_readings(day).items()}
