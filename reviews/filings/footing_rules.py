"""Footing rules: which lines have to add up to which. They are checked on the values as filed."""

import re
from collections.abc import Container, Iterable, Mapping
from decimal import Decimal
from typing import NamedTuple

from lineage_app.formats import amounts
from reviews.filings.definitions import Rule
from reviews.filings.models import Filing
from tieout_engine import money
from tieout_engine.errors import BadInput
from tieout_engine.text import quoted

# With spaces around it, since a code can hold a hyphen.
_OPERATOR = re.compile(r"\s([+−–-])\s")


class FootingResult(NamedTuple):
    rule: Rule
    total: Decimal
    parts: Decimal

    @property
    def difference(self) -> Decimal:
        return money.difference(self.total, self.parts)

    @property
    def holds(self) -> bool:
        return self.difference.copy_abs() <= self.rule.tolerance


def check(filing: Filing, filed: Mapping[str, Decimal]) -> list[FootingResult]:
    """Returns the result of each of the filing's rules. A blank line adds nothing."""

    def added(codes: Iterable[str]) -> Decimal:
        return money.total(filed.get(code, money.ZERO) for code in codes)

    return [
        FootingResult(rule, added([rule.total]), money.difference(added(rule.plus), added(rule.minus)))
        for rule in filing.rules
    ]


def check_rules(rules: Iterable[Rule], codes: Container[str]) -> None:
    """Raises BadInput if a rule is malformed, or names a line that is not in `codes`."""
    for rule in rules:
        if not rule.plus or rule.total in (*rule.plus, *rule.minus) or rule.tolerance < 0:
            needs = "needs a line to add, a total that is not one of its parts, and no negative tolerance"
            raise BadInput(f"The rule {quoted(rule)} {needs}.", field="rules")
        for code in (rule.total, *rule.plus, *rule.minus):
            if code not in codes:
                raise BadInput(
                    f"The rule {quoted(rule)} names {quoted(code)}, and no line has that code.", field="rules"
                )


def read_rule(text: str) -> Rule:
    """Parses a rule as a person types it and as `str` writes it, such as `TOTAL = A + B - C within 1000`."""
    total, equals, parts = (each.strip() for each in text.partition("="))
    if not (total and equals and parts):
        raise BadInput(f"Write {quoted(text)} like TOTAL = A + B - C, with spaces around the signs.")
    parts, _, tolerance = parts.partition(" within ")
    words = ["+", *(each.strip() for each in _OPERATOR.split(parts))]
    signed = list(zip(words[::2], words[1::2], strict=True))
    plus, minus = ([code for sign, code in signed if (sign == "+") == is_added] for is_added in (True, False))
    return Rule(total, plus, minus, amounts.read_typed(tolerance) if tolerance else money.ZERO)
