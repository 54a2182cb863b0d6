"""A line's status and bridge, from events to the API's answer."""

from decimal import Decimal

import pytest

from lineage_app.snapshots import store
from tests.support.bank import NET, NET_ROWS, settle
from tests.support.sharing import shared


def test_a_line_ties_to_its_source_rows(bank):
    line = shared(bank.simple_line)
    assert (line["status"], line["computed"], line["filed"]) == ("proven", "77.25", "77.25")
    assert line.rows == NET_ROWS
    assert line.bridge == {"source": Decimal("77.25")}
    assert line.runs == ["staged-1", "report-2"]


def test_every_hop_passes_all_five_checks(bank):
    checks = [hop["checks"] for hop in shared(bank.simple_line)["hops"]]
    assert checks == [{"output": True, "ties": True, "members": True, "sum": True, "nudge": True}] * 2


def test_a_source_says_who_declared_it(bank):
    [source] = shared(bank.simple_line)["sources"]
    assert (source["ending"], source["declared_by"], source["rows"]) == ("system_of_record", "engineer", 3)


def test_a_line_is_pending_until_it_is_traced(bank, people):
    bank.sql("report", NET.format("entries"), bank.source())
    line = bank.file("77.25", wait=False)
    assert (line["status"], line["computed"], line.bridge) == ("pending", None, {"untraced": Decimal("77.25")})
    assert people.auditor.get("/status")["pending"] > 0
    people.auditor.api("GET", f"{line.path}/rows.csv", expect=409)


@pytest.mark.parametrize(
    ("amount", "filed", "rounding"),
    [("1500.00", "2000", "500"), ("-1500.00", "-2000", "-500"), ("1499.99", "1000", "-499.99")],
)
def test_halves_round_away_from_zero(bank, amount, filed, rounding):
    bank.sql("report", NET.format("entries"), bank.source(rows=[("e1", "a", "credit", amount)]))
    line = bank.file(filed, rounding="1000")
    assert line["status"] == "proven"
    assert line.bridge == {"source": Decimal(amount), "rounding": Decimal(rounding)}


def test_one_cent_too_many_breaks_the_line(bank):
    bank.sql("report", NET.format("entries"), bank.source())
    line = bank.file("77.26")
    assert (line["status"], line["reason"]) == ("broken", "$0.01 of the filed value is unexplained.")
    assert line.bridge == {"source": Decimal("77.25"), "unexplained": Decimal("0.01")}
    assert line.rows == NET_ROWS


def test_an_amount_too_long_for_a_float_keeps_its_cents(bank):
    amount = "12345678901234567890123456.41"
    bank.sql(
        "report", "SELECT sum(amount) AS value FROM t", bank.source("t", "id INT, amount DECIMAL(38,2)", [(1, amount)])
    )
    line = bank.file(amount)
    assert (line["status"], line["filed"], line["computed"]) == ("proven", amount, amount)


@pytest.mark.slow
def test_a_doctored_hop_breaks_the_line_and_no_rows_are_listed(bank):
    staged = bank.sql("staged", "SELECT * FROM entries", bank.source(), really="FROM entries WHERE id <> 'e3'")
    bank.sql("report", NET.format("staged"), staged)
    line = bank.file("69.75")
    assert [hop["status"] for hop in line["hops"]] == ["broken", "proven"]
    assert (line["status"], line.rows, line.bridge) == ("broken", {}, {"untraced": Decimal("69.75")})


@pytest.mark.slow
def test_a_doctored_table_that_only_filters_breaks_the_line_too(bank):
    accounts = bank.source("accounts", "id VARCHAR", [("a",), ("b",)])
    chosen = bank.sql("chosen", "SELECT id FROM accounts", accounts, really="SELECT 'a' AS id")
    sql = "SELECT sum(amount) AS value FROM entries JOIN chosen ON chosen.id = account"
    bank.sql("report", sql, bank.source(), chosen)
    assert bank.file("130.25")["status"] == "broken"


@pytest.mark.slow
def test_rows_are_all_listed_or_none(bank):
    other = bank.sql("other", "SELECT * FROM more", bank.source("more"), dialect="oracle")
    bank.sql("report", NET.format("(FROM entries UNION ALL FROM other)"), bank.source(), other)
    line = bank.file("154.50")
    assert (line["status"], line.rows, line.bridge) == ("recorded", {}, {"untraced": Decimal("154.50")})


def test_an_amount_written_into_the_sql_is_not_proven(bank):
    bank.sql("report", "SELECT sum(amount) + 5000 AS value FROM entries WHERE id = 'e1'", bank.source())
    line = bank.file("5100")
    assert (line["status"], line.bridge) == ("recorded", {"source": 100, "untraced": 5000})
    assert "5,000.00 in all, come from no row" in line["reason"]


@pytest.mark.parametrize(
    ("tags", "reason"),
    [({"system_of_record": None}, "nobody has confirmed"), ({"export_of": "old_core"}, "have not been reconciled")],
)
def test_a_source_that_is_not_a_system_of_record_is_only_recorded(bank, tags, reason):
    bank.sql("report", NET.format("entries"), bank.source(**tags))
    line = bank.file("77.25")
    assert (line["status"], line.rows) == ("recorded", NET_ROWS)
    assert reason in line["reason"]


