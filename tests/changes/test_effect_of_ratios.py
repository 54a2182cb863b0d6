from datetime import date
from decimal import Decimal

import pytest

from reviews.changes.validation.outcomes import Impact, LineImpact
from tieout_engine.report_lines import LineKind


def line(kind, before, after):
    return LineImpact(1, "form", "bank", date(2026, 9, 30), kind, kind, Decimal(before), Decimal(after), kind=kind)


@pytest.mark.parametrize(("ratio_after", "effect"), [("12.5", 1), ("4.5", None)])
def test_a_change_that_moves_a_ratio_cannot_pass_for_a_small_one(ratio_after, effect):
    assert Impact([line(LineKind.AMOUNT, 100, 101), line(LineKind.RATIO, "12.5", ratio_after)]).largest == effect
