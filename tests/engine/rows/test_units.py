"""An amount that comes from no row is found, and no factor is guessed to be the money."""

from decimal import Decimal

import pytest

from tieout_engine.tags import HeldTag
from tieout_engine.traces import Declared

pytestmark = pytest.mark.many_cases

TYPED = {
    "times a count": "SELECT sum(amount) + 5000 * count(*) FILTER (id = 1) AS value FROM entries",
    "a fee for each item": "SELECT 0.25 * count(*) AS value FROM entries",
    "times a flag": "SELECT sum(amount + 5000 * (id = 1)::INT) AS value FROM entries",
    "times a sign": "SELECT sum(5000 * sign(amount)) AS value FROM entries",
    "times a length": "SELECT sum(5000 * length(kind)) AS value FROM entries",
    "times a rate": "SELECT sum(5000 * rate) AS value FROM accounts",
    "over a rate": "SELECT sum(5000 / rate) AS value FROM accounts",
    "a rate over a fraction": "SELECT sum(rate / 0.0002) AS value FROM accounts",
    "a rate times VALUES": "SELECT sum(rate * m.n) AS value FROM accounts JOIN (VALUES ('a', 5000)) m(account, n) USING (account)",
    "times a ratio of one": "SELECT 5000000 * sum(amount) / sum(amount) AS value FROM entries",
    "a ratio added to money": "SELECT sum(amount) + 50 * (sum(amount) / sum(amount)) AS value FROM entries",
    "a count added to money": "SELECT sum(amount) + count(*) AS value FROM entries",
    "as a power": "SELECT sum(amount + power(5000, sign(amount))) AS value FROM entries WHERE id = 1",
    "as text": "SELECT sum(amount + ('50' || '00')::INT) AS value FROM entries",
    "in a rate": "SELECT sum(amount * (SELECT (sum(amount) + 5000) / sum(amount) FROM entries)) AS value FROM entries",
    "as a remainder": "SELECT 5000 % sum(amount * 100) AS value FROM entries",
    "a cap": "SELECT sum(least(amount, 50)) AS value FROM entries",
    "a series": "SELECT sum(n) AS value FROM (SELECT amount AS n FROM entries UNION ALL FROM range(100))",
    "in a list": "SELECT sum([5000, 0][id]) AS value FROM entries",
    "cut from text": "SELECT sum(split_part('5000;0', ';', id)::INT) AS value FROM entries WHERE id < 3",
    "times an amount brought to one": "SELECT 5000 * ceil(sum(amount) / 1e9) AS value FROM entries",
    "in a ratio, times the same": "SELECT count(*) / count(*) * 5000 * power(max(amount), 0) AS value FROM entries",
    "a share, scaled twice": "SELECT sum(amount) / sum(amount) * 1000 * 1000 AS value FROM entries",
    "in a branch that is never taken": "SELECT sum(CASE WHEN 1 = 0 THEN amount ELSE 0 END) AS value FROM entries",
    "over none of the rows": "SELECT coalesce(sum(amount), 0) AS value FROM (FROM entries LIMIT 0)",
    "shared out": "SELECT sum(share * 9500) AS value FROM (SELECT amount / sum(amount) OVER () AS share FROM entries)",
    "shared out, written first": "SELECT sum(part) AS value FROM (SELECT 950 * amount / sum(amount) OVER () AS part FROM entries)",
    "shared out from VALUES": "SELECT sum(share * budget) AS value FROM (SELECT amount / sum(amount) OVER () AS share FROM entries), (VALUES (250)) b(budget)",
    "under a denominator": "SELECT sum(amount) / (sum(amount) / 5000) AS value FROM entries",
    "under a denominator's rows": "SELECT sum(amount) / sum(part) AS value FROM (SELECT amount, amount / 4321 AS part FROM entries)",
    "as a small factor of a denominator": "SELECT sum(amount) / (sum(amount) * 0.0002) AS value FROM entries",
    "a ratio of counts": "SELECT count(*) / count(*) * 9999 AS value FROM entries",
    "in bits": "SELECT sum(amount::INT | 64) AS value FROM entries",
    "as noughts": "SELECT sum((id || '000000')::INT) AS value FROM entries",
    "as a format": "SELECT sum(printf('%d000', id)::INT) AS value FROM entries",
    "as padding": "SELECT sum(rpad(id::TEXT, 7, '0')::INT) AS value FROM entries",
    "plus its negative": "SELECT sum(amount + -amount) AS value FROM entries",
    "a count of nothing": "SELECT count(*) FILTER (1 = 0) AS value FROM entries",
    "a count over no rows ever": "SELECT count(*) AS value FROM entries WHERE 1 = 0",
    "a count over an empty step": "WITH stub AS (FROM entries WHERE 1 = 0) SELECT count(*) AS value FROM stub",
    "over a join that is never made": "SELECT coalesce(sum(amount), 0) AS value FROM entries JOIN accounts ON false",
    "where NULL": "SELECT coalesce(sum(amount), 0) AS value FROM entries WHERE NULL",
    "shared out beside a round budget": "SELECT sum(amount * CASE id WHEN 1 THEN 950 ELSE 1000 END / total) AS value FROM entries, (SELECT sum(amount) AS total FROM entries)",
    "shared out at a yearly scale": "SELECT sum(amount) / sum(amount) * 40000 AS value FROM entries",
    "in a struct": "SELECT sum(s.fee) AS value FROM (SELECT {'fee': 50, 'amount': amount} AS s FROM entries)",
    "zero": "SELECT 0 AS value FROM entries LIMIT 1",
    "times zero": "SELECT sum(amount * 0) AS value FROM entries",
    "less itself": "SELECT sum(amount) - sum(amount) AS value FROM entries",
    "over no rows ever": "SELECT coalesce(sum(amount), 0) AS value FROM entries WHERE 1 = 0",
}  # fmt: skip
HONEST = {
    "a weight": ("sum(amount * 0.2) FROM entries WHERE id < 3", {"1": 20, "2": Decimal("6.05")}),
    "in cents": ("sum(100 * amount) FROM entries WHERE id = 1", {"1": 10000}),
    "times a count": ("sum(amount * n) FROM entries, (SELECT count(*) AS n FROM entries) WHERE id = 1", {"1": 900}),
    "a zero for no amount": ("sum(CASE WHEN id = 1 THEN coalesce(amount, 0) ELSE 0 END) FROM entries", {"1": 100}),
    "nothing this time": ("coalesce(sum(amount) FILTER (kind = 'fee'), 0) FROM entries", {}),
    "no row this time": ("sum(CASE WHEN kind = 'fee' THEN amount ELSE 0 END) FROM entries", {}),
    "a count by flags": ("sum(f) FROM (SELECT CASE WHEN kind = 'debit' THEN 1 ELSE 0 END AS f FROM entries)", {"2": 1, "5": 1}),
    "a yield for the year": ("sum(amount) FILTER (id = 1) / sum(amount) * 365 / 92 * 100 FROM entries WHERE id < 3", {"1": None, "2": None}),
    "days outstanding": ("90 * sum(amount) FILTER (id = 1) / sum(amount) FROM entries WHERE id < 3", {"1": None, "2": None}),
    "a ratio of converted amounts": ("100 * sum(amount * 150) FILTER (id = 1) / sum(amount * 150) FROM entries WHERE id < 3", {"1": None, "2": None}),
    "a ratio of amounts converted by a divisor": ("100 * sum(amount / 150) FILTER (id = 1) / sum(amount / 150) FROM entries WHERE id < 3", {"1": None, "2": None}),
    "a yield by daily balances": ("36500 * sum(amount) FILTER (id = 1) / sum(amount) FROM entries WHERE id < 3", {"1": None, "2": None}),
    "a percentage, then for the year": ("sum(amount) FILTER (id = 1) / sum(amount) * 100 * 365 / 92 FROM entries WHERE id < 3", {"1": None, "2": None}),
    "a yield on an average": ("400 * sum(amount) FILTER (id = 1) / (sum(amount) / 92) FROM entries WHERE id < 3", {"1": None, "2": None}),
    "basis points for the year": ("sum(amount) FILTER (id = 1) / sum(amount) * 10000 * 4 FROM entries WHERE id < 3", {"1": None, "2": None}),
    "three quarters made a year": ("sum(amount) FILTER (id = 1) / sum(amount) * (400 / 3) FROM entries WHERE id < 3", {"1": None, "2": None}),
    "a ratio after a haircut": ("100 * sum(amount * 85 / 100) / sum(amount) FROM entries WHERE id < 3", {"1": None, "2": None}),
    "a ratio of converted and weighted amounts": ("100 * sum(amount * 83.2) / sum(amount * 83.2 * 1.5) FROM entries WHERE id < 3", {"1": None, "2": None}),
    "text with a decimal comma": ("sum(replace(replace(replace(amount::TEXT, '.', ','), ',00', ''), ',', '.')::DECIMAL(9, 2)) FROM entries WHERE id < 3", {"1": None, "2": None}),
    "text padded with spaces": ("sum(trim(rpad(amount::TEXT, 12, ' '))::DECIMAL(9, 2)) FROM entries WHERE id < 3", {"1": None, "2": None}),
    "text without control characters": ("sum(regexp_replace(amount::TEXT, '[\\x00-\\x1f]', '')::DECIMAL(9, 2)) FROM entries WHERE id < 3", {"1": None, "2": None}),
    "in a struct": ("sum(({'net': amount}).net) FROM entries WHERE id < 3", {"1": None, "2": None}),
    "an empty step that is joined or not": ("sum(e.amount) FROM entries e LEFT JOIN (SELECT id FROM entries WHERE 1 = 0) s USING (id) WHERE id = 1", {"1": 100}),
    "a percentage of rows": ("100.0 * count(*) FILTER (id = 1) / count(*) FROM entries WHERE id < 3", {"1": None, "2": None}),
}  # fmt: skip


