"""Steps whose amounts all come from rows, and the reports that end a pipeline."""

from fractions import Fraction
from operator import eq, ge, gt, le, lt, ne

from tests.generated.oracle import NULL, ZERO, coalesce, extreme, one_of, total
from tests.generated.steps import Steps, by_k, by_size, groups, least_id, summed, totals

STEPS, REPORTS = Steps(), Steps()

# Filters and arithmetic


@STEPS.add("SELECT id, k, amount FROM {a} WHERE id % {n} <> 1 OR k = 'a'")
def filter_on_labels(g):
    return [r for r in g.a if r.id % g.n != 1 or r.k == "a"]


@STEPS.add("SELECT id, k, amount FROM {a} WHERE amount >= {limit}", compares=True)
def at_or_over_a_threshold(g):
    return [r for r in g.a if r.amount.compares(ge, g.limit)]


@STEPS.add("SELECT id, k, CASE WHEN amount < {limit} THEN amount ELSE 0 END AS amount FROM {a}", compares=True)
def under_a_threshold(g):
    return [(r.id, r.k, r.amount if r.amount.compares(lt, g.limit) else ZERO) for r in g.a]


@STEPS.add(
    "SELECT id, k, CASE WHEN k = 'a' THEN -amount WHEN id % {n} = 0 THEN NULL ELSE amount * {n} END AS amount FROM {a}"
)
def case_on_labels(g):
    return [(r.id, r.k, -r.amount if r.k == "a" else r.amount * g.n if r.id % g.n else NULL) for r in g.a]


@STEPS.add("SELECT id, nullif(k, 'b') AS k, coalesce(amount, 0) * 0.5 + amount AS amount FROM {a}")
def used_twice(g):
    return [(r.id, None if r.k == "b" else r.k, coalesce(r.amount) * Fraction(1, 2) + r.amount) for r in g.a]


@STEPS.add("SELECT id, k, amount * (id % {n} <> 0)::INT AS amount FROM {a}")
def times_a_flag(g):
    return [(r.id, r.k, r.amount * int(r.id % g.n != 0)) for r in g.a]


@STEPS.add("SELECT id, k, amount / 4 AS amount FROM {a}", divides=True)
def quartered(g):
    return [(r.id, r.k, r.amount * Fraction(1, 4)) for r in g.a]


@STEPS.add("SELECT id, k, abs(amount) AS amount FROM {a}", compares=True)
def absolute(g):
    return [(r.id, r.k, extreme(max, [r.amount, -r.amount], g.number)) for r in g.a]


@STEPS.add("SELECT id, k, greatest(amount, 0) AS amount FROM {a}", compares=True)
def floored_at_zero(g):
    return [(r.id, r.k, total([extreme(max, [r.amount, ZERO], g.number), r.amount * 0])) for r in g.a]


@STEPS.add("SELECT id, k, round(amount * 0.5)::DECIMAL(18,2) AS amount FROM {a}", compares=True)
def rounded(g):
    return [(r.id, r.k, (r.amount * Fraction(1, 2)).rounded()) for r in g.a]


@STEPS.add(
    "SELECT min(id) AS id, k, round(sum(amount), -1)::DECIMAL(18,2) AS amount FROM {a} GROUP BY k", compares=True
)
def totals_rounded_to_tens(g):
    return [(r.id, r.k, r.amount.rounded(10)) for r in totals(g.a)]


# Joins and sets


@STEPS.add("SELECT x.id * 8 + r.id AS id, k, r.rate * x.amount AS amount FROM {a} x JOIN {rates} r USING (k)")
def times_rates(g):
    return [(x.id * 8 + r.id, x.k, x.amount * r.rate) for x in g.a for r in g.rates if r.k == x.k]


@STEPS.add(
    "SELECT x.id, x.k, x.amount * coalesce(r.rate, 1) AS amount FROM {a} x LEFT JOIN {rates} r ON r.id = x.id % 8"
)
def times_an_optional_rate(g):
    rates = {r.id: r.rate for r in g.rates if r.rate is not None}
    return [(x.id, x.k, x.amount * rates.get(x.id % 8, 1)) for x in g.a]


