"""The unit that a title or a heading states."""

import re
from decimal import Decimal

UNITS = {"dollars": Decimal(1), "thousands": Decimal(1000), "millions": Decimal(1_000_000)}
# Not after a number: "loans under $1 million" states no unit.
_SCALES = {
    unit: re.compile(rf"(?<![0-9] )\b{word}s?\b|(?:\$|\busd) ?(?:{short})\b|\b(?:{short}) ?(?:\$|usd\b)|{zeros}")
    for unit, word, short, zeros in (
        (Decimal(1000), "thousand", "k", r"(?<![0-9.,])(?<![0-9][ '’])000(?:['’]?s)?\b(?![.,'’][0-9])"),
        (Decimal(10**6), "million", "m|mm|mn", r"(?<![0-9.,])000,000s?\b(?!,)"),
        (Decimal(10**9), "billion", "b|bn", r"(?<![0-9.,])000,000,000s?\b"),
    )
}
_DOLLARS = re.compile(r"\b(?:in|whole) (?:us |u\.s\. )?dollars\b|\bto the cent\b|\Adollars\Z|\(dollars\)")
_OTHER_CURRENCY = re.compile(r"[€£¥]|\b(?:EUR|GBP|JPY|CHF|CAD|AUD)\b|(?i:\b(?:in|of) (?:euros?|pounds|yen|francs)\b)")


def other_currency_in(text: str) -> str | None:
    return found[0] if (found := _OTHER_CURRENCY.search(text)) else None


def units_in(text: str) -> set[Decimal]:
    """A bare $ or USD is a currency, and says nothing of the scale."""
    words = " ".join(text.casefold().replace("_", " ").split())
    scales = {unit for unit, pattern in _SCALES.items() if pattern.search(words)}
    return scales or ({Decimal(1)} if _DOLLARS.search(words) else set())


def unit_name(unit: Decimal) -> str:
    return next((name for name, each in UNITS.items() if each == unit), "billions")