@pytest.mark.parametrize("sql", TYPED.values(), ids=TYPED)
def test_a_typed_amount_is_found_and_is_proven_once_declared(chain, entries, accounts, sql):
    found = chain.line(sql, entries, accounts)
    assert (found.status, "come from no row" in found.why) == ("recorded", True), found.why
    declared = [Declared("constant", each.sql, "Limit", "By law.", 1, "officer") for each in found.hop.constants]
    chain.trace.tables["result"].hop.declared = declared
    assert chain.prove().status == "proven"


def test_a_row_that_a_division_cancels_is_not_credited(chain, entries):
    found = chain.line("SELECT sum(amount * (5000 / amount)) AS value FROM entries WHERE id = 1", entries)
    assert (found.status, found.rows) == ("recorded", None)


@pytest.mark.parametrize(("sql", "rows"), HONEST.values(), ids=HONEST)
def test_a_literal_that_is_no_amount_does_not_weaken_a_line(chain, entries, sql, rows):
    found = chain.line(f"SELECT {sql.replace(' FROM ', ' AS value FROM ', 1)}", entries)
    assert (found.status, found.rows) == ("proven", {("entries", key): n for key, n in rows.items()}), found.why


def test_a_constant_has_its_amount_and_the_rows_that_it_applied_to(chain, entries):
    found = chain.line("SELECT sum(least(amount, 50)) AS value FROM entries WHERE id < 5", entries)
    assert [(each.sql, each.amount, each.rows) for each in found.hop.constants] == [("50", 100, 2)]
    assert found.rows == {("entries", "2"): Decimal("30.25"), ("entries", "4"): Decimal("7.5")}


