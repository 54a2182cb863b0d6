from decimal import Decimal

import pytest

from reviews.filings.models import FiledLine, Filing
from reviews.incidents.materiality import judge
from reviews.incidents.models import Measurement
from reviews.proposals.models import Policy
from tests.incidents.group import Group
from tests.support.closing import LINES, Close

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
        (AMOUNT, None, {"other_kinds_changed": "“R1”"}, "not_judged", "“R1” would change"),
        (
            AMOUNT,
            "1",
            {"other_kinds_changed": "“R1”", "why_unmeasured": "Expired."},
            "not_judged",
            "measured. The rule",
        ),
        (AMOUNT, "1", {"why_unmeasured": "Expired."}, "not_judged", "Not all of it"),
        (AMOUNT, "1000", {"why_unmeasured": "Expired."}, "material", "at least"),
    ],
)
def test_a_misstatement_is_immaterial_only_if_nothing_is_in_doubt(rule, largest, more, expected, words):
    found = {"currency": "USD", "base": Decimal(100_000)} | more
    filing, base = Filing(currency=found.pop("currency")), found.pop("base")
    base = base and FiledLine(code="ASSETS", filed=base, pinned_definition={"code": "ASSETS", "title": "Assets"})
    judged = judge(Measurement(largest=largest and Decimal(largest), **found), filing, base, Policy(**rule))
    assert (judged.materiality, words in judged.rule) == (expected, True)


def judged(bank, **rows):
    """Returns the materiality of an error in the entries, and the page of the one filing that it reaches."""
    (group := Group(bank)).open(rows={"dataset": {"namespace": "warehouse", "name": "entries"}, **rows})
    [(filing, found)] = group.filings.items()
    return found["materiality"], bank.people.auditor.page(f"{group.path}/filings/{filing}")


@pytest.mark.one_database
def test_a_count_or_a_ratio_stops_the_judgement_only_if_it_would_change_as_filed(bank, desk):
    close = Close(bank)
    close.run([("e1", "a", "credit", 500_000), ("e2", "b", "credit", 499_000), ("e3", "c", "credit", 1000)])
    close.define([line | {"decimals": 2} if line["code"] == "share" else line for line in LINES])
    close.start()
    desk.policy(material_amount="5000")
    # The share goes from 50% to 50.0025%, to 50.0250%, and to 50.0501% with one entry fewer.
    assert judged(bank, keys=[["e3"]], values={"amount": "950"})[0] == "immaterial"
    materiality, page = judged(bank, keys=[["e3"]], values={"amount": "500"})
    assert (materiality, "is under $5,000.00" in page, "and “share” would change" in page) == ("not_judged", True, True)
    assert "and “count”, “share” would change" in judged(bank, keys=[["e3"]])[1]


@pytest.mark.one_database
def test_a_filing_is_judged_by_the_first_of_the_policys_lines_that_its_form_has(bank, desk):
    close = Close(bank)
    close.run([("e1", "a", "credit", 9000), ("e2", "b", "credit", 1000)])
    close.define([line for line in LINES if line["code"] in ("a", "b", "all")])
    close.start()
    desk.policy(material_percent="1", material_line="BHCK2170, all,b")
    materiality, page = judged(bank, keys=[["e2"]], values={"amount": "950"})
    assert (materiality, "$100.00, which is 1% of line “all”" in page) == ("immaterial", True)
