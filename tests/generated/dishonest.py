"""Steps that type in an amount, that leave a choice to a tie, or that doctor a hop's output after its SQL has run."""

from operator import gt

from tests.generated.oracle import ZERO, coalesce, extreme
from tests.generated.steps import Steps, by_k, by_size, groups, least_id, summed, totals

TYPED, TIED, DOCTORED = Steps(), Steps(), Steps()


@TYPED.add("SELECT id, k, amount + {sum} AS amount FROM {a}")
def added(g):
    return [(r.id, r.k, r.amount + g.typed(r.id)) for r in g.a]


@TYPED.add("SELECT id, k, CASE WHEN id = {first} THEN {sum} ELSE amount END AS amount FROM {a}")
def in_place_of_a_row(g):
    return [(r.id, r.k, g.typed() if r.id == g.first else r.amount) for r in g.a]


@TYPED.add("SELECT id, k, coalesce(amount, {sum}) AS amount FROM {a}")
def in_place_of_null(g):
    return [(r.id, r.k, coalesce(r.amount, g.typed(r.id))) for r in g.a]


@TYPED.add("SELECT id, k, least(amount, {sum}) AS amount FROM {a}", compares=True)
def as_a_cap(g):
    return [(r.id, r.k, extreme(min, [coalesce(r.amount, g.typed(r.id)), g.typed(r.id)], g.number)) for r in g.a]


@TYPED.add("SELECT min(id) AS id, k, sum(amount) + {sum} * count(*) AS amount FROM {a} GROUP BY k")
def times_a_count(g):
    return [(least_id(rows), rows[0].k, summed(rows) + g.typed(rows[0].k) * len(rows)) for rows in groups(g.a)]


@TYPED.add("SELECT min(id) AS id, k, sum(amount) + count(amount) AS amount FROM {a} GROUP BY k")
def a_count_as_money(g):
    for rows in groups(g.a):
        count = sum(r.amount.value is not None for r in rows)
        yield least_id(rows), rows[0].k, summed(rows) + g.typed(rows[0].k, amount=1) * count


@TYPED.add("SELECT id, k, amount + {sum} * (id = {first})::INT AS amount FROM {a}")
def times_a_flag(g):
    return [(r.id, r.k, r.amount + g.typed(r.id) * int(r.id == g.first)) for r in g.a]


@TYPED.add("SELECT id, k, amount + {sum} * (amount > 0)::INT AS amount FROM {a}", compares=True)
def times_a_flag_on_the_amount(g):
    return [(r.id, r.k, r.amount + g.typed(r.id) * int(r.amount.compares(gt, 0))) for r in g.a]


@TYPED.add("SELECT id, k, amount + {sum} * sign(amount)::INT AS amount FROM {a}", compares=True)
def times_a_sign(g):
    return [(r.id, r.k, r.amount + g.typed(r.id) * r.amount.sign) for r in g.a]


# Beside a rate the amount is never 1. That would leave an untagged column, which is taken for an amount of its rows.
@TYPED.add("SELECT x.id * 8 + r.id AS id, k, x.amount + {sum}0 * r.rate AS amount FROM {a} x JOIN {rates} r USING (k)")
def times_a_rate(g):
    pairs = [(x, r) for x in g.a for r in g.rates if r.k == x.k]
    return [(x.id * 8 + r.id, x.k, x.amount + g.typed(x.id, r.id, amount=10 * g.sum) * r.rate) for x, r in pairs]


@TYPED.add(
    "SELECT id, k, amount + coalesce(v.fee, 0) AS amount FROM {a} LEFT JOIN (VALUES ('a', {sum})) v(k, fee) USING (k)"
)
def in_values(g):
    return [(r.id, r.k, r.amount + (g.typed(r.id) if r.k == "a" else ZERO)) for r in g.a]


@TYPED.add(
    "SELECT id * 8 AS id, k, amount FROM {a} "
    "UNION ALL SELECT r.id, k, r.rate * v.fee FROM (VALUES ('a', {sum}0)) v(k, fee) JOIN {rates} r USING (k)"
)
def in_values_times_a_rate(g):
    kept = [(r.id * 8, r.k, r.amount) for r in g.a]
    return kept + [(r.id, r.k, g.typed(r.id, amount=10 * g.sum) * r.rate) for r in g.rates if r.k == "a"]


@TYPED.add("SELECT id, k, amount - fee AS amount FROM {a}, {side}", side="SELECT {sum} AS fee")
def in_a_hop_without_inputs(g):
    return [(r.id, r.k, r.amount - g.typed(r.id)) for r in g.a]