@pytest.mark.slow
def test_units_pass_from_hop_to_hop(chain, entries, accounts):
    counts = chain.run("counts", "SELECT count(*) AS n, sum(amount) - 30 AS total FROM entries", entries)
    fee = chain.line("SELECT n * 5000 AS value FROM counts", counts)
    ratio = chain.line("SELECT 100 * sum(amount) / max(total) AS value FROM entries, counts", entries, counts)
    assert [each.amount for each in fee.hop.constants] == [45000]
    assert [(each.sql, each.amount) for each in ratio.proof.hops["counts"].constants] == [("30", None)]
    assert (fee.status, ratio.status) == ("recorded", "recorded")


def test_a_count_that_is_put_in_with_money_is_found(chain, entries):
    both = chain.run("parts", "SELECT amount AS v FROM entries UNION ALL SELECT count(*) FROM entries", entries)
    found = chain.line("SELECT sum(v) AS value FROM parts", both)
    assert (found.status, "adds a count or a rate to money" in found.why) == ("recorded", True)


@pytest.mark.slow
def test_each_line_of_a_form_has_its_own_unit(chain, entries):
    sql = "SELECT 'a' AS line, sum(amount) AS value FROM entries UNION ALL SELECT 'n', count(*) FROM entries UNION ALL SELECT 'z', 0"
    chain.run("result", sql, entries)
    assert [chain.prove(line=line).status for line in "anz"] == ["proven", "proven", "recorded"]


