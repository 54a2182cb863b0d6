import re
from decimal import Decimal

import pytest

from tests.support.bank import settle
from tieout_engine import money

NOISE = re.compile(r"\.\d*(0{6}|9{6})\d")


@pytest.mark.parametrize(
    ("amount", "beside", "shown"),
    [
        ("99006.34999999993", None, "99,006.35"),
        ("-504167.6499999994", None, "(504,167.65)"),
        ("0.00000000007", None, "0.00"),
        ("-5.820766091346741e-11", None, "0.00"),
        ("12417893123.459997", None, "12,417,893,123.46"),
        ("12.345000000000002", None, "12.345"),
        ("0.000003", "12417893123.46", "0.00"),
        ("0.000003", "100", "0.000003"),
        ("33.3333333333", None, "33.3333333333"),
        ("0.1200004", None, "0.1200004"),
        ("0.6666666666666666", None, "0.6666666666666666"),
        ("12417893123456.4101", None, "12,417,893,123,456.4101"),
        ("99999999999999999999999999999999999.999", None, "99,999,999,999,999,999,999,999,999,999,999,999.999"),
    ],
)
def test_noise_is_left_out_and_real_digits_are_not(amount, beside, shown):
    assert money.accounting(money.without_noise(Decimal(amount), beside and Decimal(beside))) == shown


@pytest.fixture
def doubles(bank):
    rows = [("a", 99006.34999999993), ("b", 0.1), ("c", 0.2)]
    staged = bank.sql("staged", "SELECT * FROM entries", bank.source("entries", "id VARCHAR, amount DOUBLE", rows))
    bank.sql("report", "SELECT sum(amount) AS value FROM staged", staged)


@pytest.mark.slow
def test_pages_show_a_sum_of_doubles_in_cents_and_the_api_has_it_exactly(doubles, bank, people):
    line = bank.file("99006.65")
    people.preparer.api("POST", f"{line.path}/ties", {"account": "1000", "balance": "99006.65", "tolerance": "0"})
    settle()
    page = people.auditor.page(line.path)
    assert ("Ties to $99,006.65" in page, NOISE.search(page), "floating point</td>" in page) == (True, None, False)
    assert bank.findings() == []
    assert NOISE.search(line["computed"])
    assert NOISE.search(str(line.rows["entries", "a"]))
    assert line.bridge["rounding"]


def test_an_unexplained_amount_is_shown_however_small(doubles, bank, people):
    line = bank.file("99006.650000001")
    assert "$0.000000001 of the filed value is unexplained" in people.auditor.page(line.path)
