"""Generated queries on generated data: every weight is the one that the oracle finds."""

import os
import random
from decimal import Decimal

import pytest

from tests.support.proofs import contributions_by_nudging, prove_sql
from tests.support.tables import from_rows

pytestmark = pytest.mark.many_cases

# Each takes relations of (id, k, amount), with id unique, and gives another. None looks at an amount's size.
STEPS = [
    "SELECT * FROM {a} WHERE id % {n} <> 1 OR k = 'a'",
    "SELECT id, k, CASE WHEN k = 'a' THEN -amount WHEN id % {n} = 0 THEN NULL ELSE amount * {n} END AS amount FROM {a}",
    "SELECT id, nullif(k, 'b') AS k, coalesce(amount, 0) + amount AS amount FROM {a}",
    "SELECT x.id * 997 + y.id % 997 AS id, x.k, y.factor * x.amount AS amount FROM {a} x JOIN factors y USING (k)",
    "SELECT x.id, x.k, x.amount - coalesce(y.amount, 0) AS amount FROM {a} x LEFT JOIN {b} y ON y.id = x.id + 1",
    "SELECT coalesce(x.id, y.id) AS id, y.k, coalesce(y.amount, x.amount) AS amount FROM {a} x FULL JOIN {b} y USING (id)",
    "SELECT id * 2 AS id, k, amount FROM {a} UNION ALL SELECT id * 2 + 1, k, -amount FROM {b}",
    "SELECT * FROM {a} WHERE id % 2 = 0 UNION SELECT * FROM {a} WHERE id % {n} = 0",
    "SELECT * FROM {a} EXCEPT SELECT * FROM {a} WHERE id % {n} = 0",
    "SELECT min(id) AS id, k, sum(amount) - coalesce(sum(amount) FILTER (id % {n} = 0), 0) AS amount FROM {a} GROUP BY k",
    "SELECT max(id) AS id, min(k) AS k, sum(amount) AS amount FROM {a} GROUP BY id % {n} HAVING count(*) > 1 OR min(id) > 2",
    "SELECT coalesce(min(id), 0) * 2 + grouping(k) AS id, k, sum(amount) AS amount FROM {a} GROUP BY ROLLUP (k)",
    "SELECT id, k, sum(amount) OVER (PARTITION BY id % 2 ORDER BY k DESC) AS amount FROM {a}",
    "SELECT id, k, sum(amount) OVER (ORDER BY id ROWS BETWEEN {n} PRECEDING AND 1 PRECEDING) AS amount FROM {a}",
    "SELECT id, k, amount - lag(amount, 1, 0) OVER (PARTITION BY k ORDER BY id) AS amount FROM {a}",
    "SELECT * FROM {a} QUALIFY row_number() OVER (PARTITION BY k ORDER BY id DESC) <= {n}",
    "SELECT * FROM {a} ORDER BY k, id LIMIT 5 OFFSET 1",
    "SELECT * FROM {a} x WHERE EXISTS (SELECT 1 FROM {b} y WHERE y.k = x.k) OR id IN (SELECT id + 1 FROM {b})",
    "SELECT id, k, amount + (SELECT coalesce(sum(amount), 0) FROM {b}) AS amount FROM {a}",
    "SELECT id, k, (SELECT sum(y.amount) FROM {b} y WHERE y.k = x.k) AS amount FROM {a} x",
]


def some_rows(chance, count):
    amounts = [None, "0", "5.00", "5.00", "-5.00", *(Decimal(chance.randint(-9999, 9999)) / 100 for _ in range(6))]
    return [
        (number, chance.choice(["a", "a", "b", "c", None]), chance.choice(amounts)) for number in range(1, count + 1)
    ]


def some_query(chance):
    names, ctes = ["t", "u"], []
    for number in range(chance.randint(2, 4)):
        step = chance.choice(STEPS).format(a=names[-1], b=chance.choice(names), n=chance.randint(2, 3))
        ctes.append(f"s{number} AS ({step})")
        names.append(f"s{number}")
    whole = f"SELECT 'all' AS part, coalesce(sum(amount), 0)::DECIMAL(38,6) AS value FROM {names[-1]}"
    some = f"SELECT 'a', coalesce(sum(amount * 0.25), 0)::DECIMAL(38,6) FROM {names[-1]} WHERE k = 'a'"
    return f"WITH {', '.join(ctes)} {whole} UNION ALL {some}"


@pytest.mark.parametrize("seed", range(int(os.environ.get("GENERATED_QUERIES", 30))))
def test_every_weight_is_the_oracles(tmp_path, seed):
    chance, money = random.Random(seed), {"row_key": "id", "amount": "amount"}
    inputs = [
        from_rows(tmp_path, name, "id BIGINT, k TEXT, amount DECIMAL(18,4)", some_rows(chance, 7), tags=money)
        for name in "tu"
    ]
    inputs.append(
        from_rows(tmp_path, "factors", "id INT, k TEXT, factor INT", [(1, "a", 2), (2, "a", -3), (3, "b", 1)])
    )
    sql, selectors = some_query(chance), [{"part": "all"}, {"part": "a"}]
    cells = prove_sql(tmp_path, sql, inputs, selectors)
    assert [cell.status for cell in cells] == ["proven"] * 2, (sql, cells[0].why)
    assert [cell.moved for cell in cells] == contributions_by_nudging(sql, inputs, selectors), sql