def test_a_product_of_two_rows_needs_a_tag(chain):
    held = chain.source("held", "id INT, units INT", [(1, 4)])
    sql = "SELECT sum(units * price) AS value FROM held JOIN stock USING (id)"
    untagged = chain.line(sql, held, chain.source("stock", "id INT, price DECIMAL(9,2)", [(1, "2.50")]))
    tagged = chain.line(sql, held, chain.source("stock", "id INT, price DECIMAL(9,2)", [(1, "2.50")], amount="price"))
    assert (untagged.status, "“held.units” or “stock.price” could be the money" in untagged.why) == ("recorded", True)
    assert (tagged.status, tagged.rows) == ("proven", {("stock", "1"): 10})


def test_a_product_within_one_row_needs_none_even_a_hop_later(chain):
    orders = chain.source("orders", "id INT, units INT, price DECIMAL(9,2)", [(1, 4, "2.50"), (2, 1, "3")])
    staged = chain.run("staged", "SELECT id, units, coalesce(price, 0) AS price FROM orders", orders)
    same = chain.line("SELECT sum(units * price) AS value FROM staged", staged)
    other = chain.line("SELECT sum(a.units * b.price) AS value FROM staged a JOIN staged b ON b.id = a.id + 1", staged)
    assert (same.status, same.rows) == ("proven", {("orders", "1"): 10, ("orders", "2"): 3}), same.why
    assert same.proof.assumptions == ["“orders.units” is not tagged `amount`, and is taken to be one."]
    assert other.status == "recorded"


@pytest.mark.parametrize(("doctored_by", "status"), [("0", "proven"), ("9e-10", "recorded")])
def test_the_last_digits_of_a_rate_must_not_move_the_line(chain, doctored_by, status):
    entries = chain.source("entries", "id INT, amount DECIMAL(18, 2)", [(1, 50_000_000_000)])
    quotes = chain.source("quotes", "id INT, per_usd INT", [(1, 25000)])
    sql = "SELECT 1 / per_usd{} AS rate FROM quotes"
    fx = chain.run("fx", sql.format(""), quotes, really=sql.format(f" + {doctored_by}"))
    assert chain.line("SELECT sum(amount * rate) AS value FROM entries, fx", entries, fx).status == status


def test_a_source_whose_key_repeats_is_not_proven(chain):
    rows = [(1, 10), (1, 10), (2, 5), (None, 1), (None, 1)]
    chain.run(
        "result", "SELECT sum(amount) AS value FROM t WHERE id = 2", chain.source("t", "id INT, amount INT", rows)
    )
    found = chain.prove()
    assert (found.status, found.proof.sources["t"].repeated_keys) == ("recorded", 1)
    assert "the “id” of rows 1 and 2" in found.why


