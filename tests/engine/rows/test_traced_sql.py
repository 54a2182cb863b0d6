"""Each query's source rows, against an oracle that knows nothing of the tracer."""

from decimal import Decimal

import pytest

from tests.support.proofs import contributions_by_nudging, prove_sql, rows_in
from tests.support.tables import from_query, from_rows

pytestmark = pytest.mark.many_cases

PARAMETERS = {"reporting_date": "2026-09-30"}
ONE_ROW = {
    "filter": "SELECT sum(amount) AS value FROM entries WHERE kind = 'credit' AND day <= $reporting_date::DATE",
    "one row, no aggregate": "SELECT amount AS value FROM entries WHERE id = 2",
    "inner join": "SELECT sum(e.amount) AS value FROM entries e JOIN accounts a ON a.account = e.account",
    "join that fans out": "SELECT sum(amount) AS value FROM entries JOIN owners USING (account)",
    "comma join": "SELECT sum(amount) AS value FROM entries e, accounts a WHERE a.account = e.account AND rate > 1",
    "cross join": "SELECT sum(amount) AS value FROM entries CROSS JOIN owners",
    "self join": "SELECT sum(a.amount - b.amount) AS value FROM entries a JOIN entries b ON b.id = a.id + 1",
    "left join, void on NULL": "SELECT sum(e.amount + f.amount) AS value FROM entries e LEFT JOIN fees f USING (account)",
    "right join": "SELECT sum(coalesce(e.amount, 0) - f.amount) AS value FROM entries e RIGHT JOIN fees f USING (account)",
    "full join": "SELECT sum(coalesce(f.amount, e.amount)) AS value FROM entries e FULL JOIN fees f ON e.account = f.account",
    "anti join": "SELECT sum(amount) AS value FROM entries e LEFT JOIN accounts a USING (account) WHERE a.account IS NULL",
    "searched case": "SELECT sum(CASE WHEN kind = 'credit' THEN amount WHEN kind = 'debit' THEN -amount END) AS value FROM entries",
    "simple case": "SELECT sum(CASE kind WHEN 'debit' THEN -amount ELSE amount END) AS value FROM entries",
    "nested case": "SELECT sum(if(id < 5, CASE WHEN kind = 'debit' THEN -(amount) ELSE 0 END, amount)) AS value FROM entries",
    "filter clause": "SELECT sum(amount) - sum(amount) FILTER (WHERE kind = 'debit') * 2 AS value FROM entries",
    "coalesced sums": "SELECT coalesce(sum(amount) FILTER (kind = 'x'), sum(amount) FILTER (id < 3), 0) AS value FROM entries",
    "sign as a factor": "SELECT sum(CASE WHEN kind = 'debit' THEN -1 ELSE 1 END * amount) AS value FROM entries",
    "rate on the left": "SELECT sum(rate * amount * share) AS value FROM entries JOIN accounts USING (account) JOIN owners USING (account)",
    "abs, greatest, nullif": "SELECT sum(abs(amount) + greatest(amount, 0) - nullif(amount, 0)) AS value FROM entries WHERE id < 9",
    "cte used twice": "WITH c AS (SELECT sum(amount) s FROM entries) SELECT a.s + b.s AS value FROM c a, c b",
    "cte with column names": "WITH c(x, y) AS (SELECT kind, amount FROM entries) SELECT sum(y) AS value FROM c WHERE x = 'debit'",
    "cte named as its table": "WITH entries AS (SELECT * FROM entries WHERE id < 4) SELECT sum(amount) AS value FROM entries",
    "derived tables": "SELECT sum(s) AS value FROM (SELECT sum(amount) s FROM (SELECT * FROM entries WHERE id > 1) GROUP BY kind)",
    "union all": "SELECT sum(x) AS value FROM (SELECT amount x FROM entries UNION ALL SELECT -amount FROM fees UNION ALL (SELECT amount FROM fees))",
    "star with exceptions": "SELECT sum(amount) AS value FROM (SELECT * EXCLUDE (day) REPLACE (-amount AS amount) FROM entries)",
    "alias used at once": "SELECT sum(doubled) AS value FROM (SELECT amount * 2 AS twice, twice + amount AS doubled FROM entries)",
    "alias named as a column": "SELECT sum(x) AS value FROM (SELECT -amount AS amount, amount AS x FROM entries WHERE amount > 10.5)",
    "names in any case": 'SELECT SUM("AMOUNT") + SUM(e.Amount) AS value FROM "Entries" E',
    "in and exists": "SELECT sum(amount) AS value FROM entries e WHERE account IN (SELECT account FROM accounts) AND NOT EXISTS (SELECT 1 FROM fees f WHERE f.account = e.account)",
    "distinct dimension": "SELECT sum(amount) AS value FROM entries JOIN (SELECT DISTINCT account FROM owners) USING (account)",
    "qualify": "SELECT sum(amount) AS value FROM (FROM entries QUALIFY row_number() OVER (PARTITION BY account ORDER BY id DESC) = 1)",
    "limit": "SELECT sum(amount) AS value FROM (SELECT amount FROM entries ORDER BY day DESC NULLS LAST, id LIMIT 3 OFFSET 1)",
    "running sum": "SELECT sum(s) AS value FROM (SELECT sum(amount) OVER (PARTITION BY account ORDER BY day) AS s FROM entries)",
    "moving sum": "SELECT sum(s) AS value FROM (SELECT id, sum(amount) FILTER (kind = 'credit') OVER w AS s FROM entries WINDOW w AS (ORDER BY id DESC ROWS BETWEEN 2 PRECEDING AND 1 FOLLOWING)) WHERE id IN (2, 3, 7)",
    "range frame": "SELECT s AS value FROM (SELECT id, sum(amount) OVER (ORDER BY day NULLS FIRST RANGE BETWEEN INTERVAL 40 DAY PRECEDING AND CURRENT ROW) AS s FROM entries) WHERE id = 2",
    "window over groups": "SELECT sum(sum(amount)) OVER (ORDER BY account) AS value FROM entries GROUP BY account QUALIFY rank() OVER (ORDER BY account) = 2",
    "lag and lead": "SELECT sum(d) AS value FROM (SELECT lag(amount, 1, 0) OVER (ORDER BY id) * 3 - lead(amount IGNORE NULLS) OVER (ORDER BY id) AS d FROM entries)",
    "first and largest": "SELECT sum(d) AS value FROM (SELECT first_value(amount) OVER (PARTITION BY account ORDER BY id) + 2 * max(amount) OVER (PARTITION BY account) AS d FROM entries WHERE id <> 3)",
    "distinct on": "SELECT sum(amount) AS value FROM (SELECT DISTINCT ON (account) amount FROM entries ORDER BY account, id DESC)",
    "distinct rows": "SELECT sum(amount) AS value FROM (SELECT DISTINCT e.id, amount FROM entries e JOIN owners USING (account))",
    "union": "SELECT sum(amount) AS value FROM (SELECT id, amount FROM entries WHERE id < 5 UNION SELECT id, amount FROM entries WHERE id > 2)",
    "union by name": "SELECT sum(amount) AS value FROM (SELECT id, amount FROM entries UNION ALL BY NAME SELECT amount, account FROM fees)",
    "except": "SELECT sum(amount) AS value FROM (SELECT id, amount FROM entries EXCEPT SELECT id, amount FROM entries WHERE kind = 'debit')",
    "intersect": "SELECT sum(amount) AS value FROM (SELECT id, account, amount FROM entries INTERSECT ALL SELECT id, account, amount FROM entries WHERE id > 3)",
    "rollup": "SELECT sum(s * (1 + g)) AS value FROM (SELECT sum(amount) AS s, grouping(account, kind) AS g FROM entries GROUP BY ROLLUP (account, kind))",
    "cube and sets": "SELECT sum(s) AS value FROM (SELECT account, sum(amount) AS s FROM entries GROUP BY CUBE (kind), GROUPING SETS ((account, day), ())) WHERE account IS NULL",
    "values": "SELECT sum(sign * amount) AS value FROM entries JOIN (VALUES ('credit', 1), ('debit', -1)) s(kind, sign) USING (kind)",
    "scalar subqueries": "SELECT (SELECT sum(amount) FROM entries) - rate * (SELECT sum(amount) FROM fees) AS value FROM accounts WHERE rate = 2",
    "subqueries alone": "SELECT (SELECT sum(amount) FROM entries) + (SELECT amount FROM fees ORDER BY id LIMIT 1) AS value",
    "correlated subquery": "SELECT sum((SELECT coalesce(sum(amount), 0) FROM entries e WHERE e.account = a.account AND id < 9)) AS value FROM accounts a",
    "subquery with a limit": "SELECT sum(amount) AS value FROM entries WHERE day < (SELECT day FROM entries ORDER BY day DESC NULLS LAST LIMIT 1) AND id > ALL (SELECT id FROM fees)",
    "having a subquery": "SELECT sum(s) AS value FROM (SELECT sum(amount) s FROM entries e GROUP BY account HAVING EXISTS (SELECT 1 FROM owners o WHERE o.account = e.account))",
    "min and max": "SELECT max(amount) - min(amount) AS value FROM entries WHERE id <> 3",
    "repeated rows": "SELECT sum(amount) AS value FROM (SELECT account, amount FROM entries); -- the end",
}  # fmt: skip
BY_GROUP = {
    "group by a name": "SELECT account AS k, sum(amount) AS value, count(*) AS n, max(day) AS last FROM entries GROUP BY account",
    "group by an ordinal": "SELECT account AS k, sum(amount) AS value FROM entries GROUP BY 1 ORDER BY 2 DESC",
    "group by all": "SELECT lower(account) AS k, 'x' AS label, -sum(amount) AS value FROM entries GROUP BY ALL",
    "group by an alias": "SELECT lower(account) AS k, sum(amount) AS value FROM entries GROUP BY k",
    "having": "SELECT account AS k, sum(amount) AS value FROM entries GROUP BY 1 HAVING count(DISTINCT id) < 4 AND value > 1",
    "case on the key": "SELECT account AS k, CASE WHEN account = 'a' THEN -sum(amount) ELSE sum(amount) END AS value FROM entries GROUP BY 1",
}  # fmt: skip


