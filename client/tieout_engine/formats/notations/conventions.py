"""Decides how a column writes its numbers or dates from all its values, since one alone can mean two things."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from tieout_engine.formats.notations import amounts
from tieout_engine.formats.notations.times import moment_readings, to_24_hours

# Without separators, and with a fraction that cannot be a group of thousands.
_SIMPLE = re.compile(r"[+-]?[0-9]+(?:([.,])(?:[0-9]{1,2}|[0-9]{4,}))?")
_MARKS = {".": "point", ",": "comma"}
# Excel saves TRUE and FALSE in its own language.
_BOOLEANS = dict.fromkeys(
    ["wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar", "prawda", "sant", "истина"], "true"
)
_BOOLEANS |= dict.fromkeys(["falsch", "faux", "falso", "onwaar", "fałsz", "falskt", "ложь"], "false")
_LONGEST_MOMENT = 80
_moment_readings = lru_cache(maxsize=4096)(moment_readings)


class Doubt(NamedTuple):
    line: int
    text: str
    # What follows "which" in a sentence about the value.
    reason: str


class ColumnParser(ABC):
    """Learns a column's convention from every value given to `see`, and then makes each plain with `respell`."""

    two_meanings = ""

    def __init__(self) -> None:
        # The conventions that every value so far fits.
        self.possible: set[str] | None = None
        # How many values fit one convention alone, and how many have two meanings.
        self.telling = self.ambiguous = 0
        self.first_ambiguous: Doubt | None = None
        self.first_clash: Doubt | None = None

    @abstractmethod
    def readings(self, text: str) -> Mapping[str, str]:
        """Returns the value in its plain form, under each convention that it fits."""

    def see(self, line: int, text: str) -> None:
        if not (found := self.readings(text)):
            return
        self.possible = set(found) if self.possible is None else self.possible & found.keys()
        if not self.possible and not self.first_clash:
            self.first_clash = Doubt(line, text, "is written in another way than the values above it.")
        if len(set(found.values())) > 1:
            self.see_ambiguous(line, text)
        self.telling += len(found) == 1

    def see_ambiguous(self, line: int, text: str) -> None:
        self.ambiguous += 1
        self.first_ambiguous = self.first_ambiguous or Doubt(line, text, self.two_meanings)

    @property
    def is_settled(self) -> bool:
        return len(self.possible or ()) == 1

    @property
    def doubt(self) -> Doubt | None:
        return self.first_clash or (None if self.is_settled else self.first_ambiguous)

    def respell(self, text: str) -> str | None:
        """Returns a value in its plain form, or None unless the column's convention gives it exactly one reading."""
        found = self.readings(text)
        meant = {value for convention, value in found.items() if not self.possible or convention in self.possible}
        return meant.pop() if len(meant) == 1 else None


class DateParser(ColumnParser):
    two_meanings = "could have the day or the month first, and its column does not show which."

    def readings(self, text: str) -> Mapping[str, str]:
        return _moment_readings(text) if len(text) <= _LONGEST_MOMENT else {}


class TimeParser(ColumnParser):
    def readings(self, text: str) -> Mapping[str, str]:
        return {"clock": clock} if (clock := to_24_hours(text)) else {}


class BooleanParser(ColumnParser):
    def readings(self, text: str) -> Mapping[str, str]:
        return {"word": meaning} if (meaning := _BOOLEANS.get(text.casefold())) else {}


class NumberParser(ColumnParser):
    two_meanings = "could be thousands or a fraction, and its column does not show which."

    def __init__(self, decimals: int, *, is_comma_separated: bool) -> None:
        super().__init__()
        self.decimals, self.is_comma_separated = decimals, is_comma_separated
        # The marks that would make a fraction of some value with two meanings.
        self.fractional: set[str] = set()

    def readings(self, text: str) -> Mapping[str, str]:
        if simple := _SIMPLE.fullmatch(text):
            return {_MARKS[simple[1]]: text.replace(",", ".")} if simple[1] else {"point": text, "comma": text}
        if "$" in text and amounts.is_dash(text):  # zero, in Excel's accounting format
            return {"point": "0", "comma": "0"}
        found: dict[str, str] = {mark: f"{each:f}" for mark, each in amounts.readings(text).items()}
        # Where commas part the fields, one within a whole number is no decimal mark.
        if not self.decimals and self.is_comma_separated and "," in text and "point" in found:
            return {"point": found["point"]}
        return found

    def see_ambiguous(self, line: int, text: str) -> None:
        super().see_ambiguous(line, text)
        self.fractional.add("comma" if "," in text else "point")

    @property
    def is_settled(self) -> bool:
        """Returns whether the decimal mark is certain. One slip like 12,34 must not make every 1,234 a fraction."""
        if self.decimals >= 3:
            return super().is_settled and self.telling > self.ambiguous
        return super().is_settled and self.fractional.isdisjoint(self.possible or ())