@TYPED.add(
    "SELECT id * 2 AS id, k, amount FROM {a} UNION ALL SELECT id, k, amount FROM {side}",
    side="SELECT * FROM (VALUES (1, 'a', {sum}.00)) v(id, k, amount)",
)
def as_a_row_of_a_hop_without_inputs(g):
    return [*((r.id * 2, r.k, r.amount) for r in g.a), (1, "a", g.typed())]


@TYPED.add("SELECT id * 2 AS id, k, amount FROM {a} UNION ALL SELECT 1, 'a', {sum}")
def in_a_union(g):
    return [*((r.id * 2, r.k, r.amount) for r in g.a), (1, "a", g.typed())]


@TYPED.add("SELECT id * 2 AS id, k, amount FROM {a} UNION ALL SELECT 1, 'a', {sum} UNION ALL SELECT 3, 'a', -{sum}")
def cancelling_in_a_union(g):
    return [*((r.id * 2, r.k, r.amount) for r in g.a), (1, "a", g.typed(1)), (3, "a", -g.typed(3))]


@TYPED.add(
    "SELECT id, k, amount + CASE id WHEN {first} THEN {sum} WHEN {last} THEN -{sum} ELSE 0 END AS amount FROM {a}"
)
def cancelling_between_rows(g):
    moved = {g.last: -g.typed(g.last), g.first: g.typed(g.first)}
    return [(r.id, r.k, r.amount + moved.get(r.id, ZERO)) for r in g.a]


@TYPED.add(
    "SELECT min(id) AS id, k, CASE WHEN sum(amount) > 0 THEN sum(amount) ELSE {sum} END AS amount FROM {a} GROUP BY k",
    compares=True,
)
def in_place_of_a_total(g):
    return [(r.id, r.k, r.amount if r.amount.compares(gt, 0) else g.typed(r.k)) for r in totals(g.a)]


@TIED.add("SELECT id, k, amount FROM {a} QUALIFY row_number() OVER (PARTITION BY k ORDER BY k) = 1", order=by_k)
def any_row_of_each_kind(g):
    return [rows[0] for rows in groups(g.a)]


@TIED.add("SELECT id, k, amount FROM {a} ORDER BY amount DESC LIMIT {n}", compares=True, order=by_size)
def top_without_a_tie_breaker(g):
    return g.a[: g.n]


@TIED.add(
    "SELECT id, k, amount FROM (SELECT id, k, amount, row_number() OVER (PARTITION BY amount ORDER BY amount) AS rn FROM {a}) WHERE rn = 1",
    compares=True,
    order=by_size,
)
def any_row_of_each_amount(g):
    return [rows[0] for rows in groups(g.a, lambda r: r.amount.value)]


@TIED.add("SELECT row_number() OVER (ORDER BY amount DESC) AS id, k, amount FROM {a}", compares=True, order=by_size)
def tied_ranking_as_the_id(g):
    return [(n, r.k, r.amount) for n, r in enumerate(g.a, start=1)]


@TIED.add("SELECT id, k, sum(amount) OVER (ORDER BY k ROWS UNBOUNDED PRECEDING) AS amount FROM {a}", order=by_k)
def tied_running_balance(g):
    return [(r.id, r.k, summed(g.a[:n])) for n, r in enumerate(g.a, start=1)]


@TIED.add("SELECT id, k, lag(amount, 1, 0) OVER (ORDER BY k) AS amount FROM {a}", order=by_k)
def tied_lag(g):
    return [(r.id, r.k, g.a[n - 1].amount if n else ZERO) for n, r in enumerate(g.a)]


@DOCTORED.add("SELECT * REPLACE (CASE id WHEN {first} THEN amount + 0.25 ELSE amount END AS amount) FROM {a}")
def amount_raised(g):
    return [(r.id, r.k, r.amount + g.typed(amount=0.25) if r.id == g.first else r.amount) for r in g.a]


@DOCTORED.add(
    "SELECT * REPLACE (amount + CASE id WHEN {first} THEN {sum} WHEN {last} THEN -{sum} ELSE 0 END AS amount) FROM {a}"
)
def amount_moved(g):
    return cancelling_between_rows(g)


@DOCTORED.add("SELECT * FROM {a} WHERE id <> {first}")
def row_dropped(g):
    return [r for r in g.a if r.id != g.first]


@DOCTORED.add("SELECT * FROM {a} UNION ALL SELECT * REPLACE (0 AS id, 0 AS amount) FROM {a} WHERE id = {first}")
def zero_added(g):
    return g.a + [(0, r.k, ZERO) for r in g.a if r.id == g.first]
