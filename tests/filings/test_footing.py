from decimal import Decimal

import pytest

from reviews.filings.definitions import Rule
from reviews.filings.footing_rules import read_rule
from tieout_engine.errors import BadInput


@pytest.mark.parametrize("text", ["T-1 = A-1 + B - C within 1000.00", " T-1=A-1  −  C + B within 1,000 "])
def test_a_rule_is_read_as_typed_and_as_written(text):
    rule = Rule("T-1", ["A-1", "B"], ["C"], Decimal(1000))
    assert read_rule(text) == rule == read_rule(str(rule))


@pytest.mark.parametrize("text", ["A + B", "A =", "A = B within some"])
def test_a_rule_that_cannot_be_read_is_refused(text):
    with pytest.raises(BadInput):
        read_rule(text)
