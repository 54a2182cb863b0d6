"""Each of the first four checks can fail, and a hop that fails one is not proven."""

import duckdb
import pytest

from lineage_app.snapshots import store
from tests.support.proofs import prove_sql
from tests.support.tables import connect, from_query
from tieout_engine.backends.sandbox import Sandbox
from tieout_engine.sql.terms import splitter
from tieout_engine.trace import forward
from tieout_engine.workspace import Workspace

pytestmark = pytest.mark.many_cases

COPY = "SELECT id, kind, amount AS value FROM entries"
TOTAL = "SELECT sum(CASE kind WHEN 'debit' THEN -amount ELSE amount END) AS value FROM entries"


@pytest.mark.parametrize(
    "really",
    [
        f"{COPY} WHERE id <> 9",
        f"{COPY} WHERE id NOT IN (1, 6)",
        f"{COPY} UNION ALL {COPY} WHERE id = 1",
        "SELECT id, kind, amount + if(id = 4, 0.0001, 0) AS value FROM entries",
        "SELECT id, kind, amount + if(id = 4, 0.000001, 0) AS value FROM entries",
        "SELECT id, if(id = 8, '', kind) AS kind, amount AS value FROM entries",
        "SELECT id, upper(kind) AS kind, amount AS value FROM entries",
    ],
    ids=["a zero", "an offsetting pair", "a repeat", "a fraction", "a finer fraction", "empty for NULL", "letter case"],
)
def test_an_output_that_differs_in_any_way_is_broken(tmp_path, ledger, really):
    [cell] = prove_sql(tmp_path, COPY, ledger, [{"id": "2"}], output=from_query(tmp_path, "result", really, ledger))
    assert (cell.status, cell.rows, cell.hop.checks["output"]) == ("broken", None, False)


def test_the_order_of_rows_and_columns_and_the_width_of_types_do_not_matter(tmp_path, ledger):
    really = "SELECT amount::DECIMAL(30,8) AS VALUE, id::BIGINT AS id, kind FROM entries ORDER BY id DESC"
    [cell] = prove_sql(tmp_path, COPY, ledger, [{"id": "2"}], output=from_query(tmp_path, "result", really, ledger))
    assert (cell.status, list(cell.rows)) == ("proven", [("entries", "2")])


def test_an_output_stored_with_fewer_decimals_is_neither_proven_nor_accused(tmp_path, ledger):
    output = from_query(tmp_path, "result", "SELECT id, kind, amount::DECIMAL(9,0) AS value FROM entries", ledger)
    [cell] = prove_sql(tmp_path, COPY, ledger, [{"id": "2"}], output=output)
    assert cell.status == "recorded"


@pytest.mark.parametrize(
    "rows",
    [
        "FROM entries WHERE id IN (1, 3) LIMIT 1",
        "FROM entries WHERE id IN (1, 3) ORDER BY day LIMIT 1",
        "FROM entries WHERE id IN (1, 3) QUALIFY row_number() OVER (PARTITION BY account ORDER BY day) = 1",
        "FROM (SELECT *, row_number() OVER (ORDER BY day) AS n FROM entries WHERE id IN (1, 3)) WHERE n = 1",
        "FROM entries WHERE id < 4 ORDER BY account LIMIT 1 OFFSET 1",
    ],
    ids=["no order", "limit", "qualify", "filtered later", "the middle of three"],
)
def test_a_tie_that_chose_the_rows_is_found_even_when_the_amount_is_the_same(tmp_path, ledger, rows):
    [cell] = prove_sql(tmp_path, f"SELECT sum(amount) AS value FROM ({rows})", ledger)
    assert (cell.status, cell.rows, cell.hop.checks["ties"]) == ("recorded", None, False)


def test_a_tie_among_rows_that_all_stay_or_all_go_is_harmless(tmp_path, ledger):
    [cell] = prove_sql(
        tmp_path, "SELECT sum(amount) AS value FROM (FROM entries WHERE id < 4 ORDER BY day LIMIT 2)", ledger
    )
    assert (cell.status, sorted(cell.rows)) == ("proven", [("entries", "1"), ("entries", "3")])


def test_a_tracer_that_loses_an_offsetting_pair_is_caught(tmp_path, ledger, monkeypatch):
    def losing(self, sql, parameters=(), original=Workspace.rows):
        return original(self, sql.replace(" m ON TRUE", " m ON m._row NOT IN (0, 5)"), parameters)

    monkeypatch.setattr(Workspace, "rows", losing)
    [cell] = prove_sql(tmp_path, TOTAL, ledger)
    assert (cell.status, cell.rows) == ("recorded", None)
    assert (cell.hop.checks["sum"], cell.hop.checks["members"]) == (True, False)


def test_a_tracer_that_swaps_rows_of_equal_amount_is_caught(tmp_path, ledger, monkeypatch):
    def swapping(self, select, original=forward.Evaluation._select):
        return original(self, select).replace('"entries"._tieout_row AS', '2 - "entries"._tieout_row AS')

    monkeypatch.setattr(forward.Evaluation, "_select", swapping)
    [cell] = prove_sql(tmp_path, f"{TOTAL} WHERE id = 1", ledger)
    assert (cell.status, cell.rows) == ("recorded", None)
    assert (cell.hop.checks["sum"], cell.hop.checks["members"]) == (True, False)