@pytest.mark.parametrize("sql", ONE_ROW.values(), ids=ONE_ROW)
def test_a_total_has_the_rows_that_move_it(tmp_path, ledger, sql):
    used = PARAMETERS if "$" in sql else {}
    [cell] = prove_sql(tmp_path, sql, ledger, parameters=used)
    assert cell.status == "proven", cell.why
    assert [cell.moved] == contributions_by_nudging(sql, ledger, parameters=used)
    assert cell.moved


@pytest.mark.parametrize("sql", BY_GROUP.values(), ids=BY_GROUP)
def test_each_group_has_the_rows_that_move_it(tmp_path, ledger, sql):
    selectors = [{"k": "a"}, {"k": "b"}, {"k": None}]
    cells = prove_sql(tmp_path, sql, ledger, selectors)
    assert [cell.status for cell in cells] == ["proven"] * 3, cells[0].why
    assert [cell.moved for cell in cells] == contributions_by_nudging(sql, ledger, selectors)


def test_a_zero_and_an_offsetting_pair_are_listed_and_a_null_is_not(tmp_path, ledger):
    [cell] = prove_sql(tmp_path, "SELECT sum(amount) AS value FROM entries WHERE id IN (1, 5, 6, 9)", ledger)
    assert cell.rows == {("entries", "1"): 100, ("entries", "6"): -100, ("entries", "9"): 0}