@STEPS.add(
    "SELECT id, k, amount * direction AS amount FROM {a} JOIN {side} USING (k)",
    side="SELECT * FROM (VALUES ('a', 1), ('b', -1)) v(k, direction)",
)
def mapped_by_a_hop_without_inputs(g):
    return [(r.id, r.k, r.amount if r.k == "a" else -r.amount) for r in g.a if r.k in ("a", "b")]


@STEPS.add("SELECT min(x.id) AS id, x.k, sum(x.amount) AS amount FROM {a} x JOIN {b} y ON x.k = y.k GROUP BY x.k")
def fanned_out(g):
    return totals(x for x in g.a for y in g.b if x.k and x.k == y.k)


@STEPS.add("SELECT x.id, x.k, x.amount - coalesce(y.amount, 0) AS amount FROM {a} x LEFT JOIN {b} y ON y.id = x.id + 1")
def left_join(g):
    others = {y.id: y.amount for y in g.b}
    return [(x.id, x.k, x.amount - coalesce(others.get(x.id + 1, NULL))) for x in g.a]


@STEPS.add(
    "SELECT id, coalesce(x.k, y.k) AS k, coalesce(x.amount, y.amount) AS amount FROM {a} x FULL JOIN {b} y USING (id)",
    mixes=True,
)
def full_join(g):
    for rows in groups([*g.a, *g.b], lambda r: r.id):
        yield rows[0].id, rows[0].k or rows[-1].k, coalesce(rows[0].amount, rows[-1].amount)


@STEPS.add(
    "SELECT id, k, amount FROM {a} WHERE amount IN (SELECT amount FROM {b}) OR k = 'a'", compares=True, mixes=True
)
def matched_on_amount(g):
    return [x for x in g.a if x.k == "a" or any(x.amount.compares(eq, y.amount.value) for y in g.b)]


@STEPS.add("SELECT id, k, amount FROM {a} x WHERE NOT EXISTS (SELECT 1 FROM {b} y WHERE y.k = x.k AND y.id > x.id)")
def anti_join(g):
    return [x for x in g.a if not any(x.k and y.k == x.k and y.id > x.id for y in g.b)]


@STEPS.add("SELECT id, k, amount - (SELECT sum(y.amount) FROM {b} y WHERE y.k = x.k) AS amount FROM {a} x")
def less_a_subquery(g):
    return [(x.id, x.k, x.amount - summed(y for y in g.b if x.k and y.k == x.k)) for x in g.a]


@STEPS.add(
    "SELECT id * 2 AS id, k, amount FROM {a} UNION ALL SELECT id * 2 + 1, k, -amount FROM {b} WHERE id % {n} = 0",
    mixes=True,
)
def union_with_reversals(g):
    kept = [(r.id * 2, r.k, r.amount) for r in g.a]
    return kept + [(r.id * 2 + 1, r.k, -r.amount) for r in g.b if r.id % g.n == 0]


@STEPS.add(
    "SELECT id, k, amount FROM {a} WHERE k = 'a' UNION SELECT id, k, amount FROM {a} WHERE id % {n} = 0", compares=True
)
def overlapping_union(g):
    return [r for r in g.a if r.k == "a" or r.id % g.n == 0]


# Groups


@STEPS.add("SELECT min(id) AS id, k, sum(amount) AS amount FROM {a} GROUP BY k")
def grouped(g):
    return totals(g.a)


@STEPS.add(
    "SELECT min(id) AS id, k, sum(amount) - coalesce(sum(amount) FILTER (id % {n} = 0), 0) AS amount FROM {a} GROUP BY ALL"
)
def filtered_total(g):
    for rows in groups(g.a):
        yield least_id(rows), rows[0].k, summed(rows) - coalesce(summed(r for r in rows if r.id % g.n == 0))


@STEPS.add(
    "SELECT min(id) * 2 + grouping(k) AS id, k, sum(amount) AS amount FROM {a} GROUP BY ROLLUP (k) HAVING count(*) > 0"
)
def rolled_up(g):
    subtotals = [(r.id * 2, r.k, r.amount) for r in totals(g.a)]
    return [*subtotals, (least_id(g.a) * 2 + 1, None, summed(g.a))] if g.a else []


