"""Finds the unit, such as thousands, that a title, a heading or a footnote states."""

import re
from decimal import Decimal

UNITS = {"dollars": Decimal(1), "thousands": Decimal(1000), "millions": Decimal(1_000_000)}

_MONEY = r"(?:(?:us |u\.s\. |united states )?dollars?|usd|(?:us ?)?\$)"
_SUBJECT = (
    rf"(?:(?:all|are|is|{_MONEY}|(?:amount|figure|value|number|balance|unit)s?|data|scale"
    r"|stated|expressed|reported|shown|presented) )*"
)
_THEN = r"(?= *(?:\Z|[,;:.|\t()\[\]]|[-–—] |(?:except|unless|as|at|for|omitted|unaudited)\b|[0-9]))"
_STARTS = r"(?:\A|[,;:.|\t(\[]|[-–—] ) *"
# $M is left out, since it means thousands at some banks and millions at others.
_SPELLINGS = {
    Decimal(1000): ("thousands?", "k", "000"),
    Decimal(10**6): ("millions?", "mm|mn", "000,000"),
    Decimal(10**9): ("billions?", "bn", "000,000,000"),
}


def _scale(word: str, short: str, zeros: str) -> tuple[str, str]:
    """Returns the patterns of a scale that has a clause to itself, and of one that can also end a longer one."""
    zeros = rf"{zeros}(?![0-9]|[.,'’][0-9])"
    named = rf"(?:{word}|{zeros}['’]?s?)(?: (?:of )?{_MONEY})?{_THEN}"
    symbols = (
        rf"{_MONEY} ?(?:(?:{short})\b(?!&)|['’]?{zeros})|(?<![\w-])(?:{short}) ?{_MONEY}(?! ?[0-9])"
        rf"|(?<![0-9.,])(?<![0-9][ '’])(?:{zeros}['’]?s\b|['’]{zeros}|{zeros} omitted|\({zeros}\))"
    )
    alone = rf"{_STARTS}{_SUBJECT}(?:in )?(?:{_MONEY} ?)?(?:(?!000){named}|{symbols})|\A(?:in )?{zeros}\Z"
    return alone, rf"(?:(?<!not )\bin|{_MONEY}) {named}|{symbols}"


_SCALES = {unit: _scale(*spellings) for unit, spellings in _SPELLINGS.items()}
_IN_DOLLARS = rf"(?:(?:in|whole|in whole) (?:us |u\.s\. )?dollars|to the cent){_THEN}"
_DOLLARS = rf"{_STARTS}{_SUBJECT}{_IN_DOLLARS}|\A(?:units?:? )?dollars\Z|\(dollars\)", rf"\b{_IN_DOLLARS}"
_OTHER_CURRENCY = re.compile(
    r"[€£¥₹₽₩]|\b(?:R|C|A|CA|AU|HK|NZ|MX)\$|\b[TkM]?(?:EUR|GBP|JPY|CHF|CAD|AUD|CNY|INR|MXN|BRL|SEK|NOK|DKK|PLN|RUB)\b"
    r"|\b(?:HKD|SGD|NZD|KRW|TWD|ZAR|AED|CZK|HUF|ILS|QAR|KWD|EGP|NGN|KES|THB|IDR|MYR|VND|PKR|CLP|ISK|UAH)\b"
    r"|(?i:\b(?:in|of) (?:euros?|pounds|yen|(?:swiss )?francs|pesos|rupees)\b|\b(?:canadian|australian) dollars\b)"
)
_COUNT = re.compile(
    r"(?:\A|[-,:()] ?(?!number of (?:days|which)\b))"
    r"(?:(?:total|estimated|average) )?(?:(?:number|no\.?|num|nbr|count|#) of\b|head ?count\b)"
    r"|\A(?:(?:full.time(?: equivalent)?|fte) )?employees\Z"
    r"|\Afull.time equivalent emp|\((?:number|count)\)|\A(?:number|count)\Z"
)


def other_currency_in(text: str) -> str | None:
    return found[0] if (found := _OTHER_CURRENCY.search(text)) else None


def units_in(text: str, *, is_prose: bool = False) -> set[Decimal]:
    """Returns the units that a text states, as "Dollar amounts in thousands" and "$000" do.

    "Thousand Oaks" and "several thousand" state none, and a bare $ or USD says nothing of the scale. In prose, such as
    a footnote, a unit counts only if its clause is about nothing else.
    """
    words = re.sub(r"[^\S\t]+", " ", text[:2000].casefold().replace("_", " ")).strip()

    def states(patterns: tuple[str, str]) -> bool:
        return any(re.search(pattern, words) for pattern in patterns[: 1 if is_prose else 2])

    scales = {unit for unit, patterns in _SCALES.items() if states(patterns)}
    # "In US dollars, in thousands" names the currency, but "whole dollars" beside a scale contradicts it.
    is_in_dollars = states(_DOLLARS) and (not scales or "whole" in words)
    return scales | {Decimal(1)} if is_in_dollars else scales


def is_count(caption: str) -> bool:
    """Returns whether a caption is that of a count, such as "Number of employees", to which no unit applies."""
    return bool(_COUNT.search(" ".join(caption.rpartition(">")[2].casefold().split())))


def unit_name(unit: Decimal) -> str:
    return next((name for name, each in UNITS.items() if each == unit), "billions")
