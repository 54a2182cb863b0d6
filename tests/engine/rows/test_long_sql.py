"""SQL that is long and plain, as a form's lines or a table of rates make it."""

from decimal import Decimal

import pytest

from tests.support import tables
from tieout_engine.sql import parser
from tieout_engine.workspace import Workspace

pytestmark = pytest.mark.many_cases

RATES = [Decimal(f"0.{n + 1}") for n in range(300)]


@pytest.fixture
def t(chain):
    columns = ", ".join(f"(i + {n})::DECIMAL(18,2) AS a{n}" for n in range(30))
    sql = f"SELECT i AS id, i % 300 AS k, (i + 0.25)::DECIMAL(18,2) AS amount, {columns} FROM range(600) r(i)"
    return chain.add(tables.from_query(chain.folder, "t", sql, tags={"row_key": "id", "amount": "amount"}))


def case(count, arm):
    return f"CASE {' '.join(f'WHEN k = {n} THEN {arm(n)}' for n in range(count))} ELSE 0 END"


def test_each_row_has_the_rate_and_the_sign_of_its_own_arm(chain, t):
    arms = case(290, lambda n: f"round({'-' * (n % 2)}amount * {RATES[n]}, 2)")
    found = chain.line(f"SELECT sum(coalesce({arms}, 0)) AS value FROM t", t)
    expected = {("t", str(i)): (-1) ** i * (i + Decimal("0.25")) * RATES[i % 300] for i in range(600) if i % 300 < 290}
    assert (found.status, found.rows) == ("proven", expected), found.why


@pytest.mark.slow
def test_an_arm_is_not_worked_out_for_the_rows_of_another(chain, t):
    arms = case(30, lambda n: f"CASE WHEN id < 300 THEN a{n} * (1 // (k = {n})::INT) END")
    found = chain.line(f"SELECT sum({arms}) AS value FROM t", t)
    assert (found.status, found.rows) == ("proven", {("t", str(i)): 2 * i for i in range(30)}), found.why


def test_a_typed_amount_in_one_arm_of_many_is_found(chain, t):
    arms = case(100, lambda n: "amount * 0.5 + 7000" if n == 60 else f"amount * {RATES[n]}")
    found = chain.line(f"SELECT sum({arms}) AS value FROM t", t)
    assert (found.status, [(each.sql, each.amount) for each in found.hop.constants]) == ("recorded", [("7000", 14000)])


@pytest.mark.parametrize("arm", ["amount * 0.{n:03}", "a{column} * 0.{n:03}"])
def test_the_sql_that_follows_a_case_grows_no_faster_than_its_arms(chain, t, monkeypatch, arm):
    sent, original = [], Workspace.rows
    monkeypatch.setattr(Workspace, "rows", lambda self, sql, given=(): sent.append(sql) or original(self, sql, given))

    def size(count):
        sent.clear()
        arms = case(count, lambda n: arm.format(n=n + 1, column=n // 10))
        assert chain.line(f"SELECT sum({arms}) AS value FROM t", t).status == "proven"
        return max(map(len, sent))

    assert size(160) < 2.5 * size(80)


@pytest.mark.slow
@pytest.mark.parametrize("dialect", ["duckdb", "postgres"])
def test_a_long_union_and_a_long_condition_are_not_deep(chain, t, dialect):
    either = " OR ".join(f"id = {n}" for n in range(290, 600))
    branches = [f"SELECT 'L{n}' AS code, amount AS value FROM t WHERE id = {n}" for n in range(300)]
    branches[280] = f"SELECT 'L280', sum(amount) FROM t WHERE {either}"
    chain.run("result", " UNION ALL ".join(branches), t, dialect=dialect)
    found = chain.prove(code="L280")
    assert (found.status, set(found.rows)) == ("proven", {("t", str(n)) for n in range(290, 600)}), found.why


def test_a_chain_keeps_its_meaning_when_it_is_regrouped():
    parts = [f"SELECT {n % 7}" for n in range(60)]
    sql = f"{' UNION '.join(parts[:20])} UNION ALL {' UNION ALL '.join(parts[20:])} ORDER BY 1 LIMIT 9"
    [query] = parser.parse(sql, "duckdb")
    assert (query.sql("duckdb"), max(node.depth for node in query.walk()) < 15) == (sql, True)
    assert all(each.args["distinct"] for each in query.find_all(parser.exp.Union) if "UNION ALL" not in each.sql())


def test_sql_past_a_limit_is_declined_by_that_limit(monkeypatch):
    monkeypatch.setattr(parser, "MAX_TOKENS", 1000)
    with pytest.raises(parser.Declined, match="more than 1,000 words and signs"):
        parser.parse(f"SELECT {'1, ' * 500}1", "")


def test_arms_that_differ_in_a_rate_share_a_term_after_translation_too(chain, t, monkeypatch):
    monkeypatch.setattr("tieout_engine.sql.terms.arms.MAX_TERMS", 5)
    arms = case(20, lambda n: f"amount * 0.{n + 1:04}")
    found = chain.line(f"SELECT sum({arms}) AS value FROM t", t, dialect="postgres")
    assert found.status == "proven", found.why
