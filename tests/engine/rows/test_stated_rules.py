"""Code is tested against the rule that is stated for it. Here the code is pandas."""

from datetime import date
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from lineage_app.proofs.rows.engine import workspace
from tests.support import proofs, tables
from tieout_engine.hops.single_hop import check_hop
from tieout_engine.traces import Rule

COLUMNS = "id INT, kind TEXT, day DATE, amount DECIMAL(18,2)"
LOANS = [
    (1, "home", "2026-07-01", "0.10"),
    (2, "home", "2026-07-01", "0.20"),
    (3, "auto", "2026-08-01", "100.01"),
    (4, "auto", "2026-08-01", "20.05"),
    (5, "sold", "2026-09-01", "999.00"),
    (6, "card", "2026-09-01", None),
]
BY_KIND = "SELECT kind, sum(amount) AS value FROM loans WHERE kind <> 'sold' GROUP BY kind"
HALVED = "SELECT id, round(amount * 0.5, 2) AS amount FROM loans WHERE kind = 'auto'"
TOTAL = "SELECT sum(amount) AS value FROM coded"


@pytest.fixture
def code(chain):
    """Runs a function on the loans as a frame with floats, under a rule."""

    def run(name, rule, function, rows=LOANS, columns=COLUMNS):
        loans = chain.source("loans", columns, rows)
        chain.run(name, rule, loans)
        made = function(pd.read_parquet(loans.path).astype({"amount": float}))
        pq.write_table(
            made if isinstance(made, pa.Table) else pa.Table.from_pandas(made), path := chain.folder / f"{name}.parquet"
        )
        hop = chain.trace.tables[name].hop
        hop.rule = Rule()
        chain.trace.tables[name] = proofs.stored(output := tables.Table(name, path, {}), hop=hop)
        return output

    return run


def by_kind(loans):
    return (
        loans[loans.kind != "sold"].groupby("kind", as_index=False).agg(value=("amount", lambda a: a.sum(min_count=1)))
    )


def contributions(line):
    return {key: amount for (_, key), amount in line.rows.items()}


def test_a_total_in_floating_point_is_proven_down_to_its_rows_and_never_said_to_be_sql(chain, code):
    code("result", BY_KIND, by_kind)
    line = chain.prove(kind="home")
    assert (line.status, line.proof.computed) == ("proven", Decimal("0.30000000000000004"))
    assert contributions(line) == {"1": Decimal("0.1"), "2": Decimal("0.2")}
    assert "Its output agrees with its stated rule" in line.proof.assumptions[0]
    checks = line.proof.hops["result"].checks_in_words
    assert len(checks) == 5
    assert not any("SQL" in label or "again" in label for label, _ in checks)


@pytest.mark.slow
def test_an_index_categories_timestamps_narrow_integers_and_another_order_do_not_matter(chain, code):
    def shuffled(loans):
        kept = loans[loans.kind != "sold"].astype({"id": "int8", "kind": "category", "day": "datetime64[ns]"})
        return kept.iloc[[3, 0, 4, 1, 2], ::-1].assign(amount=lambda each: each.amount * 3)

    rule = "SELECT id, kind, day, amount * 3 AS amount FROM loans WHERE kind <> 'sold'"
    coded = code("coded", rule, shuffled)
    assert "__index_level_0__" in pq.read_schema(coded.path).names
    line = chain.line(f"{TOTAL} WHERE day < DATE '{date(2026, 8, 2)}'", coded)
    assert line.status == "proven", line.why
    assert contributions(line) == {
        "1": Decimal("0.3"),
        "2": Decimal("0.6"),
        "3": Decimal("300.03"),
        "4": Decimal("60.15"),
    }


@pytest.mark.slow
def test_a_line_that_uses_a_column_which_the_rule_does_not_give_is_not_proven(chain, code):
    coded = code("coded", "SELECT id, amount FROM loans", lambda loans: loans.assign(is_kept=loans.id < 3))
    line = chain.line(f"{TOTAL} WHERE is_kept", coded)
    assert (line.status, line.rows) == ("recorded", None)
    assert "does not give that column" in line.why
    assert chain.line(TOTAL, coded).status == "proven"


@pytest.mark.slow
def test_nan_stands_for_a_missing_value_unless_a_later_hop_tells_them_apart(chain, code):
    coded = code(
        "coded", "SELECT id, amount FROM loans", lambda f: pa.table({"id": f.id, "amount": f.amount.to_numpy()})
    )
    assert chain.line(f"{TOTAL} WHERE id < 3", coded).status == "proven"
    assert chain.line("SELECT count(*) AS value FROM coded WHERE amount > 500", coded).status == "recorded"


@pytest.mark.slow
def test_a_sum_that_nets_to_nothing_keeps_the_noise_of_its_rows(chain, code):
    rows = [(n, "a", None, each) for n, each in enumerate(["98765432.10", "12345678.91", "-111111111.01"])]
    code("result", "SELECT sum(amount) AS value FROM loans", lambda f: pd.DataFrame({"value": [f.amount.sum()]}), rows)
    line = chain.prove()
    assert (line.status, 1e-9 < abs(line.proof.computed) < 1e-6) == ("proven", True)


@pytest.mark.slow
@pytest.mark.parametrize(("error", "status"), [(0, "proven"), (0.02, "broken")])
def test_a_csv_without_types_may_have_its_index_and_the_last_digits_of_floats(chain, code, error, status):
    frame = pd.read_parquet(code("result", BY_KIND, by_kind).path)
    frame.assign(value=frame.value + error).to_csv(path := chain.folder / "result.csv", index_label="n")
    chain.trace.tables["result"] = proofs.stored(tables.Table("result", path, {}), hop=chain.trace.tables["result"].hop)
    line = chain.prove(kind="home")
    assert line.status == status, line.why