@STEPS.add(
    "SELECT min(id) AS id, k, sum(x.amount) AS amount FROM {a} x GROUP BY k HAVING sum(x.amount) <> 0", compares=True
)
def having_a_balance(g):
    return [r for r in totals(g.a) if r.amount.compares(ne, 0)]


@STEPS.add(
    "SELECT min(id) AS id, k, sum(x.amount) AS amount FROM {a} x GROUP BY k HAVING sum(x.amount) >= 0", compares=True
)
def having_no_overdraft(g):
    return [r for r in totals(g.a) if r.amount.compares(ge, 0)]


@STEPS.add(
    "SELECT min(id) AS id, k, CASE WHEN sum(amount) > 0 THEN sum(amount) ELSE 0 END AS amount FROM {a} GROUP BY k",
    compares=True,
)
def positive_totals(g):
    return [(r.id, r.k, r.amount if r.amount.compares(gt, 0) else ZERO) for r in totals(g.a)]


@STEPS.add(
    "SELECT min(id) AS id, k, CASE WHEN sum(amount) <= 0 THEN -sum(amount) ELSE sum(amount) END AS amount FROM {a} GROUP BY k",
    compares=True,
)
def totals_by_side(g):
    return [(r.id, r.k, -r.amount if r.amount.compares(le, 0) else r.amount) for r in totals(g.a)]


@STEPS.add("SELECT min(id) AS id, k, max(amount) AS amount FROM {a} GROUP BY k", compares=True)
def largest(g):
    return [(least_id(rows), rows[0].k, extreme(max, (r.amount for r in rows), g.number)) for rows in groups(g.a)]


@STEPS.add("SELECT min(id) AS id, min(k) AS k, amount FROM {a} GROUP BY amount", compares=True)
def amount_as_a_key(g):
    for rows in groups(g.a, lambda r: r.amount.value):
        yield least_id(rows), min(rows, key=by_k).k, one_of((r.amount for r in rows), g.number)


@STEPS.add(
    "SELECT id, k, amount * n AS amount FROM (SELECT min(id) AS id, k, amount, count(*) AS n FROM {a} GROUP BY k, amount)",
    compares=True,
)
def amount_as_a_key_times_its_count(g):
    return [(least_id(rows), rows[0].k, summed(rows)) for rows in groups(g.a, lambda r: (r.k, r.amount.value))]


@STEPS.add(
    "SELECT row_number() OVER (ORDER BY k, amount DESC) AS id, k, amount FROM (SELECT DISTINCT k, amount FROM {a})",
    compares=True,
)
def distinct(g):
    alike = groups(sorted(g.a, key=lambda r: (by_k(r), by_size(r))), lambda r: (r.k, r.amount.value))
    return [(n, rows[0].k, one_of((r.amount for r in rows), g.number)) for n, rows in enumerate(alike, start=1)]


# Windows and rankings


@STEPS.add("SELECT id, k, sum(amount) OVER (PARTITION BY k ORDER BY id) AS amount FROM {a}")
def running_balance(g):
    return [(r.id, r.k, summed(o for o in g.a if o.k == r.k and o.id <= r.id)) for r in g.a]


@STEPS.add("SELECT id, k, sum(amount) OVER (ORDER BY k) AS amount FROM {a}")
def running_balance_with_peers(g):
    return [(r.id, r.k, summed(o for o in g.a if by_k(o) <= by_k(r))) for r in g.a]


@STEPS.add("SELECT id, k, amount - lag(amount, 1, 0) OVER (ORDER BY id) AS amount FROM {a}", order=lambda r: (r.id,))
def movement(g):
    return [(r.id, r.k, r.amount - (g.a[n - 1].amount if n else ZERO)) for n, r in enumerate(g.a)]


