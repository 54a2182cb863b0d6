"""Random nests of the functions that Tieout follows are proven to the oracle's rows."""

import os

import pytest

from tests.engine.office.books import Shelf, assert_proven
from tests.engine.office.generator import Generator

SEEDS = range(int(os.environ.get("WORKBOOK_SEEDS", "1")))
LINES = 80


@pytest.fixture(scope="module")
def generators():
    return {f"seed_{seed}": Generator(seed, LINES) for seed in SEEDS}


@pytest.fixture(scope="module")
def shelf(office, generators):
    return Shelf(office, {name: each.book for name, each in generators.items()})


@pytest.mark.parametrize("seed", SEEDS)
def test_random_formulas_are_proven_to_their_rows(shelf, generators, seed):
    generator, wrong = generators[f"seed_{seed}"], []
    for name, expected in generator.expected.items():
        try:
            assert_proven(shelf[f"seed_{seed}"][name], expected)
        except AssertionError as error:
            wrong.append(f"{generator.book[generator.book.address(name)].value}: {error}")
    assert not wrong, "\n".join(wrong)
