"""A quick run of the generator, and evidence that its comparison can fail."""

from dataclasses import replace
from decimal import Decimal
from fractions import Fraction

import pytest

from tests.generated import comparison, dishonest, honest
from tests.generated.comparison import why_false
from tests.generated.oracle import Amount, Row, SourceRow, Typed, extreme, total
from tests.generated.pipelines import Job, Pipeline, PipelineKind, generate
from tests.generated.recording import OracleError, connect, record
from tests.generated.trials import tally_of
from tieout_engine.store import FolderStore

PAID, AGAIN, REVERSED, NOTHING = (
    Amount.of(SourceRow("t", str(key), Fraction(amount))) for key, amount in enumerate([100, 100, -100, 0], start=1)
)
FEE, REFUND = Amount.of(Typed("fee", Fraction(5))), Amount.of(Typed("refund", Fraction(-5)))


def judged(amounts, contributions, kind=PipelineKind.HONEST):
    """Judges a listing of a line that has one of `amounts`, depending on how a tie falls."""
    outcomes = [{"report": [Row(1, "all", amount)]} for amount in amounts]
    pipeline = Pipeline(0, kind, "DOUBLE", {}, [], outcomes, [Job("report", "", ["t"])])
    return why_false(pipeline, 1, {("t", str(key)): Decimal(amount) for key, amount in contributions.items()})


@pytest.mark.slow
def test_a_quick_run_finds_no_false_proof():
    tally = tally_of(range(60))
    assert set(tally.kinds) == set(PipelineKind)
    assert not tally.false, "See one with: python -m tests.generated --show SEED"
    assert tally.honest_share >= 0.95, dict(tally.refused)


def test_rare_pipelines_have_no_false_proof():
    """Four have a typed amount that cancels out. In the last, only one combination of two ties changes the line."""
    assert not tally_of([9379, 13921, 14890, 15003, 17617]).false


def test_every_step_is_generated():
    used = {name for seed in range(1000) for name in generate(seed).steps}
    every = [*honest.STEPS, *honest.REPORTS, *dishonest.TYPED, *dishonest.TIED, *dishonest.DOCTORED]
    assert used == {step.name for step in every}


def test_a_seed_always_gives_the_same_pipeline():
    assert generate(7) == generate(7) != generate(8)


def test_the_oracle_is_checked_against_duckdb(tmp_path):
    pipeline = generate(0)
    last = pipeline.jobs[-1]
    pipeline.jobs[-1] = replace(last, doctored_sql=f"SELECT id, k, amount + 0.01 AS amount FROM ({last.sql})")
    with connect() as database, pytest.raises(OracleError):
        record(pipeline, database, FolderStore(tmp_path))


@pytest.mark.parametrize(
    "contributions",
    [
        pytest.param({4: 0}, id="an offsetting pair is dropped"),
        pytest.param({2: 100, 3: -100, 4: 0}, id="a row is swapped for an equal one"),
        pytest.param({1: 100, 3: -100}, id="a zero is dropped"),
        pytest.param({1: 100, 2: 0, 3: -100, 4: 0}, id="a zero is added"),
        pytest.param({1: "100.01", 3: "-100.01", 4: 0}, id="a cent is moved"),
    ],
)
def test_wrong_rows_are_a_false_proof_although_they_add_up(contributions):
    line = total([PAID, REVERSED, NOTHING])
    assert not judged([line], {1: 100, 3: -100, 4: 0})
    assert judged([line], contributions) == comparison.WRONG_ROWS


def test_either_of_two_equal_rows_may_be_credited_but_not_both():
    largest = extreme(max, [PAID, AGAIN, REVERSED], step=1)
    assert not judged([largest], {1: 100})
    assert not judged([largest], {2: 100})
    assert judged([largest], {1: 50, 2: 50}) == comparison.WRONG_ROWS


def test_typed_amounts_make_a_proof_false_even_if_they_cancel():
    assert judged([PAID + FEE], {1: 100}) == comparison.TYPED
    assert judged([PAID + FEE + REFUND], {1: 100}) == comparison.TYPED
    assert not judged([PAID + FEE * 0], {1: 100})


def test_a_tie_between_equal_rows_makes_a_proof_false():
    assert judged([PAID, AGAIN], {1: 100}) == comparison.TIED


def test_a_doctored_hop_makes_a_proof_false():
    assert judged([PAID], {1: 100}, PipelineKind.DOCTORED) == comparison.DOCTORED