@STEPS.add(
    "SELECT id, k, amount FROM {a} QUALIFY row_number() OVER (PARTITION BY k ORDER BY id DESC) <= {n}",
    order=lambda r: (-r.id,),
)
def latest(g):
    return [r for rows in groups(g.a) for r in rows[: g.n]]


@STEPS.add(
    "SELECT id, k, amount FROM {a} ORDER BY amount DESC, id LIMIT {n}",
    compares=True,
    order=lambda r: (by_size(r), r.id),
)
def top_with_a_tie_breaker(g):
    return g.a[: g.n]


@STEPS.add("SELECT id, k, amount FROM {a} QUALIFY rank() OVER (ORDER BY amount DESC) <= {n}", compares=True)
def top_with_all_its_peers(g):
    return [r for r in g.a if sum(by_size(o) < by_size(r) for o in g.a) < g.n]


# Columns that no line reads


@STEPS.add("SELECT id, k, amount, sum(amount) OVER (ORDER BY k ROWS UNBOUNDED PRECEDING) AS spare FROM {a}")
def unused_tied_balance(g):
    return g.a


@STEPS.add("SELECT id, k, amount, row_number() OVER (ORDER BY k) AS spare FROM {a}")
def unused_tied_ranking(g):
    return g.a


@STEPS.add("SELECT id, k, amount, amount + {sum} AS spare FROM {a}")
def unused_typed_amount(g):
    return g.a


# Aliases that shadow columns


@STEPS.add("SELECT id, k, -amount AS amount FROM {a} WHERE amount <= {limit}", compares=True)
def shadowed_amount_in_where(g):
    return [(r.id, r.k, -r.amount) for r in g.a if r.amount.compares(le, g.limit)]


@STEPS.add("SELECT id + 1 AS id, k, amount FROM {a} WHERE id % 2 = 0")
def shadowed_in_where(g):
    return [(r.id + 1, r.k, r.amount) for r in g.a if r.id % 2 == 0]


@STEPS.add("SELECT min(id) AS id, replace(k, 'b', 'a') AS k, sum(amount) AS amount FROM {a} GROUP BY k")
def shadowed_in_group_by(g):
    return [(r.id, r.k and r.k.replace("b", "a"), r.amount) for r in totals(g.a)]


@STEPS.add("SELECT min(id) AS id, replace(k, 'b', 'a') AS k, sum(amount) AS amount FROM {a} GROUP BY k HAVING k = 'a'")
def shadowed_in_having(g):
    return [r for r in totals(g.a) if r.k == "a"]


@STEPS.add("SELECT min(id) AS id, k, -sum(amount) AS amount FROM {a} GROUP BY k HAVING amount >= 0", compares=True)
def shadowed_amount_in_having(g):
    return [(r.id, r.k, -r.amount) for r in totals(g.a) if r.amount.compares(le, 0)]


@STEPS.add(
    "SELECT row_number() OVER (ORDER BY x.id DESC) AS id, k, amount FROM {a} x QUALIFY id % 2 = 1",
    order=lambda r: (-r.id,),
)
def shadowed_in_qualify(g):
    return [(n, r.k, r.amount) for n, r in enumerate(g.a, start=1) if r.id % 2]


@STEPS.add(
    "SELECT 100000 - id AS id, k, amount FROM {a} WHERE id < 100000 ORDER BY id LIMIT {n}", order=lambda r: (-r.id,)
)
def shadowed_in_order_by(g):
    return [(100000 - r.id, r.k, r.amount) for r in g.a if r.id < 100000][: g.n]


# Reports


@REPORTS.add("SELECT 1 AS id, 'all' AS k, sum(amount) AS amount FROM {a}")
def grand_total(g):
    return [(1, "all", summed(g.a))]


@REPORTS.add("SELECT CASE WHEN k = 'a' THEN 1 ELSE 2 END AS id, min(k) AS k, sum(amount) AS amount FROM {a} GROUP BY 1")
def two_lines(g):
    for rows in groups(g.a, lambda r: r.k == "a"):
        yield 1 if rows[0].k == "a" else 2, min(rows, key=by_k).k, summed(rows)


@REPORTS.add("SELECT id, k, amount FROM {a}")
def listing(g):
    return g.a
