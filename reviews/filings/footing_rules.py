"""Footing rules: which lines have to add up to which. Each is a validity edit in which a blank adds nothing."""

import re
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from fractions import Fraction

from django.urls import reverse

from lineage_app.findings.actions import Cause
from lineage_app.findings.models import FindingKind
from lineage_app.formats import amounts
from lineage_app.formats.formulas.evaluation import Evaluator
from lineage_app.formats.formulas.syntax import item_text, parse
from lineage_app.formats.formulas.values import as_decimal
from reviews.filings.definitions import Edit, EditKind, Rule
from reviews.filings.models import FiledLine, Filing
from tieout_engine import money
from tieout_engine.errors import BadInput
from tieout_engine.text import quoted

FOOTING_ID = re.compile(r"footing-[0-9]+")
# With spaces around it, since a code can hold a hyphen.
_OPERATOR = re.compile(r"\s([+−–-])\s")


def as_edits(rules: Sequence[Rule]) -> list[Edit]:
    return [Edit(f"footing-{n}", EditKind.VALIDITY, _formula(rule), str(rule)) for n, rule in enumerate(rules, start=1)]


def is_rule(edit: Edit) -> bool:
    return bool(FOOTING_ID.fullmatch(edit.id))


def breaks(filing: Filing, lines: Mapping[str, FiledLine]) -> Iterator[Cause]:
    """Yields a cause for each rule that the lines break. Unlike a failed edit, it has an amount and can be waived."""
    rules, evaluator = filing.rules, Evaluator(lambda item: Fraction(lines[item.code].filed_or_zero), filing.period)
    for rule, edit in zip(rules, as_edits(rules), strict=True):
        if not evaluator.holds(parse(edit.formula).root):
            gap, total = as_decimal(evaluator.value(parse(_gap(rule)).root)), lines[rule.total]
            message = f"{rule} is out by {total.scale.text(gap)}."
            address = f"{reverse('filing-edits', args=[filing.pk])}?edit={edit.id}"
            amount = gap if total.is_amount else None
            yield Cause(
                FindingKind.FOOTING_BREAK,
                str(filing),
                message,
                address,
                str(rule),
                amount=amount,
                currency=filing.currency,
            )


def _formula(rule: Rule) -> str:
    if rule.tolerance:
        return f"{_gap(rule)} <= {money.plain(rule.tolerance, places=0)}"
    return f"{item_text(rule.total)} = {_parts(rule)}"


def _gap(rule: Rule) -> str:
    return f"Abs({item_text(rule.total)} - ({_parts(rule)}))"


def _parts(rule: Rule) -> str:
    return " - ".join([" + ".join(map(item_text, rule.plus)), *map(item_text, rule.minus)])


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


def read_rule(text: str, currency: str = "") -> Rule:
    """Parses a rule as a person types it and as `str` writes it, such as `TOTAL = A + B - C within 1000`."""
    total, equals, parts = (each.strip() for each in text.partition("="))
    if not (total and equals and parts):
        raise BadInput(f"Write {quoted(text)} like TOTAL = A + B - C, with spaces around the signs.")
    parts, _, tolerance = parts.partition(" within ")
    words = ["+", *(each.strip() for each in _OPERATOR.split(parts))]
    signed = list(zip(words[::2], words[1::2], strict=True))
    plus, minus = ([code for sign, code in signed if (sign == "+") == is_added] for is_added in (True, False))
    return Rule(total, plus, minus, amounts.read_typed(tolerance, currency) if tolerance else money.ZERO)