def test_rounding_is_worked_out_from_the_rows(tmp_path, ledger):
    sql = "SELECT sum(round(amount * rate, 2)) AS value FROM entries JOIN accounts USING (account) WHERE id < 3"
    [cell] = prove_sql(tmp_path, sql, ledger)
    assert cell.rows == {("entries", "1"): Decimal("108.3417"), ("entries", "2"): Decimal("32.77336425")}
    assert (cell.status, cell.hop.rounding) == ("proven", Decimal("-0.00506425"))


def test_an_amount_kept_as_text_is_followed_through_its_cast(tmp_path):
    raw = from_rows(tmp_path, "raw", "id INT, amount TEXT", [(1, "10.005"), (2, "-3")], tags={"row_key": "id"})
    [cell] = prove_sql(tmp_path, "SELECT sum(amount::DECIMAL(18,2)) AS value FROM raw", [raw])
    assert (cell.status, cell.rows) == ("proven", {("raw", "1"): Decimal("10.005"), ("raw", "2"): -3})
    assert cell.hop.rounding == Decimal("0.005")


def test_whole_cents_survive_parquet_which_stores_their_sum_as_a_double(tmp_path):
    raw = from_rows(tmp_path, "raw", "id INT, cents BIGINT", [(1, 1050), (2, -25)], tags={"row_key": "id"})
    [cell] = prove_sql(tmp_path, "SELECT sum(cents) AS value FROM raw", [raw])
    assert (cell.status, cell.rows) == ("proven", {("raw", "1"): 1050, ("raw", "2"): -25})


