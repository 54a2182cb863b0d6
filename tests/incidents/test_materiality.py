from decimal import Decimal

import pytest

from reviews.filings.models import Filing
from reviews.incidents.materiality import judge
from reviews.incidents.models import Measurement
from reviews.proposals.models import Policy

AMOUNT = {"material_amount": Decimal(1000)}
SHARE = {"material_percent": Decimal("0.5"), "material_line": "ASSETS"}


@pytest.mark.parametrize(
    ("rule", "largest", "more", "expected", "words"),
    [
        (AMOUNT, "999.99", {}, "immaterial", "under $1,000.00"),
        (AMOUNT, "-1000", {}, "material", "at least $1,000.00"),
        (SHARE, "499.99", {}, "immaterial", "$500.00, which is 0.5% of line “ASSETS”"),
        (SHARE, "500", {"base": Decimal(-100_000)}, "material", "$500.00"),
        (AMOUNT | SHARE, "600", {}, "material", "0.5%"),
        ({}, "0.01", {}, "not_judged", "no rule"),
        (AMOUNT, "1", {"currency": "EUR"}, "not_judged", "the filing in EUR"),
        (AMOUNT | SHARE, "1", {"currency": "EUR"}, "not_judged", "the filing in EUR"),
        (SHARE, "1", {"currency": "EUR"}, "immaterial", "€500.00"),
        (SHARE, "1", {"base": None}, "not_judged", "no amount there"),
        (AMOUNT, None, {"moves_other_kinds": True}, "not_judged", "A count or a ratio"),
        (AMOUNT, "1", {"why_unmeasured": "Expired."}, "not_judged", "Not all of it"),
        (AMOUNT, "1000", {"why_unmeasured": "Expired."}, "material", "at least"),
    ],
)
def test_a_misstatement_is_immaterial_only_if_nothing_is_in_doubt(rule, largest, more, expected, words):
    found = {"currency": "USD", "base": Decimal(100_000), "moves_other_kinds": False} | more
    filing, base = Filing(currency=found.pop("currency")), found.pop("base")
    judged = judge(Measurement(largest=largest and Decimal(largest), **found), filing, base, Policy(**rule))
    assert (judged.materiality, words in judged.rule) == (expected, True)