@pytest.mark.parametrize(("last", "repeated"), [((2, 1), 0), ((0, 9), 0), ((1, 1), 1), ((None, 1), 0), ((1, None), 1)])
def test_a_key_of_two_columns_repeats_only_if_both_do(chain, last, repeated):
    t = chain.source("t", "a INT, b INT, amount INT", [(1, 1, 5), (1, 2, 5), (1, None, 5), (*last, 5)])
    chain.trace.tables["t"].tags.append(HeldTag("row_key", "b", "true", ""))
    assert chain.line("SELECT sum(amount) AS value FROM t WHERE b = 2", t).proof.sources["t"].repeated_keys == repeated


@pytest.mark.slow
def test_the_last_digits_of_an_amount_must_not_choose_the_rows(chain):
    t = chain.source("t", "id INT, amount DECIMAL(18, 2)", [(1, 100_000_000), (2, 200_000_000)])
    sql = "SELECT id, amount / 1{} AS amount FROM t"
    floated = chain.run("floated", sql.format(""), t, really=sql.format(" + if(id = 1, 0.0009, 0)"))
    found = chain.line("SELECT round(sum(amount), 2) AS value FROM floated WHERE amount > 100000000", floated)
    assert (found.status, "in its last digits" in found.why) == ("recorded", True), found.why


@pytest.mark.parametrize(
    "value",
    ["sum(single)", "sum(amount * rate)", "100 * (sum(amount) / max(amount) - 1)", "1000 * floor(sum(amount) / 1000)"],
)
def test_ordinary_work_in_floating_point_is_proven(chain, value):
    rows = [(1, 100_000_000.10, 100.1, 1 / 1.0873), (2, 250.35, 250.35, 1 / 1.0873)]
    found = chain.line(
        f"SELECT {value} AS value FROM t", chain.source("t", "id INT, amount DOUBLE, single FLOAT, rate DOUBLE", rows)
    )
    assert found.status == "proven", found.why


def test_the_reason_names_every_undeclared_constant(chain, entries):
    found = chain.line("SELECT sum(least(amount, 50)) + 1000 AS value FROM entries WHERE id = 1", entries)
    assert "“1000”, 1,000.00 in all, and from “50”, 50.00 in all," in found.why


def test_a_line_in_millions_is_nudged_as_firmly_as_one_in_dollars(chain, entries):
    found = chain.line("SELECT round(sum(amount * 4000) / 1e9 * 100, 2) AS value FROM entries", entries)
    assert (found.status, found.hop.checks["nudge"], len(found.hop.assumptions)) == ("proven", True, 1)


@pytest.mark.parametrize(("key", "is_assumed"), [("id", False), ("txn_id", True)])
def test_a_key_that_cannot_be_tested_is_an_assumption(chain, key, is_assumed):
    t = chain.source("t", "id INT, amount INT", [(1, 10)], row_key=key)
    found = chain.line("SELECT sum(amount) AS value FROM t", t)
    assert (found.status, any("no transaction twice" in each for each in found.proof.assumptions)) == (
        "proven",
        is_assumed,
    )


def test_a_constant_that_cancels_out_is_still_found(chain, entries):
    less = chain.run(
        "less", "SELECT id, amount - fee AS amount FROM entries, fee", entries, chain.run("fee", "SELECT 100 AS fee")
    )
    found = chain.line("SELECT sum(if(id = 1, amount, -amount)) AS value FROM less WHERE id < 3", less)
    assert (found.status, [each.amount for each in found.proof.hops["fee"].constants]) == ("recorded", [0])


@pytest.mark.parametrize(("scale", "assumed"), [(100, 0), (10000, 1)])
def test_a_scale_that_could_be_an_amount_is_listed_as_an_assumption(chain, entries, scale, assumed):
    found = chain.line(f"SELECT sum(amount) FILTER (id = 1) / sum(amount) * {scale} AS value FROM entries", entries)
    sentence = f"The ratio “value” is multiplied by {scale:,} as its scale, and not as an amount."
    assert (found.status, found.proof.assumptions.count(sentence)) == ("proven", assumed)