@pytest.mark.slow
def test_a_table_is_the_input_whose_name_ends_with_the_name_written(tmp_path, ledger):
    entries = from_query(tmp_path, "bank.raw.entries", "FROM entries WHERE id < 3", ledger, tags={"row_key": "id"})
    output = from_query(tmp_path, "result", "SELECT 130.25 AS value")
    for name in ("entries", "raw.entries", "bank.raw.entries"):
        [cell] = prove_sql(tmp_path, f"SELECT sum({name}.amount) AS value FROM {name}", [entries], output=output)
        assert (cell.status, len(cell.rows)) == ("proven", 2), cell.why


def test_awkward_column_names_are_only_names(tmp_path):
    columns = 'id INT, "rowid" INT, "_row" INT, "c1" INT, "weight" INT, "a""; b" DECIMAL(9,2), "Ünï" TEXT'
    odd = from_rows(tmp_path, "odd", columns, [(1, 9, 9, 9, 9, "1.25", "x"), (2, 9, 9, 9, 9, "2.00", "x")])
    [cell] = prove_sql(tmp_path, 'SELECT sum("a""; b") AS value, "Ünï" FROM (FROM odd) GROUP BY "Ünï", rowid', [odd])
    assert (cell.status, cell.rows) == ("proven", {("odd", "1"): Decimal("1.25"), ("odd", "2"): 2}), cell.why


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT sum(amount / rate) AS value FROM entries JOIN accounts USING (account)",
        "SELECT round(sum(amount) / 1000, 6) AS value FROM entries",
        "SELECT sum(decimal_division(amount, rate)) AS value FROM entries JOIN accounts USING (account)",
        "SELECT sum(amount * rate::DOUBLE) AS value FROM entries JOIN accounts USING (account)",
        "SELECT sum(amount::DOUBLE) AS value FROM entries",
    ],
)
def test_division_and_floating_point_are_followed_to_well_within_a_cent(tmp_path, ledger, sql):
    [cell] = prove_sql(tmp_path, sql, ledger)
    assert cell.status == "proven", cell.why
    [expected] = contributions_by_nudging(sql.replace(", 6)", ", 12)"), ledger)
    assert {key: float(amount) for key, amount in cell.moved.items()} == pytest.approx(
        {k: float(v) for k, v in expected.items()}, rel=1e-5
    )
    assert sum(cell.rows.values()) + cell.hop.rounding == pytest.approx(cell.proof.computed, abs=Decimal("1e-9"))