@pytest.mark.slow
def test_a_later_event_cannot_turn_an_export_into_an_original(bank):
    bank.sql("elsewhere", "FROM entries", bank.source(export_of="old_core"))
    bank.sql("report", NET.format("entries"), bank.source(export_of=False))
    assert bank.file("77.25")["status"] == "recorded"


@pytest.mark.slow
def test_a_snapshot_that_arrives_late_completes_the_line(bank):
    entries = bank.source()
    staged = bank.compute("staged", "SELECT * FROM entries ORDER BY id DESC", entries)
    bank.send(*bank.events(staged, entries, sql="SELECT * FROM entries"))
    bank.sql("report", NET.format("staged"), staged)
    line = bank.file("77.25")
    assert line["status"] == "recorded"
    assert line["reason"] == "In “make_report”, the snapshot of “staged” has not been uploaded."
    bank.upload(staged)
    settle()
    assert (line["status"], line.rows) == ("proven", NET_ROWS)


@pytest.mark.slow
def test_a_snapshot_altered_in_the_store_breaks_the_line_until_it_is_sent_again(bank):
    entries = bank.source()
    bank.sql("report", NET.format("entries"), entries)
    swapped = bank.source(rows=[("x", "a", "credit", "77.25")])
    store.path_of(entries.snapshot).unlink()
    store.path_of(entries.snapshot).write_bytes(swapped.path.read_bytes())
    line = bank.file("77.25")
    assert (line["status"], line.rows) == ("broken", {})
    bank.upload(entries)
    settle()
    assert (line["status"], line.rows) == ("proven", NET_ROWS)


@pytest.mark.parametrize(
    ("column", "where", "reason"),
    [
        ("amount", {"id": "nobody"}, "finds no row"),
        ("amount", {"account": "a"}, "finds more than one row"),
        ("balance", {"id": "e1"}, "names the column “balance”"),
        ("kind", {"id": "e1"}, "does not hold a number"),
    ],
)
def test_a_line_that_does_not_point_at_one_number_is_broken(bank, column, where, reason):
    bank.sql("report", "FROM entries", bank.source())
    line = bank.file("100", column=column, where=where)
    assert (line["status"], line.bridge) == ("broken", {"unexplained": 100})
    assert reason in line["reason"]


def test_a_selector_can_name_a_number_a_date_a_boolean_and_a_blank(bank):
    sql = "SELECT 7.50 AS n, DATE '2026-09-30' AS d, true AS b, NULL::VARCHAR AS x, amount FROM entries WHERE id = 'e1'"
    bank.sql("report", sql, bank.source())
    assert (
        bank.file("100", column="AMOUNT", where={"n": 7.5, "d": "2026-09-30", "b": True, "x": None})["status"]
        == "proven"
    )


@pytest.mark.parametrize(("filed", "status"), [("0", "recorded"), ("5", "broken")])
def test_a_blank_cell_is_not_a_zero(bank, filed, status):
    bank.sql("report", NET.format("entries"), bank.source(rows=[]))
    assert bank.file(filed)["status"] == status


def test_a_zero_from_no_rows_is_proven(bank):
    bank.sql("report", "SELECT coalesce(sum(amount), 0) AS value FROM entries WHERE kind = 'fee'", bank.source())
    line = bank.file("0")
    assert (line["status"], line.rows) == ("proven", {})


def test_rows_without_a_key_are_named_by_their_number(bank):
    bank.sql("report", NET.format("entries"), bank.source(row_key=None))
    assert [key for _, key in bank.file("77.25").rows] == ["1", "2", "3"]


@pytest.mark.parametrize("covered", ["id", True])
def test_a_key_that_is_personal_data_is_not_shown(bank, covered):
    bank.sql("report", NET.format("entries"), bank.source(pii=covered))
    assert [key for _, key in bank.file("77.25").rows] == ["1", "2", "3"]


def test_a_key_of_several_columns_is_joined(bank):
    bank.sql("report", NET.format("entries"), bank.source(row_key=["account", "id"]))
    assert [key for _, key in bank.file("77.25").rows] == ["e1|a", "e2|a", "e3|b"]


def test_a_key_that_looks_like_a_formula_stays_text(bank):
    bank.sql("report", NET.format("entries"), bank.source(rows=[("=1+1", "a", "credit", 1), ("-5", "a", "debit", 2)]))
    assert bank.file("-1").rows == {("entries", "'=1+1"): 1, ("entries", "-5"): -2}


@pytest.mark.slow
def test_money_that_comes_through_an_untested_hop_is_not_credited_to_a_rate(bank):
    staged = bank.sql("staged", "SELECT * FROM entries", bank.source(), dialect="oracle")
    rates = bank.source("rates", "currency TEXT, rate DECIMAL(9,2)", [("EUR", "2")], amount=None)
    bank.sql("report", "SELECT sum(rate * amount) AS value FROM staged, rates", staged, rates)
    line = bank.file("2273.50")
    assert (line["status"], line.rows) == ("recorded", {})