def in_numpy(loans):
    return loans[loans.kind == "auto"].assign(amount=lambda each: (each.amount * 0.5).round(2))[["id", "amount"]]


def in_decimals(loans):
    halved = loans.amount.map(lambda each: round(Decimal(str(each)) / 2, 2), na_action="ignore")
    return loans.assign(amount=halved)[loans.kind == "auto"][["id", "amount"]]


@pytest.mark.parametrize(
    ("function", "total", "assumed"),
    [(in_numpy, "60.57", "as pandas and NumPy do"), (in_decimals, "60.56", "to the even digit, as the code does")],
)
@pytest.mark.slow
def test_halves_that_go_to_the_even_digit_are_proven_under_that_assumption(chain, code, function, total, assumed):
    line = chain.line(TOTAL, code("coded", HALVED, function, [*LOANS, (7, "auto", None, "1.09")]))
    assert (line.status, round(line.proof.computed, 6)) == ("proven", Decimal(total)), line.why
    assert contributions(line) == {"3": Decimal("50.005"), "4": Decimal("10.025"), "7": Decimal("0.545")}
    assert round(line.proof.hops["coded"].rounding, 6) == Decimal(total) - Decimal("60.575")
    assert any(assumed in each for each in line.proof.assumptions)


@pytest.mark.slow
def test_a_test_that_found_how_halves_go_is_taken_up_again(chain, code):
    chain.run("result", TOTAL, code("coded", HALVED, in_numpy))
    with workspace() as space:
        tested = check_hop(chain.trace, "coded", space)
    assert tested.halves
    assert chain.prove(tested={"coded": tested}).status == "proven"


@pytest.mark.parametrize(
    ("rule", "function", "status"),
    [
        (BY_KIND, lambda f: by_kind(f[f.id != 1]), "broken"),
        (BY_KIND, lambda f: by_kind(f.assign(kind=f.kind.replace("sold", "other"))), "broken"),
        (BY_KIND, lambda f: by_kind(f).assign(value=lambda each: each.value + 0.01), "recorded"),
        (BY_KIND, lambda f: by_kind(f).assign(value=lambda each: each.value + 0.0001), "recorded"),
        (BY_KIND, lambda f: by_kind(f).fillna(0), "broken"),
        (BY_KIND.replace("sum(amount)", "round(sum(amount), 1)"), lambda f: by_kind(f).round(0), "broken"),
    ],
)
@pytest.mark.many_cases
def test_an_output_that_disagrees_is_never_proven(chain, code, rule, function, status):
    code("result", rule, function)
    line = chain.prove(kind="home")
    assert (line.status, line.rows) == (status, None)
    assert "the code's output disagrees with its stated rule" in line.why
    assert line.proof.hops["result"].verdict.differences


@pytest.mark.slow
def test_small_errors_that_add_up_over_the_rows_are_not_proven(chain, code):
    rows = [(n, "a", None, "1.00") for n in range(1000)]
    coded = code("coded", "SELECT id, amount FROM loans", lambda f: f.assign(amount=f.amount + 9e-6), rows)
    assert chain.line(TOTAL, coded).status == "recorded"


@pytest.mark.slow
def test_an_id_that_lost_digits_as_a_float_disagrees(chain, code):
    rows, columns = [(2**53 + 1, "5.00")], "id BIGINT, amount DECIMAL(18,2)"
    coded = code("coded", "SELECT id, amount FROM loans", lambda f: f.astype({"id": float}), rows, columns)
    assert chain.line(TOTAL, coded).status == "broken"


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["DOUBLE", "DECIMAL(18,2)"])
@pytest.mark.parametrize("places", [None, 2])
def test_thousands_of_loans_are_filtered_weighted_and_grouped(chain, code, kind, places):
    def weighted(loans):
        kept = loans[loans.kind != "sold"]
        amounts = kept.amount * kept.kind.map({"home": 0.5, "auto": 0.35})
        return (amounts.round(places) if places else amounts).groupby(kept.kind).sum().to_frame("amount")

    rows = [(n, ("home", "auto", "sold")[n % 3], None, Decimal(n**3 % 98765431) / 100) for n in range(1, 3001)]
    amount = "amount * CASE kind WHEN 'home' THEN 0.5 ELSE 0.35 END"
    rule = BY_KIND.replace("(amount) AS value", f"({f'round({amount}, 2)' if places else amount}) AS amount")
    line = chain.line(TOTAL, code("coded", rule, weighted, rows, COLUMNS.replace("DECIMAL(18,2)", kind)))
    assert (line.status, len(line.rows or ())) == ("proven", 2000), line.why


@pytest.mark.slow
def test_a_rule_that_leaves_out_the_key_does_not_vouch_for_another_row_with_the_same_amount(chain, code):
    rows = [(1, "home", None, "5.00"), (2, "sold", None, "5.00")]
    coded = code("coded", "SELECT amount FROM loans WHERE kind = 'home'", lambda f: f[f.kind == "sold"], rows)
    line = chain.line(TOTAL, coded)
    assert (line.status, "has the key “id”" in line.why) == ("recorded", True)


@pytest.mark.slow
def test_decimals_that_python_divided_to_28_digits_are_proven(chain, code):
    def monthly(loans):
        return loans[["id"]].assign(amount=[Decimal(str(each)) / 12 for each in loans.amount])

    line = chain.line(TOTAL, code("coded", "SELECT id, amount / 12 AS amount FROM loans", monthly, LOANS[2:5]))
    assert (line.status, len(line.rows or ())) == ("proven", 3), line.why