@pytest.mark.parametrize(
    ("sql", "counted"),
    [
        ("SELECT count(*) AS value FROM entries WHERE id < 3", {1: 1, 2: 1}),
        ("SELECT count(amount) AS value FROM owners JOIN entries USING (account)", {1: 2, 2: 2, 3: 2, 4: 1}),
        (
            "SELECT sum(CASE WHEN kind = 'debit' THEN 1 ELSE 0 END) + count_if(id = 2) AS value FROM entries",
            {2: 2, 5: 1},
        ),
        ("SELECT count(*) OVER (PARTITION BY account) AS value FROM entries ORDER BY id LIMIT 1", {1: 1, 2: 1, 3: 1}),
        ("SELECT count(*) AS value FROM entries WHERE id > 99", {}),
    ],
)
def test_a_count_is_a_sum_of_ones(tmp_path, ledger, sql, counted):
    [cell] = prove_sql(tmp_path, sql, ledger)
    assert (cell.status, cell.rows) == ("proven", {("entries", str(key)): n for key, n in counted.items()}), cell.why


@pytest.mark.parametrize(
    ("value", "members"),
    [
        ("avg(amount)", "1 2 3 4"),
        ("count(DISTINCT kind) FILTER (id > 3)", "4 5"),
        ("sum(amount) FILTER (id = 2) / sum(amount) FILTER (id = 4)", "2 4"),
        ("sum(amount) / count(*)", "1 2 3 4 5"),
        ("floor(sum(amount) FILTER (id < 3)) + sum(amount) FILTER (id = 4)", "1 2 4"),
        ("sum(amount * amount)", "1 2 3 4"),
        ("sum(length(kind || 'x')) FILTER (id > 3)", "4 5"),
        ("sum(amount::BOOLEAN::INT)", "1 2 3 4"),
    ],
)
def test_what_is_not_a_sum_lists_its_rows_without_amounts(tmp_path, ledger, value, members):
    [cell] = prove_sql(tmp_path, f"SELECT {value} AS value FROM entries WHERE id < 6", ledger)
    assert (cell.status, cell.rows) == ("proven", {("entries", key): None for key in members.split()}), cell.why
    assert cell.proof.not_a_sum


def test_each_side_of_a_ratio_has_its_own_rows(tmp_path, ledger):
    sql = "SELECT CAST(100 * sum(amount) FILTER (id = 2) / sum(amount) AS DECIMAL(9,2)) AS value FROM entries WHERE id < 3"
    [cell] = prove_sql(tmp_path, sql, ledger)
    assert [(side.name, side.total, rows_in(side.answer)) for side in cell.proof.sides] == [
        ("numerator", 3025, {("entries", "2"): 3025}),
        ("denominator", Decimal("130.25"), {("entries", "1"): 100, ("entries", "2"): Decimal("30.25")}),
    ]


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT max(amount) AS value FROM entries",
        "SELECT sum(DISTINCT amount) AS value FROM entries WHERE id IN (1, 3)",
        "SELECT DISTINCT amount AS value FROM entries WHERE id IN (1, 3)",
        "SELECT amount AS value FROM entries WHERE id IN (1, 3) EXCEPT ALL SELECT 100",
    ],
)
def test_one_of_several_equal_rows_is_credited_and_the_hop_says_so(tmp_path, ledger, sql):
    [cell] = prove_sql(tmp_path, sql, ledger)
    assert cell.rows in ({("entries", "1"): 100}, {("entries", "3"): 100}), cell.why
    assert "one of them is credited" in cell.hop.assumptions[0]


@pytest.mark.parametrize(("copies", "weight"), [("range(1)", 1), ("(VALUES (0), (7), (7))", 2)])
def test_a_join_that_repeats_one_row_of_very_many_adds_up_its_weights(tmp_path, copies, weight):
    many = from_query(tmp_path, "many", "SELECT range AS id, 1 AS amount FROM range(120000)", tags={"amount": "amount"})
    [cell] = prove_sql(tmp_path, f"SELECT sum(amount) AS value FROM many LEFT JOIN {copies} c(id) USING (id)", [many])
    assert (cell.status, len(cell.rows), cell.rows["many", "8"]) == ("proven", 120000, weight), cell.why
