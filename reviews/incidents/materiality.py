"""Sets a misstatement against the policy's rule. It is immaterial only if nothing about it is in doubt."""

from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import NamedTuple

from reviews.filings.models import FiledLine, Filing
from reviews.incidents.models import Materiality, Measurement
from reviews.proposals.models import Policy
from tieout_engine import money
from tieout_engine.text import quoted


class Judgement(NamedTuple):
    materiality: Materiality
    rule: str


class _Limit(NamedTuple):
    # None where the rule cannot be applied to the filing, and then `words` say why.
    amount: Decimal | None
    words: str


def bases_of(filing_ids: Iterable[int], policy: Policy) -> dict[int, FiledLine]:
    """Returns the first of the policy's lines that each filing has, even if it is blank, by the filing's id."""
    codes = policy.material_codes
    lines = FiledLine.objects.filter(filing__among=set(filing_ids), code__in=codes)
    return {line.filing_id: line for line in sorted(lines, key=lambda line: codes.index(line.code), reverse=True)}


def judge(measurement: Measurement, filing: Filing, base: FiledLine | None, policy: Policy) -> Judgement:
    """Judges the filing by its most misstated amount. A sum would count totals twice."""
    limits, size = list(_limits(filing, base, policy)), (measurement.largest or money.ZERO).copy_abs()
    if passed := [each.words for each in limits if size and each.amount is not None and size >= each.amount]:
        return Judgement(Materiality.MATERIAL, f"It is at least {passed[0]}.")
    doubts = [each.words for each in limits if each.amount is None] if limits else ["The policy has no rule."]
    if measurement.why_unmeasured:
        doubts.append("Not all of it was measured.")
    under = " and under ".join(each.words for each in limits)
    if changed := measurement.other_kinds_changed:
        doubts = doubts or [f"Every amount’s misstatement is under {under}."]
        doubts.append(f"The rule cannot judge a count or a ratio, and {changed} would change as filed.")
    if doubts:
        return Judgement(Materiality.NOT_JUDGED, " ".join(doubts))
    return Judgement(Materiality.IMMATERIAL, f"It is under {under}.")


def _limits(filing: Filing, base: FiledLine | None, policy: Policy) -> Iterator[_Limit]:
    if policy.material_amount is not None:
        if filing.currency == policy.currency:
            yield _Limit(policy.material_amount, money.in_currency(policy.material_amount, policy.currency))
        else:
            yield _Limit(None, f"The policy’s amount is in {policy.currency}, and the filing in {filing.currency}.")
    if policy.material_percent is not None:
        codes = [base.code] if base else policy.material_codes
        share = f"{money.plain(policy.material_percent, places=0)}% of line {' or '.join(map(quoted, codes))}"
        if base is None or base.filed is None or not base.is_amount:
            yield _Limit(None, f"The rule is {share}, and the filing has no amount there.")
        else:
            amount = money.from_units(policy.material_percent.scaleb(-2), base.filed.copy_abs())
            yield _Limit(amount, f"{money.in_currency(amount, filing.currency)}, which is {share}")