def test_a_tracer_that_gets_a_sign_wrong_is_caught(tmp_path, ledger, monkeypatch):
    monkeypatch.setattr(splitter, "_negated", lambda term: term)
    [cell] = prove_sql(tmp_path, TOTAL, ledger)
    assert (cell.status, cell.rows, cell.hop.checks["sum"]) == ("recorded", None, False)


def test_a_tracer_that_misreads_the_query_is_caught(tmp_path, ledger, monkeypatch):
    monkeypatch.setattr("tieout_engine.sql.planner._clause", lambda select, name: None)
    [cell] = prove_sql(tmp_path, f"{TOTAL} WHERE id > 1", ledger)
    assert (cell.status, cell.rows) == ("recorded", None)
    assert "step by step" in cell.why


def test_a_tie_is_found_even_when_its_effects_cancel(tmp_path, ledger):
    numbered = "SELECT amount * sign AS amount, row_number() OVER (PARTITION BY sign) AS n FROM entries, (SELECT 1 AS sign UNION ALL SELECT -1) WHERE id IN (1, 3)"
    [cell] = prove_sql(tmp_path, f"SELECT sum(CASE WHEN n = 1 THEN amount END) AS value FROM ({numbered})", ledger)
    assert (cell.status, cell.hop.checks["ties"]) == ("recorded", False)


def test_amounts_written_into_the_sql_count_even_when_they_cancel(tmp_path, ledger):
    [cell] = prove_sql(
        tmp_path, "SELECT sum(CASE id WHEN 1 THEN 50 WHEN 2 THEN -50 ELSE amount END) AS value FROM entries", ledger
    )
    assert cell.status == "recorded"


def test_a_tracer_that_crashes_gives_a_verdict_all_the_same(tmp_path, ledger, monkeypatch):
    monkeypatch.setattr(splitter, "_negated", None)
    [cell] = prove_sql(tmp_path, TOTAL, ledger)
    assert (cell.status, "a fault in Tieout" in cell.why) == ("recorded", True)


def test_a_tracer_that_misreads_a_frame_is_caught(tmp_path, ledger, monkeypatch):
    monkeypatch.setattr("tieout_engine.trace.backward.sort_order", lambda window: [])
    sql = "SELECT sum(amount) OVER (ORDER BY id) AS value FROM entries WHERE id < 4 QUALIFY id = 2"
    [cell] = prove_sql(tmp_path, sql, ledger)
    assert (cell.status, cell.hop.checks["sum"], cell.hop.checks["members"]) == ("recorded", True, False)


@pytest.mark.parametrize(
    "window", ["lead(amount) OVER (ORDER BY day)", "sum(amount) OVER (ORDER BY day ROWS UNBOUNDED PRECEDING)"]
)
def test_a_tie_within_a_window_is_found(tmp_path, ledger, window):
    [cell] = prove_sql(
        tmp_path, f"SELECT sum(x) AS value FROM (SELECT {window} AS x FROM entries WHERE id < 4)", ledger
    )
    assert (cell.status, cell.hop.verdict.fault) == ("recorded", "nondeterminism")


@pytest.mark.parametrize(("error", "status"), [("1e-10", "proven"), ("0.005", "recorded"), ("0.02", "broken")])
def test_floating_point_has_a_tolerance_and_a_near_miss_is_no_accusation(tmp_path, ledger, error, status):
    sql = "SELECT sum(amount / 3){} AS value FROM entries"
    [cell] = prove_sql(
        tmp_path, sql.format(""), ledger, output=from_query(tmp_path, "result", sql.format(f" + {error}"), ledger)
    )
    assert cell.status == status, cell.why


def test_a_mismatch_keeps_the_rows_that_differ(tmp_path, ledger):
    output = from_query(tmp_path, "result", "SELECT id, kind, if(id = 4, 8, amount) AS value FROM entries", ledger)
    [cell] = prove_sql(tmp_path, COPY, ledger, [{"id": "2"}], output=output)
    assert connect().sql(f"FROM '{store.derived_path(cell.hop.verdict.differences)}'").fetchall() == [
        ("replay", "4", "credit", "7.5000"),
        ("recorded output", "4", "credit", "8.0000"),
    ]


def test_the_replay_cannot_read_the_output_that_it_is_compared_with(tmp_path, ledger, monkeypatch):
    """Even if the planner, which declines table functions, were fooled."""
    output = from_query(tmp_path, "result", "SELECT 1 AS value")

    def reading_the_output(self, table, sql, parameters, original=Sandbox.keep_result, **options):
        original(self, table, f"FROM read_parquet('{store.path_of(output.snapshot)}')", parameters, **options)

    monkeypatch.setattr(Sandbox, "keep_result", reading_the_output)
    [cell] = prove_sql(tmp_path, TOTAL, ledger, output=output)
    assert (cell.status, "Permission Error" in cell.why) == ("recorded", True)


