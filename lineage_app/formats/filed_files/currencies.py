"""Tells a report's currency from any other, in a file's titles, cells and number formats."""

import re
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property

from tieout_engine import money
from tieout_engine.formats.notations.units import other_currency_in, unit_name, units_in

_DOLLAR_SIGNS = {"CAD": "CA?", "AUD": "AU?", "NZD": "NZ", "HKD": "HK", "SGD": "SG?", "MXN": "MX", "TWD": "NT"}
_SIGNS = {"EUR": "€", "GBP": "£", "JPY": "¥", "CNY": "¥", "INR": "₹", "RUB": "₽", "KRW": "₩", "BRL": r"R\$"}
_SIGNS |= {"CHF": r"\bFr\.", "PLN": "zł", "CZK": "Kč", "HUF": r"\bFt\b"}
_SIGNS |= dict.fromkeys(["SEK", "NOK", "DKK"], r"\bkr\b\.?")
_SIGNS |= {code: rf"\b{letters}\$" for code, letters in _DOLLAR_SIGNS.items()}
_NAMES = {"EUR": "euros?", "GBP": "pounds(?: sterling)?|sterling", "JPY": "yen", "CHF": "(?:swiss )?francs"}
_NAMES |= {"CAD": "canadian dollars?", "AUD": "australian dollars?", "MXN": "pesos", "INR": "rupees"}
_US_DOLLARS = re.compile(r"US ?\$|\bUSD\b|\b(?:us|u\.s\.|united states) dollars?\b", re.IGNORECASE)
_ANY_DOLLARS = re.compile(rf"{_US_DOLLARS.pattern}|(?<![A-Z])\$|\bdollars?\b", re.IGNORECASE)
_SCALE_LETTERS = {"": "", "T": "k ", "k": "k ", "M": "mn "}
_WHOLE_UNITS = "whole units"


@dataclass(frozen=True)
class Currency:
    code: str = money.DOLLAR

    def as_dollars(self, text: str) -> str:
        """Returns a text with the dollar's sign, code and name for this currency's, since the notations know those."""
        for pattern, replacement in self._spellings:
            text = pattern.sub(replacement, text)
        return text

    def units_in(self, text: str, *, is_prose: bool = False) -> set[Decimal]:
        return units_in(self.as_dollars(text), is_prose=is_prose)

    def other_in(self, text: str) -> str | None:
        """Returns how a text names another currency, if it does."""
        dollars = _US_DOLLARS if self.code in _DOLLAR_SIGNS else _ANY_DOLLARS
        if self.code != money.DOLLAR and (found := dollars.search(text)):
            return found[0]
        return other_currency_in(self.as_dollars(text))

    def is_written(self, text: str) -> bool:
        """Returns whether a text is this currency's sign, code or name, and nothing else."""
        if text.upper() == self.code:
            return True
        return self.as_dollars(text).casefold() in ("$", "us$", "usd", "dollars") and not self.other_in(text)

    def unit_name(self, unit: Decimal) -> str:
        return self.name if unit == 1 else unit_name(unit)

    def unit_to_write(self, unit: Decimal) -> str:
        """Returns a unit's name as `units_in` reads it back. A bare code, such as CHF, says nothing of the scale."""
        return _WHOLE_UNITS if (name := self.unit_name(unit)) == self.code else name

    @property
    def name(self) -> str:
        return money.name_of(self.code)

    @cached_property
    def _spellings(self) -> list[tuple[re.Pattern[str], str]]:
        spellings = {rf"(?i)\b{_WHOLE_UNITS}\b": "whole dollars"}
        if self.code != money.DOLLAR:
            for letter, scale in _SCALE_LETTERS.items():
                spellings[rf"(?<![A-Za-z]){letter}{self.code}(?![A-Za-z])"] = f"{scale}USD"
            spellings |= {_SIGNS[self.code]: "$"} if self.code in _SIGNS else {}
            spellings |= {rf"(?i)\b(?:{_NAMES[self.code]})\b": "dollars"} if self.code in _NAMES else {}
        return [(re.compile(pattern), replacement) for pattern, replacement in spellings.items()]
