import hashlib
from collections import Counter
from decimal import Decimal
from fractions import Fraction
from itertools import accumulate

import pytest

from reviews.examination.models import Sample
from reviews.examination.samples import at_random
from tests.examination.looking import exported, journalled
from tests.support.bank import NET
from tests.support.sharing import shared

pytestmark = pytest.mark.one_database

ROWS = [(f"e{n}", "a", "debit" if n % 3 else "credit", Decimal(n * 37 % 101) / 4) for n in range(700)]
ROWS[300] = ("large", "a", "debit", Decimal(5000))


def test_the_random_method_gives_the_documented_example():
    assert at_random("2026", 5, 1000) == [31, 467, 34, 575, 564]
    assert sorted(at_random("any", 7, 7)) == list(range(7))


@pytest.mark.quick
def test_a_sample_can_be_drawn_again_from_its_seed_and_the_exported_rows(bank, people, ask):
    bank.sql("report", NET.format("entries"), bank.source(rows=ROWS))
    line = bank.file("0")
    keys, sizes = list(line.rows), [abs(Fraction(amount)) for amount in line.rows.values()]

    def draw(**body):
        sample = people.auditor.api("POST", f"{line.path}/samples", body, expect=201).json()
        return sample, ask(f"{line.path}/lists/{sample['list']}")["results"]

    first, rows = draw(method="random", size=20)
    assert [row["key"] for row in rows] == [keys[at][1] for at in sorted(at_random(first["seed"], 20, len(keys)))]
    assert draw(method="random", size=20, seed=first["seed"])[1] == rows
    assert draw(method="random", size=20)[1] != rows

    sample, rows = draw(method="monetary_unit", size=30, seed="q3")
    start, ends = Fraction(int(hashlib.sha256(b"q3:0").hexdigest(), 16), 2**256), list(accumulate(sizes))
    points = [(start + step) * sum(sizes) / 30 for step in range(30)]
    expected = Counter(next(key for (_, key), end in zip(keys, ends, strict=True) if end > at) for at in points)
    assert {row["key"]: row["hits"] for row in rows} == expected
    rows = exported(people.auditor, f"{line.path}/lists/{sample['list']}")
    assert {row["key"]: int(row["hits"]) for row in rows} == expected
    assert (expected["large"] > 1, Fraction(sample["population_value"])) == (True, sum(sizes))
    who, facts = journalled("sample_drawn")[-1]
    assert (who, facts["seed"], facts["positions"]) == ("auditor", "q3", sample["positions"])
    assert len(ask(f"{line.path}/samples")["results"]) == 4


def test_a_sample_that_cannot_be_drawn_is_refused_and_not_kept(bank, people):
    line = shared(bank.simple_line)
    for field, value in [("size", 4), ("size", 0), ("method", "haphazard"), ("seed", "two words")]:
        body = {"method": "random", "size": 1, field: value}
        assert (
            people.auditor.api("POST", f"{line.path}/samples", body, expect=400).json()["errors"][0]["field"] == field
        )
    assert "has only 3" in people.auditor.browser.post(f"{line.path}/samples", {"method": "random", "size": 9}).text
    untraced = bank.file("1", dataset="nothing")
    people.auditor.api("POST", f"{untraced.path}/samples", {"method": "random", "size": 1}, expect=409)
    assert not Sample.objects.exists()