@pytest.mark.parametrize("ratio", ["(sum(amount) + 1000) / sum(amount)", "sum(amount) / (sum(amount) - 50)"])
def test_an_amount_written_into_a_side_of_a_ratio_is_not_proven(tmp_path, ledger, ratio):
    [cell] = prove_sql(tmp_path, f"SELECT {ratio} AS value FROM entries", ledger)
    assert (cell.status, "come from no row" in cell.why) == ("recorded", True)


def test_minus_one_is_not_taken_for_a_count(tmp_path, ledger):
    [cell] = prove_sql(tmp_path, "SELECT sum(if(kind = 'credit', 1, -1)) AS value FROM entries", ledger)
    assert (cell.status, cell.hop.checks["sum"], "come from no row" in cell.why) == ("recorded", True, True)


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT floor(sum(amount) + 1000000) AS value FROM entries",
        "SELECT avg(coalesce(amount, 500)) AS value FROM entries",
        "SELECT floor(1000000 / sum(amount)) AS value FROM entries",
        "SELECT add(sum(amount), 1000000) AS value FROM entries",
        "SELECT floor(sum(amount) + (SELECT 1000000)) AS value FROM entries",
        "SELECT floor(sum(amount) - 5) / sum(amount) AS value FROM entries",
        "SELECT median(amount) AS value FROM (SELECT amount FROM entries UNION ALL FROM (VALUES (0), (70)))",
    ],
)
def test_an_amount_written_into_what_is_not_a_sum_is_not_proven(tmp_path, ledger, sql):
    [cell] = prove_sql(tmp_path, sql, ledger)
    assert (cell.status, "come from no row" in cell.why) == ("recorded", True), cell.why


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT power(sum(amount), 2) AS value FROM entries",
        "SELECT round(avg(amount), 2) AS value FROM entries",
        "SELECT floor(coalesce(sum(amount), 500) * 1.5 / 1000) AS value FROM entries",
        "SELECT avg(coalesce(amount, 0) * (1 + id)) AS value FROM entries",
        "SELECT count(DISTINCT coalesce(kind, 'none')) AS value FROM entries",
        "SELECT avg(flag) AS value FROM (SELECT CASE WHEN kind = 'debit' THEN 1 ELSE 0 END AS flag FROM entries)",
    ],
)
def test_other_constants_in_what_is_not_a_sum_are_not_amounts(tmp_path, ledger, sql):
    [cell] = prove_sql(tmp_path, sql, ledger)
    assert cell.status == "proven", cell.why


AROUND = "sum(amount) OVER (ORDER BY {} ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING)"


@pytest.mark.parametrize(
    "rows",
    [
        f"SELECT {AROUND} AS x FROM entries WHERE id < 4",
        f"SELECT amount AS x FROM entries WHERE id < 4 QUALIFY {AROUND} > 0",
        "SELECT lag(amount, 2) OVER (ORDER BY {}) AS x FROM entries WHERE id < 5 QUALIFY id = 4",
        "SELECT lag(amount, 2 IGNORE NULLS) OVER (ORDER BY {}) AS x FROM entries WHERE id < 5 QUALIFY id = 4",
        "SELECT sum(amount) OVER (ORDER BY {} ROWS BETWEEN 2 PRECEDING AND 2 PRECEDING) AS x FROM entries WHERE id < 5 QUALIFY id = 4",
    ],
    ids=["a symmetric frame", "qualify", "lag to the middle", "lag past NULLs", "a frame of the middle"],
)
def test_a_tie_that_looks_the_same_reversed_is_found(tmp_path, ledger, rows):
    sql = f"SELECT sum(x) AS value FROM ({rows})"
    [tied], [untied] = (prove_sql(tmp_path, sql.format(order), ledger) for order in ("account", "account, id"))
    assert (tied.status, tied.hop.checks["ties"], untied.status) == ("recorded", False, "proven"), untied.why


def test_a_tie_is_found_among_rows_that_its_window_then_drops(tmp_path, ledger):
    rows = f"SELECT id, amount, {AROUND.format('account')} AS x FROM entries WHERE id IN (1, 2, 3, 8)"
    [cell] = prove_sql(tmp_path, f"SELECT sum(amount) AS value FROM ({rows}) WHERE x > 999 OR id = 8", ledger)
    assert (cell.status, cell.hop.checks["ties"]) == ("recorded", False)


@pytest.mark.parametrize(("version", "status"), [("1.4.1", "recorded"), (duckdb.__version__, "broken")])
def test_a_difference_accuses_no_run_of_another_duckdb(bank, version, status):
    output = bank.upload(bank.compute("report", "SELECT 5.00 AS value"))
    start, end = bank.events(output, bank.source(), sql="SELECT sum(amount) AS value FROM entries")
    start["run"]["facets"]["processing_engine"] = {"name": "DuckDB", "version": version}
    bank.send(start, end)
    assert bank.file("5.00")["status"] == status
