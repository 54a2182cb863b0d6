"""Parses amounts as spreadsheets write them, with either decimal mark."""

import re
from collections.abc import Iterable
from decimal import Decimal
from typing import Literal

Mark = Literal["point", "comma"]

_SIGNED = re.compile(r"\((?P<bracketed>[^()+-]+)\)|-(?P<led>[^()+-]+)|(?P<trailed>[^()+-]+)-|\+?(?P<plain>[^()+-]+)")
_CURRENCY = re.compile(r"US\$|USD|\$", re.IGNORECASE)
_DIGITS: dict[Mark, re.Pattern[str]] = {
    mark: re.compile(
        rf"(?P<whole>[0-9]{{0,20}}|[1-9][0-9]{{0,2}}(?P<group>[{group} '’])[0-9]{{3}}(?:(?P=group)[0-9]{{3}}){{0,4}})"
        rf"(?:[{decimal}](?P<fraction>[0-9]{{1,12}}))?"
    )
    for mark, decimal, group in list[tuple[Mark, str, str]]([("point", ".", ","), ("comma", ",", ".")])
}
_SCIENTIFIC = re.compile(
    r"(?P<digits>[+-]?[0-9]{1,20}(?:(?P<mark>[.,])(?P<fraction>[0-9]{1,20}))?)[eE](?P<power>[+-]?[0-9]{1,3})"
)
# Dashes for minus signs, and East Asia's full-width forms of ASCII.
_PLAIN = dict.fromkeys(map(ord, "−–—"), "-") | {0xFEE0 + code: chr(code) for code in range(0x21, 0x7F)}
_OTHER_MARKS: dict[Mark, str] = {"point": ",", "comma": "."}
_LONGEST = 80


def readings(text: str) -> dict[Mark, Decimal]:
    """Returns the amount that a text means under each decimal mark that it fits."""
    if found := _SCIENTIFIC.fullmatch(bare := _bare(text)):
        number = Decimal(f"{found['digits'].replace(',', '.')}e{found['power']}")
        marks: list[Mark] = [mark for mark, other in _OTHER_MARKS.items() if found["mark"] != other]
        return {} if is_truncated(bare) or not -39 < number.adjusted() < 26 else dict.fromkeys(marks, number)
    if not (signed := _SIGNED.fullmatch(bare)) or len(bare) > _LONGEST:
        return {}
    sign = "" if signed["plain"] else "-"
    digits = signed[signed.lastgroup or 0].strip()
    return {
        mark: Decimal(f"{sign}{re.sub(r'[^0-9]', '', found['whole'])}.{found['fraction'] or ''}")
        for mark, pattern in _DIGITS.items()
        if digits and (found := pattern.fullmatch(digits))
    }


def is_truncated(text: str) -> bool:
    """Returns whether Excel has dropped a number's last digits, as in 1.23457E+11. 1.25050E+03 is exact."""
    found = _SCIENTIFIC.fullmatch(text)
    return bool(found and re.search(r"E\+\d\d", text) and int(found["power"]) > len(found["fraction"] or ""))


def is_dash(text: str) -> bool:
    """Returns whether a cell is a dash, which is zero in an accounting format and a blank to some people."""
    return _bare(text) in ("-", "--")


def depends_on_mark(text: str) -> bool:
    found = readings(text)
    return found.get("point") != found.get("comma")


def mark_shown_by(texts: Iterable[str]) -> Mark | None:
    """Returns the decimal mark that these amounts use, or None if they do not show it or disagree."""
    every = list(map(readings, texts))
    shown = {mark for found in every if len(found) == 1 for mark in found}
    if len(shown) != 1:
        return None
    [mark] = shown
    # Money seldom has three decimals, so one slip like 12,34 must not turn every 1,234 into a fraction.
    return None if any(abs(found[mark]) < max(map(abs, found.values())) for found in every if mark in found) else mark


def _bare(text: str) -> str:
    return " ".join(_CURRENCY.sub("", text.translate(_PLAIN), count=1).split())
